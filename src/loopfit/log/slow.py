"""A log at a longer period than it was taken at."""

from dataclasses import replace

import numpy as np

from loopfit.errors import InputError
from loopfit.log.cut import stand_in_targets
from loopfit.log.log import Log

# A period may be off a whole number of rows by this share of itself.
TOLERANCE = 0.03


def rows_in(period: float, log: Log) -> int:
    """The rows that make up `period`. With no time column, it counts rows."""
    own = log.period or 1.0
    rows = max(1, round(period / own)) if 0 < period < np.inf else 1
    if not abs(rows * own - period) <= TOLERANCE * period:
        unit = f"the log's, {own:g}" if log.period else "rows, since the log has no time column"
        remedy = f"Give --period {rows * own:g}" + ("" if log.period else ", or name one by --time")
        raise InputError(f"The period, {period:g}, must be a whole multiple of {unit}. {remedy}.")
    return rows


def slowed(log: Log, rows: int) -> Log:
    """Every so many rows' readings, under the mean of the drives between them.

    A reward formula is worked out anew for the longer steps. A reward column is summed.
    """
    if rows == 1:
        return log
    stretch = np.cumsum(~log.linked) - 1
    begins, lengths = np.flatnonzero(~log.linked), np.bincount(stretch)
    # Counted from the end, so that an ending is kept.
    places = (
        np.arange(len(log))
        - (begins + lengths % rows * log.terminated[begins + lengths - 1])[stretch]
    )
    firsts = np.flatnonzero(
        (places >= 0)
        & (places % rows == 0)
        & (np.arange(len(log)) + rows <= (begins + lengths)[stretch])
    )
    if len(firsts) < 10:
        raise InputError(
            f"At {rows} rows a step, the log has {len(firsts)} transition(s). Give a shorter "
            "--period, or record for longer and in order."
        )
    blocks = firsts[:, None] + np.arange(rows)
    ends = log.take(blocks[:, -1])
    slow = replace(
        ends,
        states=log.states[firsts],
        actions=log.actions[blocks].mean(axis=1),
        disturbances=log.disturbances[blocks].mean(axis=1),
        rewards=log.rewards[blocks].sum(axis=1),
        first=np.diff(np.cumsum(log.first)[firsts], prepend=0) != 0,
        period=log.period and rows * log.period,
    )
    if formula := log.roles.formula(log.roles.reward):
        targets = stand_in_targets(slow.states, log.roles)
        rewards = formula(log.roles.values(slow.states, slow.drives, slow.next_states, targets))
        return replace(slow, rewards=rewards)
    return slow

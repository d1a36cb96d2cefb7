"""Logs that no model fits, and fits that are not to be trusted."""

import numpy as np

from loopfit.errors import InputError
from loopfit.log import Log
from loopfit.models.coordinates import Coordinates, spread
from loopfit.models.dynamics import DynamicsFit
from loopfit.models.kalman import Steps
from loopfit.models.pace import longest_delay, pace
from loopfit.models.selection import left_over

MOST_COLUMNS = 64
# Training is in single precision, with seven digits.
MOST_OFFSET = 1e5
LAGS = 5
SLOW = 1000  # steps to settle

INCOMPLETE = (
    "Earlier rows predict what the state columns cannot, so the rig has a delay, a hidden state "
    "or a drifting load. Log what is missing, such as a speed, and add it to --state."
)


def check_log(log: Log) -> None:
    """Refuse a log that no model can be fitted to."""
    names = log.roles.state + log.roles.drives
    if len(names) > MOST_COLUMNS:
        raise InputError(
            f"{len(names)} states and actions are too many. Name {MOST_COLUMNS} at most."
        )
    if log.measured.sum() < 2 * (len(names) + 1):
        raise InputError(
            f"The log has {log.measured.sum()} transition(s), too few to fit {len(names)} columns. "
            "Record a few hundred rows."
        )
    columns = np.c_[log.states, log.drives]
    offsets = np.abs(columns.mean(axis=0)) / spread(columns) * (np.ptp(columns, axis=0) > 0)
    if offsets.max() > MOST_OFFSET:
        raise InputError(
            f"'{names[offsets.argmax()]}' moves by less than 1/{MOST_OFFSET:,.0f} of its size, "
            "which single precision cannot follow. Subtract its usual value from the column."
        )


def saturation(log: Log) -> list[str]:
    """Columns that take many values, and yet pile up at an end of their range."""
    found, roles = [], log.roles
    for name, column in zip(
        roles.state + roles.action, np.c_[log.states, log.actions].T, strict=True
    ):
        share = np.mean((column == column.min()) | (column == column.max()))
        most, remedy = (
            (0.2, "If that is the sensor's limit, the log misleads there: record within its range.")
            if name in roles.state
            else (0.5, "The log says little of the values between: record with smaller moves too.")
        )
        if share > most and len(np.unique(column[:: 1 + len(column) // 5000])) > 30:
            found.append(f"'{name}' is at an end of its range in {share:.0%} of rows. {remedy}")
    return found


def too_few(coordinates: Coordinates, fit: DynamicsFit) -> list[str]:
    rows, inputs = coordinates.inputs(fit.steps.states, fit.steps.drives).shape
    if rows < 10 * (inputs + 1):
        return [f"{rows} transitions are too few to check a model on. Record more."]
    return []


def incomplete(coordinates: Coordinates, fit: DynamicsFit) -> bool:
    """Errors that the past predicts, which a complete state would not leave."""
    return _foreseen(coordinates, fit, np.c_[fit.errors, fit.steps.drives], 0.15)


def unexplained(coordinates: Coordinates, fit: DynamicsFit) -> list[str]:
    """Even with a hidden state, errors that earlier actions predict."""
    if _foreseen(coordinates, fit, fit.steps.drives, 0.3):
        return [
            "No model explains how the readings follow the action, even from earlier rows. Log "
            "more of the rig's state, or give a longer --period."
        ]
    return []


def oversampled(log: Log, coordinates: Coordinates, settling: float = np.inf) -> list[str]:
    """A plant so slow beside its log that training does not look far enough ahead."""
    if (
        settling < SLOW
        or (steps := pace(coordinates, Steps.of(log, coordinates)).min()) < SLOW / 10
    ):
        return []
    period = float(f"{steps / 15:.1g}") * (log.period or 1)
    return [
        f"The readings take {steps} rows or more to move, too many for training to look ahead. "
        f"Learn again with --period {period:.4g}, and run the controller at that period."
    ]


def _foreseen(
    coordinates: Coordinates, fit: DynamicsFit, history: np.ndarray, share: float
) -> bool:
    """Whether the last few rows of `history`, or the drives of one time further back, predict
    errors that are over `share` of the motion.
    """
    steps, ages = fit.steps, fit.steps.ages
    inputs = fit.best.lags.inputs(coordinates, steps.states, steps.drives)
    least = share**2 * fit.best.change(inputs).var(axis=0) + 1e-10
    trials = [(history, range(1, LAGS + 1))]
    trials += [
        (steps.drives, range(d, d + LAGS)) for d in range(LAGS + 1, longest_delay(steps), LAGS)
    ]
    for columns, lags in trials:
        rows = np.flatnonzero(ages >= lags[-1])
        past = np.hstack([columns[rows - lag] for lag in lags])
        if len(rows) < 4 * past.shape[1]:
            break
        now = np.c_[inputs[rows], np.ones(len(rows))]
        before, after = (left_over(known, fit.errors[rows]) for known in (now, np.c_[now, past]))
        chance = before * (past.shape[1] + 7 * np.sqrt(2 * past.shape[1])) / len(rows)
        if np.any(before - after > chance + least):
            return True
    return False

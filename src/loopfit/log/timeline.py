"""A table's sample period, and the rows after which its recording stops."""

import re
from typing import NamedTuple

import numpy as np

from loopfit.errors import InputError, listing
from loopfit.log.table import Table

# A step in time that differs from the period by more than this share of it is a gap.
GAP = 0.5
SPAN = 16  # rows over which errors in the stamps cancel, while lost samples add up
_TIME = re.compile(
    r"(elapsed_|sampl(e|ing)_|date_?)?time(_?stamp)?(_\w+)?|t(_(s|ms|us|sec|min|h))?"
    r"|(elapsed|sec|seconds|ms|millis|micros|tout|zeit)(_\w{1,3})?"
)


class Timeline(NamedTuple):
    last: np.ndarray  # the episode changes, or time jumps, after this row
    period: float | None
    gaps: np.ndarray  # the rows after which time jumps within an episode
    notes: list[str]


def usual_time(table: Table, spare: list[str]) -> str | None:
    """The first column that is named like a time or holds clock times, and rises like one."""
    for name in spare:
        if (_TIME.fullmatch(name) or name in table.clocks) and table.names.count(name) == 1:
            cells = table.cells(name)[:10_000]
            if cells.dtype.kind in "fiu" and len(cells) > 1:
                steps = np.ma.masked_invalid(np.ma.diff(cells.astype(float))).compressed()
                rising = np.sum(steps > 0)
                # A temperature named T falls about as often as it rises.
                if rising >= min(5, len(steps)) and np.sum(steps < 0) <= rising / 4:
                    return name
    return None


def timeline(table: Table, episode: str | None, time: str | None, loose: bool) -> Timeline:
    """`loose` rows each hold a whole transition, and so may be in any order."""
    breaks = np.zeros(max(len(table) - 1, 0), dtype=bool)
    if episode:
        labels = table.cells(episode)
        breaks |= np.ma.filled(labels[1:] != labels[:-1], True)
    untimed = Timeline(np.append(breaks, True), None, np.zeros(0, dtype=int), [])
    if not time:
        return untimed._replace(notes=[] if loose else _unused_time(table))
    steps = np.where(breaks, np.nan, np.diff(table.numbers(time)))
    if np.sum(steps > 0) <= np.sum(steps < 0) or not np.any(steps > 0):
        if loose or np.isnan(steps).all():
            return untimed
        raise InputError(
            f"In {table.source}, the time column '{time}' does not rise from row to row. Sort "
            "the rows by time, or name another column with --time."
        )
    period, reach = _pace(steps[:100_000])
    steady = (np.abs(steps - period) <= reach) & (steps >= 0)
    gaps = np.flatnonzero(~steady & ~np.isnan(steps))
    if len(gaps) > steady.sum() and not loose:
        raise InputError(
            f"In {table.source}, the steps of '{time}' are too uneven to have a period. Record "
            "or resample at a fixed one."
        )
    notes = []
    if len(gaps) and not loose:
        notes.append(
            f"In {table.source}, time jumps after row {listing([str(row + 1) for row in gaps])}. "
            f"The {len(gaps)} transition(s) across the jumps were left out."
        )
    return Timeline(np.append(~steady, True), period, gaps, notes)


def _pace(steps: np.ndarray) -> tuple[float, float]:
    """The period, and how far a step may be from it."""
    if not np.any(steps > 0):
        return 1.0, 0.0
    typical = float(np.quantile(steps[steps > 0], 0.5, method="lower"))
    ordinary = np.where((steps >= 0) & (steps <= 2.5 * typical), steps, np.nan)
    if np.nanmedian(ordinary) < typical / 10:  # many rows share each tick of the clock
        return float(np.nanmean(ordinary)), 1.5 * typical
    spans = np.convolve(ordinary, np.ones(SPAN), "valid") if len(steps) > 3 * SPAN else steps[:0]
    spans = spans[np.isfinite(spans)]
    if len(spans) > SPAN and spans.std() < 2.5 * np.nanstd(ordinary):
        # The samples are regular, and only their stamps are rounded or late.
        period = float(np.median(spans)) / SPAN
        reach = max(GAP * period, 4 * float(np.nanquantile(np.abs(ordinary - period), 0.7)))
    else:
        period, reach = typical, GAP * typical
    return float(f"{steps[np.abs(ordinary - period) <= reach].mean():.6g}"), reach


def _unused_time(table: Table) -> list[str]:
    if "time" not in table.names:
        return []
    return [
        f"In {table.source}, the column 'time' is not numbers or clock times that rise, so rows "
        "are taken as evenly spaced and in order. If they are not, mend it or give --time."
    ]

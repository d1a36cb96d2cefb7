"""A table's sample period, and the rows after which its recording stops."""

import re
from typing import NamedTuple

import numpy as np

from loopfit.errors import InputError, listing
from loopfit.log.table import Table, is_number

# A step in time that differs from the period by more than this share of it is a gap.
GAP = 0.5
SPAN = 16  # rows over which errors in the stamps cancel, while lost samples add up
MOST_DRIFT = 1.2  # of the period, between parts of a log
_TIME = re.compile(
    r"(\w+_)?(up|run|date)?time(_?stamp)?(_\w+)?|x_value"
    r"|(t|elapsed|epoch|sec|seconds|ms|millis|micros|tout|zeit)(_(s|ms|us|sec|min|h))?"
)


class Timeline(NamedTuple):
    last: np.ndarray  # the episode changes, or time jumps, after this row
    period: float | None
    gaps: np.ndarray  # the rows after which time jumps within an episode
    notes: list[str]


def usual_time(table: Table, spare: list[str]) -> str | None:
    """The first column that is named like a time or holds clock times, and moves like one."""
    for name in spare:
        if not (_TIME.fullmatch(name) or name in table.clocks) or table.names.count(name) > 1:
            continue
        # A stray word must not hide the column: it is refused later, by its row.
        times = np.array(
            [c for c in np.ma.compressed(table.cells(name)[:5000]) if is_number(c)], float
        )
        steps = np.diff(times[np.isfinite(times)])
        moves = steps[steps != 0]
        if len(moves) < min(5, max(len(steps), 1)) or abs(np.sign(moves).mean()) < 0.6:
            continue
        # A temperature named T may keep rising too, but not by even steps.
        even = np.mean(np.abs(moves / (np.median(moves) or 1) - 1) <= GAP) > 0.7
        if even or table.headers[table.names.index(name)].strip() != "T":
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
    times = table.numbers(time)
    steps = np.where(breaks, np.nan, np.diff(times))
    if np.sum(steps > 0) <= np.sum(steps < 0) or not np.any(steps > 0):
        if loose or np.isnan(steps).all():
            return untimed
        raise InputError(
            f"In {table.source}, the time column '{time}' does not rise from row to row. Sort "
            "the rows by time, oldest first, or name another column with --time."
        )
    period, reach = _pace(steps[:100_000])
    steady = (np.abs(steps - period) <= reach) & (steps >= 0)
    gaps = np.flatnonzero(~steady & ~np.isnan(steps))
    if len(gaps) > steady.sum() and not loose:
        raise InputError(
            f"In {table.source}, the steps of '{time}' are too uneven to have a period. Record "
            "or resample at a fixed one."
        )
    if loose:
        return Timeline(np.append(~steady, True), period, gaps, [])
    _check_period(table, time, steps, steady)
    notes, unknown = [], np.flatnonzero(np.isnan(times))
    if len(unknown):
        notes.append(
            f"In {table.source}, {len(unknown)} row(s) have no time that can be read, and were "
            f"left out: {listing([str(row + 1) for row in unknown])}."
        )
    if len(gaps):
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
        ticks = np.flatnonzero(ordinary > 0)
        whole = ordinary[ticks[0] + 1 : ticks[-1] + 1] if len(ticks) > 1 else ordinary
        return float(np.nanmean(whole)), 1.5 * typical
    spans = np.convolve(ordinary, np.ones(SPAN), "valid") if len(steps) > 3 * SPAN else steps[:0]
    spans = spans[np.isfinite(spans)]
    if len(spans) > SPAN and spans.std() < 2.5 * np.nanstd(ordinary):
        # The samples are regular, and only their stamps are rounded or late.
        period = float(np.median(spans)) / SPAN
        reach = max(GAP * period, 4 * float(np.nanstd(ordinary)))
    else:
        period, reach = typical, GAP * typical
    return float(f"{steps[np.abs(ordinary - period) <= reach].mean():.6g}"), reach


def _check_period(table: Table, time: str, steps: np.ndarray, steady: np.ndarray) -> None:
    still = np.flatnonzero(steps == 0)[:1000]
    if len(still) > min(len(steps), 2500) / 3 and all(
        np.ma.allequal(column[still], column[still + 1]) for column in table.columns
    ):
        raise InputError(
            f"In {table.source}, rows are written more than once, from row {still[0] + 1} on. "
            "Remove the copies."
        )
    parts = min(8, np.sum(steps[steady] > 0) // 40)
    periods = [part.mean() for part in np.array_split(steps[steady], max(parts, 1))]
    if max(periods) > MOST_DRIFT * min(periods):
        raise InputError(
            f"In {table.source}, the period of '{time}' changes along the log, between "
            f"{min(periods):.3g} and {max(periods):.3g}. Give a part with one period, or resample."
        )


def _unused_time(table: Table) -> list[str]:
    if "time" not in table.names:
        return []
    return [
        f"In {table.source}, the column 'time' is not numbers or clock times that rise, so rows "
        "are taken as evenly spaced and in order. If they are not, mend it or give --time."
    ]

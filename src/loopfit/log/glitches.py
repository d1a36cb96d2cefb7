"""Readings that cannot be the rig's: a sensor's error codes, and numbers that were misread."""

import numpy as np

from loopfit.errors import InputError, listing
from loopfit.log.table import PLAIN_NUMBERS, Table

# In spans of a column's usual values: how far beyond them is wild, and how far is still usual.
WILD, NEAR = 2.0, 0.5


def without_spikes(table: Table, name: str, column: np.ndarray) -> list[str]:
    """Empties the readings that leap far away and straight back, such as -127 or -9999."""
    some = column[:: 1 + len(column) // 10_000]
    if np.isfinite(some).sum() < 50:
        return []
    low, high = np.nanquantile(some, [0.02, 0.98])
    if low == high or max(low - np.nanmin(column), np.nanmax(column) - high) <= WILD * (high - low):
        return []
    beyond = np.maximum(low - column, column - high) / (high - low)
    spikes = np.zeros(len(column), dtype=bool)
    for begin, end in np.flatnonzero(np.diff(np.r_[0, beyond > NEAR, 0])).reshape(-1, 2):
        # A real excursion passes through values between, and a code repeats exactly.
        spikes[begin:end] = beyond[begin] > WILD and np.ptp(column[begin:end]) == 0
    rows = [f"{column[row]:g} in row {row + 1}" for row in np.flatnonzero(spikes)]
    column[spikes] = np.nan
    note = f"In {table.source}, '{name}' leaps far away and back, as a faulty sensor's does: "
    return [f"{note}{listing(rows)}. Those readings count as missing."] if rows else []


def check_thousands(table: Table, name: str, column: np.ndarray) -> None:
    """A column that goes from 994 to 1.013 had a mark for thousands."""
    if not np.nanmax(column, initial=0) >= 100:
        return
    small = (column >= 1) & (column < 100)
    if np.any(column[small] % 1) and np.all(
        small | (column >= 100) & (column < 1000) & (column % 1 == 0)
    ):
        rows = np.flatnonzero(np.diff(small))
        meant = np.where(small, 1000 * column, column)
        if np.all(np.abs(np.log(meant[rows + 1] / meant[rows])) < 1):
            raise InputError(
                f"In {table.source}, '{name}' goes from {column[rows[0]]:g} to "
                f"{column[rows[0] + 1]:g} at row {rows[0] + 2}, so its mark seems to be for "
                f"thousands. {PLAIN_NUMBERS}"
            )

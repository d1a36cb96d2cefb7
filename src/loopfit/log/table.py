"""Named columns of numbers. Every file format ends here."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from loopfit.errors import InputError, listing, suggest
from loopfit.formula import identifier

# Loggers mark a missing reading with the largest single-precision number, 3.4e38, or the like.
MISSING_ABOVE = 1e30
PLAIN_NUMBERS = "Save numbers with a decimal point, and no mark for thousands."


@dataclass(frozen=True)
class Table:
    """Columns of equal length, as floats or as text. An empty cell is masked."""

    source: str
    headers: tuple[str, ...]
    columns: tuple[np.ndarray, ...]
    notes: tuple[str, ...] = ()
    clocks: tuple[str, ...] = ()  # the columns that held clock times, and now hold seconds
    matrices: tuple[str, ...] = ()  # those that were split into NAME_1, NAME_2, ...

    @classmethod
    def from_mapping(cls, columns: Mapping[str, Any]) -> "Table":
        arrays = {str(name): np.asanyarray(columns[name]) for name in columns}
        shapes = {array.shape for array in arrays.values()}
        if len(shapes) != 1 or len(shapes.pop()) != 1:
            found = listing([f"{name} {array.shape}" for name, array in arrays.items()], 20)
            raise InputError(f"Columns must be 1-D and of one length, but the shapes are: {found}.")
        return cls("the table", tuple(arrays), tuple(arrays.values()))

    def __len__(self) -> int:
        return len(self.columns[0])

    @cached_property
    def names(self) -> list[str]:
        return [identifier(header) or f"c{i + 1}" for i, header in enumerate(self.headers)]

    def cells(self, name: str) -> np.ndarray:
        """A column as it was read."""
        found = [i for i, other in enumerate(self.names) if other == name]
        if not found:
            raise InputError(f"{self.source} has no column '{name}'. {suggest(name, self.names)}")
        if len(found) > 1:
            clash = " and ".join(f"'{self.headers[i]}'" for i in found)
            raise InputError(f"In {self.source}, columns {clash} are both '{name}'. Rename one.")
        return self.columns[found[0]]

    def numbers(self, name: str) -> np.ndarray:
        """A column as floats, with NaN for a missing reading. NaN itself, or text, is refused."""
        cells = self.cells(name)
        if cells.dtype.kind == "c":
            raise InputError(f"In {self.source}, '{name}' is complex. Save its real part.")
        empty = np.ma.getmaskarray(cells)
        try:
            values = np.asarray(np.where(empty, 0, cells) if empty.any() else cells, dtype=float)
        except (TypeError, ValueError):
            row = next(i for i in np.flatnonzero(~empty) if not is_number(cells[i]))
            cause = "is not a number. Correct it, or empty the cell to leave the row out."
            if is_number(str(cells[row]).replace(",", "")):
                cause = f"has a comma that may mark decimals or thousands. {PLAIN_NUMBERS}"
            raise InputError(
                f"In {self.source}, row {row + 1} of column '{name}' holds '{cells[row]}', which "
                + cause
            ) from None
        if np.isnan(values).any():
            rows = listing([str(row + 1) for row in np.flatnonzero(np.isnan(values))])
            raise InputError(
                f"In {self.source}, column '{name}' holds NaN in row {rows}. Correct it, or "
                "empty the cell (in an array, mask it) to leave the row out."
            )
        return np.where(empty | (np.abs(values) > MISSING_ABOVE), np.nan, values)

    def stack(self, names: tuple[str, ...]) -> np.ndarray:
        return (
            np.stack([self.numbers(name) for name in names], axis=1)
            if names
            else np.zeros((len(self), 0))
        )


def is_number(cell: Any) -> bool:
    try:
        float(cell)
    except (TypeError, ValueError):
        return False
    return True

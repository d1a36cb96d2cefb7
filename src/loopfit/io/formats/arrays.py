"""Named arrays, from MATLAB, NumPy or a mapping: a vector is a column, and a matrix is several."""

import math
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from loopfit.errors import InputError, listing
from loopfit.formula import identifier
from loopfit.io.limits import check_size
from loopfit.log import Table


def read_numpy(path: Path, wanted: Collection[str]) -> list[Table]:
    loaded, arrays = np.load(path, allow_pickle=False), {}
    if isinstance(loaded, np.ndarray):
        return [from_arrays({"": loaded}, f"'{path}'")]
    with loaded:
        for name in loaded:
            try:
                arrays[name] = loaded[name]
            except ValueError:  # a pickle, which is never opened
                if identifier(name) in wanted:
                    raise
    return [from_arrays(arrays, f"'{path}'", wanted)]


def read_matlab(path: Path, wanted: Collection[str]) -> list[Table]:
    from scipy.io import matlab

    if matlab.matfile_version(path)[0] == 2:
        raise InputError(f"'{path}' is in MATLAB's HDF5 format. Save it with save(..., '-v7').")
    variables = matlab.whosmat(path)
    check_size(f"'{path}'", sum(math.prod(shape) for _, shape, _ in variables), 1)
    saved = matlab.loadmat(path, simplify_cells=True)
    arrays = {name: value for name, value in saved.items() if not name.startswith("__")}
    if any(isinstance(value, matlab.MatlabOpaque) for value in arrays.values()):
        raise InputError(
            f"'{path}' holds a MATLAB object, such as a table or a timeseries, which only MATLAB "
            "can open. Save plain vectors, or use writetable."
        )
    return [from_arrays(arrays, f"'{path}'", wanted)]


def from_arrays(named: Mapping[str, Any], source: str, wanted: Collection[str] = ()) -> Table:
    """The `wanted` arrays, or else the longest, give the length. Others are settings."""
    arrays = dict(_flattened("", named))
    stems = {*wanted, *(re.sub(r"_\d+$", "", name) for name in wanted)}
    needed = {name: array for name, array in arrays.items() if identifier(name) in stems}
    length = max((max(array.shape) for array in (needed or arrays).values()), default=0)
    headers, columns, matrices = [], [], []
    fitting = {name: rows for name, a in arrays.items() if (rows := _rows(a, length)) is not None}
    if not fitting or set(needed) - set(fitting):
        found = listing([f"{name} {array.shape}" for name, array in needed.items()], 20)
        raise InputError(
            f"In {source}, the arrays must have one length, or one more for the states, but the "
            f"shapes are: {found or 'none'}."
        )
    check_size(source, length, sum(rows.shape[1] for rows in fitting.values()))
    for name, rows in fitting.items():
        columns += list(rows.T)
        if rows.shape[1] == 1:
            headers.append(name)
        elif len(fitting) == 1 and not needed:
            headers += [""] * rows.shape[1]
        else:
            headers += [f"{name}_{i + 1}" for i in range(rows.shape[1])]
            matrices.append(identifier(name))
    return Table(source, tuple(headers), tuple(columns), matrices=tuple(matrices))


def _rows(array: np.ndarray, length: int) -> np.ndarray | None:
    """As [length, columns], if it fits. With one observation more, the last action is not used."""
    near = (length, length + 1, length - 1 or None)
    if array.ndim == 2 and len(array) not in near:
        array = array.T
    if len(array) not in near:
        return None
    if len(array) != length:
        array = array[np.minimum(np.arange(length), len(array) - 1)]
    return array.reshape(length, math.prod(array.shape[1:]))


def _flattened(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    """A structure's fields are named after it, unless it is all that there is."""
    if isinstance(value, np.ndarray) and value.dtype.names:
        value = {field: value[field] for field in value.dtype.names}
    if isinstance(value, list) and value and isinstance(value[0], Mapping):
        value = dict(enumerate(value, 1))
    if isinstance(value, Mapping):
        for key in value:
            inner = value[key]
            alone = len(value) == 1 and isinstance(inner, Mapping)
            yield from _flattened(name if alone else f"{name}_{key}".strip("_"), inner)
    elif np.ndim(value):
        yield name, np.asanyarray(value)

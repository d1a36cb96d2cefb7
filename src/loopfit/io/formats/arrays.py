"""Named arrays, from MATLAB, NumPy or a mapping: a vector is a column, and a matrix is several."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from loopfit.errors import InputError, listing
from loopfit.formula import identifier
from loopfit.io.limits import check_size
from loopfit.log import Table


def read_numpy(path: Path) -> list[Table]:
    loaded = np.load(path, allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return [from_arrays({"": loaded}, f"'{path}'")]
    with loaded:
        return [from_arrays(loaded, f"'{path}'")]


def read_matlab(path: Path) -> list[Table]:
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
    return [from_arrays(arrays, f"'{path}'")]


def from_arrays(named: Mapping[str, Any], source: str) -> Table:
    """Settings saved beside the log, which are far shorter than it, are passed over."""
    arrays = dict(_flattened("", named))
    length = max((max(array.shape) for array in arrays.values()), default=0)
    for name, array in arrays.items():
        if array.ndim == 2 and len(array) < length - 1 <= array.shape[1]:
            arrays[name] = array.T
    arrays = {name: array for name, array in arrays.items() if 10 * len(array) > length - 1}
    if not arrays or any(len(array) < length - 1 for array in arrays.values()):
        found = listing([f"{name} {array.shape}" for name, array in arrays.items()], 20)
        raise InputError(
            f"In {source}, the arrays must have one length, or one more for the states, but the "
            f"shapes are: {found or 'none'}."
        )
    check_size(source, length, sum(math.prod(array.shape[1:]) for array in arrays.values()))
    headers, columns, matrices = [], [], []
    for name, array in arrays.items():
        # One observation more than actions: the last row only ends a transition.
        array = (
            array[np.minimum(np.arange(length), len(array) - 1)] if len(array) < length else array
        )
        parts = list(array.reshape(length, math.prod(array.shape[1:])).T)
        columns += parts
        if len(parts) == 1:
            headers.append(name)
        else:
            headers += [f"{name}_{i + 1}" * (len(arrays) > 1) for i in range(len(parts))]
            matrices.append(identifier(name))
    return Table(source, tuple(headers), tuple(columns), matrices=tuple(matrices))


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

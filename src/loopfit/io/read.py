"""From files or columns to a Log."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from loopfit.errors import InputError
from loopfit.io.database import read_frame, read_parquet
from loopfit.io.formats.arrays import from_arrays, read_matlab, read_numpy
from loopfit.io.formats.clock import with_seconds
from loopfit.io.formats.excel import read_excel
from loopfit.io.formats.minari import from_dataset, read_minari
from loopfit.io.formats.text import read_text
from loopfit.io.limits import check_file
from loopfit.log import Log, Table
from loopfit.roles import Names, Roles, split_names

Sources = Any  # a path, a data frame, a mapping, a Minari data set, or a list of those

# Any other suffix is text.
READERS = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), read_excel),
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    **dict.fromkeys((".npz", ".npy"), read_numpy),
    ".mat": read_matlab,
}


def read_log(
    source: Sources,
    *,
    state: Names,
    action: Names = (),
    reward: str | None = None,
    terminal: str | None = None,
    fail: str | None = None,
    episode: str | None = None,
    time: str | None = None,
    angle: Names = (),
    disturbance: Names = (),
    track: Names = (),
) -> Log:
    """Read a file, a data frame, a mapping from names to columns, or a list of those.

    The arguments are the command line's options of the same names.
    """
    columns = (split_names(state), split_names(action))
    others = (split_names(angle), split_names(disturbance), split_names(track))
    roles = Roles(*columns, reward, terminal, fail, episode, time, *others)
    return Log.from_tables(read_tables(source, roles.state + roles.drives), roles)


def read_tables(source: Sources, wanted: tuple[str, ...]) -> list[Table]:
    """The `wanted` columns pick among a file's sheets, arrays and header lines."""
    sources = list(source) if isinstance(source, list | tuple) else [source]
    if not sources:
        raise InputError("No log was given. Name at least one file.")
    return [with_seconds(table) for each in sources for table in _open(each, wanted)]


def read_starts(source: Any, roles: Roles) -> np.ndarray:
    """Start states, from a table of the state columns or an array with a row for each."""
    if isinstance(source, list | tuple | np.ndarray):
        starts = np.atleast_2d(np.asarray(source, dtype=float))
    else:
        starts = read_tables(source, roles.state)[0].stack(roles.state)
    if starts.shape[1:] != (len(roles.state),) or not starts.size or not np.isfinite(starts).all():
        raise InputError(f"Each start needs a number for each of {', '.join(roles.state)}.")
    return starts


def _open(source: Any, wanted: tuple[str, ...]) -> list[Table]:
    if isinstance(source, str | os.PathLike):
        return _open_file(Path(source), wanted)
    if isinstance(source, Mapping):
        return [from_arrays(source, "the table", wanted)]
    if hasattr(source, "columns"):
        return [read_frame(source)]
    if hasattr(source, "iterate_episodes"):
        return [from_dataset(source)]
    raise InputError(
        "Expected a path, a data frame or a mapping from names to columns, not a "
        f"{type(source).__name__}. For arrays, use Log.from_arrays."
    )


def _open_file(path: Path, wanted: tuple[str, ...]) -> list[Table]:
    suffix = path.suffix.lower()
    try:
        if path.is_dir() and not any(path.glob("**/metadata.json")):
            raise InputError(f"'{path}' is a folder, and no Minari data set. Name the files in it.")
        if path.is_dir() or (not path.exists() and re.search(r"-v\d+$", path.name)):
            return read_minari(path)
        check_file(path, zipped=suffix in (".npz", ".xlsx", ".xlsm", ".xlsb", ".ods"))
        return READERS.get(suffix, read_text)(path, wanted)
    except InputError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot read '{path}': {error.strerror or error}. Check the path."
        ) from error
    except Exception as error:  # each library has its own errors for a damaged file
        raise InputError(
            f"Cannot read '{path}': {str(error).partition(chr(10))[0]}. It is damaged, or is not "
            "what its suffix says. Save it again, with plain numbers."
        ) from error

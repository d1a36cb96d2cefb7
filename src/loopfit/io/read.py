"""From files or columns to a Log."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from loopfit.errors import InputError
from loopfit.files import PathLike
from loopfit.io.text import read_text
from loopfit.log import Log, Table
from loopfit.roles import Names, Roles, split_names

Source = PathLike | Mapping[str, Any]
Sources = Source | Sequence[Source]


def read_log(
    source: Sources,
    *,
    state: Names,
    action: Names,
    reward: str | None = None,
    terminal: str | None = None,
    fail: str | None = None,
    episode: str | None = None,
    time: str | None = None,
    angle: Names = (),
    disturbance: Names = (),
    track: Names = (),
) -> Log:
    """Read a CSV file, a mapping from names to columns, or a list of either.

    The arguments are the command line's options of the same names.
    """
    columns = (split_names(state), split_names(action))
    others = (split_names(angle), split_names(disturbance), split_names(track))
    return read_as(source, Roles(*columns, reward, terminal, fail, episode, time, *others))


def read_as(source: Sources, roles: Roles) -> Log:
    sources = list(source) if isinstance(source, list | tuple) else [source]
    if not sources:
        raise InputError("No log was given. Name at least one file.")
    return Log.from_tables([read_table(each) for each in sources], roles)


def read_table(source: Any) -> Table:
    if isinstance(source, str | os.PathLike):
        return read_text(Path(source))
    if hasattr(source, "keys"):
        return Table.from_mapping(source)
    raise InputError(
        f"Expected a path or a mapping from names to columns, not a {type(source).__name__}. "
        "For arrays, use Log.from_arrays."
    )


def read_starts(source: Any, roles: Roles) -> np.ndarray:
    """Start states, from a table of the state columns or an array with a row for each."""
    if isinstance(source, str | os.PathLike) or hasattr(source, "keys"):
        starts = read_table(source).stack(roles.state)
    else:
        starts = np.atleast_2d(np.asarray(source, dtype=float))
    if starts.shape[1:] != (len(roles.state),) or not starts.size or not np.isfinite(starts).all():
        raise InputError(f"Each start needs a number for each of {', '.join(roles.state)}.")
    return starts

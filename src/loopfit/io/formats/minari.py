"""Minari data sets that are on this machine. Nothing is downloaded."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from loopfit.errors import InputError
from loopfit.io.formats.arrays import from_arrays
from loopfit.io.limits import check_size
from loopfit.log import Table


def read_minari(path: Path) -> list[Table]:
    """From a data set's folder, or its id."""
    try:
        import minari
    except ImportError:
        raise InputError(
            f"If '{path}' is a Minari data set, install loopfit with its 'minari' extra."
        ) from None
    if not path.exists():
        return [from_dataset(minari.load_dataset(path.as_posix(), download=False))]
    return [from_dataset(minari.MinariDataset(path / "data" if (path / "data").is_dir() else path))]


def from_dataset(dataset: Any) -> Table:
    source = f"the Minari data set '{dataset.id}'"
    check_size(source, dataset.total_steps, 1)
    episodes = []
    for episode in dataset.iterate_episodes():
        seen = _named("observation", episode.observations)
        episodes.append(
            {name: array[:-1] for name, array in seen.items()}
            | _named("action", episode.actions)
            | {f"next_{name}": array[1:] for name, array in seen.items()}
            | {"reward": episode.rewards, "terminated": episode.terminations}
            | {"episode": np.full(len(episode.rewards), episode.id)}
        )
    joined = {name: np.concatenate([each[name] for each in episodes]) for name in episodes[0]}
    return from_arrays(joined, source)


def _named(name: str, space: Any) -> dict[str, np.ndarray]:
    """A Dict's parts go by their keys, and a Tuple's by number."""
    if isinstance(space, tuple):
        space = {f"{name}_{i}": part for i, part in enumerate(space, 1)}
    if not isinstance(space, Mapping):
        return {name: np.asarray(space)}
    inside = "" if name in ("observation", "action") else f"{name}_"
    return {k: v for key in space for k, v in _named(f"{inside}{key}", space[key]).items()}

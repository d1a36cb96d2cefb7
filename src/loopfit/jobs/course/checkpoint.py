"""Where a course stands, and the file that keeps it: safetensors, with JSON in its metadata."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import safetensors
import safetensors.numpy

from loopfit.controller.file import from_tensors, to_tensors
from loopfit.controller.pipeline import Parameters
from loopfit.errors import InputError
from loopfit.files import PathLike, replacing
from loopfit.methods.simulator import Rows
from loopfit.task import Estimate

VERSION = 1


class Entry(NamedTuple):
    """A controller that may be the result."""

    parameters: Parameters
    method: str
    leg: int  # or -1 for the one that the user gave
    steps: int = 0  # of the plant, when it was made
    score: float = -np.inf  # of the training episodes about then
    estimate: Estimate | None = None


class Place(NamedTuple):
    """All that a course has done, between two rounds."""

    probe: Rows
    copyable: bool
    steps: int
    training: int  # the steps left for each purpose
    picking: int
    leg: int = 0
    ran: tuple[str, ...] = ()  # the methods that have made a round
    excuses: tuple[str, ...] = ()  # why others could not
    round: int = 0  # of the leg; 0 until it has begun
    granted: int = 0  # steps, to the leg
    allowance: int = 0  # of those, not yet spent
    unmatched: int = 0  # training steps since the last match
    points: int = 0  # of the curve
    state: Any = None  # the stage's. From a file, it is a list of the leaves
    start: Entry | None = None  # what the leg went on from
    champion: Entry | None = None
    latest: Entry | None = None
    peak: Entry | None = None  # since the last match


_ENTRIES = ("start", "champion", "latest", "peak")


def write(path: PathLike, settings: Mapping[str, Any], place: Place, curve: np.ndarray) -> None:
    facts: dict[str, Any] = place._asdict()
    tensors = {"curve": curve}
    for name in ("probe", "state"):
        leaves = jax.tree.leaves(facts[name])
        tensors |= {f"{name}/{i}": leaf for i, leaf in enumerate(leaves)}
        facts[name] = len(leaves)
    for name in (name for name in _ENTRIES if facts[name]):
        parameters, *rest, estimate = facts[name]
        tensors |= {f"{name}/{key}": array for key, array in to_tensors(parameters).items()}
        facts[name] = [*rest, estimate and asdict(estimate)]
    text = json.dumps({"version": VERSION, "settings": settings, "place": facts})
    arrays = {name: np.asarray(array, order="C") for name, array in tensors.items()}
    with replacing(path) as scratch:
        safetensors.numpy.save_file(arrays, scratch, {"loopfit checkpoint": text})


def read(path: PathLike, settings: Mapping[str, Any]) -> tuple[Place, np.ndarray]:
    try:
        with safetensors.safe_open(path, framework="numpy") as opened:
            stored = json.loads(opened.metadata()["loopfit checkpoint"])
            tensors = {name: np.array(opened.get_tensor(name)) for name in opened.keys()}  # noqa: SIM118
        if stored["version"] != VERSION:
            raise ValueError("another release wrote it")
    except (OSError, safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot resume from '{path}' ({error}). Leave --resume out to start again."
        ) from error
    for name, value in json.loads(json.dumps(settings)).items():
        if (before := stored["settings"].get(name)) != value:
            raise InputError(
                f"'{path}' is of a run with another {name}: {before}, and not {value}. Give the "
                "same command again, or leave --resume out to start anew."
            )
    facts = stored["place"]
    for name in ("probe", "state"):
        facts[name] = [tensors[f"{name}/{i}"] for i in range(facts[name])]
    for name in (name for name in _ENTRIES if facts[name]):
        own = {k.partition("/")[2]: v for k, v in tensors.items() if k.startswith(f"{name}/")}
        *rest, fields = facts[name]
        lists = {k: tuple(v) for k, v in (fields or {}).items() if isinstance(v, list)}
        facts[name] = Entry._make([from_tensors(own), *rest, fields and Estimate(**fields | lists)])
    return Place(**facts | {"probe": Rows(*facts["probe"])}), tensors["curve"]


def restored(leaves: list[np.ndarray], like: Any) -> Any:
    """A stage's state from its leaves, in the structure of its first state."""
    firsts, structure = jax.tree.flatten(like)
    pairs = zip(leaves, firsts, strict=True)
    return jax.tree.unflatten(
        structure, [a.item() if type(b) in (int, float) else a for a, b in pairs]
    )


def set_aside(path: Path) -> Path:
    """An unfinished run's checkpoint is never overwritten by another run's."""
    names = (path.with_name(f"{path.name}.{i}") for i in count(1))
    return path.rename(next(name for name in names if not name.exists()))

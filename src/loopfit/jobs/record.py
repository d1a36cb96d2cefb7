"""`record`: a log from a plant."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from loopfit.devices import on
from loopfit.drive import Policy, Step, drive
from loopfit.errors import InputError
from loopfit.files import PathLike
from loopfit.io.database import write_csv
from loopfit.io.plants import open_plant
from loopfit.jobs.connect import as_subject, connect
from loopfit.plants.base import Spec
from loopfit.progress import Progress, silent
from loopfit.seed import seeded

MOST_STEPS = 10_000_000


@dataclass(frozen=True)
class Recording:
    """Named columns, which `read_log` takes as they are."""

    columns: dict[str, np.ndarray]
    state: tuple[str, ...]
    action: tuple[str, ...]
    warnings: list[str]

    def save(self, path: PathLike) -> None:
        write_csv(path, self.columns)

    def as_dict(self) -> dict[str, Any]:
        episodes = self.columns["episode"]
        counts = {"transitions": len(episodes), "episodes": int(episodes[-1]) + 1}
        return counts | {"state": self.state, "action": self.action, "warnings": self.warnings}


@on()
def record(
    plant: Any,
    steps: int,
    controller: Any = None,
    *,
    seed: int = 0,
    progress: Progress = silent,
) -> Recording:
    """Exactly `steps` transitions, under a controller or uniform random actions.

    Ctrl-C returns the rows so far.
    """
    if not 1 <= steps <= MOST_STEPS:
        raise InputError(f"--steps must be from 1 to {MOST_STEPS:,}, not {steps}.")
    rng, episodes = seeded(seed), open_plant(plant)
    spec = episodes.spec
    start, notes = (
        (lambda batch: _random(spec, rng), [])
        if controller is None
        else connect(as_subject(controller), spec)
    )

    batches: list[list[Step]] = []
    left = steps
    try:
        while left:
            # No step is made beyond `steps`. Few sizes of batch means little to compile.
            batch = min(episodes.most, 32 ** int(np.log2(max(1, left // spec.horizon)) // 5))
            batches.append([])
            seeds = rng.integers(2**31, size=batch)
            for step in drive(episodes, start(batch), seeds, min(spec.horizon, left)):
                batches[-1].append(step)
                left -= int(step.running.sum())
                progress("Recording", 1 - left / steps)
    except KeyboardInterrupt:
        if left == steps:
            raise
        notes.append(f"Stopped early by Ctrl-C, after {steps - left} steps.")
    return Recording(_columns(spec, [b for b in batches if b]), spec.state, spec.action, notes)


def _random(spec: Spec, rng: np.random.Generator) -> Policy:
    if not np.isfinite(spec.low + spec.high).all():
        raise InputError("The plant's actions have no limits to draw between. Give --controller.")
    low, high = np.array(spec.low), np.array(spec.high)
    reach = 0.5 * spec.discrete  # so that, once rounded, every choice is as likely
    return lambda states: rng.uniform(low - reach, high + reach, (len(states), len(low)))


def _columns(spec: Spec, batches: list[list[Step]]) -> dict[str, np.ndarray]:
    parts, ages = [], []
    for batch in batches:
        by_episode = Step(*(np.stack(arrays, axis=1) for arrays in zip(*batch, strict=True)))
        parts.append([array[by_episode.running] for array in by_episode])
        ages.append(np.nonzero(by_episode.running)[1])
    rows, age = Step(*map(np.concatenate, zip(*parts, strict=True))), np.concatenate(ages)
    columns = [
        ("episode", np.cumsum(age == 0) - 1),
        *([("time", np.round(age * spec.period, 12))] if spec.period else []),
        *zip(spec.state, rows.states.T, strict=True),
        *zip(spec.action, rows.actions.T, strict=True),
        ("reward", rows.rewards),
        *zip((f"next_{name}" for name in spec.state), rows.next_states.T, strict=True),
        ("terminated", rows.terminated.astype(int)),
    ]
    if len(dict(columns)) < len(columns):
        raise InputError(
            f"The plant's names clash in a log: {[c[0] for c in columns]}. Rename one."
        )
    return {name: np.ascontiguousarray(column) for name, column in columns}

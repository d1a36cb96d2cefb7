"""A controller's return, measured on a plant."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from loopfit.drive import drive
from loopfit.errors import InputError
from loopfit.io.plants import open_plant
from loopfit.jobs.connect import Subject, connect
from loopfit.jobs.outcome import Comparison
from loopfit.plants.episodes import Episodes
from loopfit.progress import Progress
from loopfit.task import Estimate, check_horizon, sample_mean, step_weights

MOST_EPISODES = 1_000_000
TRACED = 30  # episodes that are kept whole


@dataclass(frozen=True)
class PlantOutcome:
    estimate: Estimate
    returns: np.ndarray  # of each episode
    lengths: np.ndarray
    terminated: np.ndarray
    warnings: list[str]
    traces: dict[str, np.ndarray]  # each reading and action: [episodes, steps], NaN once ended
    comparison: Comparison | None = None

    def as_dict(self) -> dict[str, Any]:
        return {
            "transitions": int(self.lengths.sum()),
            "episodes": len(self.returns),
            "estimate": self.estimate.as_dict(),
            "returns": self.returns.tolist(),
            "lengths": self.lengths.tolist(),
            "terminated": int(self.terminated.sum()),
            "warnings": self.warnings,
        } | (self.comparison.as_dict() if self.comparison else {})


def on_plant(
    subjects: list[Subject],
    plant: Any,
    count: int,
    horizon: float | None,
    discount: float,
    seed: int,
    progress: Progress,
) -> PlantOutcome:
    """Episode i is reset with seed + i, for each controller alike."""
    if not 1 <= count <= MOST_EPISODES:
        raise InputError(f"--episodes must be from 1 to {MOST_EPISODES:,}, not {count}.")
    check_horizon(1 if horizon is None else horizon, discount)
    episodes = open_plant(plant, None if horizon is None else len(step_weights(horizon, discount)))
    weights = step_weights(horizon or episodes.spec.horizon, discount)
    seeds = seed + np.arange(count)
    ours, *others = (_run(each, episodes, seeds, weights, progress) for each in subjects)
    cut = ~ours.terminated & (ours.lengths < len(weights))
    if horizon and cut.any():
        doubt = f"The plant cut episodes short of --horizon, at step {ours.lengths[cut].min()}."
        estimate = replace(ours.estimate, doubts=(*ours.estimate.doubts, doubt))
        ours = replace(ours, estimate=estimate, warnings=[*ours.warnings, doubt])
    for other in others:
        ours = replace(
            ours, comparison=Comparison(other.estimate, sample_mean(ours.returns - other.returns))
        )
    return ours


def _run(
    subject: Subject, episodes: Episodes, seeds: np.ndarray, weights: np.ndarray, progress: Progress
) -> PlantOutcome:
    (start, notes), count, spec = connect(subject, episodes.spec), len(seeds), episodes.spec
    returns, lengths, ended = np.zeros(count), np.zeros(count, int), np.zeros(count, bool)
    traces = np.full((len(spec.state + spec.action), min(count, TRACED), len(weights)), np.nan)
    for first in range(0, count, episodes.most):
        rows = np.arange(first, min(first + episodes.most, count))
        for t, step in enumerate(drive(episodes, start(len(rows)), seeds[rows], len(weights))):
            returns[rows] += weights[t] * step.rewards
            lengths[rows] += step.running
            ended[rows] |= step.terminated
            traced = step.running & (rows < TRACED)
            traces[:, rows[traced], t] = np.c_[step.states, step.actions][traced].T
            progress("Running episodes", (first + len(rows) * (t + 1) / len(weights)) / count)
    estimate = sample_mean(returns)
    named = dict(zip(spec.state + spec.action, traces[..., : lengths.max()], strict=True))
    return PlantOutcome(estimate, returns, lengths, ended, [*notes, *estimate.doubts], named)

"""A controller's return by rollouts on rival models, and whether the log supports it."""

from dataclasses import dataclass, replace
from functools import cached_property
from operator import itemgetter
from typing import Any

import jax
import numpy as np
from scipy.spatial import KDTree

from loopfit.envelope import Envelope
from loopfit.methods.value.laws import Law, run_on_rivals
from loopfit.methods.value.survey import Runs, find_breaches, survey
from loopfit.models.fit import Fit
from loopfit.models.plant import Model, ModelState, Prices
from loopfit.models.scenario import Scenario, as_logged
from loopfit.task import Estimate, Task

RUNS = 64  # on each model, at a time
# An estimate is not trusted if its interval reaches further from it than this share of its size.
WIDEST = 0.3
# Even models that agree share the error of their form.
LEAST_WIDTH = 0.03
# Noise that is off by this much, as a log, where the runs go is worth running them again with.
UNEVEN = 0.35


@dataclass(frozen=True)
class Judge:
    """The rivals were each fitted to half the log, and no controller is trained on them."""

    fit: Fit
    rivals: Model
    task: Task
    envelope: Envelope
    steps: int  # of every run, so that all share one compiled function; at least the horizon

    def runs(self, law: Law, starts: ModelState, prices: Prices, loudness: Any = 1.0) -> Runs:
        """From a multiple of `RUNS` starts. `loudness` multiplies each reading's noise."""
        models = len(self.rivals.noise)
        prices = Prices(*(np.full(models, price, dtype=np.float32) for price in prices))
        rivals = replace(self.rivals, prices=prices, noise=self.rivals.noise * np.float32(loudness))
        # Every controller meets the same noise.
        places = np.random.default_rng(0).integers(2**20, size=(models, len(starts.place)))
        if self._replays:
            turn = self.rivals.disturbances.shape[1]
            places = starts.place + turn * (places % 1000)
        parts = []
        for first in range(0, len(starts.place), RUNS):
            rows = slice(first, first + RUNS)
            some = jax.tree.map(itemgetter(rows), starts)
            parts.append(run_on_rivals(rivals, law, some, places[:, rows], self.steps))
        return Runs(*(np.concatenate(arrays, axis=1) for arrays in zip(*parts, strict=True)))

    @property
    def targets(self) -> np.ndarray:
        """[runs, tracked]: the setpoints of the task's runs."""
        return self._cases[1].targets[:, 0]

    @property
    def _replays(self) -> bool:
        """A logged start meets the disturbances that followed it."""
        return bool(self.fit.log.roles.disturbance) and self.task.starts_from != "given"

    @cached_property
    def _cases(self) -> tuple[np.ndarray, Scenario]:
        """Each run's start, and its setpoints. Few starts meet several noises and setpoints."""
        roles, count = self.fit.log.roles, len(self.task.starts)
        least = max(count, 2 * RUNS) if roles.track else count
        which = np.arange(RUNS * -(-least // RUNS)) % count
        rng = np.random.default_rng(0)
        return which, as_logged(self.envelope.setpoints, len(roles.action), len(which), rng)

    def task_runs(self, law: Law, loudness: Any = 1.0) -> Runs:
        (which, cases), model = self._cases, jax.tree.map(itemgetter(0), self.rivals)
        rows = KDTree(self.fit.log.states).query(self.task.starts)[1] if self._replays else which
        starts = model.start(model.starts[which], rows[which], cases)
        whole = self.runs(law, starts, Prices(), loudness)
        return Runs(*(array[:, :, : len(self.task.weights)] for array in whole))

    def estimate(self, law: Law) -> Estimate:
        which, weights = self._cases[0], self.task.weights
        shares = 1 / (len(self.task.starts) * np.bincount(which)[which])

        def returns(runs: Runs) -> np.ndarray:
            """[models, runs]"""
            return np.nan_to_num(runs.rewards) @ weights

        runs = self.task_runs(law)
        totals = returns(runs)
        samples = totals @ shares
        low, value, high = np.quantile(samples, [0.05, 0.5, 0.95])
        found = survey(self.fit, runs, np.outer(shares, weights) / len(runs.rewards))
        doubts = [*self.fit.doubts, *found.doubts]
        slack = LEAST_WIDTH * self.stake(value) + abs(found.bias)
        # Some of the starts, or a few histories of a disturbance, are a sample of them all.
        unseen = 1.0 if self._replays else self.task.left_out
        by_run = np.median(totals, axis=0)
        slack = np.hypot(slack, 1.645 * by_run.std() * np.sqrt(unseen / len(self.task.starts)))
        low, high = value - np.hypot(value - low, slack), value + np.hypot(high - value, slack)
        if max(value - low, high - value) > WIDEST * abs(value):
            formula = " Give the reward as a formula, or record" if self.fit.rewards else " Record"
            doubts.append(
                f"Models that fit the log equally well disagree on this controller.{formula} "
                "more, with wider and slower changes of the action."
            )
        elif np.any(np.abs(np.log(found.loudness)) > UNEVEN):
            other = np.median(returns(self.task_runs(law, found.loudness)) @ shares)
            low, high = min(low, other - slack), max(high, other + slack)
            if abs(other - value) > WIDEST * min(abs(value), abs(other)):
                doubts.append(
                    "The noise is not the same all over the log, and the estimate depends on it. "
                    "Record where the controller is to work."
                )
        breaches = find_breaches(self.fit, runs, self.envelope.keep) if self.envelope.keeps else ()
        return Estimate(
            float(value), float(low), float(high), tuple(doubts), breaches, tuple(samples)
        )

    def difference(self, first: Estimate, second: Estimate) -> Estimate:
        """Both met the same models and noise, so much of their error cancels."""
        low, high = np.quantile(np.subtract(first.samples, second.samples), [0.05, 0.95])
        value = first.value - second.value
        slack = LEAST_WIDTH * max(self.stake(first.value), self.stake(second.value))
        below, above = (
            float(np.hypot(max(reach, 0), slack)) for reach in (value - low, high - value)
        )
        doubts = tuple(dict.fromkeys(first.doubts + second.doubts))
        return Estimate(value, value - below, value + above, doubts)

    def stake(self, value: float) -> float:
        """The size of a return, less any constant that the reward adds to every step."""
        log = self.fit.log
        ceiling = log.rewards[~log.terminated].max(initial=0) * self.task.weights.sum()
        return float(min(abs(value), abs(ceiling - value)))

"""A controller's return by rollouts on rival models, and whether the log supports it."""

from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any

import jax
import numpy as np
from jax import Array

from loopfit.compiling import NARROW, jit
from loopfit.controller.pipeline import Parameters
from loopfit.envelope import Envelope
from loopfit.methods.value.survey import Runs, find_breaches, survey
from loopfit.models.fit import Fit
from loopfit.models.plant import Model, ModelState, Prices
from loopfit.models.scenario import as_logged
from loopfit.rollout import rollout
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

    def runs(
        self, parameters: Parameters, starts: ModelState, prices: Prices, loudness: Any = 1.0
    ) -> Runs:
        """From a multiple of `RUNS` starts. `loudness` multiplies each reading's noise."""
        models = len(self.rivals.noise)
        prices = Prices(*(np.full(models, price, dtype=np.float32) for price in prices))
        rivals = replace(self.rivals, prices=prices, noise=self.rivals.noise * np.float32(loudness))
        # Every controller meets the same noise.
        places = np.random.default_rng(0).integers(2**20, size=(models, len(starts.place)))
        parts = []
        for first in range(0, len(starts.place), RUNS):
            rows = slice(first, first + RUNS)
            some = jax.tree.map(itemgetter(rows), starts)
            parts.append(_runs(rivals, parameters, some, places[:, rows], self.steps))
        return Runs(*(np.concatenate(arrays, axis=1) for arrays in zip(*parts, strict=True)))

    def estimate(self, parameters: Parameters) -> Estimate:
        model, weights = jax.tree.map(itemgetter(0), self.rivals), self.task.weights
        # Each start meets several setpoints.
        least = len(model.starts) if not model.roles.track else max(len(model.starts), 2 * RUNS)
        which = np.arange(RUNS * -(-least // RUNS)) % len(model.starts)
        shares = 1 / (len(model.starts) * np.bincount(which)[which])
        cases = as_logged(model.setpoints, len(model.safe), len(which), np.random.default_rng(0))
        starts = model.start(model.starts[which], which, cases)

        def run(loudness: Any) -> tuple[Runs, np.ndarray]:
            whole = self.runs(parameters, starts, Prices(), loudness)
            runs = Runs(*(array[:, :, : len(weights)] for array in whole))
            returns = np.nan_to_num(runs.rewards) @ weights @ shares
            return runs, np.quantile(returns, [0.05, 0.5, 0.95])

        runs, (low, value, high) = run(1.0)
        found = survey(self.fit, runs, np.outer(shares, weights) / len(runs.rewards))
        doubts = [*self.fit.doubts, *found.doubts]
        slack = LEAST_WIDTH * self.stake(value) + abs(found.bias)
        low, high = value - np.hypot(value - low, slack), value + np.hypot(high - value, slack)
        if max(value - low, high - value) > WIDEST * abs(value):
            formula = " Give the reward as a formula, or record" if self.fit.rewards else " Record"
            doubts.append(
                f"Models that fit the log equally well disagree on this controller.{formula} "
                "more, with wider and slower changes of the action."
            )
        elif np.any(np.abs(np.log(found.loudness)) > UNEVEN):
            other = run(found.loudness)[1][1]
            low, high = min(low, other - slack), max(high, other + slack)
            if abs(other - value) > WIDEST * min(abs(value), abs(other)):
                doubts.append(
                    "The noise is not the same all over the log, and the estimate depends on it. "
                    "Record where the controller is to work."
                )
        breaches = find_breaches(self.fit, runs, self.envelope.keep) if self.envelope.keeps else ()
        return Estimate(float(value), float(low), float(high), tuple(doubts), breaches)

    def stake(self, value: float) -> float:
        """The size of a return, less any constant that the reward adds to every step."""
        log = self.fit.log
        ceiling = log.rewards[~log.terminated].max(initial=0) * self.task.weights.sum()
        return float(min(abs(value), abs(ceiling - value)))


@jit(NARROW, static_argnames="steps")
def _runs(
    rivals: Model, parameters: Parameters, starts: ModelState, places: Array, steps: int
) -> Runs:
    def one(model: Model, start: ModelState, place: Array) -> Runs:
        run = rollout(model, parameters, start._replace(place=place), jax.random.key(0), steps)
        disturbances = model.disturbances[run.states.place % len(model.disturbances)]
        drives = jax.numpy.concatenate([run.actions, disturbances], axis=-1)
        states = run.states.state[:, : model.dynamics.lags.order * len(model.coordinates.centre)]
        return Runs(states, drives, run.rewards, run.running, run.states.stopped)

    return jax.lax.map(
        lambda each: jax.vmap(one, (None, 0, 0))(each[0], starts, each[1]), (rivals, places)
    )

"""A controller's return by rollouts on rival models, and whether the log supports it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
from jax import Array

from loopfit.compiling import NARROW, jit
from loopfit.controller.pipeline import Parameters
from loopfit.models.fit import Fit
from loopfit.models.plant import Model
from loopfit.rollout import rollout
from loopfit.task import Estimate, Task

RUNS = 64  # on each model, at a time
# An estimate is not trusted if more of its steps, or of its cost, lie outside the log than this,
MOST_OUTSIDE = 0.1
# or if its interval reaches further from it than this share of its size.
WIDEST = 0.3
# Even models that agree share the error of their form.
LEAST_WIDTH = 0.03


class Runs(NamedTuple):
    """[models, runs, steps], and then columns."""

    states: Any
    actions: Any
    rewards: Any
    running: Any
    stopped: Any


@dataclass(frozen=True)
class Judge:
    """The rivals were each fitted to half the log, and no controller is trained on them."""

    fit: Fit
    rivals: Model
    task: Task
    steps: int  # of every run, so that all share one compiled function; at least the horizon

    def runs(self, parameters: Parameters, starts: np.ndarray, caution: float = 0.0) -> Runs:
        """From starts in the models' coordinates, a multiple of `RUNS` of them."""
        prices = np.full_like(self.rivals.caution, caution)
        rivals = eqx.tree_at(lambda model: model.caution, self.rivals, prices)
        # Every controller meets the same noise.
        places = np.random.default_rng(0).integers(2**20, size=(len(prices), len(starts)))
        parts = [
            _runs(rivals, parameters, starts[i : i + RUNS], places[:, i : i + RUNS], self.steps)
            for i in range(0, len(starts), RUNS)
        ]
        return Runs(*(np.concatenate(arrays, axis=1) for arrays in zip(*parts, strict=True)))

    def estimate(self, parameters: Parameters) -> Estimate:
        starts, weights = self.fit.coordinates.encode(self.task.starts), self.task.weights
        which = np.arange(RUNS * -(-len(starts) // RUNS)) % len(starts)
        shares = 1 / (len(starts) * np.bincount(which)[which])
        runs = Runs(*(a[:, :, : len(weights)] for a in self.runs(parameters, starts[which])))
        returns = np.nan_to_num(runs.rewards) @ weights @ shares
        low, value, high = np.quantile(returns, [0.05, 0.5, 0.95])
        doubts, bias = self._survey(runs, np.outer(shares, weights) / len(returns))
        slack = LEAST_WIDTH * self.stake(value) + abs(bias)
        low, high = value - np.hypot(value - low, slack), value + np.hypot(high - value, slack)
        if max(value - low, high - value) > WIDEST * abs(value):
            doubts.append(
                "Models that fit the log equally well disagree on this controller. "
                "Record more, with wider and slower changes of the action."
            )
        return Estimate(float(value), float(low), float(high), (*self.fit.doubts, *doubts))

    def stake(self, value: float) -> float:
        """The size of a return, less any constant that the reward adds to every step."""
        log = self.fit.log
        ceiling = log.rewards[~log.terminated].max(initial=0) * self.task.weights.sum()
        return float(min(abs(value), abs(ceiling - value)))

    def _survey(self, runs: Runs, weights: np.ndarray) -> tuple[list[str], float]:
        """Where the runs leave the log, and the learned reward's error where they go."""
        live = (weights * runs.running).ravel()
        costs = live * np.nan_to_num(runs.rewards[runs.running].max() - runs.rewards).ravel()
        # Steps are drawn by their weight, and again by their part in the cost.
        rng, log, coordinates = np.random.default_rng(0), self.fit.log, self.fit.coordinates
        drawn = np.stack(
            [rng.choice(len(live), 1000, p=p / p.sum()) for p in (live, costs + 1e-30 * live)]
        )
        at = np.unravel_index(drawn.ravel(), runs.rewards.shape)
        inputs = coordinates.inputs(runs.states[at], np.nan_to_num(runs.actions[at]))
        # Most cost falls in brief transients at full action, where errors have no time to grow.
        outside, rows, blame = self.fit.region.locate(inputs, np.repeat([1.0, 2.0], 1000))
        errors = (self.fit.reward_errors[rows] * ~runs.stopped[at])[:1000]
        bias = errors.mean() * live.sum()
        by_steps, by_cost = outside.reshape(2, -1).mean(axis=1)
        value = np.nan_to_num(runs.rewards).ravel() @ live
        by_cost *= min(1, costs.sum() / (abs(value) + 1e-300))
        if by_steps <= MOST_OUTSIDE and by_cost <= 2 * MOST_OUTSIDE:
            return [], bias
        column = coordinates.input_columns()[np.bincount(blame[outside]).argmax()]
        visited = np.c_[coordinates.decode(runs.states[at]), runs.actions[at]][outside, column]
        logged = np.c_[log.states, log.actions][:, column]
        low, high = np.quantile(visited, [0.05, 0.95])
        return [
            f"The runs go where the log has no data ({by_steps:.0%} of steps, {by_cost:.0%} of the "
            f"cost), mostly in '{(log.roles.state + log.roles.action)[column]}': there it is "
            f"{low:.4g} to {high:.4g}, and in the log {logged.min():.4g} to {logged.max():.4g}. "
            "Record there and learn again."
        ], bias


@jit(NARROW, static_argnames="steps")
def _runs(rivals: Model, parameters: Parameters, starts: Array, places: Array, steps: int) -> Runs:
    def one(model: Model, start: Array, place: Array) -> Runs:
        run = rollout(model, parameters, model.start(start, place), jax.random.key(0), steps)
        return Runs(run.states.state, run.actions, run.rewards, run.running, run.states.stopped)

    return jax.lax.map(
        lambda each: jax.vmap(one, (None, 0, 0))(each[0], starts, each[1]), (rivals, places)
    )

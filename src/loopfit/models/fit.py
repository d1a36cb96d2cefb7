"""From a log to a model to train on, and rival models to judge with."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import numpy as np

from loopfit.log import Log
from loopfit.models.checks import check_log, excitation_doubts, fit_doubts
from loopfit.models.coordinates import Coordinates
from loopfit.models.dynamics import Dynamics, DynamicsFit, fit_dynamics
from loopfit.models.endings import Boxes, fit_endings
from loopfit.models.kalman import Steps
from loopfit.models.plant import Bounds, Model
from loopfit.models.region import Region
from loopfit.models.rewards import LearnedReward, fit_rewards
from loopfit.models.stops import find_stops, free_motion
from loopfit.models.terms import Regression
from loopfit.plants.base import Spec
from loopfit.task import Task

MOST_ROWS = 5_000
# A run is lost this many logged ranges beyond the log and the starts.
LOST = 5.0


@dataclass(frozen=True, eq=False)
class Fit:
    """All that was fitted to a log."""

    log: Log  # the rows that were used
    coordinates: Coordinates
    dynamics: DynamicsFit
    rewards: list[LearnedReward] | None  # the best, then its rivals
    endings: tuple[Boxes, Boxes]
    region: Region
    reward_errors: np.ndarray  # of the learned reward, row by row
    doubts: tuple[str, ...]  # reasons to trust no estimate from these models

    @cached_property
    def slopes(self) -> tuple[np.ndarray, np.ndarray]:
        """A and B: the next state's slopes by the state and the scaled action, over the log."""
        steps, coordinates = self.dynamics.steps, self.coordinates
        count = steps.states.shape[1]

        def mean_change(nudge: np.ndarray) -> np.ndarray:
            actions = steps.actions + nudge[count:] * coordinates.action_scale
            inputs = coordinates.inputs(steps.states + nudge[:count], actions)
            return self.dynamics.best.change(inputs).mean(axis=0)

        nudges = 0.1 * np.eye(count + steps.actions.shape[1])
        slopes = np.stack([mean_change(e) - mean_change(-e) for e in nudges], axis=1) / 0.2
        return np.eye(count) + slopes[:, :count], slopes[:, count:]

    @property
    def settling(self) -> float:
        """Four time constants of the slowest mode that is not an integrator, in steps."""
        rates = np.abs(np.log(np.abs(np.linalg.eigvals(self.slopes[0])) + 1e-9))
        return float(4 / rates[rates > 1e-3].min()) if np.any(rates > 1e-3) else np.inf

    def models(
        self, task: Task, limits: tuple[np.ndarray, np.ndarray], rng: np.random.Generator
    ) -> tuple[Model, Model]:
        """The best model, and the rivals stacked into one whose arrays have a leading axis."""
        log, coordinates = self.log, self.coordinates
        states = coordinates.encode(np.r_[log.states, log.next_states])
        actions = (log.actions - coordinates.action_centre) / coordinates.action_scale
        starts = coordinates.encode(task.starts)
        known = np.r_[states, starts]
        reach = LOST * np.maximum(np.ptp(known, axis=0), 1)
        reach[len(coordinates.plain) :] = np.inf
        low, high = (tuple(end.tolist()) for end in limits)
        spec = Spec(log.roles.state, log.roles.action, low, high, len(task.weights), log.period)
        logged = Bounds(*(np.r_[end(states, 0), end(actions, 0)] for end in (np.min, np.max)))
        lost = Bounds(known.min(axis=0) - reach, known.max(axis=0) + reach)
        stops = find_stops(log, coordinates, self.dynamics)
        noise = rng.standard_normal((2**14, 2, states.shape[1]))
        noise -= noise.mean(axis=0)

        def build(dynamics: list[Dynamics], rewards: list[LearnedReward] | None) -> Model:
            changes = _alike([each.change for each in dynamics])
            dynamics = [d._replace(change=c) for d, c in zip(dynamics, changes, strict=True)]
            fits = _alike([each.regression for each in rewards or []])
            learned = [r._replace(regression=f) for r, f in zip(rewards or [], fits, strict=True)]
            members = [
                Model(
                    description=spec,
                    roles=log.roles,
                    coordinates=coordinates,
                    dynamics=each,
                    reward=learned[i] if learned else None,
                    endings=self.endings,
                    stops=stops,
                    logged=logged,
                    lost=lost,
                    charge=np.array(task.charge),
                    starts=starts,
                    noise_table=noise,
                    caution=np.array(0.0),
                )
                for i, each in enumerate(dynamics)
            ]
            return jax.tree.map(_stack, *members)

        best = build([self.dynamics.best], self.rewards and self.rewards[:1])
        rivals = build(self.dynamics.rivals, self.rewards and self.rewards[1:])
        return jax.tree.map(lambda array: array[0], best), rivals


def fit_log(log: Log, rng: np.random.Generator) -> Fit:
    check_log(log)
    log = log.sample(MOST_ROWS)
    coordinates = Coordinates.of(log)
    doubts = excitation_doubts(log, coordinates, rng)
    states, arrivals = coordinates.encode(log.states), coordinates.encode(log.next_states)
    inputs = coordinates.inputs(states, log.actions)
    steps = Steps(states, log.actions, arrivals, log.linked).keep(log.measured & free_motion(log))
    dynamics = fit_dynamics(coordinates, steps, rng)
    if unsound := fit_doubts(coordinates, dynamics):
        # Nonlinear terms would only imitate what is missing, and mislead far from the log.
        dynamics = fit_dynamics(coordinates, steps, rng, terms=0)
    doubts += unsound

    arrivals = np.where(log.measured[:, None], arrivals, states + dynamics.best.change(inputs))
    marks = np.stack([log.terminated & ~log.failed, log.failed])
    good, bad = (
        fit_endings(arrivals, mark & (log.roles.formula(text) is None))
        for mark, text in zip(marks, (log.roles.terminal, log.roles.fail), strict=True)
    )
    rewards, errors = None, np.zeros(len(log))
    if log.roles.reward and log.roles.formula(log.roles.reward) is None:
        rewards = fit_rewards(coordinates, states, log.actions, log.rewards, marks, rng)
        predicted = rewards[0](coordinates, states, log.actions) + rewards[0].bonuses @ marks
        errors = log.rewards - predicted
    region = Region(inputs)
    return Fit(log, coordinates, dynamics, rewards, (good, bad), region, errors, tuple(doubts))


def _alike(regressions: list[Regression]) -> list[Regression]:
    size = max((regression.size for regression in regressions), default=0)
    return [regression.compact(8 * (1 + (size - 1) // 8) or 8) for regression in regressions]


def _stack(*arrays: Any) -> np.ndarray:
    stacked = np.stack(arrays)
    return stacked.astype(np.float32) if stacked.dtype == float else stacked

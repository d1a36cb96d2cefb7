"""What every candidate trains on. It is wider than the task, as a deployed controller's life is."""

from dataclasses import dataclass

import equinox as eqx
import numpy as np

from loopfit.controller.pipeline import Frame, Parameters, Weights
from loopfit.jobs.learn.starts import training_starts
from loopfit.methods.regulator import regulator
from loopfit.models.coordinates import spread
from loopfit.models.fit import Fit
from loopfit.models.plant import Model
from loopfit.rollout import Objective
from loopfit.task import Task

# Runs last at least this long. Steps past the horizon count a little, so that slow drift is seen.
SHORTEST, PAST_HORIZON = 150, 0.05
# Runs last no longer than this, unless the plant is slower still.
LONGEST, LONGEST_IF_SLOW = 500, 2000
# The price of leaving the logged ranges, in standard deviations of the reward.
BOLD, CAUTIOUS = 0.003, 0.3


@dataclass(frozen=True, eq=False)
class Training:
    frame: Frame
    model: Model
    step_weights: np.ndarray  # also divide the reward by its scale
    reward_scale: float
    first: Weights  # a linear law to search from

    @classmethod
    def of(cls, fit: Fit, task: Task, model: Model, rng: np.random.Generator) -> "Training":
        log = fit.log
        rewards = np.append(log.rewards[~log.terminated], log.rewards.min())
        scale = float(rewards.std()) if np.ptp(rewards) else abs(rewards[0] - task.charge)
        frame = _frame(fit, model)
        first = regulator(fit, frame)
        starts = training_starts(fit, model, Parameters(frame, first), rng)
        model = eqx.tree_at(lambda model: model.starts, model, starts)
        return cls(frame, model, _step_weights(fit, task) / scale, scale, first)

    def objective(self, caution: float) -> Objective:
        price = np.array(caution * self.reward_scale, dtype=np.float32)
        plant = eqx.tree_at(lambda model: model.caution, self.model, price)
        pool = plant.start(plant.starts, np.arange(len(plant.starts)) * 997)
        return Objective(plant, self.frame, self.step_weights, pool)

    def shortened(self, caution: float, share: float, settled: bool = False) -> Objective:
        """Runs of a share of the steps. If `settled`, their end stands for what is cut off."""
        steps = int(share * len(self.step_weights))
        weights = _folded(self.step_weights, steps) if settled else self.step_weights
        return self.objective(caution)._replace(step_weights=weights, steps=np.array(steps))


def _folded(weights: np.ndarray, steps: int) -> np.ndarray:
    """The weight of all later steps is shared among the last fifth of the first `steps`."""
    folded = weights.copy()
    folded[steps - steps // 5 : steps] += weights[steps:].sum() / (steps // 5)
    return folded


def _step_weights(fit: Fit, task: Task) -> np.ndarray:
    weights = task.weights
    if len(weights) < SHORTEST:
        return np.append(weights, np.full(SHORTEST - len(weights), PAST_HORIZON * weights[-1]))
    settling = fit.settling if fit.settling < np.inf else LONGEST
    steps = min(len(weights), int(np.clip(settling, LONGEST, LONGEST_IF_SLOW)))
    # A prize for reaching a goal must not count more for coming late.
    return (weights if fit.log.roles.terminal else _folded(weights, steps))[:steps]


def _frame(fit: Fit, model: Model) -> Frame:
    coordinates, states = fit.coordinates, fit.log.states
    centre, scale = states.mean(axis=0), spread(states)
    wrapping = []
    for i, columns in enumerate(coordinates.angles, len(coordinates.plain)):
        scale[list(columns)] = coordinates.scale[i]
        if len(columns) == 1:
            centre[columns] = coordinates.centre[i]
            wrapping.append(columns[0])
    low, high = np.array(model.spec.low), np.array(model.spec.high)
    angles, lags = np.array(wrapping, dtype=int), np.zeros(0, dtype=int)
    return Frame(centre, scale, angles, lags, low, high, np.clip(0, low, high), np.array(False))

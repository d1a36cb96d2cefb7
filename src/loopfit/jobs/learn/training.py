"""What every candidate trains on. It is wider than the task, as a deployed controller's life is."""

from dataclasses import dataclass, replace

import numpy as np

from loopfit.controller.pipeline import Frame, Parameters, Weights
from loopfit.envelope import Envelope
from loopfit.jobs.learn.frame import build_frame, echoes
from loopfit.jobs.learn.seeds import first_law, placed_units
from loopfit.jobs.learn.starts import training_starts
from loopfit.models.fit import Fit
from loopfit.models.plant import Model, ModelState, Prices
from loopfit.models.scenario import HOLDS, unsettled
from loopfit.rollout import Objective
from loopfit.task import Task

# Runs last at least this long. Steps past the horizon count a little, so that slow drift is seen.
SHORTEST_RUN, PAST_HORIZON = 150, 0.05
# Runs last no longer than this, unless the plant is slower still.
LONGEST_RUN, LONGEST_IF_SLOW = 500, 2000
# The end of a setpoint's hold counts this many times its start, so that no steady error is left.
LATE = 3.0
# Prices, in standard deviations of the reward.
BREACH = 30.0
BOLD = Prices(straying=0.003, breach=BREACH, roughness=0.03)
CAUTIOUS = BOLD._replace(straying=0.3)
GENTLE = BOLD._replace(roughness=3.0)


@dataclass(frozen=True, eq=False)
class Training:
    frame: Frame
    model: Model
    pool: ModelState  # of starts
    step_weights: np.ndarray  # also divide the reward by its scale
    reward_scale: float
    first: Weights  # a linear law to search from
    units: np.ndarray  # [features + 1, units]: hidden units at the model's bends, the bias last

    @classmethod
    def of(
        cls,
        fit: Fit,
        task: Task,
        model: Model,
        envelope: Envelope,
        history: int,
        rng: np.random.Generator,
    ) -> "Training":
        log = fit.log
        rewards = np.append(log.rewards[~log.terminated], log.rewards.min())
        scale = float(rewards.std()) if np.ptp(rewards) else abs(rewards[0] - task.charge)
        frame, glimpses = build_frame(fit, model, envelope, history, rng)
        frame, first = first_law(fit, frame, glimpses)
        starts = training_starts(fit, task, model, Parameters(frame, first), rng)
        scenarios = unsettled(envelope.setpoints, envelope.limits, len(starts), rng)
        pool = model.start(starts, np.arange(len(starts)) * 997, scenarios)
        weights = _step_weights(fit, task, int(model.hold)) / scale
        units = placed_units(fit, frame, glimpses)
        return cls(frame, replace(model, starts=starts), pool, weights, scale, first, units)

    def hardened(self) -> "Training":
        """With every change of the rig's gain twice as far, as a ratio."""
        scenario = self.pool.scenario
        assert scenario is not None
        return replace(
            self, pool=self.pool._replace(scenario=scenario._replace(gain=scenario.gain**2))
        )

    def prices(self, manner: Prices) -> Prices:
        return Prices(*(np.float32(self.reward_scale * p) for p in manner))

    def objective(self, manner: Prices) -> Objective:
        plant = replace(self.model, prices=self.prices(manner))
        return Objective(plant, self.frame, self.step_weights, self.pool, echoes=echoes(self.frame))

    def shortened(self, manner: Prices, share: float, settled: bool = False) -> Objective:
        """Runs of a share of the steps. If `settled`, their end stands for what is cut off."""
        steps = int(share * len(self.step_weights))
        weights = _folded(self.step_weights, steps) if settled else self.step_weights
        return self.objective(manner)._replace(step_weights=weights, steps=np.array(steps))


def _folded(weights: np.ndarray, steps: int) -> np.ndarray:
    """The weight of all later steps is shared among the last fifth of the first `steps`."""
    folded = weights.copy()
    folded[steps - steps // 5 : steps] += weights[steps:].sum() / (steps // 5)
    return folded


def _step_weights(fit: Fit, task: Task, hold: int) -> np.ndarray:
    weights = task.weights
    if fit.log.roles.track:
        holds = np.tile(np.linspace(1, LATE, hold), HOLDS)
        return holds * min(weights.sum(), hold) / holds.sum()
    if len(weights) < SHORTEST_RUN:
        return np.append(weights, np.full(SHORTEST_RUN - len(weights), PAST_HORIZON * weights[-1]))
    settling = fit.settling if fit.settling < np.inf else LONGEST_RUN
    steps = min(len(weights), int(np.clip(settling, LONGEST_RUN, LONGEST_IF_SLOW)))
    # A prize for reaching a goal must not count more for coming late.
    return (weights if fit.log.roles.terminal else _folded(weights, steps))[:steps]

"""Likelihood-ratio policy gradients on a plant."""

from typing import Any

import numpy as np

from loopfit.controller.pipeline import Parameters
from loopfit.jobs.course.stage import Ground, Round, check_room, seeds
from loopfit.jobs.train.tuning import Tuning
from loopfit.methods.gradient.climb import STEP_SIZES, Climb
from loopfit.methods.simulator import Played

HIDDEN = (32,)
NOISE, DISCOUNT = 0.3, 0.99
UPDATES = 200  # that the budget is shared among, within the next bounds on a batch's episodes
EPISODES = (4, 64)


class Climbing:
    def __init__(
        self, method: str, tuning: Tuning, ground: Ground, start: Parameters | None, steps: int
    ) -> None:
        self._tuning, self.ground, self._start = tuning, ground, start
        rule, zoom = tuning.optimiser or "adam", 1.0 if start is None else 0.1
        size = tuning.step_size or zoom * STEP_SIZES[rule]
        self._climb = Climb(method, rule, size, tuning.noise or NOISE, tuning.discount or DISCOUNT)
        affordable = steps / ground.simulator.horizon / UPDATES
        self._episodes = tuning.episodes or int(np.clip(affordable, *EPISODES))

    def begin(self, rng: np.random.Generator) -> Any:
        self._frame, weights = self._start or self._tuning.fresh(self.ground.frame, HIDDEN, rng)
        return weights, self._climb.begin(weights), ()

    def advance(self, state: Any, rng: np.random.Generator) -> Round | None:
        simulator, parameters = self.ground.simulator, Parameters(self._frame, state[0])
        shape = (self._episodes, simulator.horizon, len(self._frame.low))
        check_room(simulator, self._episodes, "A batch")
        noise = self._climb.spread * rng.standard_normal(shape)
        played = simulator.play(parameters, seeds(self._episodes, rng), noise)
        played, extra, merit = self.judged(played, state[2], rng)
        steps = self._climb.steps(parameters, played, noise)
        weights, moments = self._climb.update(parameters, state[1], steps)
        return Round((weights, moments, extra), Parameters(self._frame, weights), [merit])

    def judged(
        self, played: Played, extra: Any, rng: np.random.Generator
    ) -> tuple[Played, Any, float]:
        """The episodes with the rewards to learn from, a subclass's own state, and their merit."""
        return played, extra, float(played.returns.mean())

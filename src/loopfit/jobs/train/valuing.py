"""QRC and its kin on a plant with one discrete action."""

import numpy as np

from loopfit.controller.pipeline import Parameters
from loopfit.errors import InputError, blamed
from loopfit.jobs.course.probe import reward_size
from loopfit.jobs.course.stage import Ground, Round
from loopfit.jobs.train.tuning import Tuning
from loopfit.methods.value import online
from loopfit.methods.value.control import Learner, greedy
from loopfit.methods.value.rules import CONTROL

DISCOUNT = 0.99
REWARD_SIZE = 10  # rewards are divided by this many times their usual size, so values stay near 10


class Valuing:
    def __init__(
        self, method: str, tuning: Tuning, ground: Ground, start: Parameters | None, steps: int
    ) -> None:
        self._simulator, learner = ground.simulator, Learner(CONTROL[method], tuning.mellowmax)
        self._learner = learner._replace(step_size=tuning.step_size or learner.step_size)
        self._setting = online.Setting(
            ground.frame,
            tuning.discount or DISCOUNT,
            REWARD_SIZE * reward_size(ground.probe),
            ground.simulator.horizon,
        )

    def begin(self, rng: np.random.Generator) -> online.State:
        return online.begin(self._learner, self._setting.frame, rng)

    def advance(self, state: online.State, rng: np.random.Generator) -> Round | None:
        simulator = self._simulator
        if simulator.left == 0:
            return None
        with blamed("The plant"):
            state, rewards, last = online.explore(
                self._learner,
                simulator.episodes,
                self._setting,
                state,
                simulator.left,
                simulator.count,
                rng,
            )
        if not np.isfinite(rewards.sum() + np.sum(state.average.head)):
            raise InputError(
                "The plant gave a reading or reward that is not finite, or blew up. Let it end "
                "such episodes first."
            )
        returns = np.diff(np.cumsum(rewards, dtype=float)[last], prepend=0)
        return Round(state, greedy(self._setting.frame, state.average), returns)

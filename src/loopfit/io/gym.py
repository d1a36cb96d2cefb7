"""Gymnasium environments as running episodes."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete, flatdim, flatten, flatten_space

from loopfit.errors import InputError
from loopfit.plants.base import Spec
from loopfit.plants.episodes import Answer

# For an environment that states no limit on an episode's length.
DEFAULT_HORIZON = 1000


class GymEpisodes:
    """One environment for each episode of a batch."""

    def __init__(
        self, make: Callable[[], gymnasium.Env], first: gymnasium.Env, most: int, rewarded: bool
    ) -> None:
        self._make, self._envs, self.most = make, [first], most
        self._rewarded, self.made_from = rewarded, first.spec
        self._readings, self._actions = first.observation_space, first.action_space
        space = self._actions
        if isinstance(space, Discrete):
            low, high = [float(space.start)], [float(space.start + space.n - 1)]
        elif isinstance(space, Box):
            low, high = space.low.ravel().tolist(), space.high.ravel().tolist()
        else:
            raise InputError(f"The plant's actions are {space}. Give it a Box or a Discrete space.")
        period = getattr(first.unwrapped, "dt", None)
        self.spec = Spec(
            tuple(f"c{i + 1}" for i in range(flatdim(first.observation_space))),
            tuple(f"u{i + 1}" for i in range(len(low))),
            tuple(low),
            tuple(high),
            _time_limit(first),
            None if period is None else float(period),
            isinstance(space, Discrete),
        )

    @property
    def bounds(self) -> np.ndarray:
        """[2, readings]: what the environment says that they stay within."""
        space: Any = flatten_space(self._readings)
        return np.array([space.low, space.high], float)

    def reset(self, seeds: np.ndarray) -> np.ndarray:
        self._envs += [self._make() for _ in range(len(seeds) - len(self._envs))]
        pairs = zip(self._envs, seeds.tolist(), strict=False)
        return np.array([self._reading(env.reset(seed=seed)[0]) for env, seed in pairs])

    def step(self, actions: np.ndarray, running: np.ndarray) -> Answer:
        readings = np.zeros((len(actions), len(self.spec.state)))
        rewards, (ended, cut) = np.zeros(len(actions)), np.zeros((2, len(actions)), dtype=bool)
        for i in running.nonzero()[0]:
            action = actions[i].astype(self._actions.dtype).reshape(self._actions.shape)
            answer = self._envs[i].step(action if action.ndim else int(action))
            reading, reward, ended[i], cut[i], _ = answer
            readings[i] = self._reading(reading)
            rewards[i] = _reward(reward) if self._rewarded else 0.0
        return readings, rewards, ended, cut

    def _reading(self, given: Any) -> np.ndarray:
        boxed = isinstance(self._readings, Box)
        reading = np.asarray(given if boxed else flatten(self._readings, given), float).ravel()
        if len(reading) != len(self.spec.state):
            raise InputError(
                f"The plant has {len(self.spec.state)} readings by its observation_space, but gave "
                f"shape {np.shape(given)}. Make the two agree."
            )
        return reading


def _time_limit(env: gymnasium.Env) -> int:
    """A TimeLimit that was put on by hand is in no spec."""
    if env.has_wrapper_attr("_max_episode_steps"):
        return int(env.get_wrapper_attr("_max_episode_steps"))
    return DEFAULT_HORIZON


def _reward(given: Any) -> float:
    reward = np.asarray(given, float)
    if reward.size != 1:
        raise InputError(f"The plant gave a reward of shape {reward.shape}. It must be one number.")
    return reward.item()

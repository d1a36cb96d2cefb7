"""Gymnasium environments as running episodes."""

from collections.abc import Callable

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete, flatdim, flatten

from loopfit.errors import InputError
from loopfit.plants.base import Spec

# For an environment that states no limit on an episode's length.
DEFAULT_HORIZON = 1000


class GymEpisodes:
    """One environment for each episode of a batch."""

    def __init__(self, make: Callable[[], gymnasium.Env], first: gymnasium.Env, most: int) -> None:
        self._make, self._envs, self.most = make, [first], most
        space = first.action_space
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
            (first.spec and first.spec.max_episode_steps) or DEFAULT_HORIZON,
            None if period is None else float(period),
            isinstance(space, Discrete),
        )

    def reset(self, seeds: np.ndarray) -> np.ndarray:
        self._envs += [self._make() for _ in range(len(seeds) - len(self._envs))]
        self._running = np.ones(len(seeds), dtype=bool)
        pairs = zip(self._envs, seeds.tolist(), strict=False)
        readings = [flatten(env.observation_space, env.reset(seed=seed)[0]) for env, seed in pairs]
        return np.array(readings, dtype=float)

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        readings = np.zeros((len(actions), len(self.spec.state)))
        rewards, (ended, cut) = np.zeros(len(actions)), np.zeros((2, len(actions)), dtype=bool)
        for i in np.flatnonzero(self._running):
            env, space = self._envs[i], self._envs[i].action_space
            action = actions[i].astype(space.dtype).reshape(space.shape)
            reading, reward, ended[i], cut[i], _ = env.step(action if action.ndim else int(action))
            readings[i] = np.asarray(flatten(env.observation_space, reading))
            rewards[i] = np.asarray(reward).item()
        self._running &= ~(ended | cut)
        return readings, rewards, ended, cut

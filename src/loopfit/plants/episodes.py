"""A batch of running episodes: what both a Plant and a Gymnasium environment can provide."""

from typing import Any, Protocol

import equinox as eqx
import jax
import numpy as np
from jax import Array

from loopfit.plants.base import Plant, Spec


class Episodes(Protocol):
    """Episodes side by side. What is returned for one that has ended means nothing."""

    spec: Spec
    most: int  # episodes in a batch

    def reset(self, seeds: np.ndarray) -> np.ndarray:
        """Start an episode for each seed, and give the readings."""

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The readings, the rewards, where the task ended, and where the plant cut it short."""


class PlantEpisodes:
    """Episodes of a pure plant."""

    def __init__(self, plant: Plant) -> None:
        self.plant, self.spec = plant, plant.spec
        self.most = 1024

    def reset(self, seeds: np.ndarray) -> np.ndarray:
        self._states, self._keys, readings = _reset(self.plant, seeds.astype(np.uint32))
        return np.asarray(readings, dtype=float)

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        self._states, self._keys, readings, rewards, ended = _step(
            self.plant, self._states, self._keys, actions
        )
        cut = np.zeros(len(actions), dtype=bool)
        return np.asarray(readings, float), np.asarray(rewards, float), np.asarray(ended, bool), cut


@eqx.filter_jit
def _reset(plant: Plant, seeds: Any) -> tuple[Any, Array, Array]:
    def one(seed: Array) -> tuple[Any, Array, Array]:
        key, start_key, sensor_key = jax.random.split(jax.random.key(seed), 3)
        state = plant.reset(start_key)
        return state, key, plant.observe(state, sensor_key)

    return jax.vmap(one)(seeds)


@eqx.filter_jit
def _step(plant: Plant, states: Any, keys: Array, actions: Any) -> tuple[Any, ...]:
    def one(state: Any, key: Array, action: Array) -> tuple[Any, ...]:
        key, step_key, sensor_key = jax.random.split(key, 3)
        state, reward, ended = plant.step(state, action, step_key)
        return state, key, plant.observe(state, sensor_key), reward, ended

    return jax.vmap(one)(states, keys, actions)

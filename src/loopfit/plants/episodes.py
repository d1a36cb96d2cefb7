"""A batch of running episodes: what both a Plant and a Gymnasium environment can provide."""

from typing import Any, Protocol

import equinox as eqx
import jax
import numpy as np
from jax import Array

from loopfit.errors import InputError, blamed
from loopfit.plants.base import Plant, Spec

# The readings, the rewards, where the task ended, and where the plant cut it short.
Answer = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


class Episodes(Protocol):
    """Episodes side by side. What is returned for one that has ended means nothing."""

    spec: Spec
    most: int  # episodes in a batch

    def reset(self, seeds: np.ndarray) -> np.ndarray:
        """Start an episode for each seed, and give the readings."""

    def step(self, actions: np.ndarray, running: np.ndarray) -> Answer:
        """A step of each episode that is `running`."""


class PlantEpisodes:
    """Episodes of a pure plant."""

    def __init__(self, plant: Plant) -> None:
        self.plant, self.spec = plant, plant.spec
        self.most = 1024
        _check_shapes(plant)

    def reset(self, seeds: np.ndarray) -> np.ndarray:
        self._states, self._keys, readings = _reset(self.plant, seeds.astype(np.uint32))
        return np.asarray(readings, dtype=float)

    def step(self, actions: np.ndarray, running: np.ndarray) -> Answer:
        self._states, self._keys, readings, rewards, ended = _step(
            self.plant, self._states, self._keys, actions
        )
        cut = np.zeros(len(actions), dtype=bool)
        return np.asarray(readings, float), np.asarray(rewards, float), np.asarray(ended, bool), cut


def begin(plant: Plant, seed: Array) -> tuple[Any, Array, Array]:
    """An episode's state, key and first reading. The seed fixes the start and all later noise."""
    key, start_key, sensor_key = jax.random.split(jax.random.key(seed), 3)
    state = plant.reset(start_key)
    return state, key, plant.observe(state, sensor_key)


def advance(plant: Plant, state: Any, key: Array, action: Array) -> tuple[Any, ...]:
    """The next state, key and reading, the reward, and whether the task has ended."""
    key, step_key, sensor_key = jax.random.split(key, 3)
    # Without the barriers, XLA works the step out again for each array that depends on it.
    state, reward, ended = plant.step(state, jax.lax.optimization_barrier(action), step_key)
    state = jax.lax.optimization_barrier(state)
    return state, key, plant.observe(state, sensor_key), reward, ended


@eqx.filter_jit
def _reset(plant: Plant, seeds: Any) -> tuple[Any, Array, Array]:
    return jax.vmap(lambda seed: begin(plant, seed))(seeds)


@eqx.filter_jit
def _step(plant: Plant, states: Any, keys: Array, actions: Any) -> tuple[Any, ...]:
    return jax.vmap(lambda *each: advance(plant, *each))(states, keys, actions)


def _check_shapes(plant: Plant) -> None:
    spec = plant.spec
    with blamed("The plant"):
        state, key, first = eqx.filter_eval_shape(begin, plant, np.zeros((), np.uint32))
        action = np.zeros(len(spec.action), np.float32)
        after, _, reading, reward, ended = eqx.filter_eval_shape(advance, plant, state, key, action)
    for given in (first, reading):
        if np.shape(given) != (len(spec.state),):
            raise InputError(
                f"The plant names {len(spec.state)} readings but gives shape {np.shape(given)}."
            )
    if np.shape(reward) or np.shape(ended):
        raise InputError(
            f"The plant's reward and ending have shapes {np.shape(reward)} and {np.shape(ended)}. "
            "Each must be a single value, of shape ()."
        )
    shapes = [jax.tree.map(np.shape, each) for each in (state, after)]
    if shapes[0] != shapes[1]:
        raise InputError(
            f"The plant's state has shape {shapes[0]} from reset, but {shapes[1]} from step. "
            "Keep it the same."
        )

"""A batch of running episodes: what both a Plant and a Gymnasium environment can provide."""

from copy import copy
from dataclasses import dataclass, field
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


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Packed:
    """A plant as an argument of a compiled function. Taking it apart costs more than a step."""

    arrays: list[Any]
    rest: Any = field(metadata={"static": True})

    @classmethod
    def of(cls, plant: Plant) -> "Packed":
        leaves, structure = jax.tree.flatten(plant)
        arrays, others = eqx.partition(leaves, eqx.is_array)
        return cls(jax.device_put(arrays), (structure, tuple(others)))

    @property
    def plant(self) -> Plant:
        return jax.tree.unflatten(self.rest[0], eqx.combine(self.arrays, list(self.rest[1])))


class PlantEpisodes:
    """Episodes of a pure plant."""

    def __init__(self, plant: Plant) -> None:
        self.plant, self.spec, self.packed = plant, plant.spec, Packed.of(plant)
        self.most = 1024
        self._start: Any = None
        self._now: Any = None  # the states, the keys and the readings
        _check_shapes(plant)

    def reset(self, seeds: np.ndarray) -> np.ndarray:
        self._now = self._start or _reset(self.packed, seeds.astype(np.uint32))
        return np.asarray(self._now[2], dtype=float)

    def step(self, actions: np.ndarray, running: np.ndarray | None = None) -> Answer:
        *self._now, rewards, ended = _step(self.packed, self._now[0], self._now[1], actions)
        cut = np.zeros(len(actions), dtype=bool)
        return (
            np.asarray(self._now[2], float),
            np.asarray(rewards, float),
            np.asarray(ended, bool),
            cut,
        )

    def snapshot(self) -> Any:
        return self._now

    def resumed(self, snapshot: Any) -> "PlantEpisodes":
        """Episodes whose reset goes back to a snapshot, with the same noise to come."""
        other = copy(self)
        other._start = snapshot
        return other


def begin(plant: Plant, seed: Array) -> tuple[Any, Array, Array]:
    """An episode's state, key and first reading. The seed fixes the start and all later noise."""
    key, start_key, sensor_key = jax.random.split(jax.random.key(seed), 3)
    state = plant.reset(start_key)
    return state, jax.random.key_data(key), plant.observe(state, sensor_key)


def advance(plant: Plant, state: Any, key: Array, action: Array) -> tuple[Any, ...]:
    """The next state, key and reading, the reward, and whether the task has ended."""
    key, step_key, sensor_key = jax.random.split(jax.random.wrap_key_data(key), 3)
    # Without the barriers, XLA works the step out again for each array that depends on it.
    state, reward, ended = plant.step(state, jax.lax.optimization_barrier(action), step_key)
    state = jax.lax.optimization_barrier(state)
    return state, jax.random.key_data(key), plant.observe(state, sensor_key), reward, ended


@jax.jit
def _reset(packed: Packed, seeds: Any) -> tuple[Any, Array, Array]:
    return jax.vmap(lambda seed: begin(packed.plant, seed))(seeds)


@jax.jit
def _step(packed: Packed, states: Any, keys: Array, actions: Any) -> tuple[Any, ...]:
    return jax.vmap(lambda *each: advance(packed.plant, *each))(states, keys, actions)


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

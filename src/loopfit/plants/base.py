"""What a plant is: three pure JAX functions, and a description."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jax import Array


@dataclass(frozen=True)
class Spec:
    """A plant's names, action limits and timing."""

    state: tuple[str, ...]  # the readings
    action: tuple[str, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    horizon: int  # the steps in an episode
    period: float | None = None
    discrete: bool = False  # actions are the whole numbers from low to high


class Plant(eqx.Module):
    """A simulator, written for one episode; callers add `vmap`. Its state is any pytree."""

    @property
    @abstractmethod
    def spec(self) -> Spec: ...

    @abstractmethod
    def reset(self, key: Array) -> Any:
        """A start state."""

    def observe(self, state: Any, key: Array) -> Array:
        """What the sensors read: by default, the state itself."""
        return state

    @abstractmethod
    def step(self, state: Any, action: Array, key: Array) -> tuple[Any, Array, Array]:
        """The next state, the reward, and whether the task has ended."""


class Wrapped(Plant):
    """Another plant, as it is. A subclass changes some part of it."""

    plant: Plant

    @property
    def spec(self) -> Spec:
        return self.plant.spec

    def reset(self, key: Array) -> Any:
        return self.plant.reset(key)

    def observe(self, state: Any, key: Array) -> Array:
        return self.plant.observe(state, key)

    def step(self, state: Any, action: Array, key: Array) -> tuple[Any, Array, Array]:
        return self.plant.step(state, action, key)


class Unrewarded(Wrapped):
    def step(self, state: Any, action: Array, key: Array) -> tuple[Any, Array, Array]:
        after, _, terminated = self.plant.step(state, action, key)
        return after, jnp.zeros(()), terminated

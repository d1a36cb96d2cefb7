"""A car too weak to drive straight up a hill, with the dynamics of Gymnasium's two versions."""

import jax
import jax.numpy as jnp
from jax import Array

from loopfit.plants.base import Plant, Spec

WALL, EDGE = -1.2, 0.6
TOP_SPEED = 0.07


class MountainCar(Plant):
    """MountainCarContinuous-v0: 100 for the flag, less the effort spent."""

    @property
    def spec(self) -> Spec:
        return Spec(("position", "velocity"), ("force",), (-1.0,), (1.0,), 999)

    def reset(self, key: Array) -> Array:
        return _start(key)

    def step(self, state: Array, action: Array, key: Array) -> tuple[Array, Array, Array]:
        state, arrived = _drive(state, 0.0015 * jnp.clip(action[0], -1, 1), flag=0.45)
        return state, 100.0 * arrived - 0.1 * action[0] ** 2, arrived


class DiscreteMountainCar(Plant):
    """MountainCar-v0: push left (0), coast (1) or push right (2), at -1 a step."""

    @property
    def spec(self) -> Spec:
        return Spec(("position", "velocity"), ("push",), (0.0,), (2.0,), 200, discrete=True)

    def reset(self, key: Array) -> Array:
        return _start(key)

    def step(self, state: Array, action: Array, key: Array) -> tuple[Array, Array, Array]:
        state, arrived = _drive(state, 0.001 * (jnp.clip(jnp.round(action[0]), 0, 2) - 1), flag=0.5)
        return state, jnp.array(-1.0), arrived


def _start(key: Array) -> Array:
    return jnp.array([jax.random.uniform(key, minval=-0.6, maxval=-0.4), 0.0])


def _drive(state: Array, push: Array, flag: float) -> tuple[Array, Array]:
    position, speed = state
    speed = jnp.clip(speed + push - 0.0025 * jnp.cos(3 * position), -TOP_SPEED, TOP_SPEED)
    position = jnp.clip(position + speed, WALL, EDGE)
    speed = jnp.where(position <= WALL, jnp.maximum(speed, 0), speed)
    return jnp.stack([position, speed]), (position >= flag) & (speed >= 0)

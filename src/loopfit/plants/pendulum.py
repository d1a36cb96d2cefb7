"""A pendulum too weak to lift itself in one swing, with the dynamics of Pendulum-v1."""

import jax
import jax.numpy as jnp
from jax import Array

from loopfit.formula import wrap
from loopfit.plants.base import Plant, Spec

PERIOD = 0.05
TOP_SPEED = 8.0
TOP_TORQUE = 2.0


class Pendulum(Plant):
    """The state is the angle from upright and its rate."""

    @property
    def spec(self) -> Spec:
        names = ("cos", "sin", "velocity")
        return Spec(names, ("torque",), (-TOP_TORQUE,), (TOP_TORQUE,), 200, PERIOD)

    def reset(self, key: Array) -> Array:
        return jax.random.uniform(key, (2,), minval=-1) * jnp.array([jnp.pi, 1.0])

    def observe(self, state: Array, key: Array) -> Array:
        return jnp.stack([jnp.cos(state[0]), jnp.sin(state[0]), state[1]])

    def step(self, state: Array, action: Array, key: Array) -> tuple[Array, Array, Array]:
        angle, speed = state
        torque = jnp.clip(action[0], -TOP_TORQUE, TOP_TORQUE)
        reward = -(wrap(angle) ** 2 + 0.1 * speed**2 + 0.001 * torque**2)
        speed = jnp.clip(speed + PERIOD * (15 * jnp.sin(angle) + 3 * torque), -TOP_SPEED, TOP_SPEED)
        return jnp.stack([angle + PERIOD * speed, speed]), reward, jnp.array(False)

"""An electronic throttle valve: a geared motor against a preloaded spring and dry friction."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from loopfit.plants.base import Plant, Spec

INERTIA = 0.0021
DAMPING = 0.0088
MOTOR_CONSTANT = 0.383
RESISTANCE = 1.5
INDUCTANCE = 1.5e-3
SPRING_RATE, PRELOAD, FRICTION = 0.087, 0.396, 0.284
LIMP_HOME = 0.13
TOP_VOLTS = 12.0
PERIOD, SUBSTEPS = 0.005, 10
NOISE = 0.1  # degrees
HOLD = 100  # steps of each setpoint
SETPOINTS = ((2.0, 6.0), (9.0, 20.0))  # degrees, in turn: below the limp-home angle, and above it


class Valve(NamedTuple):
    angle: Array  # radians
    speed: Array
    current: Array
    pending: Array  # the voltage that the next step applies
    target: Array  # degrees
    age: Array


class Throttle(Plant):
    """Following setpoints, at minus the true error in degrees a step.

    It reads a noisy angle alone, and a voltage takes effect one step late. The parameters are a
    Bosch DV-E5's, second-hand from Loh and others, Engineering 5 (2013) 587-600; the limp-home
    angle and the supply are assumed. The three fields multiply their nominal values.
    """

    friction: float = 1.0
    spring: float = 1.0
    supply: float = 1.0

    @property
    def spec(self) -> Spec:
        names = ("angle", "target_angle")
        return Spec(names, ("volts",), (-TOP_VOLTS,), (TOP_VOLTS,), 10 * HOLD, PERIOD)

    def reset(self, key: Array) -> Valve:
        zero, age = jnp.zeros(()), jnp.array(0)
        return Valve(zero + LIMP_HOME, zero, zero, zero, _setpoint(age, key), age)

    def observe(self, state: Valve, key: Array) -> Array:
        return jnp.stack([jnp.degrees(state.angle) + NOISE * jax.random.normal(key), state.target])

    def step(self, state: Valve, action: Array, key: Array) -> tuple[Valve, Array, Array]:
        after = jax.lax.fori_loop(0, SUBSTEPS, lambda _, valve: self._substep(valve), state)
        age = state.age + 1
        after = after._replace(
            pending=self.supply * jnp.clip(action[0], -TOP_VOLTS, TOP_VOLTS),
            target=jnp.where(age % HOLD == 0, _setpoint(age, key), state.target),
            age=age,
        )
        return after, -jnp.abs(jnp.degrees(state.angle) - state.target), jnp.array(False)

    def _substep(self, valve: Valve) -> Valve:
        """Friction is taken off the new speed, so the plate truly sticks and nothing chatters."""
        h, offset = PERIOD / SUBSTEPS, valve.angle - LIMP_HOME
        steady = (valve.pending - MOTOR_CONSTANT * valve.speed) / RESISTANCE
        current = steady + (valve.current - steady) * jnp.exp(-h * RESISTANCE / INDUCTANCE)
        spring = self.spring * (SPRING_RATE * offset + PRELOAD * jnp.sign(offset))
        torque = MOTOR_CONSTANT * (current + valve.current) / 2 - DAMPING * valve.speed - spring
        grip = h / INERTIA * (self.friction * FRICTION + self.spring * PRELOAD * (offset == 0))
        speed = valve.speed + h / INERTIA * torque
        speed -= jnp.clip(speed, -grip, grip)
        angle = valve.angle + h * speed
        # A plate that crosses the notch too slowly to get a substep past it is caught there.
        caught = (offset * (angle - LIMP_HOME) < 0) & (jnp.abs(speed) < h / INERTIA * PRELOAD)
        held = jnp.where(caught, LIMP_HOME, jnp.clip(angle, 0, jnp.pi / 2))
        return valve._replace(angle=held, speed=jnp.where(held == angle, speed, 0), current=current)


def _setpoint(age: Array, key: Array) -> Array:
    low, high = jnp.array(SETPOINTS)[age // HOLD % 2]
    return jax.random.uniform(key, minval=low, maxval=high)

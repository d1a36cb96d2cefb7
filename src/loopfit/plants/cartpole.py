"""The Quanser IP02 cart with its long pendulum, driven by a motor's voltage."""

import jax
import jax.numpy as jnp
from jax import Array

from loopfit.plants.base import Plant, Spec
from loopfit.plants.integrate import accelerate, runge_kutta

GRAVITY = 9.81
RESISTANCE = 2.6
ROTOR_INERTIA = 3.9e-7
GEARING = 3.71 / 0.00635  # motor radians for each metre: the gear ratio over the pinion's radius
HALF_TRACK = 0.407
FALLEN = 0.25
TOP_VOLTS = 10.0  # a stalled motor then draws 3.8 A of the amplifier's 4
PERIOD = 0.02


class CartPole(Plant):
    """Balancing, at cos(angle) a step until the pole falls or the cart reaches an end.

    The state is the position, the angle from upright, and their rates, in SI units. The
    parameters are those of Quanser's set-up scripts.
    """

    cart_mass: float = 0.57
    cart_damping: float = 4.3
    motor_constant: float = 0.00767
    pole_mass: float = 0.230
    pole_centre: float = 0.3302
    pole_inertia: float = 7.8838e-3
    pole_damping: float = 0.0024

    @property
    def spec(self) -> Spec:
        names = ("position", "angle", "velocity", "angular_velocity")
        return Spec(names, ("volts",), (-TOP_VOLTS,), (TOP_VOLTS,), 500, PERIOD)

    def reset(self, key: Array) -> Array:
        return jax.random.uniform(key, (4,), minval=-0.05, maxval=0.05)

    def step(self, state: Array, action: Array, key: Array) -> tuple[Array, Array, Array]:
        volts = jnp.clip(action[0], -TOP_VOLTS, TOP_VOLTS)
        after = runge_kutta(lambda x: self.rate(x, volts), state, PERIOD, steps=2)
        ended = (jnp.abs(after[0]) > HALF_TRACK) | (jnp.abs(after[1]) > FALLEN)
        return after, jnp.cos(state[1]), ended

    def mass_matrix(self, angle: Array) -> Array:
        coupling = -self.pole_mass * self.pole_centre * jnp.cos(angle)
        sliding = self.cart_mass + ROTOR_INERTIA * GEARING**2 + self.pole_mass
        turning = self.pole_inertia + self.pole_mass * self.pole_centre**2
        return jnp.array([[sliding, coupling], [coupling, turning]])

    def rate(self, state: Array, volts: Array) -> Array:
        _, angle, speed, spin = state
        drive = self.motor_constant * GEARING
        lever = self.pole_mass * self.pole_centre * jnp.sin(angle)
        motor = drive * (volts - drive * speed) / RESISTANCE
        force = motor - self.cart_damping * speed - lever * spin**2
        torque = GRAVITY * lever - self.pole_damping * spin
        return jnp.concatenate([state[2:], accelerate(self.mass_matrix(angle), force, torque)])

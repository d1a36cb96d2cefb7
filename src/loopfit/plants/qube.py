"""The Quanser Qube-Servo 2: a pendulum on the end of a motor's arm."""

import jax
import jax.numpy as jnp
from jax import Array

from loopfit.plants.base import Plant, Spec
from loopfit.plants.integrate import accelerate, runge_kutta

GRAVITY = 9.81
RESISTANCE, MOTOR_CONSTANT = 8.4, 0.042
ARM_MASS, ARM = 0.095, 0.085
POLE_MASS, POLE = 0.024, 0.129
TOP_VOLTS = 10.0
PERIOD = 0.002
ENCODER_STEP = 2 * jnp.pi / 2048
START, FALLEN, ARM_END = 0.05, 0.5, 2.0


class Qube(Plant):
    """Balancing, at cos(alpha) a step until the pendulum falls or the arm reaches an end.

    The state is the arm's angle theta, the pendulum's alpha from upright, and their rates. Only
    the angles are read, in encoder steps. Sources disagree on the three fields: see `QUBES`.
    """

    arm_inertia: float = ARM_MASS * ARM**2 / 12
    arm_damping: float = 2.7e-4
    pole_damping: float = 5e-5

    @property
    def spec(self) -> Spec:
        return Spec(("theta", "alpha"), ("volts",), (-TOP_VOLTS,), (TOP_VOLTS,), 5000, PERIOD)

    def reset(self, key: Array) -> Array:
        return jnp.array([0.0, START, 0.0, 0.0]) * jax.random.rademacher(key, ())

    def observe(self, state: Array, key: Array) -> Array:
        return ENCODER_STEP * jnp.round(state[:2] / ENCODER_STEP)

    def step(self, state: Array, action: Array, key: Array) -> tuple[Array, Array, Array]:
        volts = jnp.clip(action[0], -TOP_VOLTS, TOP_VOLTS)
        after = runge_kutta(lambda x: self.rate(x, volts), state, PERIOD, steps=1)
        ended = (jnp.abs(after[0]) > ARM_END) | (jnp.abs(after[1]) > FALLEN)
        return after, jnp.cos(state[1]), ended

    def mass_matrix(self, alpha: Array) -> Array:
        arm = self.arm_inertia + POLE_MASS * (ARM**2 + (POLE / 2 * jnp.sin(alpha)) ** 2)
        coupling = POLE_MASS * ARM * POLE / 2 * jnp.cos(alpha)
        return jnp.array([[arm, coupling], [coupling, POLE_MASS * POLE**2 / 3]])

    def rate(self, state: Array, volts: Array) -> Array:
        _, alpha, turn, fall = state
        lever = POLE_MASS * POLE / 2 * jnp.sin(alpha)
        whirl = lever * POLE / 2 * jnp.cos(alpha)
        motor = MOTOR_CONSTANT * (volts - MOTOR_CONSTANT * turn) / RESISTANCE
        on_arm = motor - self.arm_damping * turn - 2 * whirl * turn * fall + ARM * lever * fall**2
        on_pole = GRAVITY * lever + whirl * turn**2 - self.pole_damping * fall
        accelerations = accelerate(self.mass_matrix(alpha), on_arm, on_pole)
        return jnp.concatenate([state[2:], accelerations])


QUBES = {
    "course script": Qube(ARM_MASS * ARM**2 / 3, 1e-3, 5e-5),
    "quanser-openai-driver": Qube(),
    "SimuRLacra": Qube(arm_damping=5e-6, pole_damping=1e-6),
}

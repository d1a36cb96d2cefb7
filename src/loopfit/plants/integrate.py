"""From a differential equation to a step."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array


def accelerate(masses: Array, first: Array, second: Array) -> Array:
    """Two coupled bodies' accelerations under two forces. A general solver is far slower."""
    (a, b), (_, d) = masses
    return jnp.stack([d * first - b * second, a * second - b * first]) / (a * d - b**2)


def runge_kutta(rate: Callable[[Array], Array], state: Array, period: float, steps: int) -> Array:
    """The state after `period`, by `steps` classical fourth-order steps."""
    h = period / steps

    def advance(_: Array, x: Array) -> Array:
        k1 = rate(x)
        k2 = rate(x + h / 2 * k1)
        k3 = rate(x + h / 2 * k2)
        k4 = rate(x + h * k3)
        return x + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)

    return jax.lax.fori_loop(0, steps, advance, state)

"""Policy search by backpropagation through rollouts of a differentiable plant."""

from collections.abc import Iterator
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from loopfit.compiling import QUICK, jit
from loopfit.controller.pipeline import Weights
from loopfit.methods.weights import fresh_moments
from loopfit.plants.base import Wrapped
from loopfit.rollout import Objective

STARTS = 64

_ADAM = optax.scale_by_adam(b1=0.8, b2=0.95, eps=1e-12)


def backpropagate(
    objective: Objective,
    weights: Weights,
    updates: int,
    rng: np.random.Generator,
    bound: float = 100.0,
    rate: float = 0.03,
) -> Iterator[Weights]:
    """Yields the weights after each update. `bound` is on a return's slope by the state."""
    starts = objective.enough(STARTS)
    placed = objective._replace(plant=_Tamed(objective.plant, np.array(bound / starts))).placed()
    weights, moments = jax.device_put((weights, fresh_moments(_ADAM, weights)))
    for update in range(updates):
        size = rate * min((update + 1) / 10, 1.0, 1.5 * (1 - update / updates))
        weights, moments = _update(placed, weights, moments, size, *objective.draw(starts, rng))
        yield jax.device_get(weights)


@jit(QUICK)
def _update(
    objective: Objective, weights: Weights, moments: Any, size: float, starts: Any, key: Array
) -> tuple[Weights, Any]:
    slope = jax.grad(objective.__call__)(weights, starts, key)
    steps, moments = _ADAM.update(jax.tree.map(_finite, slope), moments)
    return optax.tree.add_scale(weights, size, steps), moments


class _Tamed(Wrapped):
    """The same plant, but the gradient that flows back through each state is bounded.

    Near a tipping point one run's gradient grows without limit, and would drown all the others.
    """

    bound: Any

    def step(self, state: Any, action: Array, key: Array) -> tuple[Any, Array, Array]:
        after, reward, terminated = self.plant.step(state, action, key)
        moving, others = eqx.partition(after, eqx.is_inexact_array)
        return eqx.combine(_bounded(moving, self.bound), others), reward, terminated


@jax.custom_vjp
def _bounded(state: Any, bound: Array) -> Any:
    return state


def _bounded_backward(bound: Array, slope: Any) -> tuple[Any, None]:
    slope = jax.tree.map(_finite, slope)
    return optax.tree.scale(bound / jnp.maximum(optax.tree.norm(slope), bound), slope), None


_bounded.defvjp(lambda state, bound: (state, bound), _bounded_backward)


def _finite(array: Array) -> Array:
    return jnp.where(jnp.isfinite(array), array, 0.0)

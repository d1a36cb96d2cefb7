"""Plain networks, for critics and the other helpers of a controller."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from jax import Array

from loopfit.compiling import NARROW, jit
from loopfit.controller.pipeline import Layer
from loopfit.methods.weights import fresh_moments

Network = tuple[Layer, ...]

_ADAM = optax.scale_by_adam()


class Trainable(NamedTuple):
    network: Network
    moments: Any


def fresh(sizes: tuple[int, ...], rng: np.random.Generator) -> Network:
    """Glorot-uniform weights, and no biases."""
    return tuple(
        Layer(
            np.float32(rng.uniform(-1, 1, (m, n)) * (6 / (m + n)) ** 0.5), np.zeros(n, np.float32)
        )
        for m, n in pairwise(sizes)
    )


def apply(
    network: Network, inputs: Array, activation: Callable = jax.nn.relu, normalised: bool = False
) -> Array:
    """If `normalised`, the first layer's sums have a fixed size, which bounds wild guesses."""
    for i, (weight, bias) in enumerate(network[:-1]):
        inputs = inputs @ weight + bias
        if normalised and i == 0:
            inputs *= jax.lax.rsqrt((inputs**2).mean(axis=-1, keepdims=True) + 1e-6)
        inputs = activation(inputs)
    return inputs @ network[-1].weight + network[-1].bias


def trainable(sizes: tuple[int, ...], rng: np.random.Generator) -> Trainable:
    network = fresh(sizes, rng)
    return Trainable(network, fresh_moments(_ADAM, network))


@jit(NARROW, static_argnums=0)
def descend(loss: Callable, trained: Trainable, batches: Any, step_size: float) -> Trainable:
    """One update of Adam on `loss(network, *batch)` for each of the batches."""

    def update(old: Trainable, batch: Any) -> tuple[Trainable, None]:
        moves, moments = _ADAM.update(jax.grad(loss)(old.network, *batch), old.moments)
        return Trainable(optax.tree.add_scale(old.network, -step_size, moves), moments), None

    return jax.lax.scan(update, trained, batches)[0]

"""Plain networks, for critics and the other helpers of a controller."""

from collections.abc import Callable
from itertools import pairwise

import jax
import numpy as np
from jax import Array

from loopfit.controller.pipeline import Layer

Network = tuple[Layer, ...]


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

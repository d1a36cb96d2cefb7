"""A value function with its estimate h of the TD error. With no hidden layer, it is linear."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from loopfit.controller.pipeline import Layer
from loopfit.methods.weights import dense


class Critic(NamedTuple):
    trunk: tuple[Layer, ...]
    head: Any  # [features, outputs]
    h_trunk: tuple[Layer, ...]  # if it is empty, h is a head on v's features
    h_head: Any

    @classmethod
    def fresh(
        cls,
        inputs: int,
        outputs: int,
        hidden: tuple[int, ...],
        h_hidden: tuple[int, ...],
        rng: np.random.Generator,
    ) -> "Critic":
        trunk, h_trunk = dense((inputs, *hidden), rng), dense((inputs, *h_hidden), rng)
        width, h_width = (w[-1] + 1 if w else inputs for w in (hidden, h_hidden or hidden))
        head, h_head = (np.zeros((size, outputs), np.float32) for size in (width, h_width))
        return cls(trunk, head, h_trunk, h_head)

    def values(self, inputs: Array) -> Array:
        return features(self.trunk, inputs) @ self.head

    def with_errors(self, inputs: Array) -> tuple[Array, Array]:
        """v and h. Learning h never changes v's trunk."""
        shared = features(self.trunk, inputs)
        own = features(self.h_trunk, inputs) if self.h_trunk else jax.lax.stop_gradient(shared)
        return shared @ self.head, own @ self.h_head


def features(trunk: tuple[Layer, ...], inputs: Any) -> Any:
    """The inputs themselves, or the last hidden layer and a constant."""
    if not trunk:
        return inputs
    xp = inputs.__array_namespace__()
    for layer in trunk:
        inputs = xp.tanh(inputs @ layer.weight + layer.bias)
    return xp.concat([inputs, xp.ones_like(inputs[..., :1])], axis=-1)

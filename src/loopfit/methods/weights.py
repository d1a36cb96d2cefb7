"""Making and reshaping a controller's weights."""

from itertools import pairwise
from typing import Any

import jax
import numpy as np

from loopfit.controller.pipeline import Frame, Layer, Weights


def zero(frame: Frame) -> Weights:
    """The linear law that holds every action in the middle of its limits."""
    actions = len(frame.low)
    output = Layer(np.zeros((frame.feature_count, actions)), np.zeros(actions))
    return Weights((), output, np.zeros((2, len(frame.tracked))))


def network(frame: Frame, hidden: tuple[int, ...], rng: np.random.Generator) -> Weights:
    """`zero`, with silent hidden layers of these widths."""
    weights = zero(frame)
    output = np.pad(weights.output.weight, ((0, hidden[-1] if hidden else 0), (0, 0)))
    layers = dense((frame.feature_count, *hidden), rng)
    return weights._replace(hidden=layers, output=Layer(output, weights.output.bias))


def dense(sizes: tuple[int, ...], rng: np.random.Generator) -> tuple[Layer, ...]:
    """Random layers that keep their inputs' size."""
    return tuple(
        Layer(np.float32(rng.normal(0, m**-0.5, (m, n))), np.float32(rng.normal(0, 0.5, n)))
        for m, n in pairwise(sizes)
    )


def widen(weights: Weights, width: int, rng: np.random.Generator) -> Weights:
    """The same controller, of up to one hidden layer, with silent units added up to `width`."""
    outputs = weights.output.weight
    features = len(outputs) - sum(len(layer.bias) for layer in weights.hidden)
    (old,) = weights.hidden or (Layer(np.zeros((features, 0)), np.zeros(0)),)
    extra = width - len(old.bias)
    slopes = rng.normal(size=(features, extra)) * 1.5 / np.sqrt(features)
    hidden = Layer(np.c_[old.weight, slopes], np.r_[old.bias, rng.normal(size=extra)])
    output = Layer(np.pad(outputs, ((0, extra), (0, 0))), weights.output.bias)
    return weights._replace(hidden=(hidden,), output=output)


def narrow(weights: Weights) -> Weights:
    """The same controller, without the silent units of its one hidden layer."""
    if len(weights.hidden) != 1:
        return weights
    (hidden,), (outputs, bias), integral = weights
    heard = outputs[len(hidden.weight) :].any(axis=1)
    outputs = outputs[np.r_[np.ones(len(hidden.weight), dtype=bool), heard]]
    layers = (Layer(hidden.weight[:, heard], hidden.bias[heard]),) if heard.any() else ()
    return Weights(layers, Layer(outputs, bias), integral)


def flatten(weights: Weights) -> np.ndarray:
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(weights)])


def unflatten(vector: Any, like: Weights) -> Weights:
    leaves, structure = jax.tree.flatten(like)
    ends = np.cumsum([leaf.size for leaf in leaves])
    parts = [
        vector[..., end - leaf.size : end].reshape(*vector.shape[:-1], *leaf.shape)
        for leaf, end in zip(leaves, ends, strict=True)
    ]
    return jax.tree.unflatten(structure, parts)


def single(tree: Any) -> Any:
    return jax.tree.map(lambda array: np.asarray(array, np.float32), tree)


def stack(trees: list[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def fresh_moments(adam: Any, weights: Any) -> Any:
    """Adam's first state, made by NumPy: JAX would compile a function for each array."""
    return jax.tree.map(lambda a: np.zeros(a.shape, a.dtype), jax.eval_shape(adam.init, weights))

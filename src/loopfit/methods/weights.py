"""Making and reshaping a controller's weights, for up to one hidden layer."""

from typing import Any

import jax
import numpy as np

from loopfit.controller.pipeline import Frame, Layer, Weights


def zero(frame: Frame) -> Weights:
    """The linear law that holds every action in the middle of its limits."""
    actions = len(frame.low)
    output = Layer(np.zeros((frame.feature_count, actions)), np.zeros(actions))
    return Weights((), output, np.zeros((2, len(frame.tracked))))


def widen(weights: Weights, width: int, rng: np.random.Generator) -> Weights:
    """The same controller with `width` hidden units, of which the new ones are silent."""
    outputs = weights.output.weight
    features = len(outputs) - sum(len(layer.bias) for layer in weights.hidden)
    (old,) = weights.hidden or (Layer(np.zeros((features, 0)), np.zeros(0)),)
    extra = width - len(old.bias)
    slopes = rng.normal(size=(features, extra)) * 1.5 / np.sqrt(features)
    hidden = Layer(np.c_[old.weight, slopes], np.r_[old.bias, rng.normal(size=extra)])
    output = Layer(np.pad(outputs, ((0, extra), (0, 0))), weights.output.bias)
    return weights._replace(hidden=(hidden,), output=output)


def narrow(weights: Weights) -> Weights:
    """The same controller without its silent hidden units."""
    if not weights.hidden:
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


def stack(trees: list[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def fresh_moments(adam: Any, weights: Any) -> Any:
    """Adam's first state, made by NumPy: JAX would compile a function for each array."""
    return jax.tree.map(lambda a: np.zeros(a.shape, a.dtype), jax.eval_shape(adam.init, weights))

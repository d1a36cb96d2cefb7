"""From the vector that a search moves to the controller that it stands for."""

from typing import Any, Protocol

import jax
import numpy as np

from loopfit.controller.pipeline import Frame, Parameters, Weights
from loopfit.methods.weights import flatten, unflatten

# For `vmap`: the candidates of a population differ in their weights and their integral's gains.
POPULATION_AXES = Parameters(Frame(*[None] * len(Frame._fields))._replace(integral=0), 0)  # type: ignore[arg-type]


class Form(Protocol):
    first: np.ndarray  # the vector to search from

    def __call__(self, vectors: np.ndarray) -> Parameters:
        """One controller, or a population along `POPULATION_AXES`."""


class Weighted:
    """Any controller, by its weights. `sizes` multiplies each one's step, and 0 holds it still."""

    def __init__(self, parameters: Parameters, sizes: Weights | None = None) -> None:
        self._parameters, self._all = parameters, flatten(parameters.weights)
        steps = np.ones(len(self._all)) if sizes is None else flatten(sizes)
        self._moving, self._sizes = steps != 0, steps[steps != 0]
        self.first = self._all[self._moving] / self._sizes

    def __call__(self, vectors: np.ndarray) -> Parameters:
        (frame, like), batch = self._parameters, vectors.shape[:-1]
        every = np.tile(self._all, (*batch, 1))
        every[..., self._moving] = self._sizes * vectors
        integral = np.broadcast_to(frame.integral, (*batch, *frame.integral.shape))
        return Parameters(frame._replace(integral=integral), unflatten(every, like))


def outputs_only(weights: Weights, of_features: Any = 1.0, of_units: Any = 1.0) -> Weights:
    """Step sizes that leave the hidden layers alone."""
    sizes = jax.tree.map(np.ones_like, weights)
    features = len(weights.hidden[0].weight if weights.hidden else weights.output.weight)
    sizes.output.weight[:features] = np.reshape(of_features, (-1, 1))
    sizes.output.weight[features:] = np.reshape(of_units, (-1, 1))
    return sizes._replace(hidden=jax.tree.map(np.zeros_like, weights.hidden))


def member(population: Parameters, index: Any) -> Parameters:
    frame, weights = population
    chosen = jax.tree.map(lambda array: array[index], weights)
    return Parameters(frame._replace(integral=frame.integral[index]), chosen)

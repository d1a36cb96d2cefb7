"""Fitting a controller's law to labelled actions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from loopfit.compiling import NARROW, jit
from loopfit.controller import pipeline
from loopfit.controller.pipeline import Frame, Layer, Parameters, Weights
from loopfit.methods.weights import fresh_moments, network, single

BATCH, CHUNK = 128, 250
STEP_SIZE = 0.01
AT_LIMIT = 1 - 1e-6

_ADAM = optax.scale_by_adam(b2=0.99)


class Labelled(NamedTuple):
    signals: Any  # [rows, signals]
    levels: Any  # [rows, actions]: what the action should be
    weights: Any  # [rows]

    @classmethod
    def joined(cls, parts: Sequence["Labelled"]) -> "Labelled":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: Any) -> "Labelled":
        return Labelled(*(column[rows] for column in self))

    def weighing(self, total: float) -> "Labelled":
        return self._replace(weights=self.weights * total / (self.weights.sum() or 1.0))


def predicted(parameters: Parameters, signals: np.ndarray) -> np.ndarray:
    """The levels, within their limits."""
    return np.clip(pipeline.law(parameters, signals), -1, 1)


def errors(parameters: Parameters, data: Labelled) -> np.ndarray:
    """Each row's squared error, in levels."""
    return np.sum((predicted(parameters, data.signals) - data.levels) ** 2, axis=1)


def scored(frame: Frame) -> bool:
    """Whether the law gives each choice a score. A mean of two choices may be neither."""
    return bool(frame.discrete.all())


def first_fit(
    frame: Frame, data: Labelled, hidden: tuple[int, ...], rng: np.random.Generator
) -> Weights:
    """The best linear law, with silent hidden layers."""
    weights = network(frame, hidden, rng)
    rows = len(weights.output.weight)
    if scored(frame):
        count = len(frame.choices)
        return weights._replace(output=Layer(np.zeros((rows, count)), np.zeros(count)))
    slopes, bias = least_squares(frame, data)
    return weights._replace(output=Layer(np.pad(slopes, ((0, rows - len(slopes)), (0, 0))), bias))


def least_squares(frame: Frame, data: Labelled) -> Layer:
    """A label at its limit is met by any level beyond it, so such rows drop out in turn."""
    inputs = np.c_[pipeline.features(frame, data.signals), np.ones(len(data.weights))]
    columns = []
    for wanted in data.levels.T:
        used = np.ones(len(wanted), bool)
        for _ in range(20):
            root = np.sqrt(data.weights * used)
            solution = np.linalg.lstsq(inputs * root[:, None], wanted * root, rcond=1e-8)[0]
            met = (np.abs(wanted) >= AT_LIMIT) & (inputs @ solution * wanted > 1)
            if np.array_equal(~met, used) or np.sum(~met) < 5 * len(solution):
                break
            used = ~met
        columns.append(solution)
    return Layer(np.transpose(columns)[:-1], np.transpose(columns)[-1])


def refit(
    parameters: Parameters, data: Labelled, updates: int, rng: np.random.Generator
) -> Weights:
    """From the present weights, with a step size that rises and then falls to nothing."""
    frame, weights = parameters
    if not weights.hidden and not scored(frame):
        return weights._replace(output=least_squares(frame, data))
    shares, labels, size = data.weights / data.weights.sum(), single(data.levels), np.ones(1)
    if scored(frame):
        apart = np.abs(data.levels[:, None] - pipeline.levels(frame, frame.choices)).sum(axis=2)
        labels = single(apart == apart.min(axis=1, keepdims=True))
    else:  # wide limits must not make for coarse steps
        size = np.sqrt(shares @ (labels - shares @ labels) ** 2) + 1e-9
    state, signals = (single(weights), fresh_moments(_ADAM, single(weights))), single(data.signals)
    chunks = -(-updates // CHUNK)
    done = np.linspace(0, 1, chunks * CHUNK).reshape(chunks, CHUNK)
    for paces in np.minimum(20 * done, 1) * (1 - done):
        # In rising order, the rows are found quickly. They are then dealt out like cards.
        rows = np.searchsorted(
            shares.cumsum()[:-1], (np.arange(CHUNK * BATCH) + rng.random()) / (CHUNK * BATCH)
        )
        rows = rng.permutation(rows).reshape(CHUNK, BATCH)
        state = _advance(scored(frame), frame, state, signals[rows], labels[rows], paces, size)
    return jax.tree.map(lambda array: np.asarray(array, float), state[0])


@jit(NARROW, static_argnums=0)
def _advance(
    by_scores: bool,
    frame: Frame,
    state: Any,
    signals: Array,
    labels: Array,
    paces: Array,
    size: Array,
) -> Any:
    def loss(weights: Weights, signals: Array, labels: Array) -> Array:
        outputs = pipeline.outputs(Parameters(frame, weights), signals)
        if by_scores:
            return optax.softmax_cross_entropy(outputs, labels).mean()
        met = (jnp.abs(labels) >= AT_LIMIT) & (outputs * labels > 1)
        return jnp.mean(jnp.where(met, 0, (outputs - labels) / size) ** 2)

    def update(state: Any, draw: Any) -> tuple[Any, None]:
        moves, moments = _ADAM.update(jax.grad(loss)(state[0], *draw[:2]), state[1])
        moves = moves._replace(output=optax.tree.scale(size, moves.output))
        return (optax.tree.add_scale(state[0], -STEP_SIZE * draw[2], moves), moments), None

    return jax.lax.scan(update, state, (signals, labels, paces))[0]

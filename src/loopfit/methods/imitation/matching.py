"""A controller that repeats recorded motion on a fitted model.

From each recorded state, the closed loop runs for a stretch, and Levenberg-Marquardt lowers its
distance from what was recorded. One step alone would mistake a sensor's noise for the action.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from loopfit.controller import pipeline
from loopfit.controller.pipeline import Frame, Layer, Parameters
from loopfit.methods.simulator import Rows
from loopfit.models.coordinates import spread
from loopfit.models.plant import Model

WINDOWS = 160
NUDGE = 1e-5
FURTHEST = 10.0  # standard deviations; a run that gets further has simply failed
# The price of a squared weight, beside the mean squared distance: of a feature's, and a unit's.
RIDGES = (1e-6, 1e-4)


class Windows(NamedTuple):
    """Stretches of the recordings, in the model's coordinates."""

    starts: np.ndarray  # [windows, states]
    targets: np.ndarray  # [steps, windows, states]
    weights: np.ndarray  # the same; 0 past a recording's end

    @classmethod
    def of(cls, model: Model, rows: Rows, among: np.ndarray, steps: int) -> "Windows":
        """They begin at rows `among`. Those that move the most say the most, and are favoured."""
        now, then = map(model.coordinates.encode, (rows.observations, rows.next_observations))
        units = spread(model.coordinates.wrapped(now - now[0])) + 1e-3
        odd = np.linalg.norm(
            model.coordinates.wrapped(now - np.median(now, axis=0)) / units, axis=1
        )
        shares = np.cumsum(among * (odd + odd.mean() / 2 + 1e-9))
        first = np.unique(
            np.searchsorted(shares, (np.arange(WINDOWS) + 0.5) / WINDOWS * shares[-1])
        )
        later = first + np.arange(steps)[:, None]
        at = np.minimum(later, rows.size - 1)
        valid = (later == at) & (rows.episode[at] == rows.episode[first])
        return cls(now[first], then[at], valid[..., None] / units)

    def first(self, steps: int) -> "Windows":
        return Windows(self.starts, self.targets[:steps], self.weights[:steps])


def misses(
    model: Model, parameters: Parameters, windows: Windows, outputs: np.ndarray
) -> np.ndarray:
    """[copies, residuals], for copies of the last layer: [copies, its inputs + 1, actions]."""
    frame, coordinates = parameters.frame, model.coordinates
    states, found = np.tile(windows.starts, (len(outputs), 1, 1)), []
    for targets, weights in zip(windows.targets, windows.weights, strict=True):
        inputs = _last_inputs(parameters, pipeline.scaled(frame, coordinates.decode(states)))
        levels = np.clip(inputs @ outputs[:, :-1] + outputs[:, -1:], -1, 1)
        states = _moved(model, frame, states, levels)
        found.append(FURTHEST * np.tanh(coordinates.wrapped(states - targets) * weights / FURTHEST))
    return np.stack(found, axis=1).reshape(len(outputs), -1) / np.sqrt(np.sum(windows.weights > 0))


def mean_square(model: Model, parameters: Parameters, windows: Windows) -> float:
    return float(
        np.sum(misses(model, parameters, windows, np.vstack(parameters.weights.output)[None]) ** 2)
    )


def matched(model: Model, parameters: Parameters, windows: Windows, rounds: int) -> Parameters:
    """With the last layer that matches best."""
    frame, weights = parameters
    first = np.vstack(weights.output)
    rows = np.arange(len(first))
    prices = np.where(rows < frame.feature_count, *RIDGES) * (rows < len(first) - 1)
    roots = np.repeat(np.sqrt(prices), first.shape[1])

    def residuals(vectors: np.ndarray) -> np.ndarray:
        outputs = vectors.reshape(-1, *first.shape)
        return np.c_[misses(model, parameters, windows, outputs), roots * np.atleast_2d(vectors)]

    def jacobian(vector: np.ndarray) -> np.ndarray:
        found = residuals(vector + NUDGE * np.eye(len(vector) + 1, len(vector), -1))
        return (found[1:] - found[0]).T / NUDGE

    best = least_squares(
        lambda x: residuals(x)[0], first.ravel(), jacobian, max_nfev=rounds, ftol=1e-3
    )
    table = best.x.reshape(first.shape)
    return Parameters(frame, weights._replace(output=Layer(table[:-1], table[-1])))


def inferred(model: Model, frame: Frame, rows: Rows) -> np.ndarray:
    """The levels with which the model best makes each recorded step, by Gauss-Newton."""
    now, then = map(model.coordinates.encode, (rows.observations, rows.next_observations))
    count, units = len(frame.low), spread(model.coordinates.wrapped(then - now))
    levels, nudges = np.zeros((rows.size, count)), 0.05 * np.eye(count + 1, count, -1)[:, None]
    for _ in range(4):
        after = _moved(model, frame, np.tile(now, (count + 1, 1, 1)), levels + nudges)
        gaps = model.coordinates.wrapped(after - then) / units
        slopes = np.moveaxis(gaps[1:] - gaps[0], 0, 1) / 0.05
        square = slopes @ slopes.mT
        damped = square + (1e-3 * square.mean(axis=0).trace() / count + 1e-12) * np.eye(count)
        levels = np.clip(
            levels - np.linalg.solve(damped, slopes @ gaps[0][..., None])[..., 0], -1, 1
        )
    return levels


def _last_inputs(parameters: Parameters, features: np.ndarray) -> np.ndarray:
    units = features
    for layer in parameters.weights.hidden:
        units = np.tanh(units @ layer.weight + layer.bias)
    return np.concatenate([features, units], axis=-1) if parameters.weights.hidden else features


def _moved(model: Model, frame: Frame, states: np.ndarray, levels: np.ndarray) -> np.ndarray:
    actions = pipeline.actions_at(frame, levels)
    flat = states.reshape(-1, states.shape[-1])
    after, lost = model.move(flat, actions.reshape(len(flat), -1))
    return np.where(lost[:, None], flat, after).reshape(states.shape)

"""Prediction errors through an extended Kalman filter.

Regressing one noisy reading on the last is biased, and more so under feedback, where the action
carries the same noise. A filter's prediction error is independent of all that came before, so a
fit that minimises it is consistent in both cases, on unstable plants too.
"""

from typing import NamedTuple

import numpy as np

from loopfit.log import Log
from loopfit.models.coordinates import Coordinates
from loopfit.models.selection import Problem, grams, group_rows
from loopfit.models.terms import Dictionary, Regression

# The log is cut into lanes of this many steps, which are filtered side by side.
LANE = 100


class Steps(NamedTuple):
    """Transitions in a model's coordinates."""

    states: np.ndarray
    drives: np.ndarray
    next_states: np.ndarray
    linked: np.ndarray  # goes on from the row before

    @classmethod
    def of(cls, log: Log, coordinates: Coordinates) -> "Steps":
        states, arrivals = coordinates.encode(log.states), coordinates.encode(log.next_states)
        return cls(states, log.drives, arrivals, log.linked)

    @property
    def ages(self) -> np.ndarray:
        """How many rows of its unbroken run come before each row."""
        rows = np.arange(len(self.linked))
        return rows - np.maximum.accumulate(np.where(self.linked, 0, rows))

    @property
    def left(self) -> np.ndarray:
        """How many rows of its unbroken run are left at each row, itself included."""
        return self._replace(linked=np.append(False, self.linked[:0:-1])).ages[::-1] + 1

    def keep(self, rows: np.ndarray) -> "Steps":
        linked = self.linked & np.roll(rows, 1)
        return Steps(self.states[rows], self.drives[rows], self.next_states[rows], linked[rows])


class Filtered(NamedTuple):
    """For each noise setting, and each transition."""

    states: np.ndarray  # the best guess before it
    jacobians: np.ndarray
    gains: np.ndarray
    whiteners: np.ndarray
    errors: np.ndarray  # of the predicted reading

    @property
    def whitened(self) -> np.ndarray:
        return (self.whiteners @ self.errors[..., None])[..., 0]

    @property
    def surprise(self) -> np.ndarray:
        """Minus the log likelihood, less a constant."""
        volume = np.log(np.diagonal(self.whiteners, axis1=-2, axis2=-1)).sum(axis=-1)
        return 0.5 * (self.whitened**2).sum(axis=-1) - volume


def run_filter(
    coordinates: Coordinates, change: Regression, steps: Steps, variances: np.ndarray
) -> Filtered:
    """Filter under each of `variances`, [settings, 2, states]: the process's, then the sensor's."""
    count = steps.states.shape[1]
    identity = np.eye(count)
    process, sensor = (variances[:, i, None, :, None] * identity for i in range(2))
    nudges = 1e-5 * np.r_[np.zeros((1, count)), identity]
    state, covariance = np.zeros((len(variances), 1, count)), sensor
    found = []
    for rows, linked in zip(*lanes(steps), strict=True):
        state = np.where(linked[:, None], state, steps.states[rows])
        covariance = np.where(linked[:, None, None], covariance, sensor)
        near = state[..., None, :] + nudges
        actions = np.broadcast_to(
            steps.drives[rows, None], (*near.shape[:-1], steps.drives.shape[1])
        )
        inputs = coordinates.inputs(near, actions)
        ahead = near + change(inputs.reshape(-1, inputs.shape[-1])).reshape(near.shape)
        jacobian = (ahead[..., 1:, :] - ahead[..., :1, :]).mT / 1e-5
        prior = jacobian @ covariance @ jacobian.mT + process
        whitener = np.linalg.inv(np.linalg.cholesky(prior + sensor))
        gain = prior @ whitener.mT @ whitener
        error = coordinates.wrapped(steps.next_states[rows] - ahead[..., 0, :])
        found.append((state, jacobian, gain, whitener, error))
        state = ahead[..., 0, :] + (gain @ error[..., None])[..., 0]
        covariance = gain @ sensor
    by_lane = (np.stack(part, axis=2) for part in zip(*found, strict=True))
    total = len(steps.states)
    return Filtered(*(a.reshape(len(a), -1, *a.shape[3:])[:, :total] for a in by_lane))


def linearise(
    coordinates: Coordinates, words: Dictionary, weights: np.ndarray, steps: Steps, run: Filtered
) -> Problem:
    """The least squares whose solution is the Gauss-Newton step from `weights`."""
    total, count = steps.states.shape
    identity = np.eye(count)
    terms = words.terms(coordinates.inputs(run.states, steps.drives))
    places, links = lanes(steps)
    system = np.zeros((*places.T.shape, count, weights.size + 1))
    carried = np.zeros((1, count, weights.size))  # the filtered state's derivative by the weights
    for place, (rows, linked) in enumerate(zip(places, links, strict=True)):
        ahead = (run.jacobians[rows] * linked[:, None, None]) @ carried
        ahead.reshape(len(rows), count, count, -1)[:, range(count), range(count)] += terms[
            rows, None
        ]
        system[:, place, :, :-1] = run.whiteners[rows] @ ahead
        carried = (identity - run.gains[rows]) @ ahead
    system = system.reshape(-1, count, weights.size + 1)[:total]
    system[..., -1] = run.whitened + system[..., :-1] @ weights.T.ravel()
    return Problem(grams(system, group_rows(total)), total * count, words, count)


def lanes(steps: Steps, length: int = LANE) -> tuple[np.ndarray, np.ndarray]:
    """[length, lanes]: the row at each place, and whether it goes on from the place before."""
    total = len(steps.states)
    places = np.arange(-(-total // length) * length).reshape(-1, length).T
    rows = np.minimum(places, total - 1)
    return rows, steps.linked[rows] & (places % length > 0) & (places < total)

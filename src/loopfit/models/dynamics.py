"""Fitting how the state changes, and how much of the rest is the plant's noise or the sensor's."""

from typing import Any, NamedTuple

import numpy as np

from loopfit.models import kalman
from loopfit.models.coordinates import Coordinates
from loopfit.models.kalman import Filtered, Steps
from loopfit.models.lags import Lags
from loopfit.models.selection import Choice, choose, plain_problems
from loopfit.models.terms import FAMILIES, Dictionary, Regression, dictionary

SPLITS = 4
# The filter's cost grows with the fourth power of the number of states.
MOST_FILTERED_STATES = 12
LEAST_VARIANCE = 1e-12
# An error this many times a large usual one is a jump. Up to 2% of rows are not fitted for that.
JUMP = 5


class Dynamics(NamedTuple):
    """A step of a plant, for one state or a batch, in NumPy or JAX."""

    change: Regression  # from inputs to the change in the readings
    noise: np.ndarray  # [2, readings]: standard deviations of the process and of the sensor
    lags: Lags
    friction: Any = None  # [readings]: is taken off each change, and holds a smaller one at 0

    def advance(self, coordinates: Coordinates, state: Any, drives: Any, kick: Any = 0.0) -> Any:
        change = self._rubbed(self.change(self.lags.inputs(coordinates, state, drives)) + kick)
        return self.lags.shifted(coordinates, state, drives, change)

    def moved(self, coordinates: Coordinates, motion: np.ndarray, taps: np.ndarray) -> np.ndarray:
        """The same for the motion alone, where the taps are known from a log."""
        taps = np.broadcast_to(taps, (*motion.shape[:-1], taps.shape[-1]))
        change = self._rubbed(self.change(self.lags.tapped_inputs(coordinates, motion, taps)))
        return self.lags.moved(coordinates, motion, change)

    def slopes(
        self, coordinates: Coordinates, states: np.ndarray, drives: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """A and B: the next state's mean slopes by the state and by the scaled drives."""
        count, readings, some = states.shape[1], len(coordinates.centre), 1 + len(states) // 1000

        def after(nudge: np.ndarray) -> np.ndarray:
            pushed = drives[::some] + nudge[count:] * coordinates.drive_scale
            return self.advance(coordinates, states[::some] + nudge[:count], pushed)

        columns = []
        for nudge in 0.1 * np.eye(count + drives.shape[1]):
            apart = after(nudge) - after(-nudge)
            apart[:, :readings] = coordinates.wrapped(apart[:, :readings])
            columns.append(apart.mean(axis=0) / 0.2)
        return np.transpose(columns[:count]), np.transpose(columns[count:])

    def _rubbed(self, change: Any) -> Any:
        if self.friction is None:
            return change
        return change - change.__array_namespace__().clip(change, -self.friction, self.friction)


class DynamicsFit(NamedTuple):
    family: str
    best: Dynamics
    rivals: list[Dynamics]  # fitted to halves of the log, so they spread as the fit's error does
    steps: Steps  # those that were fitted, each from its whole state
    errors: np.ndarray  # of each one's predicted reading
    memory: np.ndarray | None = None  # of the observer that finds a hidden state
    jumps: np.ndarray | None = None  # for each row, an error that is out of all proportion, or 0

    def slopes(self, coordinates: Coordinates) -> tuple[np.ndarray, np.ndarray]:
        return self.best.slopes(coordinates, self.steps.states, self.steps.drives)


def fit_dynamics(
    coordinates: Coordinates, steps: Steps, rng: np.random.Generator, terms: int = 400
) -> DynamicsFit:
    """Picks from a dictionary of about `terms`. With none, the model is linear."""
    inputs = coordinates.inputs(steps.states, steps.drives)
    changes = coordinates.wrapped(steps.next_states - steps.states)
    words = dictionary(inputs, min(terms, 50 * inputs.shape[1]), rng)
    usual = np.ones(len(inputs), dtype=bool)
    for splits in (1, SPLITS):
        choice = _by_output(words, inputs[usual], changes[usual], splits)
        errors = changes - Regression(words.terms, choice.weights).compact()(inputs)
        if splits != SPLITS:
            sizes = _sizes(errors, changes)
            usual = sizes <= max(JUMP, np.quantile(sizes, 0.98))
    wild = _sizes(errors, changes) > JUMP
    variances = np.stack([np.mean(errors[~wild] ** 2, axis=0), np.zeros(changes.shape[1])])
    variances += LEAST_VARIANCE
    # A sensor's glitch is a jump that the next row takes back.
    undone = (
        wild & np.roll(wild & steps.linked, -1) & (np.sum(errors * np.roll(errors, -1, 0), 1) < 0)
    )
    jumps = errors * (wild & ~undone & ~np.roll(undone, 1))[:, None]
    steps, errors = steps.keep(usual), errors[usual]
    doubts = np.tile(variances, (4 * SPLITS, 1, 1))

    if steps.linked.mean() < 0.5 or changes.shape[1] > MOST_FILTERED_STATES:
        doubts[1::2] = variances[::-1] / 2  # nothing here tells the two kinds of noise apart
    elif np.any(variances[0] > 1e-5 * changes.var(axis=0) + 1e-9):
        noisy = _fit_with_sensor_noise(coordinates, steps, variances[0], rng, terms)
        if noisy:
            words, choice, variances, doubts, errors = noisy

    def dynamics(weights: np.ndarray, variances: np.ndarray) -> Dynamics:
        change = Regression(words.terms, weights).compact()
        return Dynamics(change, np.sqrt(variances), Lags.none(coordinates))

    rivals = [dynamics(*pair) for pair in zip(choice.rivals, doubts, strict=True)]
    best = dynamics(choice.weights, variances)
    return DynamicsFit(choice.family, best, rivals, steps, errors, jumps=jumps)


def _by_output(words: Dictionary, inputs: np.ndarray, changes: np.ndarray, splits: int) -> Choice:
    each = [choose(problem, splits) for problem in plain_problems(words, inputs, changes)]
    return Choice(
        max((choice.family for choice in each), key=FAMILIES.index),
        np.hstack([choice.weights for choice in each]),
        [np.hstack(parts) for parts in zip(*(choice.rivals for choice in each), strict=True)],
    )


def _sizes(errors: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """Each row's worst error, as a multiple of a large usual one."""
    usual = np.quantile(np.abs(errors), 0.9, axis=0) + 1e-3 * changes.std(axis=0) + 1e-9
    return np.max(np.abs(errors) / usual, axis=1)


def _fit_with_sensor_noise(
    coordinates: Coordinates,
    steps: Steps,
    unexplained: np.ndarray,
    rng: np.random.Generator,
    terms: int,
) -> tuple[Dictionary, Choice, np.ndarray, np.ndarray, np.ndarray] | None:
    """Maximum likelihood in the weights and both noises; None if the sensors look exact."""
    total, count = steps.states.shape
    inputs = coordinates.inputs(steps.states, steps.drives)
    changes = coordinates.wrapped(steps.next_states - steps.states)
    words = dictionary(inputs, min(terms, 40 * inputs.shape[1], 500 // count), rng)
    weights = np.hstack([p.solve("polynomial") for p in plain_problems(words, inputs, changes)])
    logs = np.log(np.stack([unexplained, unexplained]) / 3)
    nudges = 1e-3 * np.r_[np.zeros((1, 2 * count)), np.eye(2 * count)].reshape(-1, 2, count)

    def filtered(weights: np.ndarray, logs: np.ndarray) -> Filtered | None:
        change = Regression(words.terms, weights).compact()
        try:
            with np.errstate(all="raise", under="ignore"):
                return kalman.run_filter(coordinates, change, steps, np.exp(logs + nudges))
        except (FloatingPointError, np.linalg.LinAlgError):
            return None

    exact = 0.5 * total * np.sum(1 + np.log(unexplained))
    run = filtered(weights, logs)
    if run is None:
        return None
    for iteration in range(12):
        first = Filtered(*(part[0] for part in run))
        if iteration in (0, 3):
            problem = kalman.linearise(coordinates, words, weights, steps, first)
            goal = choose(problem, 1).weights
        else:  # the same terms, which is far quicker
            goal = _refit(coordinates, words, weights, steps, first)
        move, _ = _noise_step(run)
        for share in (1.0, 0.5, 0.1):
            trial = (weights + share * (goal - weights), logs + share * move)
            again = filtered(*trial)
            gain = -np.inf if again is None else np.sum(run.surprise[0] - again.surprise[0])
            if again is not None and gain > -10:  # dropping a term may cost a little
                (weights, logs), run = trial, again
                break
        if iteration >= 3 and gain < 0.3:
            break
        if iteration == 2 and run.surprise[0].sum() > exact + 0.05 * total:
            return None
    if run.surprise[0].sum() > exact - 0.5 * np.log(total):
        return None
    first = Filtered(*(part[0] for part in run))
    choice = choose(kalman.linearise(coordinates, words, weights, steps, first), SPLITS)
    # A variance is uncertain by so many times itself; near zero, that is many.
    draws = rng.multivariate_normal(np.zeros(2 * count), _noise_step(run)[1], 2 * SPLITS)
    factors = np.maximum(1 + np.r_[draws, -draws].reshape(-1, 2, count), 0)
    return words, choice, np.exp(logs), np.exp(logs) * factors, first.errors


def _refit(
    coordinates: Coordinates, words: Dictionary, weights: np.ndarray, steps: Steps, run: Filtered
) -> np.ndarray:
    used = np.flatnonzero(weights.any(axis=1))
    few = Dictionary(words.terms.take(used), words.degrees[used])
    gram = kalman.linearise(coordinates, few, weights[used], steps, run).grams.sum(axis=0)
    free = np.flatnonzero(weights[used].T)
    solution = np.zeros(weights[used].size)
    solution[free] = np.linalg.lstsq(gram[np.ix_(free, free)], gram[free, -1], rcond=1e-13)[0]
    goal = np.zeros_like(weights)
    goal[used] = solution.reshape(weights.shape[1], -1).T
    return goal


def _noise_step(run: Filtered) -> tuple[np.ndarray, np.ndarray]:
    """A scoring step in the logs of the variances, and the covariance of those logs."""
    surprise = run.surprise
    scores = (surprise[0] - surprise[1:]) / 1e-3
    covariance = np.linalg.inv(scores @ scores.T + 0.01 * np.eye(len(scores)))
    damped = np.linalg.solve(scores @ scores.T + 0.3 * np.eye(len(scores)), scores.sum(axis=1))
    return np.log1p(np.clip(damped, -0.9, 5)).reshape(2, -1), covariance

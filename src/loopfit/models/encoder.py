"""A few coordinates that stand for a wide log's many columns.

Kernels and models both fail as columns multiply, so the metric is learned first: the directions of
the state that predict the next state or the reward, by canonical correlation. That drops noise, and
merges columns that repeat each other. Where many directions are left, as with slow signals that
have nothing to do with the task, only the columns that the reward depends on are kept, and those
that move them.
"""

from dataclasses import replace
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import null_space

from loopfit.log import Log
from loopfit.models.coordinates import spread
from loopfit.models.selection import left_over

MOST_NARROW = 8  # state columns, that are left as they are
MOST_ROWS = 5_000
CLEAR = 1.3  # times the largest correlation that chance gives
RELATED = 0.9  # the most of a column that the directions leave unexplained, if it is one of theirs
GAIN, NEGLIGIBLE = 0.88, 1e-4  # a column must leave this share of an error that is not negligible
ROUND = 0.15  # the most spread of a radius, for two coordinates to be an angle's cosine and sine


class Encoder(NamedTuple):
    """coordinates = state @ weights + offsets"""

    weights: np.ndarray
    offsets: np.ndarray
    kept: list[int] | None = None  # the columns, where the coordinates are simply some of them
    circle: bool = False  # the first two are a cosine and a sine

    def encode(self, states: np.ndarray) -> np.ndarray:
        points = states @ self.weights + self.offsets
        if self.circle:
            points[:, :2] /= np.hypot(*points.T[:2])[:, None]
        return points

    def narrowed(self, log: Log) -> Log:
        roles = log.roles
        if self.kept is None:
            names = tuple(f"coordinate_{i + 1}" for i in range(len(self.offsets)))
            roles = replace(roles, state=names)
        else:
            roles = replace(roles, state=tuple(roles.state[i] for i in self.kept))
        states, later = map(self.encode, (log.states, log.next_states))
        return replace(log, roles=roles, states=states, next_states=later)


def find_encoder(whole: Log, bounded: tuple[str, ...] = ()) -> Encoder | None:
    """None where the log is narrow, or cannot be made so. `bounded` columns must stay.

    So must any that a formula or a role names, which rules out merging.
    """
    log, roles = whole.sample(MOST_ROWS), whole.roles
    log, count = log.take(np.flatnonzero(log.measured)), len(roles.state)
    if count <= MOST_NARROW or len(log) < 15 * count:
        return None
    formulas = [
        f for text in (roles.reward, roles.terminal, roles.fail) if (f := roles.formula(text))
    ]
    used = {name.removeprefix("next_") for f in formulas for name in f.names}
    named = {*used, *roles.angle, *roles.track, *bounded}
    needed = [i for i, name in enumerate(roles.state) if name in named]
    centre, scale = log.states.mean(axis=0), spread(log.states)
    now = (log.states - centre) / scale
    ways = _predictive(log, now)
    if 0 < ways.shape[1] <= MOST_NARROW:
        likely = np.flatnonzero(left_over(now @ ways, now) < RELATED * now.var(axis=0)).tolist()
        if len(likely) > ways.shape[1] and not needed:
            ways = _quietest(now, ways)
            return _with_circle(Encoder(ways / scale[:, None], -(centre / scale) @ ways), log)
    else:
        likely = _driven(log, now)
    kept = _closure(log, now, sorted({*likely, *needed}))
    if kept is None:
        return None
    return Encoder(np.eye(count)[:, kept], np.zeros(len(kept)), kept)


def _predictive(log: Log, now: np.ndarray) -> np.ndarray:
    """[columns, directions], each of unit variance."""
    later = np.c_[log.next_states, log.rewards, log.terminated]
    drives = np.c_[log.drives, np.ones(len(log))]
    later = later - drives @ np.linalg.lstsq(drives, later)[0]
    (ours, whitening), (theirs, _) = _whitened(now), _whitened(later / spread(later))
    ways, correlations, _ = np.linalg.svd(ours.T @ theirs / len(log), full_matrices=False)
    chance = (np.sqrt(ours.shape[1]) + np.sqrt(theirs.shape[1])) / np.sqrt(len(log))
    return whitening @ ways[:, correlations > CLEAR * chance]


def _whitened(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, axes = np.linalg.eigh(columns.T @ columns / len(columns))
    whitening = (axes / np.sqrt(np.abs(values) + 1e-300))[:, values > 1e-8 * values[-1]]
    return columns @ whitening, whitening


def _quietest(now: np.ndarray, ways: np.ndarray) -> np.ndarray:
    """The same directions, read with the least noise. Correlation alone takes some in by chance."""
    loadings = np.linalg.lstsq(now @ ways, now)[0]
    weighted = loadings / (left_over(now @ ways, now) + 1e-6)
    return np.linalg.solve(weighted @ loadings.T, weighted).T


def _driven(log: Log, now: np.ndarray) -> list[int]:
    """The columns that an action clearly moves."""
    known, changes = np.c_[now, np.ones(len(log))], log.next_states - log.states
    shares = left_over(np.c_[known, log.actions], changes) / (left_over(known, changes) + 1e-300)
    moved = (shares < 1 - (20 + 2 * log.actions.shape[1]) / len(log)) & changes.any(axis=0)
    return np.flatnonzero(moved).tolist()


def _closure(log: Log, now: np.ndarray, kept: list[int]) -> list[int] | None:
    """Add the column that best predicts the reward, or the kept ones' changes, until none does."""
    drives = (log.drives - log.drives.mean(axis=0)) / spread(log.drives)
    halves = np.arange(len(log)) * 8 // len(log) % 2 == 0

    def errors(columns: list[int], targets: np.ndarray) -> Any:
        inputs = np.c_[now[:, columns], drives, np.ones(len(log))].T
        terms = np.array(
            [a * b for a, b in combinations_with_replacement(inputs, 2)] + [*inputs**3]
        ).T
        fits = [
            (~half, np.linalg.lstsq(terms[half], targets[half])[0]) for half in (halves, ~halves)
        ]
        return (
            sum(np.mean((terms[rest] @ fit - targets[rest]) ** 2, axis=0) for rest, fit in fits)
            + NEGLIGIBLE
        )

    while len(kept) <= MOST_NARROW:
        targets = np.c_[log.rewards, log.terminated, (log.next_states - log.states)[:, kept]]
        targets = targets / spread(targets)
        before, others = errors(kept, targets), [i for i in range(now.shape[1]) if i not in kept]
        shares = [np.min(errors([*kept, i], targets) / before) for i in others]
        if min(shares) > GAIN:
            return sorted(kept) or None
        kept = [*kept, others[int(np.argmin(shares))]]
    return None


def _with_circle(encoder: Encoder, log: Log) -> Encoder:
    """Turned so that an angle's cosine and sine come first, if the points lie on such a cylinder.

    A model keeps those two on their circle. The angle is 0 where the reward is highest.
    """
    points, count = encoder.encode(log.states), len(encoder.offsets)
    pairs = np.triu_indices(count)
    terms = np.c_[points[:, pairs[0]] * points[:, pairs[1]], points]
    flattest = np.linalg.eigh(np.cov(terms.T))[1][:, 0]
    form = np.zeros((count, count))
    form[pairs] = flattest[: len(pairs[0])]
    values, axes = np.linalg.eigh((form + form.T) * np.sign(form.trace()))
    if count < 2 or values[-2] <= 0:
        return encoder
    plane = axes[:, -2:] * np.sqrt(values[-2:])
    flat = points @ plane
    *middle, rest = np.linalg.lstsq(np.c_[2 * flat, np.ones(len(flat))], np.sum(flat**2, axis=1))[0]
    radius = np.sqrt(rest + np.dot(middle, middle))
    circle = (flat - middle) / radius
    if np.hypot(*circle.T).std() > ROUND:
        return encoder
    cos, sin = np.linalg.lstsq(np.c_[circle, np.ones(len(circle))], log.rewards)[0][:2]
    turn = np.array([[cos, -sin], [sin, cos]]) / np.hypot(cos, sin) if cos or sin else np.eye(2)
    change = np.c_[plane @ turn / radius, null_space(plane.T)]
    offsets = encoder.offsets @ change - np.pad(middle @ turn / radius, (0, count - 2))
    return Encoder(encoder.weights @ change, offsets, circle=True)

"""Levenberg-Marquardt on a model's errors at every horizon.

Each horizon and reading has its own scale of error, with Student's tails. So all count alike, on
unstable plants too, and a glitch counts for little.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from loopfit.models.dynamics import Dynamics
from loopfit.models.prediction import Course
from loopfit.models.selection import GROUPS, NEGLIGIBLE, SPLITS, grams
from loopfit.models.terms import Regression, Terms

TAILS = 5  # degrees of freedom
NUDGE = 1e-5
DAMPINGS = np.array([1e-7, 1e-5, 1e-3, 1e-2, 1e-1, 1, 10])
# Errors at many horizons overlap, so chance gains this many times what BIC allows for.
OVERLAP = 2.0


class Guess(NamedTuple):
    """A model and its observer. The weights and frictions that are 0 stay so."""

    model: Dynamics
    memory: np.ndarray

    @property
    def size(self) -> int:
        return self.linear_size + 2 * self.model.change.terms.bent.sum() + len(self.memory)

    @property
    def linear_size(self) -> int:
        return int(np.count_nonzero(np.append(self.model.change.weights, self.model.friction)))

    def nudged(self, moves: np.ndarray) -> "Guess":
        """[models, size]: weights, frictions, each bend's sharpness and place, then memories."""
        model, count = self.model, len(moves)
        (slopes, offsets, bent), weights = model.change
        sizes = [np.count_nonzero(weights), np.count_nonzero(model.friction), *[bent.sum()] * 2]
        weigh, rub, sharpen, shift, remember = np.split(moves, np.cumsum(sizes), axis=1)
        weights, friction = (np.repeat(a[None], count, 0) for a in (weights, model.friction))
        weights[:, weights[0] != 0] += weigh
        friction[:, friction[0] != 0] += rub
        slopes, offsets = (np.repeat(a[:, None], count, 1) for a in (slopes, offsets[:, None]))
        factor = np.exp(np.clip(sharpen, -1, 1))[:, None]
        slopes[0][..., bent] *= factor
        offsets[0][..., bent] = factor * (offsets[0][..., bent] + np.clip(shift, -1, 1)[:, None])
        change = Regression(model.change.terms._replace(slopes=slopes, offsets=offsets), weights)
        memory = expit(np.clip(logit(self.memory) + np.clip(remember, -1, 1), -3, 4))
        many = model._replace(change=change, friction=np.abs(friction[:, None]))
        return Guess(many, memory)

    def moved(self, move: np.ndarray) -> "Guess":
        model, memory = self.nudged(move[None])
        (slopes, offsets, bent), weights = model.change
        terms = Terms(slopes[:, 0], offsets[:, 0, 0], bent)
        change = Regression(terms, weights[0])
        return Guess(model._replace(change=change, friction=model.friction[0, 0]), memory[0])


class Polished(NamedTuple):
    guess: Guess
    loss: float  # the mean log of the errors' size
    price: float  # of a parameter
    grams: np.ndarray  # of each stretch's slopes and errors, [groups, size + 1, size + 1]

    @property
    def score(self) -> float:
        return self.loss + self.price * self.guess.size

    @property
    def optimism(self) -> float:
        """How much more loss to expect on other rows: each stretch is left out, to first order."""
        unseen = 0.0
        for group, gram in zip(np.eye(GROUPS, dtype=bool), self.grams, strict=True):
            vector = np.append(self._refit(~group), -1)
            unseen += vector @ gram @ vector
        return 0.5 * np.log((unseen + 1e-3) / (self.grams[:, -1, -1].sum() + 1e-3))

    def rivals(self) -> list[Guess]:
        """Fits to halves of the log, to first order."""
        return [self.guess.moved(self._refit(half)) for half in np.r_[SPLITS, ~SPLITS]]

    def pruned(self) -> Guess:
        """Without the weights that do not pay their price. The constants stay."""
        weights = self.guess.model.change.weights
        count, optional = np.count_nonzero(weights), np.nonzero(weights)[0] > 0
        values, inverse = (
            weights[weights != 0],
            np.linalg.inv(self._gram(slice(None))[:count, :count]),
        )
        dropped = np.zeros_like(optional)
        while optional.any():
            losses = np.where(optional, values**2 / (2 * np.diag(inverse) + 1e-300), np.inf)
            if losses[drop := losses.argmin()] > self.price:
                break
            column = inverse[drop] / inverse[drop, drop]
            values, inverse = (
                values - column * values[drop],
                inverse - np.outer(column, inverse[drop]),
            )
            optional[drop], dropped[drop] = False, True
        kept = np.zeros_like(weights)
        kept[weights != 0] = np.where(dropped, 0, values)
        change = self.guess.model.change._replace(weights=kept).compact()
        return self.guess._replace(model=self.guess.model._replace(change=change))

    def _gram(self, groups: np.ndarray | slice) -> np.ndarray:
        ridge = np.diag(1e-10 * np.diag(self.grams.sum(axis=0)) + 1e-12)
        return self.grams[groups].sum(axis=0) + ridge

    def _refit(self, groups: np.ndarray) -> np.ndarray:
        """How the weights and frictions would differ on these stretches alone."""
        free, grams = self.guess.linear_size, (self._gram(groups), self._gram(slice(None)))
        part, whole = (np.linalg.solve(gram[:free, :free], gram[:free, -1]) for gram in grams)
        return np.pad(part - whole, (0, self.guess.size - free))


def loss(course: Course, guess: Guess) -> float:
    return float(_losses(course, _errors(course, guess, np.zeros((1, guess.size))))[0][0])


def polish(course: Course, guess: Guess, most: int = 15) -> Polished:
    total = len(course.steps.states)
    groups = np.repeat(np.concatenate(course.rows) * GROUPS // total, len(guess.memory))
    for iteration in range(most + 1):
        nudges = NUDGE * np.eye(guess.size + 1, guess.size, -1)
        errors = _errors(course, guess, nudges)
        (now,), weights = _losses(course, [each[:1] for each in errors])
        rows = np.concatenate([e * w for e, w in zip(errors, weights, strict=True)], axis=1)
        rows = rows.reshape(len(nudges), -1)
        found = grams(np.c_[(rows[0] - rows[1:]).T / NUDGE, rows[0]], groups)
        if iteration == most:
            break
        gram = found.sum(axis=0)
        sizes = np.diag(np.diag(gram)[:-1] + 0.02)
        moves = np.linalg.solve(gram[:-1, :-1] + DAMPINGS[:, None, None] * sizes, gram[:-1, -1])
        moves = np.r_[moves, 2 * moves[:2], 0.3 * moves[:2]]
        tried, _ = _losses(course, _errors(course, guess, moves))
        if tried.min() > now - 1e-3:
            break
        guess = guess.moved(moves[tried.argmin()])
    count = len(course.settled) * len(guess.memory)
    return Polished(guess, float(now), OVERLAP * np.log(count) / (2 * count), found)


def _errors(course: Course, guess: Guess, moves: np.ndarray) -> list[np.ndarray]:
    with np.errstate(all="ignore"):  # a trial that blows up just scores badly
        errors = course.errors(*guess.nudged(moves))
    return [np.clip(np.nan_to_num(each, nan=1e3), -1e3, 1e3) for each in errors]


def _losses(course: Course, errors: list[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
    """Each model's loss, and the weights that make least squares lower it."""
    changes = course.coordinates.wrapped(course.steps.next_states - course.steps.states)
    floor = NEGLIGIBLE**2 * changes.var(axis=0) + 1e-14
    losses, weights = [], []
    for squares in (each**2 for each in errors):
        variance = squares.mean(axis=1, keepdims=True) + floor
        for _ in range(4):
            shares = (TAILS + 1) / (TAILS + squares / variance)
            variance = np.mean(shares * squares, axis=1, keepdims=True) + floor
        surprise = np.log(variance) + (TAILS + 1) * np.log1p(squares / (TAILS * variance))
        losses.append(0.5 * surprise.mean(axis=(1, 2)))
        weights.append(np.sqrt(shares / variance / (squares[0].size * len(errors))))
    return np.mean(losses, axis=0), weights

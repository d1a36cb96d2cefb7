"""CMA-ES with negative weights.

The rule and its constants are from Hansen, "The CMA Evolution Strategy: A Tutorial". The diagonal
form and its faster rates are from Ros and Hansen, "A Simple Modification in CMA-ES" (2008).
"""

from typing import NamedTuple

import numpy as np

from loopfit.methods.search.base import by_rank

# Above this dimension the covariance is diagonal by default: a whole one takes too long to learn.
MOST_FULL = 200
# The covariance changes slowly in many dimensions, so it is decomposed once for each this many.
DIMENSIONS_A_GENERATION = 25


class State(NamedTuple):
    mean: np.ndarray
    step: float
    covariance: np.ndarray  # or only its diagonal
    axes: np.ndarray  # the covariance's eigenvectors, unless it is diagonal,
    lengths: np.ndarray  # and the roots of its eigenvalues
    step_path: np.ndarray
    covariance_path: np.ndarray
    generation: int


class CMAES:
    """The settings, which follow from the dimension and the population."""

    def __init__(
        self, dimension: int, population: int | None = None, diagonal: bool | None = None
    ) -> None:
        n = self.dimension = dimension
        self.population = population or 4 + int(3 * np.log(n))
        self.diagonal = n > MOST_FULL if diagonal is None else diagonal
        raw = np.log((self.population + 1) / 2) - np.log(np.arange(1, self.population + 1))
        good, bad = raw[raw > 0], raw[raw < 0]
        mu = good.sum() ** 2 / np.sum(good**2)
        self.step_rate = (mu + 2) / (n + mu + 5)
        self.damping = 1 + 2 * max(0, np.sqrt((mu - 1) / (n + 1)) - 1) + self.step_rate
        self.path_rate = (4 + mu / n) / (n + 4 + 2 * mu / n)
        haste = (n + 2) / 3 if self.diagonal else 1
        one = self.rank_one = haste * 2 / ((n + 1.3) ** 2 + mu)
        many = haste * 2 * (0.25 + mu + 1 / mu - 2) / ((n + 2) ** 2 + mu)
        many = self.rank_mu = min(1 - one, many)
        bad_effective = bad.sum() ** 2 / np.sum(bad**2)
        bound = min(1 + one / many, 1 + 2 * bad_effective / (mu + 2), (1 - one - many) / (n * many))
        self.weights = np.where(raw > 0, raw / good.sum(), -bound * raw / bad.sum())
        self.chance_length = np.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n**2))

    def init(self, mean: np.ndarray, step: float) -> State:
        zeros = np.zeros(self.dimension)
        identity = zeros + 1 if self.diagonal else np.eye(self.dimension)
        return State(np.asarray(mean, float), step, identity, identity, zeros + 1, zeros, zeros, 0)

    def ask(self, state: State, rng: np.random.Generator) -> np.ndarray:
        draws = rng.standard_normal((self.population, self.dimension))
        return state.mean + self._turned(state.step * (draws * state.lengths), state.axes.T)

    def tell(self, state: State, candidates: np.ndarray, returns: np.ndarray) -> State:
        n, generation = self.dimension, state.generation + 1
        moves = (candidates - state.mean) / state.step
        white = self._turned(moves, state.axes) / state.lengths

        # The mean moves, and the step grows if its recent moves line up more than by chance.
        pull = by_rank(np.maximum(self.weights, 0), returns)
        move, mu = pull @ moves, 1 / np.sum(pull**2)
        rate = self.step_rate
        step_path = (1 - rate) * state.step_path
        step_path += np.sqrt(rate * (2 - rate) * mu) * self._turned(pull @ white, state.axes.T)
        length = np.linalg.norm(step_path) / self.chance_length
        step = state.step * np.exp(min(1, rate / self.damping * (length - 1)))

        # The covariance stretches along good moves and shrinks along bad ones.
        steady = length / np.sqrt(1 - (1 - rate) ** (2 * generation)) < 1.4 + 2 / (n + 1)
        rate = self.path_rate
        path = (1 - rate) * state.covariance_path + steady * np.sqrt(rate * (2 - rate) * mu) * move
        weights = by_rank(self.weights, returns)
        kept = 1 - self.rank_one * (1 - (1 - steady) * rate * (2 - rate))
        kept -= self.rank_mu * weights.sum()
        weights = np.where(weights < 0, weights * n / (np.sum(white**2, axis=1) + 1e-12), weights)
        rows, rates = np.vstack([path, moves]), np.append(self.rank_one, self.rank_mu * weights)
        covariance = kept * state.covariance
        covariance += rates @ rows**2 if self.diagonal else (rows.T * rates) @ rows

        values, axes = state.lengths**2, state.axes
        if self.diagonal:
            values = covariance
        elif generation % max(1, n // DIMENSIONS_A_GENERATION) == 0:
            values, axes = np.linalg.eigh(covariance)
        lengths = np.sqrt(np.maximum(values, 1e-14 * values.max()))
        mean = state.mean + state.step * move
        return State(mean, float(step), covariance, axes, lengths, step_path, path, generation)

    def _turned(self, rows: np.ndarray, axes: np.ndarray) -> np.ndarray:
        return rows if self.diagonal else rows @ axes

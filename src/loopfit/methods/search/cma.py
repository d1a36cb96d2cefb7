"""CMA-ES with negative weights, as ask and tell on explicit state. It maximises.

The rule and its constants are from Hansen, "The CMA Evolution Strategy: A Tutorial".
Tied candidates share the mean of their weights, so a plateau does not shrink the search.
"""

from typing import NamedTuple

import numpy as np


class State(NamedTuple):
    mean: np.ndarray
    step: float
    covariance: np.ndarray
    axes: np.ndarray  # the covariance's eigenvectors,
    lengths: np.ndarray  # and the roots of its eigenvalues
    step_path: np.ndarray
    covariance_path: np.ndarray
    generation: int


class CMAES:
    """The settings, which follow from the dimension and the population."""

    def __init__(self, dimension: int, population: int | None = None) -> None:
        n = self.dimension = dimension
        self.population = population or 4 + int(3 * np.log(n))
        raw = np.log((self.population + 1) / 2) - np.log(np.arange(1, self.population + 1))
        good, bad = raw[raw > 0], raw[raw < 0]
        mu = self.effective = good.sum() ** 2 / np.sum(good**2)
        self.step_rate = (mu + 2) / (n + mu + 5)
        self.damping = 1 + 2 * max(0, np.sqrt((mu - 1) / (n + 1)) - 1) + self.step_rate
        self.path_rate = (4 + mu / n) / (n + 4 + 2 * mu / n)
        one = self.rank_one = 2 / ((n + 1.3) ** 2 + mu)
        many = self.rank_mu = min(1 - one, 2 * (0.25 + mu + 1 / mu - 2) / ((n + 2) ** 2 + mu))
        bad_effective = bad.sum() ** 2 / np.sum(bad**2)
        bound = min(1 + one / many, 1 + 2 * bad_effective / (mu + 2), (1 - one - many) / (n * many))
        self.weights = np.where(raw > 0, raw / good.sum(), -bound * raw / bad.sum())
        self.chance_length = np.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n**2))

    def init(self, mean: np.ndarray, step: float) -> State:
        identity, zeros = np.eye(self.dimension), np.zeros(self.dimension)
        return State(mean, step, identity, identity, zeros + 1, zeros, zeros, 0)

    def ask(self, state: State, rng: np.random.Generator) -> np.ndarray:
        draws = rng.standard_normal((self.population, self.dimension))
        return state.mean + state.step * (draws * state.lengths) @ state.axes.T

    def tell(self, state: State, candidates: np.ndarray, returns: np.ndarray) -> State:
        n, mu = self.dimension, self.effective
        costs = np.where(np.isnan(returns), np.inf, -returns)
        order = np.argsort(costs)
        ties = np.unique(costs[order], return_inverse=True)[1]
        moves = (candidates[order] - state.mean) / state.step
        white = moves @ state.axes / state.lengths

        def shared(weights: np.ndarray) -> np.ndarray:
            return (np.bincount(ties, weights) / np.bincount(ties))[ties]

        # The mean moves, and the step grows if its recent moves line up more than by chance.
        pull = shared(np.maximum(self.weights, 0))
        move, mu = pull @ moves, 1 / np.sum(pull**2)
        rate = self.step_rate
        step_path = (1 - rate) * state.step_path
        step_path += np.sqrt(rate * (2 - rate) * mu) * state.axes @ (pull @ white)
        length = np.linalg.norm(step_path) / self.chance_length
        step = state.step * np.exp(min(1, rate / self.damping * (length - 1)))

        # The covariance stretches along good moves and shrinks along bad ones.
        steady = length / np.sqrt(1 - (1 - rate) ** (2 * state.generation + 2)) < 1.4 + 2 / (n + 1)
        rate = self.path_rate
        path = (1 - rate) * state.covariance_path + steady * np.sqrt(rate * (2 - rate) * mu) * move
        weights = shared(self.weights)
        kept = 1 - self.rank_one * (1 - (1 - steady) * rate * (2 - rate))
        kept -= self.rank_mu * weights.sum()
        weights = np.where(weights < 0, weights * n / (np.sum(white**2, axis=1) + 1e-12), weights)
        covariance = kept * state.covariance + self.rank_one * np.outer(path, path)
        covariance += self.rank_mu * (moves.T * weights) @ moves
        values, axes = np.linalg.eigh(covariance)
        lengths = np.sqrt(np.maximum(values, 1e-14 * values[-1]))
        mean = state.mean + state.step * move
        return State(mean, step, covariance, axes, lengths, step_path, path, state.generation + 1)

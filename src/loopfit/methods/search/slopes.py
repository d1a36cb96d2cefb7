"""Searches that estimate a slope from mirrored candidates, and step along it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from loopfit.methods.optimisers import first_moments, uphill
from loopfit.methods.search.base import by_rank, finite, mirrored


class State(NamedTuple):
    mean: np.ndarray
    step: float  # of the candidates from the mean
    moments: Any


@dataclass(frozen=True, kw_only=True)
class _Climbing:
    step_size: float = 0.05
    optimiser: str = "adam"

    def init(self, mean: np.ndarray, step: float) -> State:
        return State(np.asarray(mean, float), step, first_moments(self.optimiser, mean))

    def slope(self, moves: np.ndarray, returns: np.ndarray, step: float) -> np.ndarray:
        raise NotImplementedError

    def tell(self, state: State, candidates: np.ndarray, returns: np.ndarray) -> State:
        slope = self.slope(candidates - state.mean, np.asarray(returns, float), state.step)
        move, moments = uphill(self.optimiser, slope, state.moments)
        return State(state.mean + self.step_size * move, state.step, moments)


@dataclass(frozen=True)
class FiniteDifferences(_Climbing):
    """g_j = (J(x + step e_j) - J(x - step e_j)) / (2 step), from two candidates a dimension."""

    dimension: int

    def ask(self, state: State, rng: np.random.Generator) -> np.ndarray:
        return mirrored(state.mean, state.step * np.eye(self.dimension))

    def slope(self, moves: np.ndarray, returns: np.ndarray, step: float) -> np.ndarray:
        return finite(returns) @ moves / (2 * step**2)


@dataclass(frozen=True)
class _Random(_Climbing):
    dimension: int
    population: int = 32  # rounded down to whole pairs

    def ask(self, state: State, rng: np.random.Generator) -> np.ndarray:
        draws = rng.standard_normal((self.population // 2, self.dimension))
        return mirrored(state.mean, state.step * draws)


@dataclass(frozen=True)
class OpenAIES(_Random):
    """g = mean(u_i e_i) / step, with u the ranks from -1/2 to 1/2 (Salimans and others, 2017)."""

    def slope(self, moves: np.ndarray, returns: np.ndarray, step: float) -> np.ndarray:
        ranks = by_rank(np.linspace(0.5, -0.5, len(returns)), returns)
        return ranks @ moves / (len(returns) * step**2)


@dataclass(frozen=True)
class ARS(_Random):
    """Augmented random search (Mania, Guy and Recht, 2018), on the better half of the pairs.

    g = mean((J+ - J-) e) / the standard deviation of those pairs' returns.
    """

    optimiser: str = field(default="sgd", kw_only=True)

    def slope(self, moves: np.ndarray, returns: np.ndarray, step: float) -> np.ndarray:
        pairs = finite(returns).reshape(2, -1)
        kept = np.argsort(-pairs.max(axis=0))[: max(1, pairs.shape[1] // 2)]
        plus, minus = pairs[:, kept]
        return (plus - minus) @ moves[kept] / (step * len(kept) * (pairs[:, kept].std() or 1.0))

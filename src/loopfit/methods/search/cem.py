"""The cross-entropy method: refit a Gaussian to the best candidates."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from loopfit.methods.search.base import by_rank

ELITE = 0.2
# A few candidates understate the variance, so a floor is added. It fades by this each generation.
FIRST_FLOOR, FADING = 0.1, 0.9


class State(NamedTuple):
    mean: np.ndarray
    variances: np.ndarray  # a few candidates cannot fit a whole covariance
    floor: float


@dataclass(frozen=True)
class CEM:
    dimension: int
    population: int = 32

    def init(self, mean: np.ndarray, step: float) -> State:
        variances = np.full(self.dimension, step**2)
        return State(np.asarray(mean, float), variances, FIRST_FLOOR * step**2)

    def ask(self, state: State, rng: np.random.Generator) -> np.ndarray:
        draws = rng.standard_normal((self.population, self.dimension))
        return state.mean + np.sqrt(state.variances) * draws

    def tell(self, state: State, candidates: np.ndarray, returns: np.ndarray) -> State:
        elite = np.arange(len(returns)) < max(2, ELITE * len(returns))
        weights = by_rank(elite / elite.sum(), returns)
        # About the old mean, so that the search keeps its width while it is still travelling.
        variances = weights @ (candidates - state.mean) ** 2
        return State(weights @ candidates, variances + state.floor, FADING * state.floor)

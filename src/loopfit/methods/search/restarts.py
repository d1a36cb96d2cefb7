"""CMA-ES that begins again with twice the population once it has converged.

This is IPOP-CMA-ES, from Auger and Hansen (2005). A larger population sees past local optima.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from loopfit.methods.search import cma
from loopfit.methods.search.base import finite

MOST_DOUBLINGS = 6


class State(NamedTuple):
    run: cma.State
    restarts: int
    origin: np.ndarray
    first_step: float
    best: np.ndarray  # the mean of the best run that has ended
    best_return: float
    recent_return: float  # of this run's median candidate, smoothed

    @property
    def mean(self) -> np.ndarray:
        return self.run.mean if self.recent_return >= self.best_return else self.best


@dataclass(frozen=True)
class RestartingCMAES:
    dimension: int
    population: int | None = None
    diagonal: bool | None = None
    tolerance: float = 1e-6  # a run has converged at this share of its first step

    def init(self, mean: np.ndarray, step: float) -> State:
        run = self._search(0).init(mean, step)
        return State(run, 0, run.mean, step, run.mean, -np.inf, -np.inf)

    def ask(self, state: State, rng: np.random.Generator) -> np.ndarray:
        return self._search(state.restarts).ask(state.run, rng)

    def tell(self, state: State, candidates: np.ndarray, returns: np.ndarray) -> State:
        run = self._search(state.restarts).tell(state.run, candidates, returns)
        fine = np.isfinite(returns)
        recent = float(np.median(finite(returns))) if fine.any() else state.recent_return
        if np.isfinite(state.recent_return):
            recent += 0.8 * (state.recent_return - recent)
        state = state._replace(run=run, recent_return=recent)
        reach = run.step * run.lengths.max() / state.first_step
        flat = run.lengths.min() <= self.tolerance * run.lengths.max()
        if self.tolerance < reach < 1 / self.tolerance**2 and not flat:
            return state
        return self.init(state.origin, state.first_step)._replace(
            restarts=state.restarts + 1, best=state.mean, best_return=max(recent, state.best_return)
        )

    def _search(self, restarts: int) -> cma.CMAES:
        first = cma.CMAES(self.dimension, self.population, self.diagonal)
        if restarts == 0:
            return first
        population = first.population * 2 ** min(restarts, MOST_DOUBLINGS)
        return cma.CMAES(self.dimension, population, self.diagonal)

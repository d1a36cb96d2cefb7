"""The interface of every direct search. It is plain NumPy, so anything may do the scoring."""

from typing import Any, Protocol

import numpy as np


class Search(Protocol):
    """The settings. State goes in and comes out, and its `mean` is the best guess so far."""

    def init(self, mean: np.ndarray, step: float) -> Any:
        """Candidates begin about `step` from `mean`, in each coordinate."""

    def ask(self, state: Any, rng: np.random.Generator) -> np.ndarray:
        """[candidates, dimension]"""

    def tell(self, state: Any, candidates: np.ndarray, returns: np.ndarray) -> Any:
        """Higher returns are better. NaN, as for a run that had to be stopped, is the worst."""


def by_rank(weights: np.ndarray, returns: np.ndarray) -> np.ndarray:
    """Each candidate's weight, where `weights` go from the best to the worst.

    Tied candidates share the mean of theirs, so a plateau pulls no way.
    """
    costs = np.where(np.isnan(returns), np.inf, np.negative(returns))
    _, levels, counts = np.unique(costs, return_inverse=True, return_counts=True)
    return (np.add.reduceat(weights, np.cumsum(counts) - counts) / counts)[levels]


def finite(returns: np.ndarray) -> np.ndarray:
    """For rules that subtract returns: one that is not finite counts as the worst that is."""
    fine = np.isfinite(returns)
    return np.where(fine, returns, np.min(returns, where=fine, initial=np.inf) if any(fine) else 0)


def mirrored(mean: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """The first half of the candidates add the moves, and the second half subtract them."""
    return mean + np.concatenate([moves, -moves])

"""The classic small problems of off-policy value estimation."""

from typing import NamedTuple

import numpy as np

from loopfit.errors import InputError, suggest
from loopfit.methods.value.finite import FiniteMDP


class Problem(NamedTuple):
    mdp: FiniteMDP
    features: np.ndarray
    target: np.ndarray
    behaviour: np.ndarray
    first_weights: np.ndarray | None = None  # zeros by default

    @property
    def setting(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As the methods of `FiniteMDP` take them."""
        return self.features, self.target, self.behaviour


def random_walk(features: str = "tabular") -> Problem:
    """Five states from the middle, with -1 for leaving on the left and 1 on the right."""
    bands = np.tri(5, 3) - np.tri(5, 3, -3)
    kinds = {
        "tabular": np.eye(5),
        "inverted": (1 - np.eye(5)) / 2,
        "dependent": bands / np.linalg.norm(bands, axis=1, keepdims=True),
    }
    if features not in kinds:
        raise InputError(f"No features are '{features}'. {suggest(features, kinds)}")
    rewards = np.zeros((5, 2))
    rewards[0, 0], rewards[4, 1] = -1, 1
    mdp = FiniteMDP(np.stack([np.eye(5, k=-1), np.eye(5, k=1)], axis=1), rewards, 1, np.eye(5)[2])
    return Problem(mdp, kinds[features], _everywhere(5, 0.4, 0.6), _everywhere(5, 0.5, 0.5))


def baird() -> Problem:
    """Baird's star, on which off-policy TD diverges."""
    moves = np.tile([[1 / 6] * 6 + [0], np.eye(7)[6]], (7, 1, 1))
    features = np.c_[[1] * 6 + [2], np.diag([2] * 6 + [1])].astype(float)
    mdp = FiniteMDP(moves, np.zeros((7, 2)), 0.99, np.eye(7)[6])
    policies = _everywhere(7, 0, 1), _everywhere(7, 6 / 7, 1 / 7)
    return Problem(mdp, features, *policies, np.array([1.0] * 7 + [10]))


def boyan() -> Problem:
    """Boyan's chain: on-policy, with features that can give the values exactly."""
    moves = (np.eye(12, k=1) + np.eye(12, k=2))[:, None] / 2
    mdp = FiniteMDP(moves, [[-3]] * 11 + [[-2]], 1, np.eye(12)[0])
    features = np.maximum(0, 1 - np.abs(np.arange(12)[:, None] / 4 - np.arange(4)))
    return Problem(mdp, features, _everywhere(12, 1), _everywhere(12, 1))


def kolter(first: float = 0.684, misfit: float = 0.01) -> Problem:
    """Kolter's pair. Near this share of time in the `first` state, TD's fixed point is far off."""
    if not 0 <= first <= 1:
        raise InputError(f"`first` is a share of the time, from 0 to 1, not {first}.")
    mdp = FiniteMDP(np.tile(np.eye(2), (2, 1, 1)), [[-0.01475] * 2, [0.03525] * 2], 0.99)
    features = np.array([[1], [1.05 + misfit]])
    return Problem(mdp, features, _everywhere(2, 0.5, 0.5), _everywhere(2, first, 1 - first))


def non_identifiable(discount: float = 0.9) -> tuple[Problem, Problem]:
    """Two chains that give the same data, and have unlike Bellman errors. Actions are branches."""

    def chain(successors: list, rewards: list, looks: list[int]) -> Problem:
        mdp = FiniteMDP(np.eye(len(looks))[successors], rewards, discount)
        either = _everywhere(len(looks), 0.5, 0.5)
        return Problem(mdp, np.eye(2)[looks], either, either)

    return (
        chain([[1, 1], [0, 1]], [[0, 0], [1, -1]], [0, 1]),
        chain([[1, 2], [0, 0], [1, 2]], [[0, 0], [1, 1], [-1, -1]], [0, 1, 1]),
    )


def _everywhere(states: int, *chances: float) -> np.ndarray:
    return np.tile(np.array(chances, dtype=float), (states, 1))

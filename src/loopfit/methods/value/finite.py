"""Exact objectives and fixed points of linear value estimation on a finite problem, in float64.

After Patterson, White and White, "A Generalized Projected Bellman Error for Off-policy Value
Estimation in Reinforcement Learning" (2022). With v = Xw, G the target's discounted transitions,
e = r - (I - G)v each state's mean TD error, and d a weighting of the states:

    generalized PBE = max over h in H of sum d (2eh - h^2) = |the projection of e on H|^2 under d

Every objective is a mean square, with no root and no half.
"""

from typing import Any

import numpy as np
from scipy.linalg import null_space

from loopfit.errors import InputError, suggest

WEIGHTINGS = ("behaviour", "target", "emphatic")
SPACES = ("features", "identifiable", "all")
TOLERANCE = 1e-9


class FiniteMDP:
    """`transitions[s, a, s']` and `rewards[s, a]`. What a row lacks of 1 ends the episode.

    `start` is where episodes begin, and is even by default. Policies are `[s, a]`. A `weighting` is
    one of `WEIGHTINGS`, or a weight for each state. A `space` H is one of `SPACES`, or a matrix
    whose columns span it.
    """

    def __init__(self, transitions: Any, rewards: Any, discount: float, start: Any = None) -> None:
        self.rewards = _array("rewards", rewards, (None, None))
        count = len(self.rewards)
        self.transitions = _array("transitions", transitions, (*self.rewards.shape, count))
        if self.transitions.min() < 0 or self.transitions.sum(axis=2).max() > 1 + 1e-6:
            raise InputError("Each transitions[s, a] must be chances that sum to 1 at most.")
        if not 0 <= discount <= 1:
            raise InputError(f"`discount` must be from 0 to 1, not {discount}.")
        self.discount = discount
        self.start = _shares("start", np.ones(count) if start is None else start, count)

    def values(self, policy: Any) -> np.ndarray:
        """The true value of each state."""
        operator, rewards = self._bellman(policy)
        return np.linalg.solve(operator, rewards)

    def weighting(self, weighting: Any, target: Any, behaviour: Any) -> np.ndarray:
        """A weight for each state. They sum to 1."""
        if not isinstance(weighting, str):
            return _shares("weighting", weighting, len(self.start))
        if weighting not in WEIGHTINGS:
            raise InputError(f"No weighting is '{weighting}'. {suggest(weighting, WEIGHTINGS)}")
        visits = self._visits(target if weighting == "target" else behaviour)
        if weighting == "emphatic":
            visits = np.linalg.solve(self._bellman(target)[0].T, visits)
        return np.maximum(visits, 0) / np.maximum(visits, 0).sum()

    def value_error(
        self, weights: Any, features: Any, target: Any, behaviour: Any, weighting: Any = "behaviour"
    ) -> float:
        errors = self._estimates(weights, features) - self.values(target)
        return float(self.weighting(weighting, target, behaviour) @ errors**2)

    def projected_bellman_error(
        self,
        weights: Any,
        features: Any,
        target: Any,
        behaviour: Any,
        weighting: Any = "behaviour",
        space: Any = "features",
    ) -> float:
        operator, rewards = self._bellman(target)
        errors = rewards - operator @ self._estimates(weights, features)
        measure = self._measure(features, space, self.weighting(weighting, target, behaviour))
        return float(np.sum((measure @ errors) ** 2))

    def identifiable_bellman_error(
        self, weights: Any, features: Any, target: Any, behaviour: Any, weighting: Any = "behaviour"
    ) -> float:
        """What data can tell of the Bellman error: H is every function of the features."""
        given = (weights, features, target, behaviour, weighting)
        return self.projected_bellman_error(*given, space="identifiable")

    def bellman_error(
        self, weights: Any, features: Any, target: Any, behaviour: Any, weighting: Any = "behaviour"
    ) -> float:
        return self.projected_bellman_error(weights, features, target, behaviour, weighting, "all")

    def fixed_point(
        self,
        features: Any,
        target: Any,
        behaviour: Any,
        weighting: Any = "behaviour",
        space: Any = "features",
    ) -> np.ndarray:
        """The weights with the least generalized PBE; of several, the shortest."""
        shares = self.weighting(weighting, target, behaviour)
        return self._solver(features, target, space, shares) @ self.values(target)

    def error_bound(
        self,
        features: Any,
        target: Any,
        behaviour: Any,
        weighting: Any = "behaviour",
        space: Any = "features",
    ) -> float:
        """The most value error that the fixed point can have, under the same weighting.

        The fixed point is an oblique projection O of the true values, so this is |O|^2 times the
        least error that the features allow. It is infinite where no bound holds.
        """
        shares, matrix = self.weighting(weighting, target, behaviour), self._features(features)
        roots, values = np.sqrt(shares), self.values(target)
        oblique = roots[:, None] * matrix @ self._solver(matrix, target, space, shares)
        seen = shares > 1e-14
        keeps_features = np.allclose(oblique @ matrix, roots[:, None] * matrix, atol=1e-7)
        if not keeps_features or np.abs(oblique[:, ~seen]).max(initial=0) > TOLERANCE:
            return np.inf
        least = shares @ values**2 - np.sum(
            (self._measure(matrix, "features", shares) @ values) ** 2
        )
        return float(np.linalg.norm(oblique[:, seen] / roots[seen], 2) ** 2 * max(least, 0))

    def _solver(self, features: Any, target: Any, space: Any, shares: np.ndarray) -> np.ndarray:
        """From true values to the fixed point's weights."""
        measured = self._measure(features, space, shares) @ self._bellman(target)[0]
        return np.linalg.pinv(measured @ self._features(features), rcond=1e-12) @ measured

    def _measure(self, features: Any, space: Any, shares: np.ndarray) -> np.ndarray:
        """M, such that |Me| is the length of e's projection on the space."""
        if isinstance(space, str):
            if space not in SPACES:
                raise InputError(f"No space is '{space}'. {suggest(space, SPACES)}")
            matrix = self._features(features)
            alike = np.all(matrix[:, None] == np.unique(matrix, axis=0), axis=2)
            space = {"features": matrix, "identifiable": alike, "all": np.eye(len(shares))}[space]
        roots = np.sqrt(shares)
        spanned = roots[:, None] * _array("space", space, (len(shares), None))
        return spanned @ np.linalg.pinv(spanned, rcond=1e-12) * roots

    def _chain(self, policy: Any) -> tuple[np.ndarray, np.ndarray]:
        policy = _array("policy", policy, self.rewards.shape)
        if policy.min() < 0 or not np.allclose(policy.sum(axis=1), 1):
            raise InputError("Each row of a policy must be chances that sum to 1.")
        return np.einsum("sa,sat->st", policy, self.transitions), np.sum(policy * self.rewards, 1)

    def _bellman(self, policy: Any) -> tuple[np.ndarray, np.ndarray]:
        """I - G, and r."""
        chain, rewards = self._chain(policy)
        operator = np.eye(len(chain)) - self.discount * chain
        if self.discount == 1 and np.linalg.cond(operator) > 1e12:
            raise InputError("This policy may never end an episode. Give a discount below 1.")
        return operator, rewards

    def _visits(self, policy: Any) -> np.ndarray:
        """In an episode; or in the long run, where the chain may go on for ever."""
        leak = np.eye(len(self.start)) - self._chain(policy)[0]
        right, left = null_space(leak, TOLERANCE), null_space(leak.T, TOLERANCE)
        if not right.size:
            return np.linalg.solve(leak.T, self.start)
        return self.start @ right @ np.linalg.solve(left.T @ right, left.T)

    def _features(self, features: Any) -> np.ndarray:
        return _array("features", features, (len(self.start), None))

    def _estimates(self, weights: Any, features: Any) -> np.ndarray:
        matrix = self._features(features)
        return matrix @ _array("weights", weights, matrix.shape[1:])


def _array(name: str, given: Any, shape: tuple[int | None, ...]) -> np.ndarray:
    try:
        array = np.array(given, dtype=float)
    except (TypeError, ValueError):
        raise InputError(
            f"`{name}` must be an array of numbers, with rows of one length."
        ) from None
    if not np.isfinite(array).all():
        raise InputError(f"`{name}` holds a number that is not finite.")
    fits = array.ndim == len(shape) and all(
        size in (None, actual) for size, actual in zip(shape, array.shape, strict=True)
    )
    if not fits or not array.size:
        wanted = ", ".join("any" if size is None else str(size) for size in shape)
        raise InputError(f"`{name}` must have shape ({wanted}), but is {array.shape}.")
    return array


def _shares(name: str, given: Any, count: int) -> np.ndarray:
    array = _array(name, given, (count,))
    if array.min() < 0 or not array.any():
        raise InputError(f"`{name}` must have no negative weight, and some positive one.")
    return array / array.sum()

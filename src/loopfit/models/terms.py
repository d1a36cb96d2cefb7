"""The terms that a model is a weighted sum of, and the dictionary that they are picked from."""

from itertools import combinations_with_replacement
from math import comb
from typing import Any, NamedTuple

import numpy as np

# From the simplest. Each has the linear terms; the last two extrapolate in unlike ways.
FAMILIES = ("linear", "polynomial", "piecewise")


class Terms(NamedTuple):
    """Each term is a product of three affine functions of the inputs, the first perhaps in tanh.

    That one form holds monomials up to cubes, smooth steps, and smooth corners.
    """

    slopes: Any  # [3, inputs, terms]
    offsets: Any  # [3, terms]
    bent: Any  # [terms]

    def __call__(self, inputs: Any) -> Any:
        xp = inputs.__array_namespace__()
        first, second, third = (inputs @ self.slopes[i] + self.offsets[i] for i in range(3))
        return xp.where(self.bent, xp.tanh(first), first) * second * third

    def take(self, chosen: np.ndarray) -> "Terms":
        return Terms(*(array[..., chosen] for array in self))


class Regression(NamedTuple):
    terms: Terms
    weights: Any  # [terms, outputs]

    def __call__(self, inputs: Any) -> Any:
        return self.terms(inputs) @ self.weights

    @property
    def size(self) -> int:
        return int(self.weights.any(axis=1).sum())

    def compact(self, size: int = 0) -> "Regression":
        """Only the terms in use, padded to `size` so that models can share compiled code."""
        used = np.flatnonzero(self.weights.any(axis=1))
        padding = (0, max(0, size - len(used)))
        weights = np.pad(self.weights[used], (padding, (0, 0)))
        return Regression(self.terms.take(np.pad(used, padding)), weights)


class Dictionary(NamedTuple):
    terms: Terms
    degrees: np.ndarray  # of each monomial; 2 for a bent term

    def family(self, name: str) -> np.ndarray:
        """Which terms a family may use."""
        if name == "polynomial":
            return ~self.terms.bent
        return self.degrees <= (1 if name == "linear" else 2)


def dictionary(
    inputs: np.ndarray, size: int, rng: np.random.Generator, knots: np.ndarray | None = None
) -> Dictionary:
    """About `size` terms: the monomials, then bends placed at logged inputs, or at `knots`."""
    count = inputs.shape[1]
    degree = max(d for d in (1, 2, 3) if d == 1 or comb(count + d, d) <= 0.75 * size)
    # Factor 0 is the constant 1, and factor i is input i - 1.
    factors = np.array(list(combinations_with_replacement(range(count + 1), 3)))
    factors = factors[np.count_nonzero(factors, axis=1) <= degree]
    monomials = np.eye(count + 1)[factors]
    places = inputs if knots is None else knots
    bends = [_bend(places, rng) for _ in range(size - len(monomials))]
    affine = np.stack([*monomials, *bends], axis=-1)
    bent = np.arange(affine.shape[-1]) >= len(monomials)
    degrees = np.r_[np.count_nonzero(factors, axis=1), np.full(len(bends), 2, dtype=int)]
    return Dictionary(Terms(affine[:, 1:], affine[:, 0], bent), degrees)


def sharp_steps(inputs: np.ndarray) -> Terms:
    """Along each input, at many places: a spring's preload, a detent, an end stop."""
    knots = np.quantile(inputs, np.linspace(0.02, 0.98, 25), axis=0)
    unit = np.eye(inputs.shape[1] + 1)
    firsts = [8 * (unit[i + 1] - knot * unit[0]) for (_, i), knot in np.ndenumerate(knots)]
    affine = np.stack([np.stack([first, unit[0], unit[0]]) for first in firsts], axis=-1)
    return Terms(affine[:, 1:], affine[:, 0], np.ones(len(firsts), dtype=bool))


def joined(*parts: Terms) -> Terms:
    return Terms(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))


def _bend(places: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A step, a corner, or a step in another input's gain, as three rows of (offset, slopes)."""
    count = places.shape[1]
    direction = np.zeros(count)
    # Physical laws mostly bend along one quantity, and sometimes along a mix of a few.
    axes = rng.choice(count, min(count, rng.choice([1, 1, 1, 2, 2, 3])), replace=False)
    direction[axes] = rng.normal(size=len(axes))
    direction /= np.linalg.norm(direction)
    across = np.r_[-places[rng.integers(len(places))] @ direction, direction]
    unit = np.eye(count + 1)
    second = (unit[0], across, unit[1 + rng.integers(count)])[rng.integers(3)]
    return np.stack([across * rng.choice([0.5, 0.5, 1, 1, 2, 5]), second, unit[0]])

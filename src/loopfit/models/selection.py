"""Sparse least squares: which terms a model needs, and which family predicts unseen rows.

Rows are summed into a few groups' Gram matrices once. A fit to any half of the groups, and its
error on the other half, is then small linear algebra.
"""

from typing import NamedTuple

import numpy as np

from loopfit.models.terms import FAMILIES, Dictionary

GROUPS = 8
TERMS_PER_OUTPUT = 12
# An error below this share of what is predicted is not worth another term.
NEGLIGIBLE = 1e-3
# Seven ways to halve the groups, as unlike as can be: the rows of a Hadamard matrix.
SPLITS = np.bitwise_count(np.arange(1, GROUPS)[:, None] & np.arange(GROUPS)) % 2 == 0


class Problem(NamedTuple):
    """Least squares over a dictionary's terms, repeated for each of `outputs`."""

    grams: np.ndarray  # [groups, columns + 1, columns + 1], with the target last
    rows: int
    dictionary: Dictionary
    outputs: int = 1
    floor: float = 0.0  # a mean squared error that counts as none

    def solve(self, family: str, groups: np.ndarray | None = None) -> np.ndarray:
        """The weights, [terms, outputs], fitted to the given groups or to all."""
        groups = np.ones(GROUPS, dtype=bool) if groups is None else groups
        allowed = np.flatnonzero(np.tile(self.dictionary.family(family), self.outputs))
        forced = np.tile(self.dictionary.family("linear"), self.outputs)[allowed]
        gram = np.tensordot(groups.astype(float), self.grams, 1)
        gram = gram[np.ix_(np.append(allowed, -1), np.append(allowed, -1))]
        weights = np.zeros(self.grams.shape[-1] - 1)
        rows = self.rows * groups.mean()
        weights[allowed] = _sparse(gram, forced, rows, self.floor, TERMS_PER_OUTPUT * self.outputs)
        return weights.reshape(self.outputs, -1).T

    def error(self, weights: np.ndarray, groups: np.ndarray) -> float:
        """The mean squared error on the given groups."""
        vector = np.append(weights.T, -1)
        used = np.flatnonzero(vector)
        gram = self.grams[np.ix_(groups, used, used)].sum(axis=0)
        return float(max(vector[used] @ gram @ vector[used], 0) / (self.rows * groups.mean()))


class Choice(NamedTuple):
    family: str
    weights: np.ndarray  # fitted to every row
    rivals: list[np.ndarray]  # each fitted to half, from every family that predicts well


def choose(problem: Problem, splits: int) -> Choice:
    """The simplest family that predicts held-out rows as well as any; `4 * splits` rivals."""
    halves = np.stack([SPLITS[:splits], ~SPLITS[:splits]], axis=1).reshape(-1, GROUPS)
    fits = {family: [problem.solve(family, half) for half in halves] for family in FAMILIES}
    errors = {}
    for family in FAMILIES:
        each = [problem.error(w, ~half) for w, half in zip(fits[family], halves, strict=True)]
        errors[family] = np.exp(np.mean(np.log(np.add(each, problem.floor + 1e-300))))
    least = min(errors.values())
    # Closer than this is chance, or too small to matter.
    margin = least * 4 / problem.rows + 10 * problem.floor
    best = next(family for family in FAMILIES if errors[family] <= least + margin)
    unlike = [f if errors[f] <= 3 * least + 1000 * problem.floor else best for f in FAMILIES[1:]]
    return Choice(best, problem.solve(best), [w for family in unlike for w in fits[family]])


def group_rows(count: int) -> np.ndarray:
    """A group for each row. Neighbours in time are alike, so they are kept together."""
    return np.arange(count) * min(4 * GROUPS, count) // count % GROUPS


def grams(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each group's Gram matrix, from rows whose last axis is the columns."""
    parts = (rows[groups == group].reshape(-1, rows.shape[-1]) for group in range(GROUPS))
    return np.stack([part.T @ part for part in parts])


def plain_problems(words: Dictionary, inputs: np.ndarray, targets: np.ndarray) -> list[Problem]:
    """An ordinary regression for each column of `targets`."""
    both = grams(np.c_[words.terms(inputs), targets], group_rows(len(inputs)))
    terms = np.arange(len(words.degrees))
    problems = []
    for i, target in enumerate(targets.T):
        keep = np.append(terms, len(terms) + i)
        floor = NEGLIGIBLE**2 * target.var() + 1e-14
        problems.append(Problem(both[:, keep[:, None], keep], len(inputs), words, 1, floor))
    return problems


def left_over(known: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The mean square of each target that no linear function of `known` explains."""
    return np.mean((targets - known @ np.linalg.lstsq(known, targets)[0]) ** 2, axis=0)


def _sparse(
    gram: np.ndarray, forced: np.ndarray, rows: float, floor: float, most: int
) -> np.ndarray:
    """Add the best terms one by one, then drop each that an extended BIC does not pay for."""
    most = min(most, int(rows / 10), int(np.sum(~forced)))
    gram = gram + np.diag(np.append(1e-10 * np.diag(gram)[:-1] + 1e-12 * rows, 0))
    chosen = add_terms(gram, list(np.flatnonzero(forced)), most, rows * floor)
    price = np.expm1(min((np.log(max(rows, 2)) + np.log(len(forced))) / max(rows, 1), 10))
    inverse = np.linalg.inv(gram[np.ix_(chosen, chosen)])
    fitted = np.linalg.solve(gram[np.ix_(chosen, chosen)], gram[chosen, -1])
    left = max(gram[-1, -1] - fitted @ gram[chosen, -1], 0)
    optional = list(range(forced.sum(), len(chosen)))
    while optional:
        losses = fitted[optional] ** 2 / np.diag(inverse)[optional]
        if losses.min() > max(price * left, rows * floor):
            break
        drop = optional.pop(int(losses.argmin()))
        column = inverse[drop] / inverse[drop, drop]
        fitted, inverse = fitted - column * fitted[drop], inverse - np.outer(column, inverse[drop])
        left += losses.min()
    kept = [*chosen[: forced.sum()], *(chosen[i] for i in optional)]
    weights = np.zeros(len(forced))
    weights[kept] = np.linalg.solve(gram[np.ix_(kept, kept)], gram[kept, -1])
    return weights


def add_terms(gram: np.ndarray, chosen: list[int], most: int, enough: float) -> list[int]:
    """Orthogonal least squares: a Cholesky factorisation that pivots on the drop in error."""
    factor = np.zeros((len(chosen) + most, len(gram)))
    sizes, overlaps = np.diag(gram).copy(), gram[-1].copy()
    for i in range(len(factor)):
        if i == len(chosen):
            fresh = sizes[:-1] > 1e-6 * np.diag(gram)[:-1]  # others would only cancel each other
            gains = np.where(fresh, overlaps[:-1] ** 2 / np.maximum(sizes[:-1], 1e-300), 0)
            if sizes[-1] <= enough or gains.max() <= 0:
                break
            chosen.append(int(gains.argmax()))
        pivot = chosen[i]
        size = max(sizes[pivot], 1e-10 * gram[pivot, pivot])
        factor[i] = (gram[pivot] - factor[:i, pivot] @ factor[:i]) / np.sqrt(size)
        sizes -= factor[i] ** 2
        overlaps -= factor[i] * factor[i, -1]
    return chosen

"""Where the task ends, learned from a column that marks it."""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

MOST_BOXES = 32


class Boxes(NamedTuple):
    """A union of boxes in a model's coordinates."""

    low: Any  # [boxes, states]
    high: Any

    def contain(self, state: Any) -> Any:
        inside = (state[..., None, :] >= self.low) & (state[..., None, :] <= self.high)
        return inside.all(axis=-1).any(axis=-1)


def fit_endings(arrivals: np.ndarray, ended: np.ndarray) -> Boxes:
    """Boxes that hold the states in which the task ended, and not those in which it went on.

    Limits on one reading come first, as most rigs end that way. What is left gets small boxes.
    """
    count = arrivals.shape[1]
    ends, others = arrivals[ended], arrivals[~ended]
    boxes: list[np.ndarray] = []
    while len(ends) and len(others) and len(boxes) < MOST_BOXES:
        options = [*_limits(ends, others)] or [_around(ends, others)]
        held = [Boxes(low[None], high[None]).contain(ends) for low, high in options]
        best = int(np.argmax([inside.sum() for inside in held]))
        boxes.append(options[best])
        ends = ends[~held[best]]
    return Boxes(*np.reshape(boxes, (-1, 2, count)).swapaxes(0, 1))


def _limits(ends: np.ndarray, others: np.ndarray) -> list[np.ndarray]:
    found = []
    for side, sign in enumerate((1, -1)):
        for i, edge in enumerate(np.max(sign * others, axis=0)):
            beyond = sign * ends[:, i] > edge
            if beyond.any():
                box = np.outer([-np.inf, np.inf], np.ones(ends.shape[1]))
                box[side, i] = sign * (edge + np.min(sign * ends[beyond, i])) / 2
                found.append(box)
    return found


def _around(ends: np.ndarray, others: np.ndarray) -> np.ndarray:
    clearances = KDTree(others).query(ends, p=np.inf)[0]
    return ends[clearances.argmax()] + 0.9 * clearances.max() * np.array([[-1], [1]])

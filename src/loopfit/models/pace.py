"""How many steps the readings take to move, and may wait before they do."""

import numpy as np

from loopfit.models.coordinates import Coordinates
from loopfit.models.kalman import Steps

MOST_DELAY = 100


def longest_delay(steps: Steps) -> int:
    """The longest dead time that these rows could show."""
    return int(min(MOST_DELAY, len(steps.states) // 8, np.median(steps.ages) // 2))


def pace(coordinates: Coordinates, steps: Steps) -> np.ndarray:
    """For each reading, the steps in which it moves by half its spread, noise apart.

    Where that is more than half of the longest unbroken run, it is given as that half.
    """
    left = steps.left
    spans = np.unique(np.geomspace(1, max(left.max() // 2, 1), 40).astype(int))
    squares = []
    for span in spans:
        rows = np.flatnonzero(left >= span)
        rows = rows[:: 1 + len(rows) // 5000]
        moves = coordinates.wrapped(steps.next_states[rows + span - 1] - steps.states[rows])
        squares.append(np.mean(moves**2, axis=0))
    moved = np.array(squares) - squares[0] >= 0.25 * (1 - squares[0] / 2)
    return np.where(moved.any(axis=0), spans[moved.argmax(axis=0)], spans[-1])

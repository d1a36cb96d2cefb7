"""AggreVaTe's label: the expert's return after each of a few actions (Ross and Bagnell, 2014).

The loss of an action is how much of that return it gives up. For continuous actions this is taken
as a parabola, so a label is its peak, weighted by its curvature. For discrete ones a label is the
best choice, weighted by what the others give up.
"""

import numpy as np

from loopfit.controller import pipeline
from loopfit.controller.pipeline import Frame

FURTHEST = 2.0  # reaches, that a label may lie from the middle of those that were tried


def option_count(frame: Frame) -> int:
    return len(frame.choices) or 1 + 2 * len(frame.low)


def options(frame: Frame, advised: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """The levels to try: the expert's, and `reach` to each side. Or else every choice."""
    if frame.choices.size:
        return pipeline.levels(frame, frame.choices)
    middle = np.clip(advised, reach - 1, 1 - reach)
    return middle + np.r_[[0 * reach], np.diag(reach), -np.diag(reach)]


def label(frame: Frame, tried: np.ndarray, returns: np.ndarray) -> tuple[np.ndarray, float]:
    """The best level, and the label's weight."""
    if frame.choices.size:
        return tried[returns.argmax()], float(returns.max() - returns.mean())
    reach, (above, below) = np.diag(tried[1:] - tried[0]), returns[1:].reshape(2, -1) - returns[0]
    slope = (above - below) / 2
    # Where the return is too straight for a peak nearby, the slope is kept and the bend is raised.
    bend = np.maximum(-(above + below), np.abs(slope) / FURTHEST)
    best = tried[0] + reach * slope / np.where(bend > 0, bend, 1)
    return np.clip(best, -1, 1), float(np.mean(bend / reach**2))

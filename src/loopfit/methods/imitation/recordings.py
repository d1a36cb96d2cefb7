"""Recorded motion, and how near other motion comes to it."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from loopfit.controller import pipeline
from loopfit.controller.pipeline import Frame
from loopfit.methods.simulator import Rows
from loopfit.models.coordinates import spread

MOST_KEPT = 20_000
MATCHED = 200  # points of each side, in a distance
# No step counts as further off than this, and each step that a fall cuts off counts as this far.
FURTHEST = 3.0
LAST = 0.03  # the share of a recording that is its end


class Recordings:
    """A step is a point: its readings and their change. Distances are root mean squares over
    those, each in its standard deviation in the recordings.
    """

    def __init__(self, frame: Frame, rows: Rows, own: Rows) -> None:
        """`own` steps give a unit to whatever the recordings hold nearly still."""
        self.frame, self.rows = frame, rows
        recorded, others = self._raw(rows), self._raw(own)
        self._scale = (
            np.hypot(recorded.std(axis=0), 0.05 * spread(others)) * recorded.shape[1] ** 0.5
        )
        kept = np.linspace(0, rows.size - 1, min(rows.size, MOST_KEPT)).astype(int)
        self._points, self._ages = recorded[kept] / self._scale, rows.ages[kept]
        self._episodes, lengths = rows.episode[kept], np.bincount(rows.episode)
        self._last = self._ages >= (1 - LAST) * lengths[self._episodes] - 1
        self._tree = KDTree(self._points)

    def points(self, rows: Rows) -> np.ndarray:
        return np.clip(self._raw(rows) / self._scale, -1e6, 1e6)

    def arrived(self, rows: Rows, horizon: int) -> np.ndarray:
        """Where the task ended as the recordings do, at a goal. Any other ending is a fall."""
        found = np.zeros(rows.size, bool)
        if rows.terminated.any() and np.median(np.bincount(self.rows.episode)) < 0.9 * horizon:
            distances, nearest = self._tree.query(self.points(rows.take(rows.terminated)))
            found[rows.terminated] = self._last[nearest] & (distances < 0.5)
        return found

    def distances(self, rows: Rows, horizon: int) -> np.ndarray:
        """Of each episode: the least mean distance over one-to-one matchings of steps."""
        points, ends = self.points(rows), np.cumsum(np.bincount(rows.episode))
        arrived, found = self.arrived(rows, horizon), []
        for own, last in zip(np.split(points, ends[:-1]), ends - 1, strict=True):
            apart = _transport(own, self._points[(self._ages < len(own)) | arrived[last]])
            lived = len(own) / horizon if rows.terminated[last] and not arrived[last] else 1.0
            found.append(lived * apart + (1 - lived) * FURTHEST)
        return np.array(found)

    def merits(self, rows: Rows, horizon: int) -> np.ndarray:
        """Of each episode. To arrive counts for more than any likeness on the way."""
        arrivals = np.bincount(rows.episode, self.arrived(rows, horizon))
        return FURTHEST * arrivals - self.distances(rows, horizon)

    def among(self) -> float | None:
        """The distance of each recording from the others: about the least to hope for."""
        each = [self._episodes == episode for episode in np.unique(self._episodes)[:20]]
        if len(each) < 2:
            return None
        return float(np.mean([_transport(self._points[own], self._points[~own]) for own in each]))

    def fair_merit(self, horizon: int) -> float:
        """What motion as like the recordings as they are like each other would score, with slack.

        Short recordings of unlike lengths have ended by themselves, so such motion arrives too.
        """
        lengths = np.bincount(self.rows.episode)
        ending = np.median(lengths) < 0.9 * horizon and np.ptp(lengths) > 1
        return FURTHEST * ending - 1.5 * (self.among() or 0) - 0.1

    def _raw(self, rows: Rows) -> np.ndarray:
        now, then = (
            pipeline.scaled(self.frame, a) for a in (rows.observations, rows.next_observations)
        )
        return np.c_[now, then - now]


def _transport(first: np.ndarray, second: np.ndarray) -> float:
    # Steps of the golden ratio cover a run evenly, and fall into step with no gait.
    shares = np.arange(MATCHED) * (5**0.5 - 1) / 2 % 1
    costs = cdist(*(each[(shares * len(each)).astype(int)] for each in (first, second)))
    return float(np.minimum(costs[linear_sum_assignment(costs)], FURTHEST).mean())

"""Recorded motion, and how near other motion comes to it."""

from functools import cached_property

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
NEAR, APART = 0.5, 0.1
LAST = 0.03  # the share of a recording that is its end


class Recordings:
    """A step is a point: its readings and their change. Distances are root mean squares over
    those, each in its standard deviation in the recordings.
    """

    def __init__(self, frame: Frame, rows: Rows, own: Rows, goal: bool | None = None) -> None:
        """`own` steps give a unit to whatever the recordings hold nearly still. `goal` is whether
        they end at one, where the user has said.
        """
        self.frame, self.rows, self._goal = frame, rows, goal
        recorded, others = self._raw(rows), self._raw(own)
        self._scale = (
            np.hypot(recorded.std(axis=0), 0.05 * spread(others)) * recorded.shape[1] ** 0.5
        )
        kept = np.linspace(0, rows.size - 1, min(rows.size, MOST_KEPT)).astype(int)
        self._points, self._ages = recorded[kept] / self._scale, rows.ages[kept]
        self._episodes, lengths = rows.episode[kept], np.bincount(rows.episode)
        self._last = self._ages >= (1 - LAST) * lengths[self._episodes] - 1
        self._final = np.append(np.diff(self._episodes) > 0, True)
        self._tree = KDTree(self._points)

    def points(self, rows: Rows) -> np.ndarray:
        return np.clip(self._raw(rows) / self._scale, -1e6, 1e6)

    def arrived(self, rows: Rows, horizon: int) -> np.ndarray:
        """Where the task ended at the recordings' goal. Any other ending is a fall.

        A recording may end with a crash too. So unless the user marked their ends as a goal, the
        whole episode must also be like them.
        """
        found = np.zeros(rows.size, bool)
        if rows.terminated.any() and self._has_goal(horizon):
            points = self.points(rows)
            distances, nearest = self._tree.query(points[rows.terminated])
            found[rows.terminated] = self._last[nearest] & (distances < NEAR)
            for last in np.flatnonzero(found) if self._goal is None else ():
                own = points[last - rows.ages[last] : last + 1]
                found[last] = _transport(own, self._points) < self.among + NEAR
        return found

    def falls_short(self, rows: Rows, horizon: int) -> bool:
        """Whether the recordings end at a goal, and most episodes never get there."""
        distances, nearest = self._tree.query(self.points(rows))
        there = (self._final[nearest] & (distances < NEAR)) | self.arrived(rows, horizon)
        return self._has_goal(horizon) and bool(np.mean(np.bincount(rows.episode, there) > 0) < 0.5)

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

    @cached_property
    def among(self) -> float:
        """The distance of each recording from the others: about the least to hope for."""
        groups = self._episodes if self._episodes.any() else np.arange(len(self._ages)) // 10 % 2
        each = [groups == group for group in np.unique(groups)[:20]]
        return float(np.mean([_transport(self._points[own], self._points[~own]) for own in each]))

    @property
    def fair_distance(self) -> float:
        """Of motion as like the recordings as they are like each other, with some slack."""
        return 1.5 * self.among + 0.1

    def fair_merit(self, horizon: int) -> float:
        return FURTHEST * self._has_goal(horizon) - self.fair_distance

    def _has_goal(self, horizon: int) -> bool:
        short = np.median(np.bincount(self.rows.episode)) < 0.9 * horizon
        return bool(short and self._end_apart) if self._goal is None else self._goal

    @cached_property
    def _end_apart(self) -> bool:
        """Recordings that were merely stopped end where they had been before."""
        ends = self._points[self._final]
        earlier = self._points[~self._last]
        return len(earlier) > 0 and bool(np.median(KDTree(earlier).query(ends)[0]) > APART)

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

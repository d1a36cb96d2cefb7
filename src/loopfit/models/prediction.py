"""A model's errors many steps ahead, from the states of a fixed-gain observer.

One step ahead, a fast log shows little but noise, and a fit to that misses the slow motion that a
controller depends on. All here takes a leading axis of models, which gives finite differences.
"""

from itertools import product
from math import comb
from typing import NamedTuple

import numpy as np

from loopfit.models.coordinates import Coordinates
from loopfit.models.dynamics import Dynamics
from loopfit.models.kalman import Steps, lanes

LANE = 250
# Predictions start from enough rows to make about this many steps in all.
WORK = 12_000


class Course(NamedTuple):
    """Where in the log predictions are made and scored."""

    coordinates: Coordinates
    steps: Steps
    origins: np.ndarray
    horizons: tuple[int, ...]  # from 2; every settled row is scored one step ahead
    settled: np.ndarray  # the rows at which the observer has had time to settle

    @classmethod
    def of(cls, coordinates: Coordinates, steps: Steps, reach: int, depth: int) -> "Course":
        """Up to `reach` steps ahead, for models that look `depth` steps back."""
        ages, places = steps.ages, np.arange(len(steps.states)) % LANE
        settled = np.flatnonzero((ages >= max(depth, 4)) & (places >= 4))
        usable = settled[steps.left[settled] >= 2]
        origins = usable[:: 1 + len(usable) * reach // WORK]
        doubling = 2 ** np.arange(1, int(np.log2(reach)) + 1)
        horizons = [int(h) for h in doubling if np.sum(steps.left[origins] >= h) >= 10]
        return cls(coordinates, steps, origins, tuple(horizons), settled)

    @property
    def rows(self) -> list[np.ndarray]:
        """For each horizon, the row that each of its errors is predicted from."""
        left = self.steps.left[self.origins]
        return [self.settled, *(self.origins[left >= h] for h in self.horizons)]

    def errors(self, model: Dynamics, memory: np.ndarray) -> list[np.ndarray]:
        """[models, rows, readings] for each horizon."""
        coordinates, steps, count = self.coordinates, self.steps, self.steps.states.shape[1]
        motions, surprises = observe(coordinates, model, memory, steps)
        found, motion = [surprises[:, self.settled]], motions[:, self.origins]
        tapped, left = taps(coordinates, model.lags.taps, steps), steps.left[self.origins]
        for ahead in range(1, max(self.horizons, default=0) + 1):
            rows = self.origins + np.minimum(ahead, left) - 1
            motion = model.moved(coordinates, motion, tapped[rows])
            if ahead in self.horizons:
                missed = coordinates.wrapped(steps.next_states[rows] - motion[..., :count])
                found.append(missed[:, left >= ahead])
        return found


def observe(
    coordinates: Coordinates, model: Dynamics, memory: np.ndarray, steps: Steps, lane: int = LANE
) -> tuple[np.ndarray, np.ndarray]:
    """The motion before each transition, and the error in the reading that follows it.

    `memory`, [models, readings], is from 0, which believes each reading, to 1, which believes the
    model alone. It is shorter at the start of a run, where the state is not yet known.
    """
    lags, (total, count) = model.lags, steps.states.shape
    tapped, rests = taps(coordinates, lags.taps, steps), np.zeros((total, lags.order * count))
    rests[:, :count] = steps.states
    places, links = lanes(steps, min(lane, total))
    ages = np.minimum(steps.ages[places], np.arange(len(places))[:, None])[..., None]
    young = np.maximum(ages + 2 - lags.order, 0) / (ages + 2)
    gains = observer_gains(np.minimum(memory[:, None], young[:, None]), lags.order)
    gains /= np.append(np.ones(count), lags.scales)
    motion, found = np.zeros((len(memory), 1, 1)), []
    for rows, linked, gain in zip(places, links, gains, strict=True):
        before = np.where(linked[:, None], motion, rests[rows])
        motion = model.moved(coordinates, before, tapped[rows])
        surprise = coordinates.wrapped(steps.next_states[rows] - motion[..., :count])
        motion += gain * np.tile(surprise, lags.order)
        found.append((before, surprise))
    by_lane = (np.stack(part, axis=2) for part in zip(*found, strict=True))
    motions, surprises = (a.reshape(len(a), -1, a.shape[-1])[:, :total] for a in by_lane)
    return motions, surprises


def observer_gains(memory: np.ndarray, order: int) -> np.ndarray:
    """A fading-memory filter's, for each difference in turn. All its poles are at `memory`."""
    chances = [comb(order, k) * (1 - memory) ** k * memory ** (order - k) for k in range(order + 1)]
    return np.concatenate([sum(chances[k + 1 :]) for k in range(order)], axis=-1)


def taps(coordinates: Coordinates, wanted: tuple[tuple[int, int], ...], steps: Steps) -> np.ndarray:
    """Each row's scaled drives of so many steps ago. Before a run, they are taken as its first."""
    drives, lags = np.transpose(wanted).reshape(2, -1).astype(int)
    rows = np.arange(len(steps.states))[:, None] - np.minimum(lags, steps.ages[:, None])
    return coordinates.scaled(steps.drives)[rows, drives]


def whole_states(
    coordinates: Coordinates, model: Dynamics, memory: np.ndarray, steps: Steps, lane: int = LANE
) -> tuple[np.ndarray, np.ndarray]:
    """`observe` for one model, with the past drives beside the motion."""
    (motions,), (errors,) = observe(coordinates, model, memory[None], steps, lane)
    past = product(range(1, model.lags.depth + 1), range(steps.drives.shape[1]))
    return np.c_[motions, taps(coordinates, tuple((i, lag) for lag, i in past), steps)], errors

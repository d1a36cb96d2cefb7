"""Episodes that were played, and what a controller saw in them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from loopfit.controller import pipeline
from loopfit.controller.pipeline import Frame
from loopfit.log import Log

# An episode whose readings pass this has run away. It is cut before single precision overflows.
RUNAWAY = 1e12


class Rows(NamedTuple):
    """One row a transition, episode after episode."""

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    next_observations: np.ndarray
    terminated: np.ndarray
    ages: np.ndarray  # the steps of the episode before this one

    @classmethod
    def of(cls, log: Log) -> "Rows":
        """Setpoints are no part of a log, and disturbances are taken to last a step."""
        ages = np.arange(len(log)) - np.repeat(np.flatnonzero(log.first), log.lengths)
        after = np.c_[log.next_states, log.disturbances]
        return cls(log.readings, log.actions, log.rewards, after, log.terminated, ages)

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def size(self) -> int:
        return len(self.ages)

    @property
    def episode(self) -> np.ndarray:
        return np.cumsum(self.ages == 0) - 1

    @property
    def returns(self) -> np.ndarray:
        return np.bincount(self.episode, self.rewards)

    def take(self, kept: np.ndarray | slice) -> "Rows":
        return Rows(*(column[kept] for column in self))

    def signals(self, frame: Frame, later: bool = False) -> np.ndarray:
        """What the controller's law is given at each row, or at the `later` end of it."""
        before = pipeline.scaled(frame, self.observations)
        seen = self.next_observations if later else self.observations
        rows, ages, lags = np.arange(self.size)[:, None], self.ages[:, None], frame.lags - later
        past = rows - np.minimum(lags, ages)
        applied = self.actions[past] if lags.size else frame.safe  # a recording has no actions
        actions = np.where((lags > ages)[..., None], frame.safe, applied)
        now, errors = pipeline.scaled(frame, seen), pipeline.errors(frame, seen)
        return pipeline.signals(frame, now, errors, before[past], actions)


class Played(NamedTuple):
    """[episodes, steps, ...], in the controller's columns. Past its length, a reward is 0."""

    observations: np.ndarray  # one step more than the others
    actions: np.ndarray
    rewards: np.ndarray
    lengths: np.ndarray
    terminated: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Played"]) -> "Played":
        longest = max(part.rewards.shape[1] for part in parts)

        def padded(part: Played) -> list[np.ndarray]:
            room = [(0, 0), (0, longest - part.rewards.shape[1]), (0, 0)]
            return [*(np.pad(array, room[: array.ndim]) for array in part[:3]), *part[3:]]

        return cls(*map(np.concatenate, zip(*map(padded, parts), strict=True)))

    @property
    def running(self) -> np.ndarray:
        return np.arange(self.rewards.shape[1]) < self.lengths[:, None]

    @property
    def returns(self) -> np.ndarray:
        return self.rewards.sum(axis=1)

    @property
    def rows(self) -> Rows:
        episodes, ages = at = np.nonzero(self.running)
        ended = self.terminated[episodes] & (ages == self.lengths[episodes] - 1)
        after = self.observations[episodes, ages + 1]
        return Rows(self.observations[at], self.actions[at], self.rewards[at], after, ended, ages)

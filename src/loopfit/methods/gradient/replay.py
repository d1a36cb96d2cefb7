"""Past transitions for an actor-critic to draw from."""

from typing import NamedTuple

import numpy as np

from loopfit.controller import pipeline
from loopfit.controller.pipeline import Frame
from loopfit.methods.gradient.actor_critic import CHUNK, Batch
from loopfit.methods.simulator import Rows

MEMORY = 1_000_000  # the latest transitions that are drawn from


class Replay(NamedTuple):
    """Adding writes only to rows that this Replay never draws, so an older one stays valid."""

    columns: Batch  # a ring. Its discounts are 1, or 0 where the task ended
    left: np.ndarray  # the later transitions of each one's episode
    count: int  # type: ignore[assignment]

    @classmethod
    def empty(cls, frame: Frame, steps: int, most_added: int) -> "Replay":
        size = min(steps, MEMORY + most_added)
        shapes = ((frame.signal_count,), (len(frame.low),), (), (), (frame.signal_count,))
        columns = Batch(*(np.zeros((size, *shape), np.float32) for shape in shapes))
        return cls(columns, np.zeros(size, np.int32), 0)

    def added(self, frame: Frame, rows: Rows) -> "Replay":
        at = (self.count + np.arange(rows.size)) % len(self.left)
        levels = pipeline.levels(frame, rows.actions)
        new = (
            rows.signals(frame),
            levels,
            rows.rewards,
            ~rows.terminated,
            rows.signals(frame, True),
        )
        for column, values in zip(self.columns[:5], new, strict=True):
            column[at] = values
        self.left[at] = np.bincount(rows.episode)[rows.episode] - 1 - rows.ages
        return self._replace(count=self.count + rows.size)

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        return (self.count - 1 - rng.integers(min(self.count, MEMORY), size=shape)) % len(self.left)

    def batches(self, size: int, discount: float, span: int, rng: np.random.Generator) -> Batch:
        """CHUNK of them. Each transition spans up to `span` steps of its episode."""
        first = last = self.draw((CHUNK, size), rng)
        signals, levels, rewards, going, next_signals, _ = self.columns
        total, weight = rewards[first], np.full(first.shape, discount, np.float32)
        for _ in range(span - 1):
            more = self.left[last] > 0
            last = (last + more) % len(self.left)
            total = total + more * weight * rewards[last]
            weight = np.where(more, discount * weight, weight)
        ends = (signals.take(first, 0), levels.take(first, 0), next_signals.take(last, 0))
        return Batch(*ends[:2], total, weight * going[last], ends[2])

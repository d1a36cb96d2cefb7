"""A model's state where the readings are not the whole of it: their recent past stands in."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jax.tree_util import register_dataclass

from loopfit.models.coordinates import Coordinates


@register_dataclass
@dataclass(frozen=True, eq=False)
class Lags:
    """The state is the readings, their scaled differences, then the past drives, newest first.

    With one difference that is a position and a speed. With none, and no tap into the past, the
    readings are the state.
    """

    # Each is a drive, and how many steps ago.
    taps: tuple[tuple[int, int], ...] = field(metadata={"static": True})
    scales: Any  # [differences, readings]

    @classmethod
    def none(cls, coordinates: Coordinates) -> "Lags":
        taps = tuple((i, 0) for i in range(len(coordinates.drive_centre)))
        return cls(taps, np.ones((0, len(coordinates.centre))))

    @property
    def order(self) -> int:
        return len(self.scales) + 1

    @property
    def depth(self) -> int:
        return max(lag for _, lag in self.taps)

    @property
    def hidden(self) -> bool:
        return self.order > 1 or self.depth > 0

    def inputs(self, coordinates: Coordinates, state: Any, drives: Any) -> Any:
        """What the terms are made of: the readings' inputs, the differences, then the taps."""
        if not self.hidden:
            return coordinates.inputs(state, drives)
        motion, past = self._split(coordinates, state, drives)
        count = len(coordinates.drive_centre)
        tapped = past[..., np.array([lag * count + drive for drive, lag in self.taps])]
        return self.tapped_inputs(coordinates, motion, tapped)

    def tapped_inputs(self, coordinates: Coordinates, motion: Any, tapped: Any) -> Any:
        """The same, from the motion, which is the state without the past drives, and the taps."""
        count = len(coordinates.centre)
        parts = [coordinates.state_inputs(motion[..., :count]), motion[..., count:], tapped]
        return motion.__array_namespace__().concat(parts, axis=-1)

    def moved(self, coordinates: Coordinates, motion: Any, change: Any) -> Any:
        """The motion after the readings change by `change`."""
        count = len(coordinates.centre)
        parts = [coordinates.wrapped(motion[..., :count] + change)]
        for i in range(self.order - 1):
            parts.append(change / self.scales[i])
            change = change - self.scales[i] * motion[..., (i + 1) * count : (i + 2) * count]
        return motion.__array_namespace__().concat(parts, axis=-1)

    def shifted(self, coordinates: Coordinates, state: Any, drives: Any, change: Any) -> Any:
        """The whole state after that step."""
        motion, past = self._split(coordinates, state, drives)
        kept = past[..., : self.depth * len(coordinates.drive_centre)]
        return state.__array_namespace__().concat(
            [self.moved(coordinates, motion, change), kept], axis=-1
        )

    def at_rest(self, coordinates: Coordinates, states: np.ndarray, drives: Any) -> np.ndarray:
        """From [rows, readings]: the readings have been still, and the drives held."""
        held = np.tile(coordinates.scaled(drives), self.depth)
        still = np.zeros((len(states), self.scales.size))
        return np.c_[states, still, np.broadcast_to(held, (len(states), held.shape[-1]))]

    def _split(self, coordinates: Coordinates, state: Any, drives: Any) -> tuple[Any, Any]:
        xp, size = state.__array_namespace__(), self.order * len(coordinates.centre)
        return state[..., :size], xp.concat(
            [coordinates.scaled(drives), state[..., size:]], axis=-1
        )

"""The coordinates that models work in: standardised, with each angle as one number."""

from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
from jax.tree_util import register_dataclass

from loopfit.formula import wrap
from loopfit.log import Log
from loopfit.log.cut import angle_middle


@register_dataclass  # An Equinox module's method calls are too slow for NumPy's small steps.
@dataclass(frozen=True, eq=False)
class Coordinates:
    """A model's state is the plain readings, then the angles, each less its centre and scaled.

    An angle is one column, or two that hold its cosine and its sine. Modelled apart, those two
    would drift off the circle. Whatever follows them in a state is hidden, and passed over here.
    """

    plain: tuple[int, ...] = field(metadata={"static": True})
    angles: tuple[tuple[int, ...], ...] = field(metadata={"static": True})
    centre: np.ndarray
    scale: np.ndarray
    middles: np.ndarray  # of the turn in which each angle is logged
    drive_centre: np.ndarray
    drive_scale: np.ndarray

    @classmethod
    def of(cls, log: Log) -> "Coordinates":
        angles = (*((log.roles.state.index(name),) for name in log.roles.angle), *_circles(log))
        plain = tuple(i for i in range(len(log.roles.state)) if not any(i in a for a in angles))
        raw = _raw(log.states, plain, angles)
        straight, turning = raw[:, : len(plain)], raw[:, len(plain) :]
        directions = np.angle(np.exp(1j * turning).mean(axis=0))
        return cls(
            plain,
            angles,
            np.r_[straight.mean(axis=0), directions],
            spread(np.c_[straight, np.sin(turning - directions)]),
            np.array([angle_middle(column) for column in turning.T]),
            log.drives.mean(axis=0),
            spread(log.drives),
        )

    def encode(self, readings: np.ndarray) -> np.ndarray:
        return self.wrapped((_raw(readings, self.plain, self.angles) - self.centre) / self.scale)

    def decode(self, state: Any) -> Any:
        state = state[..., : len(self.centre)]
        raw = self.centre + self.scale * state
        if not self.angles:
            return raw
        xp = state.__array_namespace__()
        columns = {column: raw[..., i] for i, column in enumerate(self.plain)}
        # By the addition rule, from the sine and cosine that `inputs` needs anyway.
        offsets, directions = self._offsets(state), self.centre[len(self.plain) :]
        cos, sin = xp.cos(offsets), xp.sin(offsets)
        along, across = xp.cos(directions), xp.sin(directions)
        circle = (cos * along - sin * across, sin * along + cos * across)
        turned = (self.middles + wrap(offsets + directions - self.middles),)
        for i, angle in enumerate(self.angles):
            parts = circle if len(angle) == 2 else turned
            columns |= {column: part[..., i] for column, part in zip(angle, parts, strict=True)}
        return xp.stack([columns[i] for i in sorted(columns)], axis=-1)

    def wrapped(self, state: Any) -> Any:
        """The same state, or change of state, with each angle within half a turn of 0."""
        if not self.angles:
            return state
        xp, count = state.__array_namespace__(), len(self.plain)
        turning = wrap(self._offsets(state)) / self.scale[count:]
        return xp.concat([state[..., :count], turning], axis=-1)

    def inputs(self, state: Any, drives: Any) -> Any:
        """What a model's terms are made of: plain states, sines, cosines, then drives."""
        parts = [self.state_inputs(state), self.scaled(drives)]
        return state.__array_namespace__().concat(parts, axis=-1)

    def scaled(self, drives: Any) -> Any:
        return (drives - self.drive_centre) / self.drive_scale

    def state_inputs(self, state: Any) -> Any:
        xp, count = state.__array_namespace__(), len(self.plain)
        parts = [state[..., :count]]
        if self.angles:
            offsets, scale = self._offsets(state), self.scale[count:]
            parts += [xp.sin(offsets) / scale, (xp.cos(offsets) - 1) / scale]
        return xp.concat(parts, axis=-1)

    @property
    def owners(self) -> np.ndarray:
        """For each state column, its place in a model's state. An angle's two share one."""
        places = {c: i for i, group in enumerate([*zip(self.plain), *self.angles]) for c in group}
        return np.array([places[column] for column in sorted(places)])

    @property
    def column_scale(self) -> Any:
        return self.scale[self.owners]

    def bearings(self, state: Any, towards: Any) -> Any:
        """Each angle, measured from a direction of its own."""
        return wrap(self._offsets(state) + self.centre[len(self.plain) :] - towards)

    def input_columns(self) -> list[int]:
        """For each of `inputs`, the column that it comes from, among states and then drives."""
        count = len(self.plain) + sum(map(len, self.angles))
        turning = [angle[-1] for angle in self.angles] + [angle[0] for angle in self.angles]
        return [*self.plain, *turning, *range(count, count + len(self.drive_centre))]

    def _offsets(self, state: Any) -> Any:
        return state[..., len(self.plain) : len(self.centre)] * self.scale[len(self.plain) :]


def spread(columns: np.ndarray) -> np.ndarray:
    """Each column's standard deviation, or 1 where it never changes."""
    return np.where(np.ptp(columns, axis=0) > 0, columns.std(axis=0), 1.0)


def _raw(
    readings: np.ndarray, plain: tuple[int, ...], angles: tuple[tuple[int, ...], ...]
) -> np.ndarray:
    turning = [
        readings[..., a[0]] if len(a) == 1 else np.arctan2(readings[..., a[1]], readings[..., a[0]])
        for a in angles
    ]
    return np.stack([*(readings[..., i] for i in plain), *turning], axis=-1)


def _circles(log: Log) -> list[tuple[int, int]]:
    """The pairs of columns that stay on the unit circle, to rounding."""
    pairs: list[tuple[int, int]] = []
    taken = {log.roles.state.index(name) for name in log.roles.angle}
    for i, j in combinations(range(len(log.roles.state)), 2):
        pair = log.states[:5000, [i, j]]
        tolerance = min(0.01, 0.1 * pair.std(axis=0).min())
        if not taken & {i, j} and np.abs(np.hypot(*pair.T) - 1).max() < tolerance:
            pairs.append((i, j))
            taken |= {i, j}
    return pairs

"""Imitation problems whose answers are known exactly."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from jax import Array
from scipy.linalg import expm

from loopfit.controller import Controller
from loopfit.controller.pipeline import Frame, Layer, Parameters, Weights
from loopfit.methods.imitation.aggregation import Aggregate
from loopfit.methods.imitation.cloning import Labelled, least_squares
from loopfit.methods.weights import zero
from loopfit.plants import LinearQuadratic, Spec
from loopfit.plants.base import Wrapped
from loopfit.roles import Roles

STEPS, START, NOISE, LIMIT = 50, 0.1, 0.001, 1000.0  # the second and third are variances


class _Short(Wrapped):
    @property
    def spec(self) -> Spec:
        return Spec(self.plant.spec.state, ("u1",), (-LIMIT,), (LIMIT,), STEPS)

    def reset(self, key: Array) -> Array:
        return START**0.5 * self.plant.reset(key)


@dataclass(frozen=True, eq=False)
class Sensing:
    """A linear plant whose expert is its LQR, and a learner u = x . s[sensors] that sees less."""

    a: np.ndarray
    b: np.ndarray
    effort: float
    sensors: tuple[int, ...]

    @cached_property
    def plant(self) -> _Short:
        costs = (np.eye(len(self.a)), self.effort * np.eye(1))
        return _Short(LinearQuadratic(self.a, self.b, *costs, NOISE**0.5, LIMIT))

    @cached_property
    def gain(self) -> np.ndarray:
        inner: Any = self.plant.plant
        return -inner.best_gain(1.0)[0]

    @property
    def state(self) -> list[str]:
        return [self.plant.spec.state[i] for i in self.sensors]

    @property
    def expert(self) -> Any:
        return lambda reading: reading @ self.gain

    def expert_controller(self) -> Controller:
        count, spec = len(self.a), self.plant.spec
        frame = Frame.plain(
            np.zeros(count), np.ones(count), np.array(spec.low), np.array(spec.high)
        )
        weights = Weights((), Layer(self.gain[:, None] / LIMIT, np.zeros(1)))
        return Controller(Parameters(frame, weights), Roles(spec.state, spec.action))

    def moment(self, gain: np.ndarray) -> np.ndarray:
        """Of the state, averaged over an episode under u = gain . s."""
        loop, now, total = self.a + self.b * gain, START * np.eye(len(self.a)), 0 * self.a
        for _ in range(STEPS):
            total, now = total + now / STEPS, loop @ now @ loop.T + NOISE * np.eye(len(loop))
        return total

    def response(self, moment: np.ndarray) -> np.ndarray:
        """The learner's best fit to the expert on such states, as a gain on the whole state."""
        seen, gain = list(self.sensors), np.zeros(len(self.a))
        gain[seen] = np.linalg.solve(moment[np.ix_(seen, seen)], moment[seen] @ self.gain)
        return gain

    def cloned(self) -> np.ndarray:
        return self.response(self.moment(self.gain))

    def cost(self, gain: np.ndarray) -> float:
        """As a multiple of the expert's."""
        ours, experts = (
            np.trace(moment := self.moment(each)) + self.effort * each @ moment @ each
            for each in (gain, self.gain)
        )
        return float(ours / experts)

    def radius(self) -> float:
        """Theta at the clone."""
        nudges, clone = 1e-6 * np.eye(len(self.a))[list(self.sensors)], self.cloned()
        moves = [
            self.response(self.moment(clone + n)) - self.response(self.moment(clone - n))
            for n in nudges
        ]
        return float(np.abs(np.linalg.eigvals(np.array(moves)[:, self.sensors] / 2e-6)).max())


def two_masses() -> Sensing:
    """Joined by a spring and a damper. The force is on the first; the learner sees the second."""
    link = np.array([1, 0.1, -1, -0.1, 0])
    held = expm(0.1 * np.array([np.eye(5)[1], np.eye(5)[4] - link, np.eye(5)[3], link, 0 * link]))
    return Sensing(held[:4, :4], held[:4, 4:], 0.1, (2, 3))


def two_stage(
    theta: float, rounds: int, strength: float = 0.0, regularised: bool = False
) -> np.ndarray:
    """Each round's x, from 1, in the example of Cheng and Boots.

    The policy plays x twice. The first takes the state to theta x, and the only cost is the square
    of the second's distance from that state. The expert plays 0, and then the state.
    """
    limit, one = np.full(1, 1e9), np.ones(1)
    frame = Frame.plain(0 * one, one, -limit, limit)

    def visited(x: float) -> Labelled:
        return Labelled(np.zeros((1, 1)), theta * x / limit[None], one)

    aggregate, found = (
        Aggregate(Parameters(frame, zero(frame)), visited(0), visited(0), regularised),
        [1.0],
    )
    while len(found) < rounds:
        data = aggregate.mixed(strength, [*map(visited, found)])
        found.append(float(limit @ least_squares(frame, data).bias))
    return np.array(found)

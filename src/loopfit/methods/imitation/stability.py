"""The stability constant of value aggregation, measured on the user's own problem.

B(y) is the policy that fits best on the states that policy y visits. Near a fixed point, a round
multiplies the error by I - (I - J) / n, with J the Jacobian of B. Each product J v takes a set of
runs with the policy nudged along v, from the same starts and noise as the runs without. Arnoldi's
method chooses the v. All of this is within the policy's linear part, which is the whole of a
linear law.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from loopfit.controller import pipeline
from loopfit.controller.pipeline import Layer, Parameters
from loopfit.methods.imitation.cloning import Labelled, predicted

MOST_GAINS, MOST_OFFSETS = 5, 2  # directions
NUDGE = 0.03  # of the spread of the expert's action


class Stability(NamedTuple):
    """Of J, within the gains on the readings. Above a radius of 1, a round can enlarge an error."""

    radius: float
    real_part: float  # below 1, the error falls in the end, as n ** (this - 1)
    norm: float  # a pessimistic bound
    offset_radius: float  # the same, within the constant that the law adds to each action

    @property
    def theta(self) -> float:
        return max(self.radius, self.offset_radius)


@dataclass(frozen=True)
class Response:
    """The labelled runs of a policy, and of its nudged copies."""

    policy: Parameters
    nudge: float
    basis: np.ndarray  # the directions among the offsets come first
    runs: list[Labelled]  # the policy's own, then one set for each of the basis

    def stability(self, mixed: Callable[[Labelled], Labelled] = lambda data: data) -> Stability:
        """`mixed` gives what a stabilised fit would be made on, so it costs no further run.

        Gains and offsets are kept apart. What couples them in a few episodes is mostly chance.
        """
        base, *others = (_best_change(self.policy, mixed(data)) for data in self.runs)
        jacobian, count = (
            self.basis @ (np.array(others) - base).T / self.nudge,
            directions(self.policy)[0],
        )
        offsets, gains = jacobian[:count, :count], jacobian[count:, count:]
        gains = gains if gains.any() else offsets  # the readings never change
        values, constants = np.linalg.eigvals(gains), np.linalg.eigvals(offsets)
        facts = (
            abs(values).max(),
            values.real.max(),
            np.linalg.norm(gains, 2),
            abs(constants).max(),
        )
        return Stability(*map(float, facts))


def directions(policy: Parameters) -> tuple[int, int]:
    """Among the offsets, and among the gains."""
    actions = len(policy.frame.low)
    return min(actions, MOST_OFFSETS), min(policy.frame.feature_count * actions, MOST_GAINS)


def respond(
    policy: Parameters,
    spread: float,
    run: Callable[[Parameters], Labelled],
    rng: np.random.Generator,
) -> Response:
    """`run` labels a policy's runs, from the same starts and noise each time."""
    runs, basis, nudge = [run(policy)], list[np.ndarray](), NUDGE * spread
    base = _best_change(policy, runs[0])
    offsets = np.arange(len(base)) >= len(base) - len(policy.frame.low)
    for within, count in zip((offsets, ~offsets), directions(policy), strict=True):
        way = np.zeros(len(base))
        for _ in range(count):
            # A little chance starts the basis, and keeps it growing where J is 0.
            way = within * (way / (np.linalg.norm(way) or 1) + 1e-3 * rng.standard_normal(len(way)))
            for known in basis * 2:
                way -= (way @ known) * known
            basis.append(way / np.linalg.norm(way))
            runs.append(run(_changed(policy, nudge * basis[-1])))
            way = _best_change(policy, runs[-1]) - base
    return Response(policy, nudge, np.array(basis), runs)


def _best_change(policy: Parameters, data: Labelled) -> np.ndarray:
    """To the policy's linear part, to fit the data."""
    inputs = np.c_[pipeline.features(policy.frame, data.signals), np.ones(len(data.weights))]
    misses, root = data.levels - predicted(policy, data.signals), np.sqrt(data.weights)[:, None]
    return np.linalg.lstsq(inputs * root, misses * root, rcond=1e-4)[0].ravel()


def _changed(policy: Parameters, change: np.ndarray) -> Parameters:
    (frame, weights), (slopes, bias) = policy, policy.weights.output
    rows = change.reshape(-1, len(bias))
    more = np.pad(rows[:-1], ((0, len(slopes) - frame.feature_count), (0, 0)))
    return Parameters(frame, weights._replace(output=Layer(slopes + more, bias + rows[-1])))

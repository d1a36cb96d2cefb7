"""A tracking loop's step response on the model, and the gain and delay that it tolerates."""

from dataclasses import dataclass

import numpy as np

from loopfit.controller import pipeline
from loopfit.controller.pipeline import Parameters
from loopfit.models.plant import Model

BAND = 0.05  # a response has settled within this share of its step
GAINS = 2 ** (np.arange(-12, 13) / 4)
DELAYS = np.unique(np.geomspace(1, 100, 22).round().astype(int))


@dataclass(frozen=True)
class Response:
    """To a step in one setpoint. Times are in the log's unit, or in steps, and None for never."""

    name: str
    start: float
    end: float
    rise: float | None  # from 10% to 90%
    overshoot: float  # in the reading's unit
    settling: float | None
    gain: tuple[float, float] | None  # the multiples of the plant's gain at which it still settles
    delay: float | None  # the added dead time at which it still does


def step_responses(model: Model, parameters: Parameters, state: np.ndarray) -> list[Response]:
    """Over the middle of each setpoint's range, from near `state`, and without noise."""
    tracked, period = parameters.frame.tracked, model.spec.period or 1.0
    usual = np.clip(model.coordinates.decode(state)[tracked], *model.setpoints)
    gains = np.r_[GAINS, np.ones(len(DELAYS))]
    delays = np.r_[np.zeros(len(GAINS), dtype=int), DELAYS]
    found, plain = [], len(GAINS) // 2
    for i, name in enumerate(model.roles.track):
        # With several setpoints, the others stay put, which narrows what one can reach.
        size = np.ptp(model.setpoints[:, i]) / (2 if len(tracked) == 1 else 8)
        middle = model.setpoints[:, i].mean() if len(tracked) == 1 else usual[i]
        middle = np.clip(middle, *(model.setpoints[:, i] + [size / 2, -size / 2]))
        targets = np.tile(usual, (2, 1))
        targets[:, i] = middle - size / 2, middle + size / 2
        readings = _run(model, parameters, state, targets, gains, delays)[..., tracked[i]]
        share = 1 + (readings - targets[1, i]) / (size or 1.0)
        off = ~(np.abs(share - 1) <= BAND)
        settled = ~off[-len(off) // 4 :].any(axis=0)
        nominal = share[:, plain]
        rise = (np.argmax(nominal >= 0.9) - np.argmax(nominal >= 0.1)) * period
        lower, higher, later = (
            np.logical_and.accumulate(side).sum()
            for side in (
                settled[plain - 1 :: -1],
                settled[plain + 1 : len(GAINS)],
                settled[len(GAINS) :],
            )
        )
        # Near its edge a loop may settle from one step and oscillate from another, so keep inside.
        lower, higher = max(lower - 1, 0), max(higher - 1, 0)
        holds = bool(settled[plain])
        found.append(
            Response(
                name,
                float(targets[0, i]),
                float(targets[1, i]),
                float(rise) if nominal.max() >= 0.9 else None,
                float(max(nominal.max() - 1, 0) * size),
                float((len(off) - np.argmax(off[::-1, plain])) * period) if holds else None,
                (float(GAINS[plain - lower]), float(GAINS[plain + higher])) if holds else None,
                float(np.append(0, DELAYS)[later] * period) if holds else None,
            )
        )
    return found


def _run(
    model: Model,
    parameters: Parameters,
    state: np.ndarray,
    targets: np.ndarray,
    gains: np.ndarray,
    delays: np.ndarray,
) -> np.ndarray:
    """[steps, cases, readings] after the change from the first targets to the second."""
    cases, hold = len(gains), int(model.hold)
    steps = 4 * hold
    states, memory = np.tile(state, (cases, 1)), pipeline.fresh_memory(parameters.frame, (cases,))
    usual = np.tile(model.disturbances.mean(axis=0), (cases, 1))
    actions = np.tile(parameters.frame.safe, (2 * steps + DELAYS[-1], cases, 1))
    readings = []
    for t in range(2 * steps):
        readings.append(model.coordinates.decode(states))
        observations = np.c_[readings[-1], usual, np.tile(targets[t // steps], (cases, 1))]
        memory, actions[t] = pipeline.step(parameters, memory, observations)
        felt = model.changed(actions[t - delays, np.arange(cases)], gains[:, None])
        after, lost = model.move(states, np.c_[felt, usual])
        states = np.where(lost[:, None], states, after)
    return np.array(readings[steps:])

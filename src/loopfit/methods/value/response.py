"""A tracking loop's step response on the model, and the gain and delay that it tolerates."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from loopfit.compiling import NARROW, jit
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
    found, plain = [], len(GAINS) // 2
    for i, name in enumerate(model.roles.track):
        # With several setpoints, the others stay put, which narrows what one can reach.
        size = np.ptp(model.setpoints[:, i]) / (2 if len(tracked) == 1 else 8)
        middle = model.setpoints[:, i].mean() if len(tracked) == 1 else usual[i]
        middle = np.clip(middle, *(model.setpoints[:, i] + [size / 2, -size / 2]))
        targets = np.tile(usual, (2, 1))
        targets[:, i] = middle - size / 2, middle + size / 2
        runs = _run(model, parameters, state, targets, 4 * int(model.hold))
        readings = np.asarray(runs, dtype=float)[..., tracked[i]]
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


@jit(NARROW, static_argnames="steps")
def _run(model: Model, parameters: Parameters, state: Array, targets: Array, steps: int) -> Array:
    """[steps, cases, readings] after the change from the first targets to the second."""
    usual = model.disturbances.mean(axis=0)

    def case(gain: Any, delay: Any) -> Array:
        def advance(loop: Any, t: Array) -> tuple[Any, Array]:
            state, memory, actions = loop
            readings = model.coordinates.decode(state)
            observation = jnp.concatenate([readings, usual, targets[t // steps]])
            memory, action = pipeline.step(parameters, memory, observation)
            actions = jnp.concatenate([action[None], actions[:-1]])
            felt = model.changed(actions[delay], gain)
            after, lost = model.move(state, jnp.concatenate([felt, usual]))
            return (jnp.where(lost, state, after), memory, actions), readings

        waiting = jnp.tile(parameters.frame.safe, (DELAYS[-1] + 1, 1))
        first = (state, pipeline.fresh_memory(parameters.frame), waiting)
        return jax.lax.scan(advance, first, jnp.arange(2 * steps))[1][steps:]

    gains, delays = np.r_[GAINS, np.ones(len(DELAYS))], np.pad(DELAYS, (len(GAINS), 0))
    return jax.vmap(case, out_axes=1)(gains, delays)

"""What a controller sees: units, limits, and features that stand for the model's state."""

from typing import NamedTuple

import numpy as np

from loopfit.controller import pipeline
from loopfit.controller.pipeline import Frame
from loopfit.envelope import Envelope
from loopfit.models.coordinates import spread
from loopfit.models.fit import Fit
from loopfit.models.plant import Model
from loopfit.models.region import MARGIN

WINDOWS = 4000
# By default, the past that is kept beyond the dead time is at most this many steps.
LONGEST_SPAN = 16
# An error is usually far smaller than its reading's spread.
ERROR_ZOOM = 3.0


class Glimpses(NamedTuple):
    """Moments on the model: what the controller has then, and what it cannot see."""

    signals: np.ndarray
    states: np.ndarray
    ahead: np.ndarray  # the states once the dead time has passed
    targets: np.ndarray
    drives: np.ndarray


def usual_history(fit: Fit, envelope: Envelope) -> int:
    """The dead time, and about as long as the model's observer remembers."""
    lags, memory = fit.dynamics.best.lags, fit.dynamics.memory
    if memory is None or not lags.hidden:
        # Under a bound on its rate, the last action is part of the state.
        return int(np.any(envelope.rate < np.ptp(envelope.limits, axis=0)))
    return lags.depth + int(np.clip(lags.order / (1 - memory.max()), lags.order + 1, LONGEST_SPAN))


def build_frame(
    fit: Fit, model: Model, envelope: Envelope, history: int, rng: np.random.Generator
) -> tuple[Frame, Glimpses]:
    coordinates, log = fit.coordinates, fit.log
    centre = log.readings.mean(axis=0)
    scale = np.r_[coordinates.column_scale, spread(log.disturbances)]
    wrapping = {
        a[0]: i for i, a in enumerate(coordinates.angles, len(coordinates.plain)) if len(a) == 1
    }
    centre[list(wrapping)] = coordinates.centre[list(wrapping.values())]
    centre = np.float32(centre).astype(float)  # so that exported code subtracts the same number
    low, high = envelope.limits
    frame = Frame.plain(centre, scale, low, high, list(wrapping))
    seen = pipeline.scaled(frame, log.readings)
    slack = MARGIN * np.ptp(seen, axis=0) + 1e-3
    tracked = np.array([log.roles.state.index(name) for name in log.roles.track], dtype=int)
    frame = frame._replace(
        known=np.stack([seen.min(axis=0) - slack, seen.max(axis=0) + slack]),
        tracked=tracked,
        lags=np.arange(1, history + 1),
        integral=np.zeros((len(tracked), len(low))),
        rate=envelope.rate,
        safe=envelope.safe,
    ).with_choices(envelope.choices, envelope.discrete)
    glimpses = _glimpses(fit, model, frame, rng)
    if history or len(tracked):
        frame = frame._replace(blend=_blend(fit, frame, glimpses))
    return frame, glimpses


def echoes(frame: Frame) -> np.ndarray | None:
    """The part of each feature that is in phase with each action, at each frequency."""
    lags, actions = len(frame.lags), len(frame.low)
    if not (lags and len(frame.tracked)):
        return None
    waves = np.cos(np.outer(np.linspace(0, np.pi, 4 * lags), frame.lags))
    return np.einsum(
        "wk,kaf->wfa", waves, frame.blend[-lags * actions :].reshape(lags, actions, -1)
    )


def _glimpses(fit: Fit, model: Model, frame: Frame, rng: np.random.Generator) -> Glimpses:
    """Short runs from logged states, under the logged actions and some more."""
    log, coordinates, best = fit.log, fit.coordinates, fit.dynamics.best
    history, actions, count = len(frame.lags), len(frame.low), len(coordinates.centre)
    rows = rng.integers(len(log), size=WINDOWS) if history else np.arange(len(log))
    states = fit.states[rows]
    readings: list[np.ndarray] = []
    applied: list[np.ndarray] = []
    stir = 0.3 * coordinates.drive_scale * (np.arange(len(log.roles.drives)) < actions)
    for age in range(history + 1):
        kicks, misses = best.noise[:, None] * rng.standard_normal((2, len(rows), count))
        drives = log.drives[np.minimum(rows + age, len(log) - 1)]
        sensed = coordinates.decode(states[:, :count] + misses * bool(history))
        readings.insert(0, pipeline.scaled(frame, np.c_[sensed, drives[:, actions:]]))
        if age < history:
            drives = drives + stir * rng.standard_normal(drives.shape)
            applied.insert(0, drives[:, :actions])
            states = _onward(model, states, drives, kicks)
    ahead = states
    for _ in range(min(fit.delay, history)):
        ahead = _onward(model, ahead, drives, 0.0)
    targets = rng.uniform(model.setpoints[0], model.setpoints[1], (len(rows), len(frame.tracked)))
    errors = pipeline.errors(frame, np.c_[sensed, drives[:, actions:], targets])
    past = (
        np.reshape(each, (history, len(rows), -1 if history else 0)).swapaxes(0, 1)
        for each in (readings[1:], applied)
    )
    return Glimpses(
        pipeline.signals(frame, readings[0], errors, *past), states, ahead, targets, drives
    )


def _onward(
    model: Model, states: np.ndarray, drives: np.ndarray, kicks: np.ndarray | float
) -> np.ndarray:
    after, lost = model.move(states, drives, kicks)
    return np.where(lost[:, None], states, after)


def _blend(fit: Fit, frame: Frame, glimpses: Glimpses) -> np.ndarray:
    """The readings, the errors and the hidden speeds once the dead time is over; the last action.

    Each is corrected by changes alone, so at rest it is exact whatever the load.
    """
    scaled, tracked, actions = frame.known.shape[1], len(frame.tracked), len(frame.low)
    signals = np.eye(frame.signal_count)
    now, errors = signals[:, :scaled], signals[:, scaled : scaled + tracked]
    if not len(frame.lags):
        return np.c_[now, ERROR_ZOOM * errors]
    moves, levels = np.split(signals[:, scaled + tracked :], [len(frame.lags) * scaled], axis=1)
    changes = np.c_[moves, levels[:, :-actions] - levels[:, actions:]]
    count, lags = len(fit.coordinates.centre), fit.dynamics.best.lags
    truth = np.c_[fit.coordinates.decode(glimpses.ahead), glimpses.drives[:, actions:]]
    speeds = glimpses.ahead[:, count : lags.order * count]
    wanted = np.c_[pipeline.scaled(frame, truth) - glimpses.signals @ now, speeds / spread(speeds)]
    known = glimpses.signals @ changes
    gram = known.T @ known
    # The ridge allows for the model's error, and keeps the sums kind to single precision.
    weights = np.linalg.solve(gram + np.diag(1e-5 * np.diag(gram) + 1e-12), known.T @ wanted)
    shifts, speeds = np.split(changes @ weights, [scaled], axis=1)
    errors = ERROR_ZOOM * (errors - shifts[:, frame.tracked])
    return np.c_[now + shifts, errors, speeds, levels[:, :actions]]

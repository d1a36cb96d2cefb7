"""PIDs and linear laws as engineers write them, and as the pipeline holds them."""

from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np

from loopfit.controller.controller import Controller
from loopfit.controller.pipeline import (
    INTEGRAL_LOGS,
    Frame,
    Layer,
    Parameters,
    Weights,
    actions_at,
    integral_shape,
    levels,
)
from loopfit.errors import InputError, suggest

FORMS = ("pid", "linear", "network")  # the simplest first
# The pipeline's integral levels off at an error of a few scales. In scales this many times too
# large, it is linear to rounding.
ZOOM = 256.0


class Gains(NamedTuple):
    """Loop i drives action i from setpoint i, in the user's units and with time in steps:

    u = bias + proportional e + integral (the sum of earlier e) - derivative (y - the last y)
    """

    proportional: np.ndarray  # [..., loops]
    integral: np.ndarray
    derivative: np.ndarray
    bias: np.ndarray  # [..., actions]


def pid_frame(frame: Frame) -> Frame:
    """From a frame with setpoints. Its features are each error, then each reading's last change."""
    if _is_pid(frame):
        return frame
    frame = frame._replace(lags=np.arange(1, 2), smooth=np.array(False))
    zooms = np.where(np.arange(frame.known.shape[1]) < len(frame.scale), ZOOM, 1.0)
    return frame._replace(scale=ZOOM * frame.scale, known=frame.known / zooms, blend=_blend(frame))


def from_gains(frame: Frame, gains: Gains) -> Parameters:
    """On a `pid_frame`. Gains with a leading axis give a population."""
    units, batch = _units(frame), gains.bias.shape[:-1]
    proportional, integral, derivative = (gain[..., None] * units for gain in gains[:3])
    output = Layer(np.concatenate([proportional, derivative], axis=-2), levels(frame, gains.bias))
    shape = np.broadcast_to([[0.0], [INTEGRAL_LOGS[1][1]]], (*batch, 2, len(units)))
    return Parameters(frame._replace(integral=integral), Weights((), output, shape))


def pid_gains(parameters: Parameters) -> Gains | None:
    """None unless the controller is a PID."""
    frame, (hidden, output, _) = parameters
    if hidden or not _is_pid(frame):
        return None
    rows = (
        output.weight[: len(frame.tracked)],
        frame.integral,
        output.weight[len(frame.tracked) :],
    )
    proportional, integral, derivative = (np.diag(a) / np.diag(_units(frame)) for a in rows)
    return Gains(proportional, integral, derivative, actions_at(frame, output.bias))


def linear_gains(controller: Controller) -> tuple[dict[str, np.ndarray], np.ndarray] | None:
    """Each term's factor for each action, and the constants, in the user's units.

    None unless the law is a plain sum of those. x[-1] is the last step's x, and sum(e) adds up the
    earlier errors while they are small.
    """
    (frame, weights), roles = controller.parameters, controller.roles
    if (
        weights.hidden
        or frame.smooth
        or frame.angles.size
        or len(weights.output.bias) > len(frame.low)
    ):
        return None
    half, readings = (frame.high - frame.low) / 2, roles.state + roles.disturbance
    rows = (
        frame.blend @ weights.output.weight if frame.blend.size else weights.output.weight
    ) * half
    edges = np.cumsum([len(readings), len(roles.track), len(frame.lags) * len(readings)])
    now, errors, past, applied = np.split(rows, edges)
    now, past = (
        each.reshape(-1, len(readings), len(half)) / frame.scale[:, None] for each in (now, past)
    )
    applied, units = (
        applied.reshape(-1, len(half), len(half)) / half[:, None],
        frame.scale[frame.tracked, None],
    )
    terms = dict(zip(readings, now[0] - past.sum(axis=0), strict=True))
    misses = [
        f"({target} - {name})" for name, target in zip(roles.track, roles.targets, strict=True)
    ]
    terms |= zip(misses, errors / units, strict=True)
    summed = integral_shape(weights)[0][:, None] * frame.integral * half / units
    terms |= zip((f"sum{miss}" for miss in misses), summed, strict=True)
    for lag, factors in enumerate(np.concatenate([past, applied], axis=1), 1):
        terms |= zip((f"{name}[-{lag}]" for name in readings + roles.action), factors, strict=True)
    bias = actions_at(frame, weights.output.bias) - frame.centre @ now[0]
    return {k: v for k, v in terms.items() if v.any()}, bias - (frame.low + half) @ applied.sum(
        axis=0
    )


def check_form(form: str | None) -> None:
    if form is not None and form not in FORMS:
        raise InputError(f"There is no form '{form}'. {suggest(form, FORMS)}")


def form_of(parameters: Parameters) -> str:
    return "network" if parameters.weights.hidden else "pid" if pid_gains(parameters) else "linear"


def described_gains(controller: Controller) -> dict[str, Any]:
    """The form, and any gains by action. A PID's time is in the unit of the period."""
    roles, period, gains = controller.roles, controller.period or 1.0, {}
    if pid := pid_gains(controller.parameters):
        loops = zip(roles.track, *(gain.tolist() for gain in pid[:3]), strict=True)
        terms = [{"tracks": y, "kp": p, "ki": i / period, "kd": d * period} for y, p, i, d in loops]
        for name, own, bias in zip(roles.action, chain(terms, repeat({})), pid.bias, strict=False):
            gains[name] = own | {"bias": float(bias)}
    elif linear := linear_gains(controller):
        for i, name in enumerate(roles.action):
            factors = {term: float(each[i]) for term, each in linear[0].items()}
            gains[name] = {"gain": factors, "bias": float(linear[1][i])}
    return {"form": form_of(controller.parameters), "gains": gains or None}


def _blend(frame: Frame) -> np.ndarray:
    readings, loops = frame.known.shape[1], np.arange(len(frame.tracked))
    return np.eye(frame.signal_count)[
        :, np.r_[readings + loops, readings + len(loops) + frame.tracked]
    ]


def _is_pid(frame: Frame) -> bool:
    return (
        len(frame.lags) == 1
        and len(frame.tracked) > 0
        and np.array_equal(frame.blend, _blend(frame))
    )


def _units(frame: Frame) -> np.ndarray:
    """[loops, actions]: the weight that a gain of 1 is."""
    pairs = np.eye(len(frame.tracked), len(frame.low))
    return pairs * frame.scale[frame.tracked, None] * 2 / (frame.high - frame.low)

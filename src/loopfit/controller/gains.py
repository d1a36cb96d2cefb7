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
    frame = frame._replace(lags=np.arange(1, 2), smooth=np.array(False))
    readings, loops = frame.known.shape[1], np.arange(len(frame.tracked))
    columns = np.r_[readings + loops, readings + len(loops) + frame.tracked]
    zooms = np.where(np.arange(readings) < len(frame.scale), ZOOM, 1.0)
    return frame._replace(
        scale=ZOOM * frame.scale,
        known=frame.known / zooms,
        blend=np.eye(frame.signal_count)[:, columns],
    )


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
    if hidden or not len(frame.tracked) or not np.array_equal(frame.blend, pid_frame(frame).blend):
        return None
    rows = (
        output.weight[: len(frame.tracked)],
        frame.integral,
        output.weight[len(frame.tracked) :],
    )
    proportional, integral, derivative = (np.diag(a) / np.diag(_units(frame)) for a in rows)
    return Gains(proportional, integral, derivative, actions_at(frame, output.bias))


def linear_gains(parameters: Parameters) -> tuple[np.ndarray, np.ndarray] | None:
    """K and b of u = readings @ K + b, within the limits. None for any other controller."""
    frame, (hidden, output, _) = parameters
    if hidden or frame.smooth or frame.choices.size or frame.signal_count > len(frame.centre):
        return None
    half = (frame.high - frame.low) / 2
    gain = output.weight * half / frame.scale[:, None]
    return gain, actions_at(frame, output.bias) - frame.centre @ gain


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
    elif linear := linear_gains(controller.parameters):
        for name, row, bias in zip(roles.action, linear[0].T, linear[1].tolist(), strict=True):
            gains[name] = {
                "gain": dict(zip(roles.observation, row.tolist(), strict=True)),
                "bias": bias,
            }
    return {"form": form_of(controller.parameters), "gains": gains or None}


def _units(frame: Frame) -> np.ndarray:
    """[loops, actions]: the weight that a gain of 1 is."""
    pairs = np.eye(len(frame.tracked), len(frame.low))
    return pairs * frame.scale[frame.tracked, None] * 2 / (frame.high - frame.low)

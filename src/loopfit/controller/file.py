"""The controller file: safetensors, with one JSON text in its metadata. See docs/file-format.md."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from loopfit.controller.pipeline import Frame, Layer, Parameters, Weights
from loopfit.errors import InputError
from loopfit.files import PathLike, replacing
from loopfit.roles import Roles

FORMAT_VERSION = 1
_TYPES = {f"frame.{name}": bool for name in ("smooth", "discrete")} | {
    f"frame.{name}": np.int64 for name in ("angles", "tracked", "lags")
}


class Contents(NamedTuple):
    parameters: Parameters
    roles: Roles
    period: float | None
    origin: Mapping[str, Any]


def to_tensors(parameters: Parameters) -> dict[str, np.ndarray]:
    """Read-only copies by name, in C order: safetensors scrambles any other."""
    groups: dict[str, Frame | Layer] = {
        "frame": parameters.frame,
        "output": parameters.weights.output,
        **{f"hidden.{i}": layer for i, layer in enumerate(parameters.weights.hidden)},
    }
    tensors = {"integral": parameters.weights.integral}
    for prefix, group in groups.items():
        tensors |= {f"{prefix}.{field}": array for field, array in group._asdict().items()}
    for name, array in tensors.items():
        tensors[name] = np.array(array, dtype=_TYPES.get(name, np.float64), order="C")
        tensors[name].flags.writeable = False
    return tensors


def from_tensors(tensors: Mapping[str, np.ndarray]) -> Parameters:
    def layer(prefix: str) -> Layer:
        return Layer(tensors[f"{prefix}.weight"], tensors[f"{prefix}.bias"])

    depth = sum(name.startswith("hidden.") for name in tensors) // 2
    hidden = tuple(layer(f"hidden.{i}") for i in range(depth))
    weights = Weights(hidden, layer("output"), tensors["integral"])
    return Parameters(Frame(*(tensors[f"frame.{field}"] for field in Frame._fields)), weights)


def write(path: PathLike, contents: Contents) -> None:
    description = {
        "format_version": FORMAT_VERSION,
        "roles": asdict(contents.roles),
        "period": contents.period,
        "origin": dict(contents.origin),
    }
    metadata = {"loopfit": json.dumps(description, allow_nan=False)}
    with replacing(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(to_tensors(contents.parameters), metadata))


def read(path: PathLike) -> Contents:
    try:
        with safetensors.safe_open(path, framework="numpy") as opened:
            description = json.loads(opened.metadata()["loopfit"])
            tensors = {name: opened.get_tensor(name) for name in opened.keys()}  # noqa: SIM118
        if description["format_version"] != FORMAT_VERSION:
            raise InputError(
                f"'{path}' has format version {description['format_version']}, and this loopfit "
                f"reads version {FORMAT_VERSION}. Upgrade loopfit."
            )
        stored = description["roles"]
        lists = ("state", "action", "angle", "disturbance", "track")
        names = {role: tuple(stored[role]) for role in lists}
        roles, parameters = Roles(**(stored | names)), from_tensors(tensors)
        _check(parameters, roles)
        return Contents(parameters, roles, description["period"], dict(description["origin"]))
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read '{path}' ({error}). Check the path.") from error
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"'{path}' is not a loopfit controller, or is cut short or damaged ({error}). "
            "Copy it again from where it was saved."
        ) from error


def _check(parameters: Parameters, roles: Roles) -> None:
    frame, (hidden, output, integral) = parameters
    readings, actions = len(roles.state + roles.disturbance), len(roles.action)
    features, tracked = frame.feature_count, len(roles.track)
    outputs = max(len(frame.choices), actions) if len(output.bias) > actions else actions
    widths = [features, *(len(layer.bias) for layer in hidden)]
    shapes = [
        *((array, (readings,)) for array in (frame.centre, frame.scale)),
        *((a, (actions,)) for a in (frame.low, frame.high, frame.rate, frame.safe, frame.discrete)),
        (frame.choices, (len(frame.choices), actions)),
        (output.bias, (outputs,)),
        (frame.known, (2, readings + len(frame.angles))),
        (frame.blend, (frame.signal_count, features) if frame.blend.size else (0, 0)),
        (frame.tracked, (tracked,)),
        (frame.integral, (tracked, actions)),
        (integral, (2, tracked)),
        *((layer.weight, (widths[i], *layer.bias.shape)) for i, layer in enumerate(hidden)),
        (output.weight, (features + widths[-1] * bool(hidden), outputs)),
    ]
    indices = {*frame.angles, *frame.tracked}
    if any(array.shape != shape for array, shape in shapes) or indices - set(range(readings)):
        raise ValueError("its arrays do not fit together")
    finite = all(np.isfinite(array).all() for array in to_tensors(parameters).values())
    positive = np.all(np.r_[frame.scale, frame.rate, frame.high - frame.low] > 0)
    given = np.r_[[frame.safe], frame.choices]
    if not (finite and positive and np.all((frame.low <= given) & (given <= frame.high))):
        raise ValueError("it holds impossible numbers")

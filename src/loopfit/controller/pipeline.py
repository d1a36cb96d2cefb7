"""A controller's step: features, dense layers, a head, limits.

It is written against the array API, so JAX trains the very code that NumPy runs. Every function
takes one sample, or a batch with any leading axes.
"""

from typing import Any, NamedTuple

Array = Any  # of NumPy or of JAX

FINE = 0
NOT_FINITE = 1


class Layer(NamedTuple):
    weight: Array  # [inputs, outputs]
    bias: Array


class Weights(NamedTuple):
    """What training changes. The output layer sees the features, then the last hidden layer."""

    hidden: tuple[Layer, ...]
    output: Layer


class Frame(NamedTuple):
    """What training leaves alone: units, limits and the size of the memory."""

    centre: Array  # [readings]
    scale: Array  # [readings]
    angles: Array  # the indices of the readings that wrap
    lags: Array  # 1 to the number of past steps that the features use
    low: Array  # [actions]
    high: Array  # [actions]
    safe: Array  # [actions]: the answer to a reading that is not finite
    smooth: Array  # the head reaches the limits through tanh, and not by clipping alone

    @property
    def feature_count(self) -> int:
        readings = len(self.centre) + len(self.angles)
        return readings + len(self.lags) * (readings + len(self.low))


class Parameters(NamedTuple):
    frame: Frame
    weights: Weights


class Memory(NamedTuple):
    """The past, newest first."""

    readings: Array  # [lags, readings]
    actions: Array  # [lags, actions], as applied
    started: Array  # until then, the past is taken to equal the first reading


def fresh_memory(frame: Frame, batch: tuple[int, ...] = ()) -> Memory:
    xp = frame.centre.__array_namespace__()
    past = (*batch, len(frame.lags))
    return Memory(
        xp.broadcast_to(frame.centre, (*past, len(frame.centre))),
        xp.broadcast_to(frame.safe, (*past, len(frame.safe))),
        xp.zeros(batch, dtype=bool),
    )


def step(
    parameters: Parameters, memory: Memory, observation: Array, noise: Array = 0.0
) -> tuple[Memory, Array]:
    """The action for one observation. `noise`, in half ranges, is added before the limits."""
    frame, weights = parameters
    xp = observation.__array_namespace__()
    past = xp.where(memory.started[..., None, None], memory.readings, observation[..., None, :])
    inputs = _features(frame, observation, past, memory.actions)
    level = _network(weights, inputs)
    level = xp.where(frame.smooth, xp.tanh(level), level) + noise
    middle, half = (frame.high + frame.low) / 2, (frame.high - frame.low) / 2
    action = xp.clip(middle + half * level, frame.low, frame.high)
    started = xp.ones_like(memory.started)
    return Memory(_push(past, observation), _push(memory.actions, action), started), action


def guarded_step(
    parameters: Parameters, memory: Memory, observation: Array
) -> tuple[Memory, Array, Array]:
    """`step` with a status. What is not finite gives the safe action and is not remembered."""
    xp = observation.__array_namespace__()
    new, action = step(parameters, memory, observation)
    fine = xp.all(xp.isfinite(observation), axis=-1) & xp.all(xp.isfinite(action), axis=-1)
    action = xp.where(fine[..., None], action, parameters.frame.safe)
    readings = xp.where(fine[..., None, None], new.readings, memory.readings)
    kept = Memory(readings, _push(memory.actions, action), memory.started | fine)
    return kept, action, xp.where(fine, FINE, NOT_FINITE)


def _features(frame: Frame, observation: Array, past: Array, past_actions: Array) -> Array:
    xp = observation.__array_namespace__()
    parts = [scaled(frame, observation)]
    for lag in range(len(frame.lags)):
        level = (2 * past_actions[..., lag, :] - frame.high - frame.low) / (frame.high - frame.low)
        parts += [scaled(frame, past[..., lag, :]), level]
    return xp.concat(parts, axis=-1)


def scaled(frame: Frame, reading: Array) -> Array:
    """An angle gives its sine in its own place, and its cosine at the end."""
    offset = reading - frame.centre
    if len(frame.angles) == 0:
        return offset / frame.scale
    xp = reading.__array_namespace__()
    wraps = xp.any(xp.arange(len(frame.centre))[:, None] == frame.angles, axis=1)
    cosines = xp.cos(xp.take(offset, frame.angles, axis=-1)) - 1
    return xp.concat([xp.where(wraps, xp.sin(offset), offset) / frame.scale, cosines], axis=-1)


def _network(weights: Weights, inputs: Array) -> Array:
    xp = inputs.__array_namespace__()
    count = inputs.shape[-1]
    level = inputs @ weights.output.weight[:count] + weights.output.bias
    if not weights.hidden:
        return level
    for layer in weights.hidden:
        inputs = xp.tanh(inputs @ layer.weight + layer.bias)
    return level + inputs @ weights.output.weight[count:]


def _push(past: Array, newest: Array) -> Array:
    xp = newest.__array_namespace__()
    return xp.concat([newest[..., None, :], past], axis=-2)[..., :-1, :]

"""A controller's step: features, dense layers, a head, an integral, limits.

It is written against the array API, so JAX trains the very code that NumPy runs. Every function
takes one sample, or a batch with any leading axes. An action's level is -1 to 1 over its limits.
"""

from typing import Any, NamedTuple

import numpy as np

from loopfit.formula import wrap

Array = Any  # of NumPy or of JAX

FINE, NOT_FINITE, OUTSIDE = 0, 1, 2
# A reading this many scales away counts as not finite, so single precision never overflows.
ABSURD = 1e9
# After a take-over, the share of its range that an action may move by: 0, then this, doubling.
FIRST_OPENING = 1 / 128
# Bounds on the two rows of `Weights.integral`, so that no training can switch the integral off.
INTEGRAL_LOGS = ((-1.5, 3.0), (-4.0, 1.0))


class Layer(NamedTuple):
    weight: Array  # [inputs, outputs]
    bias: Array


class Weights(NamedTuple):
    """What training changes. The output layer sees the features, then the last hidden layer."""

    hidden: tuple[Layer, ...]
    output: Layer
    # [2, tracked]: the logs of the integral's gain, and of the error at which it levels off.
    integral: Array = np.zeros((2, 0))


class Frame(NamedTuple):
    """What training leaves alone: units, limits and the size of the memory."""

    centre: Array  # [readings]
    scale: Array  # [readings]
    angles: Array  # the indices of the readings that wrap
    known: Array  # [2, scaled readings]: the least and the greatest that the log covers
    tracked: Array  # the indices of the readings that follow setpoints
    lags: Array  # 1 to the number of past steps that the features use
    blend: Array  # [signals, features]; if it is empty, the signals are the features
    integral: Array  # [tracked, actions]: the levels that each scaled error adds in a step
    low: Array  # [actions]
    high: Array  # [actions]
    rate: Array  # [actions]: the most change in a step
    safe: Array  # [actions]: the answer to a reading that is not finite
    smooth: Array  # the head reaches the limits through tanh, and not by clipping alone
    discrete: Array  # [actions]: which take only the values in `choices`
    choices: Array  # [choices, actions]: every allowed combination of those; none if there are none

    @classmethod
    def plain(
        cls, centre: Array, scale: Array, low: Array, high: Array, angles: Any = ()
    ) -> "Frame":
        """No memory, no setpoints, no bound on the rate, and every reading known."""
        none = np.zeros(0, dtype=int)
        return cls(
            centre=centre,
            scale=scale,
            angles=np.array(angles, dtype=int),
            known=np.outer([-ABSURD, ABSURD], np.ones(len(centre) + len(angles))),
            tracked=none,
            lags=none,
            blend=np.zeros((0, 0)),
            integral=np.zeros((0, len(low))),
            low=low,
            high=high,
            rate=high - low,
            safe=np.clip(0.0, low, high),
            smooth=np.array(False),
            discrete=np.zeros(len(low), dtype=bool),
            choices=np.zeros((0, len(low))),
        )

    def with_choices(self, choices: Array, discrete: Array) -> "Frame":
        frame = self._replace(choices=choices, discrete=discrete)
        return frame._replace(safe=nearest_choice(frame, frame.safe))

    def relaxed(self) -> "Frame":
        """With every action continuous, which gives it a gradient."""
        return self._replace(choices=self.choices[:0], discrete=np.zeros_like(self.discrete))

    @property
    def signal_count(self) -> int:
        readings = len(self.centre) + len(self.angles)
        return readings + len(self.tracked) + len(self.lags) * (readings + len(self.low))

    @property
    def feature_count(self) -> int:
        return self.blend.shape[1] or self.signal_count


class Parameters(NamedTuple):
    frame: Frame
    weights: Weights


class Memory(NamedTuple):
    readings: Array  # [lags, scaled readings], newest first
    actions: Array  # [lags or 1, actions], as applied, newest first
    offset: Array  # [actions]: the integral, as a level
    started: Array  # until then, the past is taken to equal the first reading
    opening: Array  # 1, or less just after a take-over


def fresh_memory(frame: Frame, batch: tuple[int, ...] = (), action: Array = None) -> Memory:
    """It takes over from `action`, or else starts from the safe one."""
    xp = frame.centre.__array_namespace__()
    lags, actions = len(frame.lags), len(frame.low)
    last = frame.safe if action is None else xp.clip(action, frame.low, frame.high)
    return Memory(
        xp.zeros((*batch, lags, len(frame.centre) + len(frame.angles))),
        xp.broadcast_to(last[..., None, :], (*batch, max(lags, 1), actions)),
        xp.zeros((*batch, actions)),
        xp.zeros(batch, dtype=bool),
        xp.ones(batch) * (action is None),
    )


def step(
    parameters: Parameters, memory: Memory, observation: Array, noise: Array = 0.0
) -> tuple[Memory, Array]:
    """The action for the readings and then any setpoints. `noise` is added to its level."""
    frame, weights = parameters
    xp = observation.__array_namespace__()
    now, misses = scaled(frame, observation), errors(frame, observation)
    past = xp.where(memory.started[..., None, None], memory.readings, now[..., None, :])
    level = law(parameters, signals(frame, now, misses, past, memory.actions)) + noise
    low, high = _bounds(frame, memory)
    offset = memory.offset
    if frame.tracked.size:
        level = level + offset
        gain, width = integral_shape(weights)
        push = (gain * width * xp.tanh(misses / width)) @ frame.integral
        # Anti-windup: the integral grows only as far as the action can follow it.
        down, up = levels(frame, low) - level, levels(frame, high) - level
        offset = offset + xp.clip(push, xp.minimum(down, 0.0), xp.maximum(up, 0.0))
    action = nearest_choice(frame, xp.clip(actions_at(frame, level), low, high))
    readings, actions = _push(past, now), _push(memory.actions, action)
    return Memory(readings, actions, offset, xp.ones_like(memory.started), memory.opening), action


def guarded_step(
    parameters: Parameters, memory: Memory, observation: Array
) -> tuple[Memory, Array, Array]:
    """`step` as it is deployed: with a status, a safe action and a take-over.

    An observation that is not finite is not remembered, and sends the action to the safe one as
    fast as the rate allows.
    """
    frame, weights = parameters
    xp = observation.__array_namespace__()
    now, misses = scaled(frame, observation), errors(frame, observation)
    centre, scale = (xp.concat([a, xp.take(a, frame.tracked)]) for a in (frame.centre, frame.scale))
    fine = xp.all(xp.abs(observation - centre) < ABSURD * scale, axis=-1)
    inside = xp.all((now >= frame.known[0, :]) & (now <= frame.known[1, :]), axis=-1)

    offset = memory.offset
    if frame.tracked.size:
        # At a take-over, the integral starts at what would hold the action if there were no error.
        still = xp.zeros_like(memory.readings) + now[..., None, :]
        resting = law(parameters, signals(frame, now, 0 * misses, still, memory.actions))
        taking = ~memory.started & (memory.opening == 0)
        held = levels(frame, memory.actions[..., 0, :]) - resting
        offset = xp.where(taking[..., None], held, offset)
    rate = xp.minimum(frame.rate, memory.opening[..., None] * (frame.high - frame.low))
    eased = Parameters(frame._replace(rate=rate), weights)
    new, action = step(eased, memory._replace(offset=offset), observation)

    action = xp.where(fine[..., None], action, xp.clip(frame.safe, *_bounds(frame, memory)))
    kept = Memory(
        xp.where(fine[..., None, None], new.readings, memory.readings),
        _push(memory.actions, action),
        xp.where(fine[..., None], new.offset, memory.offset),
        memory.started | fine,
        xp.minimum(2 * memory.opening + FIRST_OPENING, 1.0),
    )
    return kept, action, xp.where(fine, xp.where(inside, xp.asarray(FINE), OUTSIDE), NOT_FINITE)


def scaled(frame: Frame, observation: Array) -> Array:
    """The readings. An angle gives its sine in its own place, and its cosine at the end."""
    offset = observation[..., : frame.centre.size] - frame.centre
    if frame.angles.size == 0:
        return offset / frame.scale
    xp = observation.__array_namespace__()
    wraps = xp.any(xp.arange(frame.centre.size)[:, None] == frame.angles, axis=1)
    cosines = xp.cos(xp.take(offset, frame.angles, axis=-1)) - 1
    return xp.concat([xp.where(wraps, xp.sin(offset), offset) / frame.scale, cosines], axis=-1)


def levels(frame: Frame, action: Array) -> Array:
    return (2 * action - frame.high - frame.low) / (frame.high - frame.low)


def actions_at(frame: Frame, level: Array) -> Array:
    return (frame.high + frame.low) / 2 + (frame.high - frame.low) / 2 * level


def signals(frame: Frame, now: Array, errors: Array, past: Array, past_actions: Array) -> Array:
    """The scaled readings, the errors, each past reading less the present one, each past level."""
    xp = now.__array_namespace__()
    parts = [now, errors]
    if frame.lags.size:
        history = (past - now[..., None, :], levels(frame, past_actions))
        parts += [xp.reshape(part, (*now.shape[:-1], -1)) for part in history]
    return xp.concat(parts, axis=-1)


def errors(frame: Frame, observation: Array) -> Array:
    """Each setpoint less its reading, scaled. An angle goes the short way round."""
    xp = observation.__array_namespace__()
    if frame.tracked.size == 0:
        return observation[..., :0]
    misses = observation[..., frame.centre.size :] - xp.take(observation, frame.tracked, axis=-1)
    if frame.angles.size:
        wraps = xp.any(frame.tracked[:, None] == frame.angles, axis=1)
        misses = xp.where(wraps, wrap(misses), misses)
    return misses / xp.take(frame.scale, frame.tracked)


def integral_shape(weights: Weights) -> tuple[Array, Array]:
    """The integral's gain, and the error at which it levels off."""
    xp = weights.integral.__array_namespace__()
    gain, width = (xp.clip(weights.integral[i, :], *INTEGRAL_LOGS[i]) for i in range(2))
    return xp.exp(gain), xp.exp(width)


def features(frame: Frame, signals: Array) -> Array:
    return signals @ frame.blend if frame.blend.size else signals


def law(parameters: Parameters, signals: Array) -> Array:
    """The action's level, before the integral and the limits."""
    frame, level = parameters.frame, outputs(parameters, signals)
    if level.shape[-1] > frame.low.size:  # a score for each choice, and not a level for each action
        return levels(frame, _best(frame, level))
    xp = signals.__array_namespace__()
    return xp.where(frame.smooth, xp.tanh(level), level)


def outputs(parameters: Parameters, signals: Array) -> Array:
    """Of the last layer."""
    frame, (hidden, output, _) = parameters
    xp = signals.__array_namespace__()
    inputs = features(frame, signals)
    count = inputs.shape[-1]
    level = _times(inputs, output.weight[:count, :]) + output.bias
    if hidden:
        for layer in hidden:
            inputs = xp.tanh(_times(inputs, layer.weight) + layer.bias)
        level = level + _times(inputs, output.weight[count:, :])
    return level


def _times(inputs: Array, weight: Array) -> Array:
    """Under `vmap`, a sum of products is quicker than thousands of tiny matrix products."""
    if inputs.ndim > 1 or weight.size > 64 or isinstance(inputs, np.ndarray):
        return inputs @ weight
    return inputs.__array_namespace__().sum(inputs[:, None] * weight, axis=0)


def nearest_choice(frame: Frame, action: Array) -> Array:
    if frame.choices.size == 0:
        return action
    xp = action.__array_namespace__()
    apart = xp.abs(action[..., None, :] - frame.choices) / (frame.high - frame.low)
    distances = xp.sum(xp.where(frame.discrete, apart, 0.0), axis=-1)
    return xp.where(frame.discrete, _best(frame, -distances), action)


def _best(frame: Frame, scores: Array) -> Array:
    """The choice with the highest score; of equals, the first."""
    xp = scores.__array_namespace__()
    chosen = xp.argmax(scores, axis=-1)[..., None] == xp.arange(frame.choices.shape[0])
    return xp.sum(xp.where(chosen[..., None], frame.choices, 0.0), axis=-2)


def _bounds(frame: Frame, memory: Memory) -> tuple[Array, Array]:
    """What the limits and the rate allow in this step."""
    xp, last = memory.actions.__array_namespace__(), memory.actions[..., 0, :]
    return xp.maximum(frame.low, last - frame.rate), xp.minimum(frame.high, last + frame.rate)


def _push(past: Array, newest: Array) -> Array:
    xp = newest.__array_namespace__()
    return xp.concat([newest[..., None, :], past], axis=-2)[..., :-1, :]

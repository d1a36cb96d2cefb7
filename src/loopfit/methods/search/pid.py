"""A PID's gains as a vector to search. Each may lie decades from the first guess."""

import numpy as np

from loopfit.controller.gains import ZOOM, Gains, from_gains, pid_frame, pid_gains
from loopfit.controller.pipeline import Frame, Parameters

# With no better guess, in steps.
INTEGRAL_TIME, DERIVATIVE_TIME = 50.0, 1.0
MOST_LOG = 12.0


class Pid:
    """For each loop, asinh of the gain and the logs of 1/Ti and Td; then each action's bias.

    So the gain may change its sign, and the three terms always share one.
    """

    def __init__(self, frame: Frame, first: Gains | None = None) -> None:
        """On a `pid_frame`."""
        self._frame, loops = frame, len(frame.tracked)
        self._middle, self._half = (frame.high + frame.low) / 2, (frame.high - frame.low) / 2
        self._unit = 0.2 * self._half[:loops] * ZOOM / frame.scale[frame.tracked]
        if first is None:
            times = np.repeat([1 / INTEGRAL_TIME, DERIVATIVE_TIME], loops)
            self.first = np.r_[np.zeros(loops), np.log(times), 0 * self._half]
        else:
            ratios = np.abs(first[1:3]) / (np.abs(first.proportional) + 1e-30)
            self.first = np.r_[
                np.arcsinh(first.proportional / self._unit),
                np.log(ratios.ravel() + 1e-30).clip(-MOST_LOG),
                4 * (first.bias - self._middle) / self._half,
            ]

    @classmethod
    def at(cls, parameters: Parameters) -> "Pid":
        """From a PID's own gains, or from none on any other controller's frame."""
        gains = pid_gains(parameters)
        return cls(parameters.frame, gains) if gains else cls(pid_frame(parameters.frame))

    def __call__(self, vectors: np.ndarray) -> Parameters:
        edges = len(self._unit) * np.arange(1, 4)
        gain, reset, lead, bias = np.split(vectors.clip(-MOST_LOG, MOST_LOG), edges, axis=-1)
        gain, bias = self._unit * np.sinh(gain), self._middle + self._half * bias / 4
        return from_gains(self._frame, Gains(gain, gain * np.exp(reset), gain * np.exp(lead), bias))

"""A controller's numbers in single precision."""

from typing import Any

import numpy as np

from loopfit.controller import Controller, file
from loopfit.controller.pipeline import Parameters
from loopfit.errors import InputError

# Far enough below single precision's largest number that no sum of products reaches it.
LARGEST = 1e20


def in_single(controller: Controller) -> Parameters:
    """Limits and rates are rounded inward, so that they still hold."""
    tensors = file.to_tensors(controller.parameters)
    if max(np.abs(array).max(initial=0) for array in tensors.values()) > LARGEST:
        raise InputError(
            f"The controller holds numbers beyond {LARGEST:g}, too large for single precision. "
            "Learn it from a log in other units."
        )
    rounded = {k: a.astype(np.float32) if a.dtype == float else a for k, a in tensors.items()}
    exact, (frame, weights) = controller.parameters.frame, file.from_tensors(rounded)
    low, high = -_at_most(-exact.low), _at_most(exact.high)
    # A rate that spans the limits must go on doing so.
    rate = np.where(exact.rate < exact.high - exact.low, _at_most(exact.rate), 2 * (high - low))
    safe, choices = (np.clip(actions, low, high) for actions in (frame.safe, frame.choices))
    frame = frame._replace(choices=choices)
    return Parameters(frame._replace(low=low, high=high, rate=rate, safe=safe), weights)


def _at_most(values: np.ndarray) -> Any:
    nearest = values.astype(np.float32)
    return np.where(nearest > values, np.nextafter(nearest, np.float32(-np.inf)), nearest)

"""Optax's first-order rules by name, as steps uphill on a NumPy vector."""

from typing import Any

import jax
import numpy as np
import optax

from loopfit.methods.weights import fresh_moments

# At a step size of 1. Momentum's is divided by the ten steps that it adds up.
OPTIMISERS = {
    "sgd": optax.sgd(1.0),
    "momentum": optax.sgd(0.1, momentum=0.9),
    "nesterov": optax.sgd(0.1, momentum=0.9, nesterov=True),
    "rmsprop": optax.rmsprop(1.0),
    "adam": optax.adam(1.0),
}


def first_moments(name: str, vector: np.ndarray) -> Any:
    return fresh_moments(OPTIMISERS[name], np.float32(vector))


def uphill(name: str, slope: np.ndarray, moments: Any) -> tuple[np.ndarray, Any]:
    """The move at a step size of 1, and the new moments."""
    return jax.device_get(_update(name, np.float32(slope), moments))


@jax.jit(static_argnums=0)
def _update(name: str, slope: Any, moments: Any) -> Any:
    return OPTIMISERS[name].update(-slope, moments)

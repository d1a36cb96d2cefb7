"""Path-wise importance sampling: G(PO)MDP on a log, reweighted to the policy at hand.

A reward at step t is weighted by the product of pi / beta over the steps up to t, normalised over
the episodes. A log does not record beta, so it is fitted: a linear law plus Gaussian noise.
"""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from loopfit.compiling import QUICK, jit
from loopfit.controller import pipeline
from loopfit.controller.pipeline import Frame, Weights
from loopfit.methods.gradient.likelihood import Steps, log_density
from loopfit.methods.simulator import Rows
from loopfit.methods.weights import fresh_moments, single

CHUNK = 50
MOST_ROWS = 20_000

_ADAM = optax.scale_by_adam()


def paths(frame: Frame, rows: Rows, length: int, discount: float) -> tuple[Steps, Any, Any]:
    """The log in pieces of `length` steps, credited with their own discounted rewards; the log
    density of each action under the fitted behaviour; and that behaviour's spread.
    """
    rows = rows.take(np.arange(min(rows.size, MOST_ROWS)))
    signals, levels = rows.signals(frame), pipeline.levels(frame, rows.actions)
    inputs = np.c_[signals, np.ones(rows.size)]
    misses = levels - inputs @ np.linalg.lstsq(inputs, levels)[0]
    spread, places = misses.std(axis=0) + 1e-3, rows.ages % length
    at = (np.cumsum(places == 0) - 1, places)

    def laid(column: np.ndarray) -> np.ndarray:
        table = np.zeros((at[0][-1] + 1, places.max() + 1, *column.shape[1:]), np.float32)
        table[at] = column
        return table

    columns = (signals, levels, rows.rewards * discount**places, np.ones(rows.size))
    return Steps(*map(laid, columns)), laid(-0.5 * np.sum((misses / spread) ** 2, axis=1)), spread


def estimate(frame: Frame, weights: Weights, steps: Steps, behaviour: Any, spread: Any) -> Array:
    """The return. Its gradient is G(PO)MDP's, with the weighted mean reward as the baseline."""
    logs = steps.running * (log_density(frame, weights, steps, spread) - behaviour)
    return jnp.sum(jax.nn.softmax(jnp.cumsum(logs, axis=1), axis=0) * steps.credits)


def train(
    frame: Frame, weights: Weights, logged: tuple[Steps, Any, Any], updates: int, step_size: float
) -> Iterator[tuple[int, Weights]]:
    """Yields the updates just made and the weights so far."""
    state, logged = (single(weights), fresh_moments(_ADAM, single(weights))), jax.device_put(logged)
    for _ in range(0, updates, CHUNK):
        state = _advance(frame, state, logged, step_size)
        yield CHUNK, jax.device_get(state[0])


@jit(QUICK)
def _advance(frame: Frame, state: Any, logged: Any, step_size: float) -> Any:
    def update(_: Array, state: Any) -> Any:
        slope = jax.grad(estimate, 1)(frame, state[0], *logged)
        moves, moments = _ADAM.update(slope, state[1])
        return optax.tree.add_scale(state[0], step_size, moves), moments

    return jax.lax.fori_loop(0, CHUNK, update, state)

"""Climbing NOPG's gradient with Adam."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from jax import Array

from loopfit.controller.pipeline import Frame, Weights
from loopfit.devices import accelerator, on
from loopfit.methods.nopg.gradient import Policy, Solution, gradient
from loopfit.methods.nopg.support import LEAST_ACCELERATED, Support
from loopfit.methods.weights import fresh_moments

SWEEPS = 3
FIRST_SWEEPS = 50
SAMPLES = 8  # of a stochastic policy's action, for each state
# The rows that are updated between two reports: about a tenth of a second.
CHUNK = 300_000

_ADAM = optax.adam(0.01)


class _Training(NamedTuple):
    policy: Policy
    moments: Any
    solution: Solution


def train(
    frame: Frame, weights: Weights, support: Support, updates: int, noise_seed: int | None = None
) -> Iterator[tuple[int, Weights]]:
    """Yields the updates just made and the weights so far. With a `noise_seed`, this is NOPG-S."""
    policy = Policy(weights, np.full(len(frame.low), np.log(0.3)))
    solution = Solution(support.rewards, support.origins)
    training = _Training(policy, fresh_moments(_ADAM, policy), solution)
    device = accelerator(support.rewards.size, LEAST_ACCELERATED)
    frame, support, training = jax.device_put((frame, support, training), device)
    chunk = max(1, CHUNK * (30 if device else 1) // support.rewards.size)
    for done in range(0, updates, chunk):
        until = min(done + chunk, updates)
        with on(device):
            training = _advance(frame, support, training, done, until, noise_seed)
        yield until - done, jax.device_get(training.policy.weights)


@jax.jit
def _advance(
    frame: Frame, support: Support, training: _Training, done: int, until: int, seed: int | None
) -> _Training:
    def update(count: Array, old: _Training) -> _Training:
        draws = None
        if seed is not None:
            key = jax.random.fold_in(jax.random.key(seed), count)
            draws = jax.random.normal(key, (SAMPLES, len(frame.low)))
        sweeps = jax.numpy.where(count == 0, FIRST_SWEEPS, SWEEPS)
        slope, solution = gradient(frame, old.policy, support, old.solution, sweeps, draws)
        steps, moments = _ADAM.update(slope, old.moments)
        return _Training(optax.tree.sub(old.policy, steps), moments, solution)

    return jax.lax.fori_loop(done, until, update, training)

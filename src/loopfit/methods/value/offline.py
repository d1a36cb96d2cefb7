"""QRC on fixed transitions."""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax import Array

from loopfit.compiling import NARROW, jit
from loopfit.methods.value.control import Batch, Learner
from loopfit.methods.value.network import Critic

BATCH, CHUNK = 64, 2000


def fit_values(
    learner: Learner, data: Batch, choices: int, updates: int, rng: np.random.Generator
) -> Iterator[tuple[int, Critic]]:
    """Yields the updates just made and the values so far. The step size falls to nothing."""
    agent = learner.begin(data.inputs.shape[1], choices, rng)
    count, placed = len(data.rewards), jax.device_put(data)
    for done in range(0, updates, CHUNK):
        rows = rng.integers(count, size=(CHUNK, BATCH), dtype=np.int32)
        paces = np.clip(3 * (1 - np.arange(done, done + CHUNK) / updates), 0, 1)
        agent = _advance(learner, agent, placed, rows, paces)
        yield min(CHUNK, updates - done), agent[0]


@jit(NARROW, static_argnums=0)
def _advance(learner: Learner, agent: Any, data: Batch, rows: Array, paces: Array) -> Any:
    def update(agent: tuple[Critic, Any], draw: tuple[Array, Array]) -> tuple[Any, None]:
        return learner.update(*agent, Batch(*(column[draw[0]] for column in data)), draw[1]), None

    return jax.lax.scan(update, agent, (rows, paces))[0]

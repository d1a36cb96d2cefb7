"""A controller on a plant. Written for one run; callers add `vmap`."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from loopfit.controller import pipeline
from loopfit.controller.pipeline import Frame, Memory, Parameters, Weights
from loopfit.plants.base import Plant

MOST_ECHO = 0.8


class Run(NamedTuple):
    """One row a step. Once the task has ended, `running` is false and rewards are 0."""

    states: Any
    actions: Array
    rewards: Array
    running: Array


class _Loop(NamedTuple):
    state: Any
    memory: Memory
    running: Array


def rollout(plant: Plant, parameters: Parameters, start: Any, key: Array, steps: int) -> Run:
    def advance(loop: _Loop, t: Array) -> tuple[_Loop, Run]:
        return _advance(plant, parameters, loop, jax.random.fold_in(key, t))

    return jax.lax.scan(advance, _begin(parameters.frame, start), jnp.arange(steps))[1]


class Objective(NamedTuple):
    """What policy search maximises: a weighted sum of rewards, averaged over starts."""

    plant: Plant
    frame: Frame
    step_weights: Any
    pool: Any  # of the plant's start states
    steps: Any = None  # ends the runs early with nothing new to compile, but has no gradient
    echoes: Any = None  # [frequencies, features, actions]: how past actions come back in features

    def __call__(self, weights: Weights, starts: Any, key: Array) -> Array:
        parameters, step_weights = Parameters(self.frame, weights), jnp.asarray(self.step_weights)
        steps = len(step_weights) if self.steps is None else self.steps

        def total(start: Any, key: Array) -> Array:
            def advance(t: Array, carry: tuple[_Loop, Array]) -> tuple[_Loop, Array]:
                loop, row = _advance(self.plant, parameters, carry[0], jax.random.fold_in(key, t))
                return loop, carry[1] + step_weights[t] * row.rewards

            return jax.lax.fori_loop(0, steps, advance, (_begin(self.frame, start), 0.0))[1]

        keys = jax.random.split(key, len(jax.tree.leaves(starts)[0]))
        mean = jax.vmap(total)(starts, keys).mean()
        if self.echoes is None:
            return mean
        # A law that feeds its own actions back at a gain of 1 oscillates by itself. The plant may
        # hide that, until a limit is reached.
        gains = jnp.sum(self.echoes * weights.output.weight[: self.echoes.shape[1]], axis=1)
        return mean - jax.lax.stop_gradient(abs(mean)) * jnp.maximum(gains.max() - MOST_ECHO, 0)

    def enough(self, starts: int) -> int:
        """As many starts as are worth `starts` runs of 200 steps: long runs need fewer."""
        return starts // 2 ** int(np.clip(np.log2(len(self.step_weights) / 200), 0, 2))

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Any, np.ndarray]:
        """Starts from the pool, and a key for the runs. NumPy does it with nothing to compile."""
        rows = rng.choice(len(jax.tree.leaves(self.pool)[0]), count, replace=False)
        starts = jax.tree.map(lambda array: array[rows], self.pool)
        return starts, rng.integers(2**32, size=2, dtype=np.uint32)

    def placed(self) -> "Objective":
        """On the device and without the pool, to pass to a compiled function many times."""
        return jax.device_put(self._replace(pool=None))


def _begin(frame: Frame, start: Any) -> _Loop:
    return _Loop(start, pipeline.fresh_memory(frame), jnp.array(True))


def _advance(plant: Plant, parameters: Parameters, loop: _Loop, key: Array) -> tuple[_Loop, Run]:
    sensor_key, step_key = jax.random.split(key)
    memory, action = pipeline.step(parameters, loop.memory, plant.observe(loop.state, sensor_key))
    after, reward, terminated = plant.step(loop.state, action, step_key)
    row = Run(loop.state, action, jnp.where(loop.running, reward, 0.0), loop.running)
    return _Loop(after, memory, loop.running & ~terminated), row

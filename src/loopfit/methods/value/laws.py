"""What can be judged: a controller's parameters, or the user's own code."""

from collections.abc import Callable
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from loopfit.compiling import NARROW, jit
from loopfit.controller import pipeline
from loopfit.controller.pipeline import Parameters
from loopfit.methods.value.survey import Runs
from loopfit.models.plant import Model, ModelState
from loopfit.rollout import Run, rollout


class Foreign(Protocol):
    """Code that JAX cannot trace."""

    @property
    def remembers(self) -> bool: ...

    def start(self, batch: int) -> Callable[[np.ndarray], np.ndarray]: ...


Law = Parameters | Foreign


def remembers(law: Law) -> bool:
    """Whether an action may depend on more than the present observation."""
    if not isinstance(law, Parameters):
        return law.remembers
    frame = law.frame
    return bool(
        frame.lags.size or frame.tracked.size or np.any(frame.rate < frame.high - frame.low)
    )


def first_actions(law: Law, observations: np.ndarray) -> np.ndarray:
    """With fresh memory, and no bound on the rate."""
    if not isinstance(law, Parameters):
        return law.start(len(observations))(observations)
    frame = law.frame._replace(rate=law.frame.high - law.frame.low)
    memory = pipeline.fresh_memory(frame, observations.shape[:1])
    return pipeline.step(Parameters(frame, law.weights), memory, observations)[1]


def run_on_rivals(rivals: Model, law: Law, starts: ModelState, places: Any, steps: int) -> Runs:
    """From each start on each rival. `places`, [rivals, starts], picks each run's noise."""
    if isinstance(law, Parameters):
        return _compiled(rivals, law, starts, places, steps)
    rivals, act, rows = jax.device_put(rivals), law.start(places.size), []
    states = jax.tree.map(lambda a: np.broadcast_to(a, (len(places), *a.shape)), starts)
    states, running = states._replace(place=places), np.ones(places.shape, dtype=bool)
    for _ in range(steps):
        observations = np.reshape(_observe(rivals, states), (places.size, -1))
        actions = act(observations).reshape(*places.shape, -1)
        states, running, row = _step(rivals, states, actions, running)
        rows.append(row)
    return Runs(*(np.stack(column, axis=2) for column in zip(*rows, strict=True)))


def _kept(model: Model, run: Run) -> Runs:
    disturbances = model.disturbances[run.states.place % len(model.disturbances)]
    drives = jnp.concatenate([run.actions, disturbances], axis=-1)
    states = run.states.state[..., : model.dynamics.lags.order * len(model.coordinates.centre)]
    return Runs(states, drives, run.rewards, run.running, run.states.stopped)


@jit(NARROW, static_argnames="steps")
def _compiled(
    rivals: Model, parameters: Parameters, starts: ModelState, places: Array, steps: int
) -> Runs:
    def one(model: Model, start: ModelState, place: Array) -> Runs:
        start = start._replace(place=place)
        return _kept(model, rollout(model, parameters, start, jax.random.key(0), steps))

    return jax.lax.map(
        lambda each: jax.vmap(one, (None, 0, 0))(each[0], starts, each[1]), (rivals, places)
    )


@jit(NARROW)
def _observe(rivals: Model, states: ModelState) -> Array:
    def one(model: Model, state: ModelState) -> Array:
        return model.observe(state, jax.random.key(0))

    return jax.vmap(jax.vmap(one, (None, 0)))(rivals, states)


@jit(NARROW)
def _step(rivals: Model, states: ModelState, actions: Array, running: Array) -> Any:
    def one(model: Model, state: ModelState, action: Array, running: Array) -> Any:
        after, reward, ended = model.step(state, action, jax.random.key(0))
        row = Run(state, action, jnp.where(running, reward, 0.0), running)
        return after, running & ~ended, _kept(model, row)

    return jax.vmap(jax.vmap(one, (None, 0, 0, 0)))(rivals, states, actions, running)

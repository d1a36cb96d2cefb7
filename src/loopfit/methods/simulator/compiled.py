"""Whole episodes of a pure plant, in one compiled loop. A seed gives the episode that it gives
a step at a time.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from loopfit.compiling import NARROW, jit
from loopfit.controller import pipeline
from loopfit.controller.pipeline import Memory, Parameters
from loopfit.drive import not_finite
from loopfit.methods.search.forms import POPULATION_AXES
from loopfit.methods.simulator.played import RUNAWAY, Played
from loopfit.methods.simulator.stepped import Order
from loopfit.plants.base import Plant
from loopfit.plants.episodes import Packed, advance, begin
from loopfit.plants.wiring import Wiring


class _Run(NamedTuple):
    state: Any
    key: Array
    reading: Array
    memory: Memory
    running: Array
    terminated: Array
    length: Array
    total: Array


def play(packed: Packed, order: Order, horizon: int) -> Played:
    """`horizon` is the most that any order asks for, so that all share one compiled loop."""
    parameters, wiring, seeds, steps, noise = order
    kicks = np.zeros((horizon, len(seeds), len(parameters.frame.low)), np.float32)
    if noise is not None:
        kicks[:steps] = noise[:, :steps].swapaxes(0, 1)
    *columns, lengths, ended = jax.device_get(
        _play(wiring, packed, parameters, np.uint32(seeds), steps, kicks)
    )
    readings, actions, rewards = (
        np.asarray(column[: lengths.max() + extra].swapaxes(0, 1), float)
        for column, extra in zip(columns, (1, 0, 0), strict=True)
    )
    played = Played(wiring.observation(readings), actions, rewards, lengths, ended)
    fine = np.isfinite(readings[:, 1:]).all(axis=2) & np.isfinite(rewards)
    for episode, t in np.argwhere(played.running & ~fine):
        raise not_finite(t, readings[episode, t], actions[episode, t])
    return played


def score(
    packed: Packed, wiring: Wiring, population: Parameters, seeds: np.ndarray, steps: int
) -> tuple[np.ndarray, np.ndarray]:
    """[candidates, seeds]: the returns, NaN where the plant broke down, and the lengths."""
    return jax.device_get(_score(wiring, packed, population, np.uint32(seeds), steps))


@jit(NARROW, static_argnums=0)
def _play(
    wiring: Wiring,
    packed: Packed,
    parameters: Parameters,
    seeds: Array,
    steps: int,
    noise: Array,
) -> Any:
    start, step = _functions(packed.plant, wiring, steps)
    runs = jax.vmap(start, (None, 0))(parameters, seeds)
    readings = jnp.repeat(runs.reading[None], len(noise) + 1, axis=0)

    def body(t: Array, runs: _Run, kept: Any) -> tuple[_Run, Any]:
        runs, action, reward = jax.vmap(step, (None, 0, 0))(parameters, runs, noise[t])
        rows = zip(kept, (t + 1, t, t), (runs.reading, action, reward), strict=True)
        return runs, tuple(column.at[at].set(row) for column, at, row in rows)

    runs, kept = _until_all_end(body, runs, (readings, 0 * noise, 0 * noise[..., 0]), steps)
    return *kept, runs.length, runs.terminated


@jit(NARROW, static_argnums=0)
def _score(wiring: Wiring, packed: Packed, population: Parameters, seeds: Array, steps: int) -> Any:
    start, step = _functions(packed.plant, wiring, steps)
    runs = jax.vmap(jax.vmap(start, (POPULATION_AXES, None)), (None, 0))(population, seeds)

    def body(t: Array, runs: _Run, _: None) -> tuple[_Run, None]:
        each = jax.vmap(lambda parameters, run: step(parameters, run, 0.0)[0], (POPULATION_AXES, 0))
        return jax.vmap(each, (None, 0))(population, runs), None

    runs = _until_all_end(body, runs, None, steps)[0]
    return jnp.where(jnp.isfinite(runs.reading).all(-1), runs.total, jnp.nan).T, runs.length.T


def _functions(plant: Plant, wiring: Wiring, steps: int) -> tuple[Callable, Callable]:
    """The start and the step of one run."""
    spec = plant.spec

    def start(parameters: Parameters, seed: Array) -> _Run:
        memory, zero = pipeline.fresh_memory(parameters.frame), jnp.zeros((), int)
        state, key, reading = begin(plant, seed)
        return _Run(
            state, key, reading.astype(float), memory, zero == 0, zero > 0, zero, 0.0 * zero
        )

    def step(parameters: Parameters, run: _Run, noise: Any) -> tuple[_Run, Array, Array]:
        seen = wiring.observation(run.reading)
        memory, action = pipeline.step(parameters, run.memory, seen, noise)
        applied = jnp.clip(wiring.action(action), np.array(spec.low), np.array(spec.high))
        applied = jnp.round(applied) if spec.discrete else applied
        state, key, reading, reward, ended = advance(plant, run.state, run.key, applied)
        ended, within = jnp.asarray(ended, bool), jnp.all(jnp.abs(reading) <= RUNAWAY)
        reward = jnp.where(within, reward, jnp.minimum(reward, reward * (steps - run.length)))
        reward = jnp.where(run.running, reward, 0.0)
        after = _Run(
            jax.tree.map(lambda new, old: jnp.asarray(new, old.dtype), state, run.state),
            key,
            jnp.where(run.running, reading, run.reading),
            memory,
            run.running & ~ended & within,
            run.terminated | (run.running & ended),
            run.length + run.running,
            run.total + reward,
        )
        return after, wiring.unwired(applied), reward

    return start, step


def _until_all_end(body: Callable, runs: _Run, kept: Any, steps: int) -> tuple[_Run, Any]:
    def onward(loop: Any) -> Any:
        return loop[0] + 1, *body(*loop)

    first = (0, runs, kept)
    return jax.lax.while_loop(lambda a: (a[0] < steps) & a[1].running.any(), onward, first)[1:]

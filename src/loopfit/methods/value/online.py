"""QRC on a running plant: a replay of recent steps, and one update after each step."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from loopfit.compiling import NARROW, jit
from loopfit.controller import pipeline
from loopfit.controller.pipeline import Frame
from loopfit.methods.value.control import BATCH, Batch, Learner
from loopfit.methods.value.network import Critic
from loopfit.plants.base import Plant
from loopfit.plants.episodes import Episodes, PlantEpisodes

REPLAY, EXPLORATION, CHUNK = 4000, 0.1, 500
AVERAGING = 0.25


class Setting(NamedTuple):
    frame: Frame
    discount: Any
    reward_scale: Any
    horizon: Any  # an episode is cut here, which is no ending


class Stretch(NamedTuple):
    """The values after some steps, and each of those steps."""

    critic: Critic
    rewards: np.ndarray
    last: np.ndarray  # of its episode


class _Agent(NamedTuple):
    critic: Critic
    moments: Any
    replay: Any  # [REPLAY, the columns of a Batch side by side]
    count: Any


def explore(
    learner: Learner, episodes: Episodes, setting: Setting, steps: int, rng: np.random.Generator
) -> Iterator[Stretch]:
    """Takes exactly `steps` steps. A pure plant runs inside the compiled loop."""
    inputs = setting.frame.feature_count
    first = learner.begin(inputs, len(setting.frame.choices), rng)
    agent = _Agent(*first, np.zeros((REPLAY, 2 * inputs + 3), np.float32), np.int32(0))
    run = _inside if isinstance(episodes, PlantEpisodes) else _outside
    # Each step's draws: whether to explore, which choice, and the rows of its batch.
    draws = (
        rng.random((min(CHUNK, steps - done), 2 + BATCH), np.float32)
        for done in range(0, steps, CHUNK)
    )
    average = None
    for stretch in run(learner, episodes, jax.device_put(setting), agent, draws, rng):
        # The greedy choice swings from one update to the next, and far less for averaged weights.
        latest = jax.device_get(stretch.critic)
        average = jax.tree.map(lambda a, b: a + AVERAGING * (b - a), average or latest, latest)
        yield stretch._replace(critic=average)


def _choose(agent: _Agent, frame: Frame, reading: Array, draw: Array) -> Array:
    values = agent.critic.values(pipeline.scaled(frame, reading))
    return jnp.where(draw[0] < EXPLORATION, (draw[1] * len(values)).astype(int), values.argmax())


def _learn(learner: Learner, agent: _Agent, setting: Setting, step: Any, draw: Array) -> _Agent:
    reading, choice, reward, ended, after = step
    now, then = (pipeline.scaled(setting.frame, each) for each in (reading, after))
    facts = jnp.stack([choice, reward / setting.reward_scale, setting.discount * ~ended])
    replay = agent.replay.at[agent.count % REPLAY].set(jnp.concatenate([now, facts, then]))
    rows = replay[(draw[2:] * jnp.minimum(agent.count + 1, REPLAY)).astype(int)]
    before, (choices, rewards, discounts), later = (
        rows[:, : len(now)],
        rows[:, len(now) : -len(now)].T,
        rows[:, -len(now) :],
    )
    batch = Batch(before, choices, rewards, discounts, later)
    critic, moments = learner.update(agent.critic, agent.moments, batch)
    return _Agent(critic, moments, replay, agent.count + 1)


def _inside(
    learner: Learner,
    episodes: Any,
    setting: Setting,
    agent: _Agent,
    draws: Iterator[np.ndarray],
    rng: np.random.Generator,
) -> Iterator[Stretch]:
    plant, key = episodes.plant, rng.integers(2**32, size=2, dtype=np.uint32)
    loop = (agent, *_begin(plant, key))
    for chunk in draws:
        key = rng.integers(2**32, size=2, dtype=np.uint32)
        padded = np.pad(chunk, ((0, CHUNK - len(chunk)), (0, 0)))
        loop, rewards, last = _advance(learner, plant, setting, loop, padded, len(chunk), key)
        yield Stretch(loop[0].critic, *(np.asarray(a)[: len(chunk)] for a in (rewards, last)))


@jax.jit
def _begin(plant: Plant, key: Array) -> tuple[Any, Array, Array]:
    start_key, sensor_key = jax.random.split(key)
    state = plant.reset(start_key)
    return state, plant.observe(state, sensor_key), jnp.zeros((), int)


@jit(NARROW, static_argnums=0)
def _advance(
    learner: Learner,
    plant: Plant,
    setting: Setting,
    loop: Any,
    draws: Array,
    count: int,
    key: Array,
) -> Any:
    keys = jax.random.split(key, (CHUNK, 2))
    restarts = jax.vmap(_begin, (None, 0))(plant, jax.random.split(keys[0, 0], CHUNK))

    def advance(t: Array, carry: Any) -> Any:
        (agent, state, reading, age), rewards, lasts = carry
        choice = _choose(agent, setting.frame, reading, draws[t])
        state, reward, ended = plant.step(state, setting.frame.choices[choice], keys[t, 0])
        after = plant.observe(state, keys[t, 1])
        agent = _learn(learner, agent, setting, (reading, choice, reward, ended, after), draws[t])
        last = ended | (age + 1 >= setting.horizon)
        going = jax.tree.map(
            lambda a, b: jnp.where(last, a[t], b), restarts, (state, after, age + 1)
        )
        return (agent, *going), rewards.at[t].set(reward), lasts.at[t].set(last)

    return jax.lax.fori_loop(0, count, advance, (loop, jnp.zeros(CHUNK), jnp.zeros(CHUNK, bool)))


def _outside(
    learner: Learner,
    episodes: Episodes,
    setting: Setting,
    agent: _Agent,
    draws: Iterator[np.ndarray],
    rng: np.random.Generator,
) -> Iterator[Stretch]:
    actions, horizon, age = np.asarray(setting.frame.choices, float), int(setting.horizon), 0
    for chunk in draws:
        rewards, lasts = np.zeros(len(chunk)), np.zeros(len(chunk), dtype=bool)
        for t, draw in enumerate(chunk):
            if age == 0:
                (reading,) = episodes.reset(rng.integers(2**31, size=1))
            choice = int(_choose_alone(agent, setting.frame, reading, draw))
            (after,), (rewards[t],), (ended,), (cut,) = episodes.step(actions[choice, None])
            step = (reading, choice, rewards[t], ended, after)
            agent = _learn_alone(learner, agent, setting, step, draw)
            lasts[t] = ended or cut or age + 1 >= horizon
            reading, age = after, 0 if lasts[t] else age + 1
        yield Stretch(agent.critic, rewards, lasts)


_choose_alone = jax.jit(_choose)
_learn_alone = jit(NARROW, static_argnums=0)(_learn)

"""QRC on a running plant: a replay of recent steps, and one update after each step."""

from collections.abc import Callable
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

REPLAY, EXPLORATION = 4000, 0.1
ROUND, CHUNK, AVERAGED = 500, 1000, 1750  # steps


class Setting(NamedTuple):
    frame: Frame
    discount: Any
    reward_scale: Any
    horizon: Any  # an episode is cut here, which is no ending


class _Agent(NamedTuple):
    critic: Critic
    moments: Any
    replay: Any  # [REPLAY, the columns of a Batch side by side]
    count: Any


class State(NamedTuple):
    agent: _Agent
    # The greedy choice swings from one update to the next, and far less for averaged weights.
    average: Critic


def begin(learner: Learner, frame: Frame, rng: np.random.Generator) -> State:
    critic, moments = learner.begin(frame.feature_count, len(frame.choices), rng)
    replay = np.zeros((REPLAY, 2 * frame.feature_count + 3), np.float32)
    return State(_Agent(critic, moments, replay, np.zeros((), np.int32)), critic)


def explore(
    learner: Learner,
    episodes: Episodes,
    setting: Setting,
    state: State,
    most: int,
    count: Callable[[int], None],
    rng: np.random.Generator,
) -> tuple[State, np.ndarray, np.ndarray]:
    """Whole episodes of ROUND steps or more, but `most` at most. A pure plant runs compiled.

    It gives each step's reward, and whether that step was the last of its episode.
    """
    run = _inside if isinstance(episodes, PlantEpisodes) else _outside
    agent, rewards, lasts = run(learner, episodes, setting, state.agent, most, count, rng)
    share = max(1 - np.exp(-len(rewards) / AVERAGED), len(rewards) / int(agent.count))
    latest = jax.device_get(agent.critic)
    average = jax.tree.map(lambda a, b: a + float(share) * (b - a), state.average, latest)
    return State(agent, average), rewards, lasts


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
    most: int,
    count: Callable[[int], None],
    rng: np.random.Generator,
) -> tuple[_Agent, np.ndarray, np.ndarray]:
    plant, key = episodes.plant, rng.integers(2**32, size=2, dtype=np.uint32)
    loop, rewards, lasts = (agent, *_begin(plant, key)), np.zeros(0), np.zeros(0, bool)
    while len(lasts) < most and not lasts[ROUND - 1 :].any():
        key, draws = rng.integers(2**32, size=2, dtype=np.uint32), _draws(CHUNK, rng)
        bounds = (ROUND - len(lasts), min(CHUNK, most - len(lasts)))
        loop, *facts = _advance(learner, plant, setting, loop, draws, bounds, key)
        made, more, ends = jax.device_get(facts)
        rewards, lasts = np.r_[rewards, more[:made]], np.r_[lasts, ends[:made]]
        count(made)
    return loop[0], rewards, lasts


def _draws(steps: int, rng: np.random.Generator) -> np.ndarray:
    """For each step: whether to explore, which choice, and the rows of its batch."""
    return rng.random((steps, 2 + BATCH), np.float32)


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
    bounds: tuple[int, int],
    key: Array,
) -> Any:
    """Between the bounds on its steps, it stops at the first end of an episode."""
    keys = jax.random.split(key, (CHUNK, 2))
    restarts = jax.vmap(_begin, (None, 0))(plant, jax.random.split(keys[0, 0], CHUNK))

    def goes_on(carry: Any) -> Array:
        _, t, _, lasts = carry
        return (t < bounds[1]) & ~((t >= jnp.maximum(bounds[0], 1)) & lasts[t - 1])

    def advance(carry: Any) -> Any:
        (agent, state, reading, age), t, rewards, lasts = carry
        choice = _choose(agent, setting.frame, reading, draws[t])
        state, reward, ended = plant.step(state, setting.frame.choices[choice], keys[t, 0])
        after = plant.observe(state, keys[t, 1])
        agent = _learn(learner, agent, setting, (reading, choice, reward, ended, after), draws[t])
        last = ended | (age + 1 >= setting.horizon)
        going = jax.tree.map(
            lambda a, b: jnp.where(last, a[t], b), restarts, (state, after, age + 1)
        )
        return (agent, *going), t + 1, rewards.at[t].set(reward), lasts.at[t].set(last)

    return jax.lax.while_loop(goes_on, advance, (loop, 0, jnp.zeros(CHUNK), jnp.zeros(CHUNK, bool)))


def _outside(
    learner: Learner,
    episodes: Episodes,
    setting: Setting,
    agent: _Agent,
    most: int,
    count: Callable[[int], None],
    rng: np.random.Generator,
) -> tuple[_Agent, np.ndarray, np.ndarray]:
    actions, horizon, age = setting.frame.choices, setting.horizon, 0
    setting, running = jax.device_put(setting), np.ones(1, bool)
    rewards, lasts = list[float](), list[bool]()
    while len(lasts) < most and (age or len(lasts) < ROUND):
        if age == 0:
            (reading,) = episodes.reset(rng.integers(2**31, size=1))
        (draw,) = _draws(1, rng)
        choice = int(_choose_alone(agent, setting.frame, reading, draw))
        (after,), (reward,), (ended,), (cut,) = episodes.step(actions[choice, None], running)
        count(1)
        agent = _learn_alone(learner, agent, setting, (reading, choice, reward, ended, after), draw)
        rewards.append(reward)
        lasts.append(ended or cut or age + 1 >= horizon)
        reading, age = after, 0 if lasts[-1] else age + 1
    return agent, np.array(rewards), np.array(lasts)


_choose_alone = jax.jit(_choose)
_learn_alone = jit(NARROW, static_argnums=0)(_learn)

"""An actor-critic on a plant. It learns from earlier episodes while the next ones are played."""

from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np

from loopfit.controller.pipeline import Parameters
from loopfit.jobs.course.probe import collect, reward_size, tame, white
from loopfit.jobs.course.stage import Ground, Round
from loopfit.jobs.train.tuning import Tuning
from loopfit.methods.gradient.actor_critic import ACTOR_CRITICS, CHUNK, ActorCritic, Agent
from loopfit.methods.gradient.replay import Replay
from loopfit.methods.simulator import Rows

NOISE, SPAN = 0.2, 5
ROUND = 200  # steps, at least
# A controller that works waits until the critics have had this many updates, then moves slowly.
WARM_UP, WARM_PACE = 2_000, 0.1
MOST_REWARD = 100.0  # times the usual size; no network can fit a runaway's


class State(NamedTuple):
    agent: Agent
    replay: Replay
    updates: int
    extra: Any = ()


class Replaying:
    """One update for each step. A subclass may learn from another reward."""

    def __init__(
        self, method: str, tuning: Tuning, ground: Ground, start: Parameters | None, steps: int
    ) -> None:
        self.tuning, self.ground, self.start, self.steps = tuning, ground, start, steps
        names = ("hidden", "batch", "step_size")
        given = {name: getattr(tuning, name) for name in names if getattr(tuning, name)}
        self.method: ActorCritic = replace(ACTOR_CRITICS[method], **given)
        # A critic that looks less far ahead prefers a quick gain to lasting the episode.
        usual = np.clip(1 - 4 / ground.simulator.horizon, 0.9, 0.997)
        self.noise, self.discount = white(tuning.noise or NOISE), tuning.discount or float(usual)
        self.span, self.round, self.smooth = SPAN, ROUND, tuning.form != "linear"
        self._unit = reward_size(tame(ground.probe, ground.simulator.horizon))

    def begin(self, rng: np.random.Generator) -> State:
        frame = self.ground.frame._replace(smooth=np.array(self.smooth))
        first = self.start or self.tuning.fresh(frame, self.method.hidden, rng)
        self.frame, probe = first.frame, self.ground.probe
        self.placed = jax.device_put(first.frame)
        most = probe.size + self.round + self.steps // 50 + self.ground.simulator.horizon
        replay = Replay.empty(self.frame, probe.size + self.steps, most)
        return State(self.method.begin(first, rng), self.remember(replay, probe), 0)

    def advance(self, state: State, rng: np.random.Generator) -> Round | None:
        if self.ground.simulator.left == 0:
            return None
        acting = Parameters(self.frame, jax.device_get(state.agent.actor))
        state = self.learn(state, rng)
        least, length = self.lengths(state)
        rows = collect(self.ground.simulator, acting, self.noise, least, rng, length)
        state = state._replace(replay=self.remember(state.replay, rows))
        if self.ground.simulator.left == 0:  # no later round will learn from these
            state = self.learn(state, rng)
            acting = Parameters(self.frame, jax.device_get(state.agent.actor))
        return Round(state, acting, self.merits(rows))

    def learn(self, state: State, rng: np.random.Generator) -> State:
        agent, updates = state.agent, state.updates
        while updates + CHUNK <= state.replay.count:
            batches = state.replay.batches(self.method.batch, self.discount, self.span, rng)
            pace = 1.0 if self.start is None else WARM_PACE * (updates >= WARM_UP)
            agent = self.method.improve(self.placed, agent, batches, rng, None, pace)
            updates += CHUNK
        return state._replace(agent=agent, updates=updates)

    def lengths(self, state: State) -> tuple[int, int]:
        """The least steps of the next round, and the most of each of its episodes."""
        return self.round, self.ground.simulator.horizon

    def remember(self, replay: Replay, rows: Rows) -> Replay:
        rewards = np.maximum(rows.rewards / self._unit, -MOST_REWARD)
        return replay.added(self.frame, rows._replace(rewards=rewards))

    def merits(self, rows: Rows) -> np.ndarray:
        """Of the whole episodes: the budget may have cut the last one."""
        return rows.returns[: None if self.ground.simulator.left else -1]

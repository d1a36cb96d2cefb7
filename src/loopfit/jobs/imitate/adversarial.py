"""OPOLO, DAC and GAIL, with and without actions: a discriminator gives the reward."""

from dataclasses import replace
from typing import Any

import numpy as np

from loopfit.controller import pipeline
from loopfit.jobs.course.probe import white
from loopfit.jobs.course.stage import Ground
from loopfit.jobs.imitate.following import Watching
from loopfit.jobs.train.climbing import Climbing
from loopfit.jobs.train.replaying import State
from loopfit.jobs.train.tuning import Tuning
from loopfit.methods.gradient.actor_critic import CHUNK, TD3, Batch
from loopfit.methods.gradient.replay import Replay
from loopfit.methods.imitation import discriminator, opolo
from loopfit.methods.imitation.inverse import Inverse
from loopfit.methods.simulator import Played, Rows

RANDOM_STEPS = 10_000
ROUND, NOISE = 1_000, 0.1
# In each round. The inverse model has more after the random steps.
JUDGE_UPDATES, INVERSE_UPDATES, FIRST_INVERSE_UPDATES = 20, 100, 2_500
GAIL_EPISODES = 8  # in a batch, or ROUND steps if that is more


def pairs(batch: Batch, with_actions: bool) -> np.ndarray:
    """What the discriminator sees. The last column marks DAC's absorbing state."""
    second = batch.levels if with_actions else batch.next_signals
    return np.concatenate([batch.signals, second, 0 * second[..., :1]], axis=-1, dtype=np.float32)


def _batch(ground: Ground, rows: Rows) -> Batch:
    frame = ground.frame
    levels = pipeline.levels(frame, rows.actions) if rows.actions.shape[1] else None
    return Batch(rows.signals(frame), levels, None, None, rows.signals(frame, True))


class Adversarial(Watching):
    """`name` is opolo, opolo-x, opolo-paper, dac or dacfo."""

    inverse = Inverse((256, 256), 100, 3e-4, published=True)

    def __init__(
        self,
        name: str,
        tuning: Tuning,
        ground: Ground,
        start: None,
        steps: int,
    ) -> None:
        super().__init__(tuning, ground, start, steps)
        self._absorbing, self._with_actions = name.startswith("dac"), name == "dac"
        self._guided = name in ("opolo", "opolo-paper")
        self._positive = name in ("opolo", "opolo-x")
        method = opolo.PaperOpolo() if name == "opolo-paper" else opolo.Opolo()
        alike = {
            key: getattr(method, key) for key in ("batch", "step_size", "following", "normalised")
        }
        self.method = replace(
            replace(TD3, **alike) if self._absorbing else method,
            hidden=tuning.hidden or method.hidden,
        )
        self.discount, self.round, self.noise = opolo.DISCOUNT, ROUND, white(NOISE)
        self._recorded = pairs(_batch(ground, ground.recordings.rows), self._with_actions)
        self._starts = ground.probe.take(ground.probe.ages == 0).observations

    def begin(self, rng: np.random.Generator) -> State:
        judge = discriminator.begin(self._recorded.shape[1], rng)
        model = self.inverse.begin(self.shown.shape[1], len(self.ground.frame.low), rng)
        return super().begin(rng)._replace(extra=(judge, model if self._guided else ()))

    def learn(self, state: State, rng: np.random.Generator) -> State:
        agent, replay, updates, (judge, model) = state
        first = updates == 0
        # The random steps are not followed by an update each.
        updates = max(updates, replay.count - ROUND) if first else updates
        owed = (replay.count - updates) // CHUNK
        own = self._own(replay.batches(discriminator.BATCH, 1.0, 1, rng), rng)[:JUDGE_UPDATES]
        judge, levels = discriminator.improve(judge, self._recorded, own, rng), None
        if self._guided:
            count = FIRST_INVERSE_UPDATES if first else INVERSE_UPDATES
            model = self.inverse.improve(model, replay, None, count, rng)
            levels = self.inverse.infer(model, self.shown, self.later, None)
        for _ in range(owed):
            batches = self._rewarded(
                replay.batches(self.method.batch, self.discount, 1, rng), judge, rng
            )
            guides = None if levels is None else self.guides(levels, opolo.REGULARISER, rng)
            agent = self.method.improve(self.placed, agent, batches, rng, guides)
        return State(agent, replay, updates + owed * CHUNK, (judge, model))

    def remember(self, replay: Replay, rows: Rows) -> Replay:
        if not self._absorbing:  # OPOLO's episodes never end: they jump back to a start
            last = np.append(rows.ages[1:] == 0, True)[:, None]
            starts = self._starts[(replay.count + rows.episode) % len(self._starts)]
            after = np.where(last, starts, rows.next_observations)
            rows = rows._replace(next_observations=after, terminated=np.zeros(rows.size, bool))
        return replay.added(self.frame, rows)

    def _own(self, batches: Batch, rng: np.random.Generator) -> np.ndarray:
        """Each ending brings a step within the absorbing state, so half of them stand for that."""
        found = pairs(batches, self._with_actions)
        found[(batches.discounts == 0) & (rng.random(found.shape[:2]) < 0.5)] = self._absorbed()
        return found

    def _absorbed(self) -> np.ndarray:
        return np.eye(self._recorded.shape[1], dtype=np.float32)[-1]

    def _rewarded(self, batches: Batch, judge: Any, rng: np.random.Generator) -> Batch:
        rewards = discriminator.rewards(
            judge.network, pairs(batches, self._with_actions), self._positive
        )
        if self._absorbing:
            each = discriminator.rewards(judge.network, self._absorbed(), False)
            rewards += (batches.discounts == 0) * each * self.discount / (1 - self.discount)
        if isinstance(self.method, opolo.PaperOpolo):
            starts = rng.choice(self._starts, batches.rewards.shape)
            batches = batches._replace(starts=pipeline.scaled(self.frame, starts))
        return batches._replace(rewards=rewards)


class Gail(Climbing):
    """On-policy, within a trust region. `name` is gail, or gaifo for states alone."""

    def __init__(
        self,
        name: str,
        tuning: Tuning,
        ground: Ground,
        start: None,
        steps: int,
    ) -> None:
        horizon = ground.simulator.horizon
        episodes = max(2, min(max(GAIL_EPISODES, ROUND // horizon), steps // horizon // 20))
        tuning = replace(tuning, optimiser="trust-region", episodes=episodes)
        super().__init__("gpomdp", tuning, ground, None, steps)
        self._with_actions = name == "gail"
        self._recorded = pairs(_batch(ground, ground.recordings.rows), self._with_actions)

    def begin(self, rng: np.random.Generator) -> Any:
        return *super().begin(rng)[:2], discriminator.begin(self._recorded.shape[1], rng)

    def judged(
        self, played: Played, judge: Any, rng: np.random.Generator
    ) -> tuple[Played, Any, float]:
        own = pairs(_batch(self.ground, rows := played.rows), self._with_actions)
        drawn = rng.choice(own, (JUDGE_UPDATES, discriminator.BATCH))
        judge = discriminator.improve(judge, self._recorded, drawn, rng)
        rewards = np.zeros_like(played.rewards)
        rewards[played.running] = discriminator.many_rewards(judge.network, own)
        merit = self.ground.recordings.merits(rows, self.ground.simulator.horizon).mean()
        return played._replace(rewards=rewards), judge, float(merit)

"""The default for recorded motion, and BCO. Both clone the actions that an inverse model infers."""

from dataclasses import replace

import numpy as np

from loopfit.controller.pipeline import Parameters
from loopfit.jobs.course.probe import white
from loopfit.jobs.course.stage import Ground
from loopfit.jobs.train.replaying import Replaying, State
from loopfit.jobs.train.tuning import Tuning
from loopfit.methods.gradient.actor_critic import CHUNK, Guide
from loopfit.methods.gradient.replay import Replay
from loopfit.methods.imitation import discriminator
from loopfit.methods.imitation.cloning import Labelled, refit
from loopfit.methods.imitation.inverse import Inverse
from loopfit.methods.imitation.recordings import MOST_KEPT, Recordings
from loopfit.methods.mlp import Trainable
from loopfit.methods.simulator import Rows
from loopfit.methods.weights import single
from loopfit.models.coordinates import spread

DISCOUNT, SPAN, NOISE = 0.99, 3, 0.2
PULL = 40.0  # on the squared distance from an inferred action, beside values of up to 100 or so
WIDE_FROM, WIDE = 20, (128, 128)  # readings and actions; the networks' widths from there on
JUDGE_HIDDEN, JUDGE_UPDATES, JUDGE_STEP = (64, 64), 20, 1e-3
# The inverse model has two updates a step at first, and half an update from twice this many on.
EARLY = 10_000
CLONING_UPDATES = 1_000


class Watching(Replaying):
    """An actor-critic that knows the recordings, and never a reward of the plant's."""

    inverse = Inverse()

    def __init__(self, tuning: Tuning, ground: Ground, start: None, steps: int) -> None:
        super().__init__("td3", tuning, ground, start, steps)
        self.recordings: Recordings = ground.recordings
        recorded = self.recordings.rows
        kept = recorded.take(slice(None, None, 1 + recorded.size // MOST_KEPT))
        self.shown, self.later = (single(kept.signals(ground.frame, end)) for end in (False, True))

    def merits(self, rows: Rows) -> np.ndarray:
        return self.recordings.merits(rows, self.ground.simulator.horizon)

    def guides(self, levels: np.ndarray, pull: float, rng: np.random.Generator) -> Guide:
        rows = rng.integers(len(levels), size=(CHUNK, self.method.batch))
        return Guide(
            self.shown.take(rows, 0), levels.take(rows, 0), np.full(rows.shape, pull, np.float32)
        )


class _Inferring(Watching):
    def begin(self, rng: np.random.Generator) -> State:
        frame, own = self.ground.frame, self.ground.probe
        changes = (self.later - self.shown, own.signals(frame, True) - own.signals(frame))
        self.units = single(np.hypot(*map(spread, changes)) / 2**0.5)
        self.noise = white(NOISE)
        if len(frame.centre) + len(frame.low) >= WIDE_FROM and not self.tuning.hidden:
            self.method = replace(self.method, hidden=WIDE)
        model = self.inverse.begin(self.shown.shape[1], len(frame.low), rng)
        return super().begin(rng)._replace(extra=model)

    def inferred(
        self, model: Trainable, state: State, rng: np.random.Generator
    ) -> tuple[Trainable, np.ndarray]:
        """The inverse model after the latest steps, and its level for each recorded one."""
        replay = state.replay
        updates = np.clip(EARLY / replay.count, 0.5, 2) * (replay.count - state.updates)
        model = self.inverse.improve(model, replay, self.units, int(updates), rng)
        return model, self.inverse.infer(model, self.shown, self.later, self.units)

    def lengths(self, state: State) -> tuple[int, int]:
        """Short at first, so that what is learned is soon put to use."""
        return max(self.round, state.replay.count // 100), max(self.round, state.replay.count // 10)


class Following(_Inferring):
    """TD3 on a small discriminator's reward, drawn towards the inferred actions.

    The reward is -log(1 - D), which is near 0 wherever the learner goes and the recordings do not.
    So standing still earns as little as falling does. An ending at the recordings' own goal earns
    its reward for ever.
    """

    def begin(self, rng: np.random.Generator) -> State:
        state = super().begin(rng)
        self.discount, self.span = DISCOUNT, SPAN
        self._recorded = self.inverse.inputs(self.shown, self.later, self.units)
        judge = discriminator.begin(self._recorded.shape[1], rng, JUDGE_HIDDEN)
        return state._replace(extra=(state.extra, judge))

    def learn(self, state: State, rng: np.random.Generator) -> State:
        agent, replay, updates, (model, judge) = state
        signals, _, arrived, _, later = (column[: replay.count] for column in replay.columns[:5])
        own = self.inverse.inputs(signals, later, self.units)
        drawn = own[replay.draw((JUDGE_UPDATES, self.method.batch), rng)]
        judge = discriminator.improve(judge, self._recorded, drawn, rng, JUDGE_STEP)
        model, levels = self.inferred(model, state, rng)
        rewards = discriminator.many_rewards(judge.network, own)
        rewards *= 1 + arrived * DISCOUNT / (1 - DISCOUNT)
        judged = replay._replace(columns=replay.columns._replace(rewards=rewards))
        while updates + CHUNK <= replay.count:
            batches = judged.batches(self.method.batch, self.discount, self.span, rng)
            guides = self.guides(levels, PULL, rng)
            agent, updates = (
                self.method.improve(self.placed, agent, batches, rng, guides),
                updates + CHUNK,
            )
        return State(agent, replay, updates, (model, judge))

    def remember(self, replay: Replay, rows: Rows) -> Replay:
        """Rewards change with the discriminator, so their column only marks the arrivals."""
        arrived = self.recordings.arrived(rows, self.ground.simulator.horizon)
        return replay.added(self.frame, rows._replace(rewards=arrived))


class Bco(_Inferring):
    """Behaviour cloning from observation (Torabi, Warnell and Stone, 2018): no critic at all."""

    def begin(self, rng: np.random.Generator) -> State:
        self.smooth = False
        return super().begin(rng)

    def learn(self, state: State, rng: np.random.Generator) -> State:
        model, levels = self.inferred(state.extra, state, rng)
        data = Labelled(self.shown, levels, np.ones(len(levels)))
        actor = refit(Parameters(self.frame, state.agent.actor), data, CLONING_UPDATES, rng)
        return State(
            state.agent._replace(actor=single(actor)), state.replay, state.replay.count, model
        )

"""The default for recorded motion, and BCO. Both clone the actions that an inverse model infers."""

import numpy as np

from loopfit.controller.pipeline import Parameters
from loopfit.jobs.course.probe import white
from loopfit.jobs.course.stage import Ground
from loopfit.jobs.train.replaying import Replaying, State
from loopfit.jobs.train.tuning import Tuning
from loopfit.methods.gradient.actor_critic import CHUNK, Guide
from loopfit.methods.gradient.replay import Replay
from loopfit.methods.imitation.cloning import Labelled, refit
from loopfit.methods.imitation.inverse import Inverse
from loopfit.methods.imitation.recordings import MOST_KEPT, Recordings
from loopfit.methods.simulator import Rows
from loopfit.methods.weights import single
from loopfit.models.coordinates import spread

PULL = 20.0
DISCOUNT, SPAN, NOISE = 0.99, 3, 0.15
INVERSE_RATE = 0.5
EARLY = 10_000
CLONING_UPDATES = 1_000


class Watching(Replaying):
    """An actor-critic that knows the recordings, and never a reward of the plant's."""

    inverse = Inverse()

    def __init__(
        self, recorded: Rows, tuning: Tuning, ground: Ground, start: Parameters | None, steps: int
    ) -> None:
        super().__init__("td3", tuning, ground, None, steps)
        self.recordings = Recordings(ground.frame, recorded, ground.probe)
        kept = recorded.take(slice(None, None, 1 + recorded.size // MOST_KEPT))
        self.shown, self.later = (single(kept.signals(ground.frame, end)) for end in (False, True))
        self.units = single(spread(self.later - self.shown))

    def merits(self, rows: Rows) -> np.ndarray:
        return self.recordings.merits(rows, self.ground.simulator.horizon)

    def guides(self, levels: np.ndarray, pull: float, rng: np.random.Generator) -> Guide:
        rows = rng.integers(len(levels), size=(CHUNK, self.method.batch))
        return Guide(
            self.shown.take(rows, 0), levels.take(rows, 0), np.full(rows.shape, pull, np.float32)
        )


class Following(Watching):
    """TD3 on the closeness to the recordings, drawn towards the inferred actions."""

    def begin(self, rng: np.random.Generator) -> State:
        self.discount, self.span, self.noise = DISCOUNT, SPAN, white(NOISE)
        own = self.ground.probe
        self.units = single(
            np.hypot(
                self.units,
                spread(own.signals(self.ground.frame, True) - own.signals(self.ground.frame)),
            )
            / 2**0.5
        )
        model = self.inverse.begin(self.shown.shape[1], len(self.ground.frame.low), rng)
        return super().begin(rng)._replace(extra=model)

    def learn(self, state: State, rng: np.random.Generator) -> State:
        replay = state.replay
        owed = (replay.count - state.updates) // CHUNK
        # It is asked before it is trained, so that nothing here waits for a result.
        levels = self.inverse.infer(state.extra, self.shown, self.later, self.units)
        model = self.inverse.improve(
            state.extra, replay, self.units, self._inverse_updates(state), rng
        )
        if replay.count < EARLY:
            levels = self.inverse.infer(model, self.shown, self.later, self.units)
        agent = state.agent
        for _ in range(owed):
            batches = replay.batches(self.method.batch, self.discount, self.span, rng)
            agent = self.method.improve(
                self.placed, agent, batches, rng, self.guides(levels, PULL, rng)
            )
        return State(agent, replay, state.updates + owed * CHUNK, model)

    def _inverse_updates(self, state: State) -> int:
        rate = max(INVERSE_RATE, min(2, EARLY / state.replay.count))
        return int(rate * (state.replay.count - state.updates))

    def length(self, state: State) -> int:
        """Short episodes at first, so that what is learned is soon put to use."""
        return max(self.round, state.replay.count // 10)

    def remember(self, replay: Replay, rows: Rows) -> Replay:
        arrived = self.recordings.arrived(rows, self.ground.simulator.horizon)
        rewards = self.recordings.closeness(rows) + arrived * self.discount / (1 - self.discount)
        return replay.added(self.frame, rows._replace(rewards=rewards))


class Bco(Following):
    """Behaviour cloning from observation (Torabi, Warnell and Stone, 2018): no critic at all."""

    def begin(self, rng: np.random.Generator) -> State:
        self.smooth = False
        return super().begin(rng)

    def learn(self, state: State, rng: np.random.Generator) -> State:
        model = self.inverse.improve(
            state.extra, state.replay, self.units, self._inverse_updates(state), rng
        )
        levels = self.inverse.infer(model, self.shown, self.later, self.units)
        data = Labelled(self.shown, levels, np.ones(len(levels)))
        actor = refit(Parameters(self.frame, state.agent.actor), data, CLONING_UPDATES, rng)
        return State(
            state.agent._replace(actor=single(actor)), state.replay, state.replay.count, model
        )

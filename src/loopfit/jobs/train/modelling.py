"""Where steps are scarce: `learn` from the steps so far, try the result, and learn again."""

from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from loopfit.controller.file import from_tensors, to_tensors
from loopfit.controller.pipeline import Parameters
from loopfit.envelope import Envelope
from loopfit.errors import InputError
from loopfit.jobs.course.probe import collect, held, tame
from loopfit.jobs.course.stage import Ground, Round, Unable, seeds
from loopfit.jobs.learn.candidates import plan
from loopfit.jobs.learn.choice import pick
from loopfit.jobs.learn.job import check_goal
from loopfit.jobs.learn.trials import Setup, run_trials
from loopfit.jobs.train.tuning import Tuning
from loopfit.log import Log
from loopfit.methods.simulator import Rows
from loopfit.methods.weights import zero
from loopfit.roles import Roles
from loopfit.task import Estimate

MOST_ROUNDS = 5
STARTS = 64
LARGE = 0.5  # of a return
AMPLE = 4  # times the steps so far
STIRRING = 0.3  # of half an action's range, so that a loop's log still shows the action's effect
GROWTH = 0.5  # of the steps so far, in each round
NO_REWARD = (
    "The reward never changed in {:,} random steps. Give more --steps, or a reward that grows as "
    "the goal comes nearer."
)


class _State(NamedTuple):
    rows: Rows
    rounds: int


class Modelling:
    """It ends once a trusted controller's estimate holds up under that controller's own steps."""

    def __init__(
        self, method: str, tuning: Tuning, ground: Ground, start: Parameters | None, steps: int
    ) -> None:
        self._form, self._ground, self._start = tuning.form, ground, start

    def begin(self, rng: np.random.Generator) -> _State:
        self._starts = self._ground.simulator.starts(seeds(STARTS, rng))
        return _State(self._ground.probe, 0)

    @threadpool_limits.wrap(1)
    def advance(self, state: _State, rng: np.random.Generator) -> Round | None:
        simulator, rows = self._ground.simulator, state.rows
        if state.rounds >= MOST_ROUNDS:
            return None
        while isinstance(setup := self._fitted(rows, rng), InputError):
            if simulator.left == 0:
                steady = np.ptp(rows.rewards) == 0
                raise Unable(NO_REWARD.format(rows.size) if steady else str(setup))
            # A reward that is seldom earned may yet show in longer runs.
            frame, noise = self._ground.frame, held(1.0, simulator.horizon)
            extra = collect(simulator, Parameters(frame, zero(frame)), noise, rows.size, rng)
            rows = Rows.joined([rows, extra])
        self._ground.progress("Training", simulator.steps / (simulator.limit or 1))
        trials = plan("auto", self._form, setup, None, None, rng, quick=state.rounds == 0)
        judged, interrupted = run_trials(trials, setup, self._form, rng, self._ground.progress)
        if interrupted:
            raise KeyboardInterrupt
        winner, estimate, *_ = pick(setup.judge, judged)[0][0]
        parameters = from_tensors(to_tensors(winner.parameters))
        if self._start is not None:
            known = setup.judge.estimate(self._start)
            gain = setup.judge.difference(estimate, known)
            # An untrusted gain counts where it is large, and the start really did badly.
            seen = self._ground.probe.rewards.mean() * simulator.horizon
            evident = gain.low > LARGE * abs(known.value) and seen < known.value + gain.low / 2
            if not (evident or (estimate.trusted and gain.low > 0)):
                parameters, estimate = self._start, known
        if simulator.left == 0:
            return Round(_State(rows, MOST_ROUNDS), parameters, (), self._own(estimate))

        # The models that chose it have not seen these steps, so they are a test.
        least, noise = int(GROWTH * rows.size), held(STIRRING, simulator.horizon)
        length = min(simulator.horizon, max(least, simulator.left) // 2 + 1)
        tried = collect(simulator, parameters, noise, least, rng, length)
        rows, rounds = Rows.joined([rows, tried]), state.rounds + 1
        if isinstance(again := self._fitted(rows, rng), Setup):
            before, estimate = estimate, again.judge.estimate(parameters)
            if estimate.trusted and before.trusted and estimate.high >= before.low:
                # The first round is a quick one. A network may yet improve on its linear law.
                plain = not parameters.weights.hidden and self._form is None
                more = rounds == 1 and (plain or simulator.left > AMPLE * rows.size)
                rounds = rounds if more else MOST_ROUNDS
        returns = tried.returns[np.bincount(tried.episode) == simulator.horizon]
        return Round(_State(rows, rounds), parameters, returns, self._own(estimate))

    def _own(self, estimate: Estimate) -> Estimate | None:
        """Under setpoints, the models have their own reward, and not the plant's."""
        return None if self._ground.roles.track else estimate

    def _fitted(self, rows: Rows, rng: np.random.Generator) -> Setup | InputError:
        """Or else why no model can be fitted yet."""
        ground, count = self._ground, len(self._ground.roles.state)
        roles, frame, horizon = ground.roles, ground.frame, ground.simulator.horizon
        try:
            log = as_log(tame(rows, horizon), roles, ground.simulator.spec.period)
            check_goal(log)
            limits = dict(zip(roles.action, zip(frame.low, frame.high, strict=True), strict=True))
            targets = np.r_[rows.observations, self._starts][:, count:].T
            ranges = [(a.min(), np.nextafter(a.max(), np.inf)) for a in targets]
            envelope = Envelope.of(
                log,
                limits,
                setpoints=dict(zip(roles.track, ranges, strict=True)),
                discrete=roles.action if frame.choices.size else (),
            )
            history = len(frame.lags) if len(frame.lags) and not roles.track else None
            return Setup.of(log, envelope, self._starts[:, :count], horizon, 1.0, history, rng)
        except InputError as error:
            return error


def as_log(rows: Rows, roles: Roles, period: float | None) -> Log:
    """Under setpoints, with the reward that `learn` gives for following them."""
    count, ends = len(roles.state), rows.terminated if rows.terminated.any() else None
    return Log.from_arrays(
        rows.observations[:, :count],
        rows.actions,
        None if roles.track else rows.rewards,
        next_observations=rows.next_observations[:, :count],
        episode=rows.episode,
        time=rows.ages * period if period else None,
        state=roles.state,
        action=roles.action,
        angle=roles.angle,
        track=roles.track,
        terminal=None if roles.track else ends,
        fail=ends if roles.track else None,
    )

"""Imitating recorded motion through a model: of the user's log, or of the plant's steps so far."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from loopfit.controller.pipeline import Frame, Parameters, actions_at
from loopfit.envelope import Envelope
from loopfit.errors import InputError
from loopfit.jobs.course.probe import collect, held, until
from loopfit.jobs.course.stage import Ground, Round, Unable
from loopfit.jobs.imitate.clone import clone, held_out
from loopfit.jobs.train.modelling import as_log
from loopfit.log import Log
from loopfit.methods.imitation import matching
from loopfit.methods.imitation.matching import Windows
from loopfit.methods.simulator import Rows
from loopfit.methods.weights import widen, zero
from loopfit.models.assemble import assemble
from loopfit.models.fit import Fit, fit_log
from loopfit.models.plant import Model
from loopfit.task import define_task

STRETCHES = (2, 6, 24)  # steps. Each fit begins from the last, since long runs may be unstable
UNITS = 10
WORTH_A_NETWORK = 0.7  # the most of a simpler law's squared distance that it may leave
HOPELESS = 1.0  # standard deviations
MOST_ROUNDS, ROUND, STIRRING = 4, 500, 0.3


def model_of(log: Log, frame: Frame, recorded: Rows, rng: np.random.Generator) -> tuple[Fit, Model]:
    """It knows no reward, and no ending."""
    never, roles = (
        np.zeros(len(log), bool),
        replace(log.roles, reward=None, terminal=None, fail=None),
    )
    log = replace(log, roles=roles, rewards=0.0 * never, terminated=never, failed=never)
    fit = fit_log(log, rng, history=False)
    limits = dict(zip(roles.action, zip(frame.low, frame.high, strict=True), strict=True))
    task = define_task(log, fit.settling, recorded.observations, 1)
    return fit, assemble(fit, task, Envelope.of(log, limits), rng)[0]


def match_motion(
    model: Model, frame: Frame, rows: Rows, form: str | None, rng: np.random.Generator
) -> Parameters:
    """The simplest of three laws that does as well as any on stretches that none was fitted to."""
    held = held_out(rows, rng)
    fitted, checked, whole = (
        Windows.of(model, rows, m, STRETCHES[-1]) for m in (~held, held, np.ones(rows.size, bool))
    )
    linear = Parameters(frame, zero(frame))
    for steps in STRETCHES:
        linear = matching.matched(model, linear, fitted.first(steps), 12)
    laws = [linear] * (form != "network")
    if form != "linear":
        bent = Parameters(frame, widen(linear.weights, UNITS, rng))
        actions = actions_at(frame, matching.inferred(model, frame, rows))
        cloned = clone(
            frame.relaxed(), rows._replace(actions=actions), "network", None, rng, 4000, held
        )
        laws += [matching.matched(model, bent, fitted, 6), cloned.parameters]
    errors = [matching.mean_square(model, law, checked) for law in laws]
    best = next(
        law for law, e in zip(laws, errors, strict=True) if WORTH_A_NETWORK * e <= min(errors)
    )
    if form != "linear" and best is cloned.parameters:
        return cloned.whole(rng)._replace(frame=frame)
    return matching.matched(model, best, whole, 6)


def near(rows: Rows, recorded: Rows, horizon: int) -> Rows:
    """Each episode until it is far from both the recordings and the plant's first moves."""
    early = rows.next_observations[rows.ages < max(2, horizon // 20)]
    known = np.r_[recorded.observations, np.quantile(early, [0.02, 0.98], axis=0)]
    middle, reach = (known.max(axis=0) + known.min(axis=0)) / 2, 1.5 * np.ptp(known, axis=0)
    return until(rows, np.any((np.abs(rows.observations - middle) > reach) & (reach > 0), axis=1))


class _State(NamedTuple):
    rows: Rows
    rounds: int


class Matching:
    """Fit, match, and try the result, which shows the model the places that matter."""

    def __init__(self, form: str | None, ground: Ground, start: None, steps: int) -> None:
        self._form, self._ground, self._recordings = form, ground, ground.recordings
        self._recorded = ground.recordings.rows

    def begin(self, rng: np.random.Generator) -> _State:
        return _State(self._ground.probe, 0)

    def advance(self, state: _State, rng: np.random.Generator) -> Round | None:
        (rows, rounds), simulator, frame = state, self._ground.simulator, self._ground.frame
        if rounds >= MOST_ROUNDS:
            return None
        try:
            own = near(rows, self._recorded, simulator.horizon)
            log = as_log(own, self._ground.roles, simulator.spec.period)
            model = model_of(log, frame, self._recorded, rng)[1]
        except InputError as error:
            raise Unable("Too few steps came near the recordings. Give more --steps.") from error
        # A linear law is enough to gather steps with, and far quicker to find.
        last = rounds >= MOST_ROUNDS - 2 or simulator.left < 2 * ROUND
        law = match_motion(model, frame, self._recorded, self._form if last else "linear", rng)
        if simulator.left == 0:
            return Round(_State(rows, MOST_ROUNDS), law)
        stirring = held(STIRRING * (rounds < MOST_ROUNDS - 1) / (1 + rounds), simulator.horizon)
        tried = collect(simulator, law, stirring, ROUND, rng, ROUND)
        merits = self._recordings.merits(tried, simulator.horizon)
        # Motion that no law explains, such as a person's, leaves the steps to the next method.
        hopeless = (
            rounds > 0 and merits.max() < self._recordings.fair_merit(simulator.horizon) - HOPELESS
        )
        state = _State(Rows.joined([rows, tried]), MOST_ROUNDS if hopeless else rounds + 1)
        return Round(state, law, merits)

"""Imitating recorded motion, on a plant or on the model of another log."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from loopfit.controller import Controller
from loopfit.controller.pipeline import Frame, Parameters
from loopfit.errors import InputError
from loopfit.jobs.connect import wire
from loopfit.jobs.course.checkpoint import Entry
from loopfit.jobs.course.opening import blank_frame, fingerprint, opened
from loopfit.jobs.course.probe import collect, held, with_units
from loopfit.jobs.course.run import Course
from loopfit.jobs.course.stage import Ground, Leg
from loopfit.jobs.imitate.adversarial import RANDOM_STEPS, Adversarial, Gail
from loopfit.jobs.imitate.clone import LEAST_ROWS, clone, covering, held_out_errors
from loopfit.jobs.imitate.following import Bco, Following
from loopfit.jobs.imitate.modelled import Matching, match_motion, model_of, near
from loopfit.jobs.imitate.request import COPYING, Request, check_period
from loopfit.jobs.imitate.result import Imitated, Motion
from loopfit.jobs.outcome import check_actions
from loopfit.jobs.train.plan import MOST_MODELLED, Plan
from loopfit.jobs.train.tuning import Tuning
from loopfit.log import Log
from loopfit.methods.imitation.recordings import Recordings
from loopfit.methods.simulator import Played, Rows, Simulator
from loopfit.methods.simulator.stepped import Order, play_order
from loopfit.methods.weights import zero
from loopfit.plants.base import Spec
from loopfit.plants.episodes import PlantEpisodes
from loopfit.plants.wiring import Wiring
from loopfit.roles import Roles, split_names

STEPS = 50_000  # unless they are given
PROBED = 1_000
PICTURED = 8  # episodes
# The motion is unlike the recordings if it is this many times as far from them as they are from
# each other, and further than the second in any case.
UNLIKE, FAR = 2.0, 0.5
APART = 10.0  # ranges between the plant's first readings and the recorded ones


def from_motion(request: Request, log: Log, rng: np.random.Generator) -> Imitated:
    steps, recorded = request.steps or STEPS, _recorded(log)
    if request.method in COPYING:
        check_actions(log)
    with opened(request.plant, steps, request.horizon, request.workers, False) as simulator:
        spec, horizon, notes = simulator.spec, simulator.horizon, list[str]()
        roles = _roles(log, spec)
        simulator.wiring = wire(roles, {}, spec, notes)
        _check_ranges(roles, recorded, simulator.starts(np.arange(16)))
        blank = blank_frame(roles, spec, request.limits, 0, request.rate, request.safe)
        legs, reason = _plan(request, recorded, blank, steps)
        cloned = None
        if log.roles.action and request.method == "auto":
            frame = covering(with_units(blank, recorded.observations), recorded.observations)
            cloned = clone(frame, recorded, request.form, request.hidden, rng)

        recordings: Any = None  # until the probe has given its units

        def ground(probe: Rows) -> Ground:
            nonlocal recordings
            own = near(probe, recorded, horizon)
            frame = _units(blank, recorded, own)
            recordings = Recordings(frame, recorded, own)
            return Ground(simulator, roles, frame, probe, request.progress)

        def controller(entry: Entry) -> Controller:
            method = entry.method if entry.leg >= 0 else "cloning"
            return Controller(entry.parameters, roles, spec.period, {"method": method})

        finish = Course(
            simulator=simulator,
            steps=steps,
            legs=legs,
            probe=partial(_probe, simulator, blank, legs[0].method),
            ground=ground,
            controller=controller,
            merit=lambda played: recordings.merits(played.rows, horizon),
            init=cloned.whole(rng) if cloned else None,
            seed=request.seed,
            settings={
                "plant": [*spec.state, *spec.action, horizon],
                "log or limits": fingerprint(*recorded[:2], blank.low, blank.high, blank.rate),
                **{k: getattr(request, k) for k in ("steps", "method", "form", "hidden", "seed")},
            },
            path=request.checkpoint,
            progress=request.progress,
            watch=request.watch,
            enough=lambda entry: entry.score >= recordings.fair_merit(horizon),
        ).run(request.resume)
    motion = _motion(recordings, finish.measured, horizon, finish.curve * [1, -1])
    return Imitated(
        controller=controller(finish.best),
        methods=["cloning"] * bool(cloned) + finish.methods,
        reason=reason,
        steps=simulator.steps,
        transitions=len(log),
        errors=held_out_errors(cloned, roles.action) if cloned else {},
        motion=motion,
        interrupted=finish.interrupted,
        warnings=[*notes, *finish.warnings, *_doubts(motion, "Give more --steps")],
    )


def from_motion_offline(request: Request, log: Log, own: Log, rng: np.random.Generator) -> Imitated:
    check_actions(own)
    recorded, roles = _recorded(log), replace(own.roles, reward=None, terminal=None, fail=None)
    if log.roles.state != roles.state or roles.disturbance:
        raise InputError(
            f"The recordings hold {', '.join(log.roles.state)}, and the --explore log "
            f"{', '.join(roles.observation)}. Give both the same state columns, in one order."
        )
    check_period(log, own.period, "--explore log")
    _check_ranges(roles, recorded, own.states)
    request.progress("Matching the motion", 0)
    frame = _units(request.logged_frame(own)[0], recorded, Rows.of(own))
    fit, model = model_of(own, frame, recorded, rng)
    law = match_motion(model, frame, recorded, request.form, rng)
    recordings, length = Recordings(frame, recorded, Rows.of(own)), min(max(log.lengths), 2_000)
    firsts = fit.coordinates.encode(recorded.observations[recorded.ages == 0])
    wiring = Wiring(tuple(range(len(roles.state))), (), tuple(range(len(roles.action))))
    order = Order(law, wiring, rng.integers(2**31, size=PICTURED), int(length))
    played = play_order(PlantEpisodes(replace(model, starts=firsts)), order, lambda _: None)
    motion, rows = _motion(recordings, played, length, np.zeros((0, 2))), played.rows
    outside = fit.region.locate(
        fit.places(fit.coordinates.encode(rows.observations), rows.actions)
    )[0]
    unseen = (
        f"{outside.mean():.0%} of the motion is where the --explore log never went, so the model "
        "only guesses there. Record there too, and try the controller with care."
    )
    return Imitated(
        controller=Controller(law, roles, own.period, {"method": "matching"}),
        methods=["matching"],
        reason="there is a log to fit a model to. All figures are from that model",
        transitions=len(log),
        motion=motion,
        warnings=[
            *fit.doubts,
            *[unseen] * bool(outside.mean() > 0.2),
            *_doubts(motion, "Record more"),
        ],
    )


def _recorded(log: Log) -> Rows:
    rows = Rows.of(log)
    if rows.size < LEAST_ROWS:
        raise InputError(f"{rows.size} recorded steps are too few. Give {LEAST_ROWS} at least.")
    if log.roles.reward:
        raise InputError("Recorded motion is followed with no reward. Leave --reward out.")
    return rows


def _roles(log: Log, spec: Spec) -> Roles:
    state = log.roles.state
    if len(state) != len(spec.state) or log.roles.disturbance:
        raise InputError(
            f"The recordings have {len(state)} state column(s) ({', '.join(state)}), but the plant "
            f"reads {len(spec.state)} ({', '.join(spec.state)}). Give --state one for each reading."
        )
    check_period(log, spec.period)
    return Roles(state, log.roles.action or split_names(spec.action), angle=log.roles.angle)


def _check_ranges(roles: Roles, recorded: Rows, own: np.ndarray) -> None:
    """Columns in another unit or order lie nowhere near the plant's."""
    for name, theirs, ours in zip(roles.state, recorded.observations.T, own.T, strict=True):
        gap = max(theirs.min() - ours.max(), ours.min() - theirs.max())
        if gap > APART * (np.ptp(theirs) + np.ptp(ours)) > 0:
            raise InputError(
                f"'{name}' is from {theirs.min():.4g} to {theirs.max():.4g} in the recordings, but "
                f"from {ours.min():.4g} to {ours.max():.4g} on the plant. Check the columns' order "
                "and units."
            )


def _units(blank: Frame, recorded: Rows, own: Rows) -> Frame:
    """The recordings', but never so fine that the learner's own first steps are far off."""
    theirs, ours = (with_units(blank, rows.observations) for rows in (recorded, own))
    moving = np.ptp(recorded.observations, axis=0) > 0
    frame = theirs._replace(scale=np.maximum(theirs.scale * moving, ours.scale / 2))
    return covering(frame, recorded.observations)


def _plan(request: Request, recorded: Rows, frame: Frame, steps: int) -> Plan:
    method, tuning = request.method, Tuning(request.form, request.hidden)
    if method in ("gail", "gaifo"):
        return Plan([Leg(method, partial(Gail, method, recorded, tuning))], "it was asked for")
    if method == "bco":
        return Plan([Leg(method, partial(Bco, recorded, tuning))], "it was asked for")
    if method != "auto":
        return Plan(
            [Leg(method, partial(Adversarial, method, recorded, tuning))], "it was asked for"
        )
    following = Leg("following", partial(Following, recorded, tuning))
    if len(frame.centre) + len(frame.low) > MOST_MODELLED or request.hidden:
        return Plan([following], "the plant has too many readings and actions to model")
    matching = Leg("matching", partial(Matching, recorded, request.form))
    return Plan([matching, following], "the plant is small enough to try a model first")


def _probe(simulator: Simulator, frame: Frame, method: str, rng: np.random.Generator) -> Rows:
    limit, horizon = simulator.limit, simulator.horizon
    count, length, noise = (
        min(PROBED, limit // 3),
        max(min(horizon, 20), min(horizon, 400) // 4),
        held(1.0, min(horizon, 200)),
    )
    if method.startswith(("opolo", "dac")):
        count, length = min(RANDOM_STEPS, limit // 2), horizon
        noise = held(1.0, 0, 1)
    simulator.limit = count
    rows = collect(simulator, Parameters(frame, zero(frame)), noise, count, rng, length)
    simulator.limit = limit
    return rows


def _motion(
    recordings: Recordings, played: Played | None, horizon: int, curve: np.ndarray
) -> Motion:
    def laid(rows: Rows) -> np.ndarray:
        rows = rows.take((rows.episode < PICTURED) & (rows.ages < horizon))
        runs = np.full(
            (rows.episode[-1] + 1, rows.ages.max() + 1, rows.observations.shape[1]), np.nan
        )
        runs[rows.episode, rows.ages] = rows.observations
        return runs

    recorded = laid(recordings.rows)
    if played is None:
        return Motion(None, recordings.among(), recorded, recorded[:0], curve)
    distance = float(recordings.distances(played.rows, horizon).mean())
    return Motion(distance, recordings.among(), recorded, laid(played.rows), curve)


def _doubts(motion: Motion, remedy: str) -> list[str]:
    if motion.distance is None:
        return ["No step was left to check the motion. Try the controller with `evaluate --plant`."]
    if motion.distance > max(UNLIKE * (motion.among_recordings or 0), FAR):
        return [f"The motion is unlike the recordings. {remedy}, and check the columns' units."]
    return []

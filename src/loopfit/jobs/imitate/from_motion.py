"""Imitating recorded motion, on a plant or on the model of another log."""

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
from loopfit.jobs.imitate.clone import (
    LEAST_ROWS,
    clone,
    covering,
    fitted_frame,
    held_out_errors,
    poorly_cloned,
)
from loopfit.jobs.imitate.columns import check_columns
from loopfit.jobs.imitate.following import Bco, Following
from loopfit.jobs.imitate.modelled import Matching, near
from loopfit.jobs.imitate.request import COPYING, Request, check_period
from loopfit.jobs.imitate.result import Imitated, Motion
from loopfit.jobs.outcome import check_actions
from loopfit.jobs.train.plan import MOST_MODELLED, Plan
from loopfit.jobs.train.tuning import Tuning
from loopfit.log import Log
from loopfit.methods.imitation.recordings import Recordings
from loopfit.methods.simulator import Played, Rows, Simulator
from loopfit.methods.weights import zero
from loopfit.plants.base import Spec
from loopfit.roles import Roles, split_names

STEPS = 50_000  # unless they are given
PROBED = 1_000
SHORT = "The learner seldom gets to where the recordings end, so it may not finish their task."
PICTURED = 8  # episodes
# The motion is unlike the recordings if it is this many times as far from them as they are from
# each other, and further than the second in any case.
UNLIKE, FAR = 2.0, 0.5


def from_motion(
    request: Request, log: Log, rng: np.random.Generator, blank: Frame | None = None
) -> Imitated:
    """`blank` gives limits in place of the plant's."""
    steps, recorded = STEPS if request.steps is None else request.steps, recorded_rows(log)
    if request.method in COPYING:
        check_actions(log)
    with opened(request.plant, steps, request.horizon, request.workers, False) as simulator:
        spec, horizon, notes = simulator.spec, simulator.horizon, list[str]()
        roles = _roles(log, spec)
        simulator.wiring = wire(roles, {}, spec, notes)
        check_columns(roles, recorded, simulator)
        limited = blank or blank_frame(roles, spec, request.limits, 0, request.rate, request.safe)
        legs, reason = _plan(request, limited)
        first, errors = None, {}
        if log.roles.action and request.method == "auto":
            cloned = clone(
                fitted_frame(limited, recorded, 0), recorded, request.form, request.hidden, rng
            )
            errors = held_out_errors(cloned, roles.action)
            first = None if poorly_cloned(errors) else cloned.whole(rng)

        recordings: Any = None  # until the probe has given its units

        def ground(probe: Rows) -> Ground:
            nonlocal recordings
            recordings = compared(limited, log, near(probe, recorded, horizon))
            return Ground(simulator, roles, recordings.frame, probe, request.progress, recordings)

        def controller(entry: Entry) -> Controller:
            method = entry.method if entry.leg >= 0 else "cloning"
            return Controller(entry.parameters, roles, spec.period, {"method": method})

        finish = Course(
            simulator=simulator,
            steps=steps,
            legs=legs,
            probe=partial(_probe, simulator, limited, legs[0].method),
            ground=ground,
            controller=controller,
            merit=lambda played: recordings.merits(played.rows, horizon),
            init=first,
            seed=request.seed,
            settings={
                "plant": [*spec.state, *spec.action, horizon],
                "log or limits": fingerprint(
                    *recorded[:2], limited.low, limited.high, limited.rate
                ),
                **{k: getattr(request, k) for k in ("steps", "method", "form", "hidden", "seed")},
            },
            path=request.checkpoint,
            progress=request.progress,
            watch=request.watch,
            enough=lambda entry: entry.score >= recordings.fair_merit(horizon),
        ).run(request.resume)
    motion = motion_of(recordings, finish.measured, horizon, finish.curve * [1, -1])
    if finish.measured and recordings.falls_short(finish.measured.rows, horizon):
        notes.append(SHORT)
    return Imitated(
        controller=controller(finish.best),
        methods=["cloning"] * bool(first) + finish.methods,
        reason=reason,
        steps=simulator.steps,
        transitions=len(log),
        errors=errors,
        motion=motion,
        interrupted=finish.interrupted,
        warnings=[*notes, *finish.warnings, *motion_doubts(motion, "Give more --steps")],
    )


def recorded_rows(log: Log) -> Rows:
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


def compared(blank: Frame, log: Log, own: Rows) -> Recordings:
    """In the recordings' units, but never so fine that the learner's `own` steps are far off."""
    recorded = recorded_rows(log)
    theirs, ours = (with_units(blank, rows.observations) for rows in (recorded, own))
    moving = np.ptp(recorded.observations, axis=0) > 0
    frame = theirs._replace(scale=np.maximum(theirs.scale * moving, ours.scale / 2))
    goal = not log.failed.any() if log.terminated.any() else None
    return Recordings(covering(frame, recorded.observations), recorded, own, goal)


def _plan(request: Request, frame: Frame) -> Plan:
    method, tuning = request.method, Tuning(request.form, request.hidden)

    def leg(name: str, stage: Any, *given: Any) -> Leg:
        return Leg(name, partial(stage, *given), warm=False)

    if method != "auto":
        kind = Gail if method in ("gail", "gaifo") else Adversarial
        stage = (Bco, tuning) if method == "bco" else (kind, method, tuning)
        return Plan([leg(method, *stage)], "it was asked for")
    following = leg("following", Following, tuning)
    if request.hidden:
        return Plan([following], "--hidden asks for a network of that shape")
    if len(frame.centre) + len(frame.low) > MOST_MODELLED:
        return Plan([following], "the plant has too many readings and actions to model")
    return Plan(
        [leg("matching", Matching, request.form), following],
        "the plant is small enough to try a model first",
    )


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


def motion_of(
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
        return Motion(None, recordings.among, 0, recorded, recorded[:0], curve)
    distance = float(recordings.distances(played.rows, horizon).mean())
    return Motion(
        distance, recordings.among, len(played.lengths), recorded, laid(played.rows), curve
    )


def motion_doubts(motion: Motion, remedy: str) -> list[str]:
    if motion.distance is None:
        return ["No step was left to check the motion. Try the controller with `evaluate --plant`."]
    if motion.distance > max(UNLIKE * motion.among_recordings, FAR):
        return [f"The motion is unlike the recordings. {remedy}, and check the columns' units."]
    return []

"""Imitating an expert that can be asked, on a plant or on the model of a log."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from loopfit.controller import Controller
from loopfit.controller.pipeline import Frame
from loopfit.errors import InputError, Stopped, suggest
from loopfit.files import check_output
from loopfit.io.code import UserController
from loopfit.io.expert import Ask, Expert
from loopfit.jobs.connect import as_subject, connect, held_steps, wire
from loopfit.jobs.course.checkpoint import set_aside
from loopfit.jobs.course.match import clearly
from loopfit.jobs.course.opening import LEAST_STEPS, blank_frame, opened
from loopfit.jobs.course.stage import seeds
from loopfit.jobs.imitate.clone import (
    LEAST_ROWS,
    WORTH_A_NETWORK,
    clone,
    fitted_frame,
    held_out_errors,
    poorly_cloned,
)
from loopfit.jobs.imitate.lessons import Lessons
from loopfit.jobs.imitate.request import Request, check_period
from loopfit.jobs.imitate.result import Imitated
from loopfit.jobs.imitate.rounds import LAST_UPDATES, Aggregation
from loopfit.log import Log
from loopfit.methods.simulator import Played, Rows, Simulator
from loopfit.plants.base import Spec
from loopfit.roles import Roles, split_names
from loopfit.task import sample_mean

QUERIES = {"cloning": 6_000, "dagger": 6_000, "aggrevate": 100_000}
EPISODES = 200  # unless the steps are given
# The shares of the steps or queries that demonstrate, and that check the result.
SHOWING, CHECKING = 0.25, 0.3
# The clone wins by a slight lead that is clear, or by a grave one: a few bad runs blur an interval.
SLIGHT, GRAVE = 0.05, 0.2
LEAST_SHOWN = 5  # episodes, which are cut short to fit
MOST_CHECKED = 30


def from_expert(
    request: Request,
    plant: Any,
    shown: Log | None,
    rng: np.random.Generator,
    blank: Frame | None = None,
) -> Imitated:
    """`shown` holds demonstrations. `blank` gives limits in place of the plant's."""
    method = "dagger" if request.method == "auto" else request.method
    queries, given = request.queries or QUERIES[method], request.steps
    with opened(plant, LEAST_STEPS if given is None else given, request.horizon, 1) as simulator:
        spec, notes = simulator.spec, list[str]()
        usual = int(np.clip(EPISODES * simulator.horizon, 2 * queries, 10 * queries))
        steps = simulator.limit = given or usual
        roles = _roles(request, spec, shown)
        sees_all = len(roles.observation) == len(spec.state)
        limited = partial(blank_frame, roles, spec, request.limits, 0, request.rate, request.safe)
        limited(1e29)  # mistakes show before any query is spent
        lessons = Lessons(simulator, _expert(request, spec, notes), wire(roles, {}, spec, notes))
        aggregation, picked, measured, interrupted = None, -1, None, False

        def controller(done: Aggregation) -> Controller:
            policy = done.policies[picked]
            origin = {"method": "cloning" if policy is done.policies[0] else method}
            return Controller(done.covering(policy), roles, spec.period, origin)

        try:
            budget = int((0.8 if method == "cloning" else SHOWING) * min(steps, queries))
            rows, expert_return = _demonstrations(lessons, shown, budget, rng, request, notes)
            reach = 10 * np.abs(rows.actions).max(axis=0) + 1e-6
            frame = fitted_frame(blank or limited(reach), rows, request.history or 0)
            # With all the expert's readings, what a linear law misses is the expert's own bends,
            # though a few demonstrations may not show that a network can learn them.
            worth = np.inf if sees_all else WORTH_A_NETWORK
            found = clone(frame, rows, request.form, request.hidden, rng, LAST_UPDATES, worth=worth)
            stabiliser = request.stabiliser or "episode"
            aggregation = Aggregation(
                lessons, found, method, stabiliser, request.strength, queries, rng, request.progress
            )
            checking = min(
                int(CHECKING * steps),
                (12 if request.pick == "best" else 3) * MOST_CHECKED * simulator.horizon,
            )
            if checking >= simulator.horizon:
                simulator.limit = steps - checking
            if method != "cloning":
                aggregation.run()
            simulator.limit = steps
            picked, measured = _picked(lessons, aggregation, request, rng, notes)
        except (KeyboardInterrupt, InputError) as error:
            kept = ""
            if request.labels and request.labels.exists():
                kept = f" The expert's answers are in '{request.labels}': add --resume to go on."
            if isinstance(error, InputError):
                raise Stopped(
                    f"{error}{kept}", controller(aggregation) if aggregation else None
                ) from error
            if aggregation is None:
                raise
            interrupted = True
            notes.append(f"Stopped early by Ctrl-C: this is the latest controller.{kept}")
    if method != "cloning" and not aggregation.history and not interrupted:
        notes.append(
            "No round fitted in the budget, so this is a clone. Give more --steps or --queries."
        )
    if measured is None and not interrupted:
        notes.append("No step was left to check the result. Run `evaluate --plant`.")
    if recalled := lessons.expert.recalled:
        notes.append(f"{recalled} of the answers were taken from '{request.labels}'.")
    errors = held_out_errors(found, roles.action)
    return Imitated(
        controller=controller(aggregation),
        methods=[method],
        reason="there is an expert to ask" if request.method == "auto" else "it was asked for",
        steps=simulator.steps,
        transitions=len(shown) if shown else 0,
        errors=errors,
        estimate=None if measured is None else sample_mean(measured),
        episodes=0 if measured is None else len(measured),
        queries=lessons.expert.queries,
        expert_return=expert_return,
        rounds=aggregation.history,
        before=aggregation.before,
        after=aggregation.after,
        theta_basis=aggregation.basis,
        interrupted=interrupted,
        warnings=notes if sees_all and aggregation.history else [*notes, *poorly_cloned(errors)],
    )


def _roles(request: Request, spec: Spec, shown: Log | None) -> Roles:
    if shown:
        check_period(shown, spec.period)
        return replace(shown.roles, reward=None, terminal=None, fail=None)
    names = split_names(spec.state)
    for name in (name for name in request.state if name not in names):
        raise InputError(
            f"--state names '{name}', which the plant does not read. {suggest(name, names)}"
        )
    return Roles(request.state or names, split_names(spec.action))


def _expert(request: Request, spec: Spec, notes: list[str]) -> Expert:
    subject, path = as_subject(request.expert), request.labels
    if isinstance(subject, UserController):
        expert = Expert(partial(subject.fresh, "The expert"), subject.remembers, spec, path)
    else:
        start, found = connect(subject, spec)
        frame = subject.parameters.frame
        slow = held_steps(subject, spec, []) > 1 or np.any(frame.rate < frame.high - frame.low)
        remembers = bool(slow or len(frame.lags) or len(frame.tracked))

        def fresh() -> Ask:
            step = start(1)
            return lambda reading: step(reading[None])[0]

        expert = Expert(fresh, remembers, spec, path)
        notes += [f"Of the expert: {note}" for note in found]
    if path is None:
        if request.resume:
            raise InputError("`resume` needs the `labels` file that the first run was given.")
        return expert
    check_output(path)
    if path.exists() and request.resume:
        expert.recall()
    elif request.resume:
        notes.append(f"There was no '{path}' to resume from, so the run began anew.")
    elif path.exists():
        notes.append(f"An earlier run's labels were moved to '{set_aside(path)}'.")
    return expert


def _demonstrations(
    lessons: Lessons,
    shown: Log | None,
    budget: int,
    rng: np.random.Generator,
    request: Request,
    notes: list[str],
) -> tuple[Rows, float | None]:
    """In the learner's columns; and the expert's mean return, if it played any whole episode."""
    if shown and lessons.agrees(Rows.of(shown), rng):
        return Rows.of(shown), None
    if shown:
        notes.append("The log's actions are not the expert's, so it was left out.")
    simulator, parts, budget = lessons.simulator, [], max(budget, LEAST_ROWS)
    length = min(simulator.horizon, -(-budget // LEAST_SHOWN))
    while (left := budget - simulator.steps) > 0:
        request.progress("Watching the expert", 1 - left / budget)
        parts.append(lessons.demonstrate(seeds(1, rng), min(length, left)))
    played = Played.joined(parts)
    whole = played.terminated | (played.lengths == simulator.horizon)
    # Where episodes were cut, those that ended by themselves are no fair sample.
    fair = length == simulator.horizon and whole.any()
    return lessons.seen(played.rows), float(played.returns[whole].mean()) if fair else None


def _picked(
    lessons: Lessons,
    aggregation: Aggregation,
    request: Request,
    rng: np.random.Generator,
    notes: list[str],
) -> tuple[int, np.ndarray | None]:
    """Which policy is the result, and its returns on fresh episodes."""
    simulator, policies = lessons.simulator, aggregation.policies
    rivals = [*range(len(policies))] if request.pick == "best" else [0]
    guarding = request.pick is None and request.stabiliser != "none" and request.strength is None
    rivals = sorted({*rivals, len(policies) - 1}) if guarding or request.pick == "best" else []
    picked = len(policies) - 1
    if len(rivals) > 1 and (count := _fitting(simulator, len(rivals) + 1)):
        drawn = seeds(count, rng)
        returns = np.array(
            [lessons.run(policies[i], drawn, simulator.horizon).returns for i in rivals]
        )
        losses = returns[0] - returns[-1]
        if request.pick == "best":
            picked = rivals[int(returns.mean(axis=1).argmax())]
        elif count > 2 and losses.mean() > (SLIGHT if clearly(losses) else GRAVE) * abs(
            returns[0].mean()
        ):
            picked = 0
            notes.append("The last policy did worse than the clone, so this is the clone.")
    elif request.pick == "best" and len(rivals) > 1:
        notes.append("Too few steps were left to compare the policies, so this is the last one.")
    if not (count := _fitting(simulator, 1)):
        return picked, None
    return picked, lessons.run(policies[picked], seeds(count, rng), simulator.horizon).returns


def _fitting(simulator: Simulator, policies: int) -> int:
    return min(MOST_CHECKED, simulator.left // (policies * simulator.horizon))

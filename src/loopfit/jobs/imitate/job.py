"""`imitate` itself: which way suits what the user has."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from loopfit.controller import Controller
from loopfit.devices import on
from loopfit.envelope import Numbers, Ranges
from loopfit.errors import InputError
from loopfit.files import PathLike
from loopfit.jobs.course.run import Watch
from loopfit.jobs.evaluate import evaluate
from loopfit.jobs.imitate.clone import (
    clone,
    fitted_frame,
    held_out_actions,
    held_out_errors,
    poorly_cloned,
    usual_history,
)
from loopfit.jobs.imitate.from_expert import from_expert
from loopfit.jobs.imitate.from_motion import from_motion
from loopfit.jobs.imitate.offline import from_motion_offline
from loopfit.jobs.imitate.request import ASKING, COPYING, WATCHING, Request
from loopfit.jobs.imitate.result import Imitated
from loopfit.jobs.outcome import check_actions
from loopfit.log import Log
from loopfit.methods.simulator import Rows
from loopfit.models.assemble import assemble
from loopfit.models.fit import fit_log
from loopfit.progress import Progress, silent
from loopfit.roles import Names, split_names
from loopfit.seed import seeded
from loopfit.task import check_horizon, define_task

_OF_EXPERTS = ("expert", "steps", "queries", "state", "history", "horizon", "resume")
_STABILISING = ("stabiliser", "strength", "pick")


@on()
@threadpool_limits.wrap(1)  # the matrices are small
def imitate(
    log: Log | None = None,
    *,
    plant: Any = None,
    expert: Any = None,
    explore: Log | None = None,
    steps: int | None = None,
    queries: int | None = None,
    state: Names = (),
    method: str = "auto",
    form: str | None = None,
    hidden: Sequence[int] | None = None,
    history: int | None = None,
    horizon: float | None = None,
    limits: Ranges | None = None,
    rate: Numbers | None = None,
    safe: Numbers | None = None,
    discrete: Names = (),
    stabiliser: str | None = None,
    strength: float | None = None,
    pick: str | None = None,
    workers: int | None = None,
    labels: PathLike | None = None,
    checkpoint: PathLike | None = None,
    resume: bool = False,
    seed: int = 0,
    progress: Progress = silent,
    watch: Watch | None = None,
) -> Imitated:
    """The arguments are the command line's options of the same names.

    `labels` is a CSV file to keep an expert's answers in. `checkpoint` and `watch` are as in
    `train`, for imitating recorded motion on a plant.
    """
    given: Any = dict(locals())
    given |= {"state": split_names(state), "discrete": split_names(discrete)}
    given |= {name: given[name] and Path(given[name]) for name in ("labels", "checkpoint")}
    request = Request(**given | {"hidden": hidden and tuple(hidden)})
    rng = seeded(seed)
    for each in (each for each in (log, explore) if each is not None):
        if not isinstance(each, Log):
            raise InputError(f"Expected a Log, not a {type(each).__name__}. Use read_log.")
        if each.roles.track:
            raise InputError("A log has no setpoints to --track. Name a logged one in --state.")
    if expert is not None:
        result = _with_expert(request, rng)
    elif log is None:
        raise InputError("There is nothing to imitate. Give a log, or --expert with --plant.")
    elif explore is not None:
        request.only("imitating with --explore", (), "explore", "discrete")
        result = from_motion_offline(request, log, explore, rng)
    elif plant is not None:
        options = ("plant", "steps", "horizon", "workers", "resume")
        request.only("imitating a log on a plant", (*WATCHING, *COPYING), *options)
        result = from_motion(request, log, rng)
    elif not log.roles.action:
        raise InputError(
            "No action column was named. Give --action to clone the log. For states alone, give "
            "--plant, or a log with actions as --explore."
        )
    else:
        request.only(
            "cloning a log, with no --plant or --expert", ("cloning",), "history", "discrete"
        )
        result = _judged(_cloned(request, log, rng), log, request)
    known = [warning for each in (log, explore) if each for warning in each.warnings]
    return replace(result, warnings=[*dict.fromkeys([*known, *result.warnings])])


def _with_expert(request: Request, rng: np.random.Generator) -> Imitated:
    log, methods = request.log, ("cloning", *ASKING)
    if request.method == "aggrevate" and request.stabiliser == "step":
        raise InputError("--stabiliser step is DAgger's. Leave it out, or use --method dagger.")
    if log is not None:
        check_actions(log)
    if request.method == "cloning":
        options = ("plant", "discrete", *_OF_EXPERTS)
        request.only("cloning an expert", methods, *options)
    if request.plant is not None:
        request.only("imitating an expert", methods, "plant", *_OF_EXPERTS, *_STABILISING)
        if log and request.state:
            raise InputError("The learner reads the log's state columns. Leave `state` out.")
        return from_expert(request, request.plant, log, rng)
    if log is None:
        raise InputError("An expert needs somewhere to run. Give --plant, or a log of the rig.")
    request.only(
        "imitating an expert on a log's model", methods, "discrete", *_OF_EXPERTS, *_STABILISING
    )
    if (request.method == "aggrevate" or request.pick == "best") and not log.roles.reward:
        raise InputError("AggreVaTe and --pick best go by the return. Give --reward.")
    if request.state:
        raise InputError("On a log's model, the learner reads all its columns. Leave `state` out.")
    request.progress("Fitting models", 0)
    check_horizon(request.horizon, 1)
    fit = fit_log(log, rng)
    task = define_task(log, fit.settling, None, request.horizon)
    blank, envelope = request.logged_frame(log)
    model, rewarded = assemble(fit, task, envelope, rng)[0], bool(log.roles.reward)
    result = from_expert(replace(request, limits=None), model, None, rng, blank)
    result = replace(
        result,
        controller=replace(result.controller, roles=log.roles),
        rounds=[r if rewarded else r._replace(mean_return=None) for r in result.rounds],
        steps=0,
        transitions=len(log),
        estimate=None,
        episodes=0,
        expert_return=result.expert_return if rewarded else None,
        reason=f"{result.reason}, and it ran on the log's model",
        warnings=[*result.warnings, *fit.doubts],
    )
    return result if result.interrupted else _judged(result, log, request)


def _cloned(request: Request, log: Log, rng: np.random.Generator) -> Imitated:
    rows, frame = Rows.of(log), request.logged_frame(log)[0]
    request.progress("Cloning", 0)
    history = usual_history(frame, rows, rng) if request.history is None else request.history
    found = clone(fitted_frame(frame, rows, history), rows, request.form, request.hidden, rng)
    errors = held_out_errors(found, log.roles.action)
    return Imitated(
        controller=Controller(found.whole(rng), log.roles, log.period, {"method": "cloning"}),
        methods=["cloning"],
        reason="there is a log with actions, and no plant or expert",
        transitions=len(log),
        errors=errors,
        held_out=held_out_actions(found),
        warnings=poorly_cloned(errors),
    )


def _judged(result: Imitated, log: Log, request: Request) -> Imitated:
    """Where the log has a reward, with the estimate of `evaluate`."""
    if not log.roles.reward:
        return result
    options: dict[str, Any] = {"horizon": request.horizon, "seed": request.seed}
    estimate = evaluate(result.controller, log, progress=request.progress, **options).estimate
    return replace(result, estimate=estimate, warnings=[*result.warnings, *estimate.doubts])

"""A controller's return, estimated from a log."""

from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from loopfit.controller import Controller
from loopfit.envelope import Envelope, Ranges
from loopfit.errors import InputError
from loopfit.io.read import read_starts
from loopfit.jobs.connect import Subject
from loopfit.jobs.outcome import Comparison, LogOutcome, check_reward
from loopfit.log import Log
from loopfit.log.slow import slowed
from loopfit.methods.value.judge import Judge
from loopfit.methods.value.laws import Law
from loopfit.methods.value.verdict import verdict
from loopfit.models.assemble import assemble
from loopfit.models.fit import fit_log
from loopfit.progress import Progress
from loopfit.task import check_horizon, define_task


@threadpool_limits.wrap(1)
def on_log(
    subjects: list[Subject],
    log: Log,
    rng: np.random.Generator,
    progress: Progress,
    horizon: float | None,
    discount: float | None,
    starts: Any,
    setpoints: Ranges | None,
    keep: Ranges | None,
) -> LogOutcome:
    saved = [each for each in subjects if isinstance(each, Controller)]
    rows = {_rows(each, log) if isinstance(each, Controller) else 1 for each in subjects}
    if len(rows) > 1:
        raise InputError(
            "The two controllers have different periods, so their returns count unlike steps. "
            "Compare them with --plant, or learn at the log's period."
        )
    log, discount = slowed(log, rows.pop()), 1.0 if discount is None else discount
    check_horizon(horizon, discount)
    check_reward(log)
    starts = None if starts is None else read_starts(starts, log.roles)
    envelope = Envelope.of(log, setpoints=setpoints, keep=keep)
    if saved:
        frame = saved[0].parameters.frame
        envelope = replace(envelope, limits=np.stack([frame.low, frame.high]), safe=frame.safe)
    laws: list[Law] = [
        each.parameters if isinstance(each, Controller) else each.driving(log.roles.action)
        for each in subjects
    ]

    fit = fit_log(log, rng)
    task = define_task(log, fit.settling, starts, horizon, discount, envelope.keep)
    judge = Judge(fit, assemble(fit, task, envelope, rng)[1], task, envelope, len(task.weights))
    progress("Fitting models", 1)
    progress("Estimating", 0)
    ours, *others = (verdict(judge, law) for law in laws)
    progress("Estimating", 1)
    comparison = None
    for other in others:
        comparison = Comparison(other.estimate, judge.difference(ours.estimate, other.estimate))
    return LogOutcome(log=log, judge=judge, law=laws[0], verdict=ours, comparison=comparison)


def _rows(controller: Controller, log: Log) -> int:
    """The log's rows in each of the controller's steps."""
    roles = controller.roles
    if (log.roles.observation, log.roles.action) != (roles.observation, roles.action):
        raise InputError(
            f"The controller reads {', '.join(roles.observation)} and drives "
            f"{', '.join(roles.action)}. Read the log with those columns, in that order."
        )
    if not (controller.period and log.period):
        return controller.origin.get("rows", 1)
    rows = max(1, round(controller.period / log.period))
    if abs(rows * log.period / controller.period - 1) > 0.1:
        raise InputError(
            f"The controller's period is {controller.period:g} but the log's is "
            f"{log.period:g}. Give a log with that period, or with a whole fraction of it."
        )
    return rows

"""The candidates that `learn` runs. No one method wins on every log."""

import numpy as np

from loopfit.controller.gains import check_form
from loopfit.errors import InputError, suggest
from loopfit.jobs.learn.on_model import climbing, placing, racing, tuning_pid
from loopfit.jobs.learn.on_rows import (
    MODEL_BANDWIDTHS,
    MOST_PAIRED_ACTIONS,
    NOPG_BANDWIDTHS,
    Kernel,
    by_nopg,
    by_rival,
    by_values,
    kernels_of,
)
from loopfit.jobs.learn.training import BOLD, CAUTIOUS, GENTLE
from loopfit.jobs.learn.trials import Setup, Trial
from loopfit.methods.gradient.actor_critic import ACTOR_CRITICS
from loopfit.methods.nopg.support import Bandwidths
from loopfit.methods.value.rules import CONTROL
from loopfit.models.resample import resample
from loopfit.roles import Roles

RIVALS = ("pwis", *ACTOR_CRITICS)
MEMORYLESS = ("nopg", "nopg-s", *RIVALS, *CONTROL)
METHODS = ("auto", "cma-es", "backprop", *MEMORYLESS)


def check_method(
    method: str,
    form: str | None,
    bandwidth: float | None,
    updates: int | None,
    roles: Roles,
    history: int | None,
    discrete: tuple[str, ...],
) -> None:
    if method not in METHODS:
        raise InputError(f"There is no method '{method}'. {suggest(method, METHODS)}")
    given = bandwidth is not None or (updates is not None and method not in RIVALS)
    if given and not method.startswith("nopg"):
        raise InputError(
            "--bandwidth is NOPG's, and --updates is its rivals' too. Add --method nopg."
        )
    check_form(form)
    if form == "pid" and not roles.track:
        raise InputError("A PID follows a setpoint. Add --track, or give --form linear.")
    if (form == "pid" and method not in ("auto", "cma-es")) or (
        form == "linear" and method in ("backprop", *CONTROL)
    ):
        raise InputError(f"--method {method} cannot give --form {form}. Leave --method out.")
    if method in CONTROL and set(discrete) != set(roles.action):
        raise InputError(f"--method {method} needs every action to be named in --discrete.")
    if method in MEMORYLESS and (roles.track or roles.disturbance or history):
        raise InputError(
            f"{method} learns from the present state alone, so it takes no --track, --disturbance "
            "or --history. Leave --method out."
        )
    if bandwidth is not None and not 1e-6 <= bandwidth <= 1e6:
        raise InputError(f"--bandwidth is in standard deviations, such as 0.2, not {bandwidth}.")
    if updates is not None and not 1 <= updates < 2**31:
        raise InputError(f"--updates must be 1 or more, not {updates}.")


def plan(
    method: str,
    form: str | None,
    setup: Setup,
    bandwidth: float | None,
    updates: int | None,
    rng: np.random.Generator,
    quick: bool = False,
) -> list[Trial]:
    """The trials of a method, the longest first. If `quick`, the slowest are left out."""
    training, linear = setup.training, form == "linear"
    log = setup.judge.fit.log if method == "auto" else setup.log
    refine = method != "cma-es" and not linear and (not quick or form == "network")
    climbs = [climbing(training, manner, refine) for manner in (BOLD, CAUTIOUS)[: 2 - quick]]
    if form == "pid":
        return [tuning_pid(training)]
    if method == "backprop":
        return climbs
    if method in RIVALS:
        return by_rival(setup, method, updates, linear)
    if log.roles.track:
        trials = [climbs[0], *[placing(training)] * (not linear)]
        trials += [climbing(training.hardened(), GENTLE, False)] * (form != "network")
        return trials + [tuning_pid(training)] * (form is None)
    if linear and method in ("auto", "cma-es"):
        return climbs
    race = racing(training)
    if method == "cma-es" or len(training.frame.lags) or log.roles.disturbance:
        return [race, *climbs]
    if method in CONTROL:
        return [by_values(setup, method, {"": log})]
    if method == "auto" and training.frame.discrete.all():
        logs = {"": log, " on the model": resample(training.model, rng, training.frame.choices)}
        return [race, by_values(setup, "qrc", logs), climbs[0]]
    kernels = kernels_of(log, "", NOPG_BANDWIDTHS[: 1 if len(log) > 50_000 else None])
    if bandwidth is not None:
        kernels = [Kernel(log, Bandwidths(bandwidth, bandwidth), "")]
    if method != "auto":
        return [by_nopg(setup, kernels, updates, method == "nopg-s", linear)]
    kernels = kernels[:2]
    if len(log.roles.action) <= MOST_PAIRED_ACTIONS:
        drawn = kernels_of(resample(training.model, rng), " on the model", MODEL_BANDWIDTHS)
        if quick:
            return [by_nopg(setup, drawn), *climbs]
        kernels += drawn
    return [race, by_nopg(setup, kernels), *climbs]

"""`learn` itself."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from loopfit.controller import Controller
from loopfit.io.read import read_starts
from loopfit.jobs.learn.candidates import Candidate, Trial, check_method, plan
from loopfit.jobs.learn.choice import Judged, judge_candidate, pick
from loopfit.jobs.learn.training import Training
from loopfit.jobs.outcome import LogOutcome, check_reward, seeded
from loopfit.log import Log
from loopfit.methods.value.judge import Judge
from loopfit.models.fit import fit_log
from loopfit.progress import Progress, silent
from loopfit.task import Limits, action_limits, check_horizon, define_task


@dataclass(frozen=True, kw_only=True)
class Learned(LogOutcome):
    controller: Controller
    candidates: list[Judged]  # the winner first
    reason: str  # why it won
    interrupted: bool

    @property
    def warnings(self) -> list[str]:
        early = ["Stopped early by Ctrl-C: this is the best controller so far."] * self.interrupted
        return early + super().warnings

    def as_dict(self) -> dict[str, Any]:
        rivals = [
            {"method": c.method, "name": c.name, "score": score, "estimate": estimate.as_dict()}
            for c, estimate, score in self.candidates
        ]
        return super().as_dict() | {
            "method": rivals[0]["method"],
            "reason": self.reason,
            "candidates": rivals,
            "limits": self.controller.limits,
            "interrupted": self.interrupted,
        }


@threadpool_limits.wrap(1)  # the matrices are small, and the candidates need the cores
def learn(
    log: Log,
    *,
    limits: Limits | None = None,
    horizon: float | None = None,
    discount: float = 1.0,
    starts: Any = None,
    method: str = "auto",
    bandwidth: float | None = None,
    updates: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Learned:
    """Learn a controller from a log, and estimate its return.

    The arguments are the command line's options of the same names. Ctrl-C, once a candidate
    exists, returns the best so far; a second one raises.
    """
    check_method(method, bandwidth, updates)
    check_horizon(horizon, discount)
    check_reward(log)
    rng = seeded(seed)
    starts = None if starts is None else read_starts(starts, log.roles)
    bounds = action_limits(log, limits)

    progress("Fitting models", 0)
    fit = fit_log(log, rng)
    task = define_task(log, fit.settling, starts, horizon, discount)
    model, rivals = fit.models(task, bounds, rng)
    training = Training.of(fit, task, model, rng)
    judge = Judge(fit, rivals, task, max(len(task.weights), len(training.step_weights)))
    progress("Fitting models", 1)

    samples = fit.log if method == "auto" else log
    trials = plan(method, samples, task, training, bandwidth, updates, rng)
    judged, interrupted = _run(trials, lambda c: judge_candidate(judge, training, c), rng, progress)
    ranked, reason = pick(judge, judged)
    winner, estimate, _ = ranked[0]
    origin = {
        "method": winner.method,
        "estimate": estimate.as_dict(),
        "horizon": task.horizon if task.horizon < np.inf else None,
        "discount": task.discount,
    }
    return Learned(
        log=log,
        task=task,
        estimate=estimate,
        model=fit.dynamics.family,
        controller=Controller(winner.parameters, log.roles, log.period, origin),
        candidates=ranked,
        reason=reason,
        interrupted=interrupted,
    )


def _run(
    trials: list[Trial],
    judge: Callable[[Candidate], Judged],
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[list[Judged], bool]:
    """Run and judge the trials on all cores. This thread only waits, so Ctrl-C is heard at once."""
    stop = threading.Event()
    done = [0.0] * len(trials)

    def work(i: int, rng: np.random.Generator) -> list[Judged]:
        latest = {}
        steps = trials[i].run(rng)
        while not stop.is_set() and (step := next(steps, None)):
            latest[step[1].name] = step[1]
            done[i] += step[0] / trials[i].work
            progress("Training candidates", sum(done) / len(done))
        return [judge(candidate) for candidate in latest.values()]

    progress("Training candidates", 0)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with ThreadPoolExecutor(cores) as pool:
        futures = [pool.submit(work, *each) for each in enumerate(rng.spawn(len(trials)))]
        try:
            wait(futures, return_when="FIRST_EXCEPTION")
            interrupted = False
        except KeyboardInterrupt:
            interrupted = True
        finally:
            stop.set()
        judged = [each for future in futures for each in future.result()]
    if not judged:
        raise KeyboardInterrupt
    return judged, interrupted

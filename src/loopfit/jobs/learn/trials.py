"""What is fitted to a log before any training, and running trials on it."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import NamedTuple

import numpy as np
from loky import cpu_count

from loopfit.controller.gains import form_of
from loopfit.devices import on
from loopfit.envelope import Envelope
from loopfit.jobs.learn.choice import Candidate, Judged, judge_candidate
from loopfit.jobs.learn.frame import usual_history
from loopfit.jobs.learn.training import Training
from loopfit.log import Log
from loopfit.methods.value.judge import Judge
from loopfit.models.assemble import assemble
from loopfit.models.fit import fit_log
from loopfit.progress import Progress
from loopfit.task import Task, define_task


class Setup(NamedTuple):
    log: Log  # whole; the fit may have used a sample
    task: Task
    training: Training
    judge: Judge

    @classmethod
    def of(
        cls,
        log: Log,
        envelope: Envelope,
        starts: np.ndarray | None,
        horizon: float | None,
        discount: float,
        history: int | None,
        rng: np.random.Generator,
    ) -> "Setup":
        fit = fit_log(log, rng, history != 0)
        task = define_task(log, fit.settling, starts, horizon, discount, envelope.keep)
        model, rivals = assemble(fit, task, envelope, rng)
        history = usual_history(fit, envelope) if history is None else history
        training = Training.of(fit, task, model, envelope, history, rng)
        steps = max(len(task.weights), len(training.step_weights))
        return cls(log, task, training, Judge(fit, rivals, task, envelope, steps))


class Trial(NamedTuple):
    """`run` yields, again and again, the units of work just done and a candidate as it stands."""

    run: Callable[[np.random.Generator], Iterator[tuple[int, Candidate]]]
    work: int


def run_trials(
    trials: list[Trial],
    setup: Setup,
    form: str | None,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[list[Judged], bool]:
    """Run and judge them on all cores. This thread only waits, so Ctrl-C is heard at once."""
    stop = threading.Event()
    done = [0.0] * len(trials)

    @on()
    def work(i: int, rng: np.random.Generator) -> list[Judged]:
        latest = {}
        steps = trials[i].run(rng)
        while not stop.is_set() and (step := next(steps, None)):
            latest[step[1].name] = step[1]
            done[i] += step[0] / trials[i].work
            progress("Training candidates", sum(done) / len(done))
        wanted = (each for each in latest.values() if form in (None, form_of(each.parameters)))
        return [judge_candidate(setup.judge, setup.training, each) for each in wanted]

    progress("Training candidates", 0)
    with ThreadPoolExecutor(cpu_count()) as pool:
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

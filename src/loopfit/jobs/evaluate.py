"""`evaluate`: a controller's return, measured on a plant or estimated from a log."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import stdtrit
from threadpoolctl import threadpool_limits

from loopfit.controller import Controller
from loopfit.envelope import Envelope
from loopfit.errors import InputError
from loopfit.files import PathLike
from loopfit.io.plants import open_plant
from loopfit.io.read import Sources, read_as, read_starts
from loopfit.jobs.drive import as_controller, connect, drive
from loopfit.jobs.outcome import LogOutcome, check_reward
from loopfit.log import Log
from loopfit.log.slow import slowed
from loopfit.methods.value.judge import Judge
from loopfit.models.assemble import assemble
from loopfit.models.fit import fit_log
from loopfit.progress import Progress, silent
from loopfit.seed import seeded
from loopfit.task import Estimate, check_horizon, define_task, step_weights

MOST_EPISODES = 1_000_000


@dataclass(frozen=True)
class PlantOutcome:
    estimate: Estimate
    returns: np.ndarray  # of each episode
    lengths: np.ndarray
    terminated: np.ndarray
    warnings: list[str]

    def as_dict(self) -> dict[str, Any]:
        return {
            "transitions": int(self.lengths.sum()),
            "episodes": len(self.returns),
            "estimate": self.estimate.as_dict(),
            "returns": self.returns.tolist(),
            "lengths": self.lengths.tolist(),
            "terminated": int(self.terminated.sum()),
            "warnings": self.warnings,
        }


def evaluate(
    controller: Controller | PathLike,
    log: Log | Sources | None = None,
    *,
    plant: Any = None,
    episodes: int | None = None,
    horizon: float | None = None,
    discount: float | None = None,
    starts: Any = None,
    seed: int = 0,
    progress: Progress = silent,
) -> LogOutcome | PlantOutcome:
    """Give a log or a plant. The arguments are the command line's options of the same names."""
    if (log is None) == (plant is None):
        raise InputError("Give either --log or --plant to evaluate on.")
    rng, controller = seeded(seed), as_controller(controller)
    if log is None:
        if starts is not None:
            raise InputError("A plant picks its own starts. Use --starts with --log.")
        count, discount = (
            100 if episodes is None else episodes,
            1.0 if discount is None else discount,
        )
        return _on_plant(controller, plant, count, horizon, discount, seed, progress)
    if episodes is not None:
        raise InputError("--episodes counts runs on a plant. Use it with --plant.")
    # What is not given is what the controller was learned for.
    origin = controller.origin
    horizon = origin.get("horizon") if horizon is None else horizon
    discount = origin.get("discount", 1.0) if discount is None else discount
    starts = origin.get("starts") if starts is None else starts
    log = log if isinstance(log, Log) else read_as(log, controller.roles)
    return _on_log(controller, log, horizon, discount, starts, rng)


def _on_plant(
    controller: Controller,
    plant: Any,
    count: int,
    horizon: float | None,
    discount: float,
    seed: int,
    progress: Progress,
) -> PlantOutcome:
    """Episode i is reset with seed + i."""
    if not 1 <= count <= MOST_EPISODES:
        raise InputError(f"--episodes must be from 1 to {MOST_EPISODES:,}, not {count}.")
    check_horizon(1 if horizon is None else horizon, discount)
    episodes = open_plant(plant, None if horizon is None else len(step_weights(horizon, discount)))
    weights = step_weights(horizon or episodes.spec.horizon, discount)
    start, notes = connect(controller, episodes.spec)
    returns, lengths, ended = np.zeros(count), np.zeros(count, int), np.zeros(count, bool)
    for first in range(0, count, episodes.most):
        rows = np.arange(first, min(first + episodes.most, count))
        for t, step in enumerate(drive(episodes, start(len(rows)), seed + rows, len(weights))):
            returns[rows] += weights[t] * step.rewards
            lengths[rows] += step.running
            ended[rows] |= step.terminated
            progress("Running episodes", (first + len(rows) * (t + 1) / len(weights)) / count)
    doubts = ["One episode gives no interval. Raise --episodes."] * (count == 1)
    if horizon and np.any(~ended & (lengths < len(weights))):
        doubts.append(
            f"The plant cut episodes short of --horizon, at step {lengths[~ended].min()}."
        )
    mean = float(returns.mean())
    reach = stdtrit(count - 1, 0.95) * returns.std(ddof=1) / np.sqrt(count) if count > 1 else 0.0
    estimate = Estimate(mean, float(mean - reach), float(mean + reach), tuple(doubts))
    return PlantOutcome(estimate, returns, lengths, ended, notes + doubts)


@threadpool_limits.wrap(1)
def _on_log(
    controller: Controller,
    log: Log,
    horizon: float | None,
    discount: float,
    starts: Any,
    rng: np.random.Generator,
) -> LogOutcome:
    roles, frame = controller.roles, controller.parameters.frame
    if (log.roles.observation, log.roles.action) != (roles.observation, roles.action):
        raise InputError(
            f"The controller reads {', '.join(roles.observation)} and drives "
            f"{', '.join(roles.action)}. Read the log with those columns, in that order."
        )
    rows = controller.origin.get("rows", 1)
    if controller.period and log.period:
        rows = max(1, round(controller.period / log.period))
        if abs(rows * log.period / controller.period - 1) > 0.1:
            raise InputError(
                f"The controller's period is {controller.period:g} but the log's is "
                f"{log.period:g}. Give a log with that period, or with a whole fraction of it."
            )
    log = slowed(log, rows)
    check_horizon(horizon, discount)
    check_reward(log)
    starts = None if starts is None else read_starts(starts, roles)
    fit = fit_log(log, rng)
    asked = {name: controller.origin.get(name) for name in ("setpoints", "keep")}
    envelope = replace(Envelope.of(log, controller.limits, **asked), safe=frame.safe)
    task = define_task(log, fit.settling, starts, horizon, discount, envelope.keep)
    _, rivals = assemble(fit, task, envelope, rng)
    estimate = Judge(fit, rivals, task, envelope, len(task.weights)).estimate(controller.parameters)
    return LogOutcome(log=log, task=task, estimate=estimate, fit=fit)

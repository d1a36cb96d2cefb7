"""`learn` itself."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from loopfit.controller import Controller
from loopfit.controller.gains import described_gains
from loopfit.devices import on
from loopfit.envelope import Envelope, Numbers, Ranges, by_name
from loopfit.errors import InputError
from loopfit.io.read import read_starts
from loopfit.jobs.learn.candidates import MEMORYLESS, check_method, plan
from loopfit.jobs.learn.choice import Judged, pick
from loopfit.jobs.learn.trials import Setup, run_trials
from loopfit.jobs.learn.wide import account, widened
from loopfit.jobs.outcome import LogOutcome, check_reward
from loopfit.log import Log
from loopfit.log.slow import rows_in, slowed
from loopfit.methods.value.response import Response
from loopfit.methods.value.verdict import Verdict, verdict
from loopfit.models.encoder import find_encoder
from loopfit.progress import Progress, silent
from loopfit.roles import Names, split_names
from loopfit.seed import seeded
from loopfit.task import MOST_STARTS, check_horizon

MOST_HISTORY = 200


@dataclass(frozen=True, kw_only=True)
class Learned(LogOutcome):
    controller: Controller
    candidates: list[Judged]  # the winner first
    reason: str  # why it won
    narrowing: str  # what became of a wide log's columns
    interrupted: bool

    @property
    def responses(self) -> list[Response]:
        """To a step in each setpoint."""
        return self.candidates[0].responses

    @property
    def warnings(self) -> list[str]:
        found = list(self.candidates[0].flaws)
        if self.interrupted:
            found.append("Stopped early by Ctrl-C: this is the best controller so far.")
        return found + super().warnings

    def as_dict(self) -> dict[str, Any]:
        candidates = [
            {"method": c.method, "name": c.name, "score": score, "estimate": estimate.as_dict()}
            for c, estimate, score, *_ in self.candidates
        ]
        return super().as_dict() | {
            "method": candidates[0]["method"],
            "reason": self.reason,
            "narrowing": self.narrowing,
            **described_gains(self.controller),
            "candidates": candidates,
            "limits": self.controller.limits,
            "observation": self.controller.roles.observation,
            "history": self.controller.history,
            "period": self.controller.period,
            "responses": [asdict(response) for response in self.responses],
            "interrupted": self.interrupted,
        }


@on()
@threadpool_limits.wrap(1)  # the matrices are small, and the candidates need the cores
def learn(
    log: Log,
    *,
    limits: Ranges | None = None,
    rate: Numbers | None = None,
    safe: Numbers | None = None,
    discrete: Names = (),
    keep: Ranges | None = None,
    setpoints: Ranges | None = None,
    history: int | None = None,
    period: float | None = None,
    horizon: float | None = None,
    discount: float = 1.0,
    starts: Any = None,
    method: str = "auto",
    form: str | None = None,
    bandwidth: float | None = None,
    updates: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Learned:
    """Learn a controller from a log, and estimate its return.

    The arguments are the command line's options of the same names. Ctrl-C, once a candidate
    exists, returns the best so far; a second one raises.
    """
    check_method(method, form, bandwidth, updates, log.roles, history, split_names(discrete))
    check_horizon(horizon, discount)
    check_goal(log)
    check_history(history, form)
    history = 0 if method in MEMORYLESS else history
    rng = seeded(seed)
    starts = None if starts is None else read_starts(starts, log.roles)
    wide = log
    if encoder := None if form == "pid" else find_encoder(log, split_names(list(keep or {}))):
        log = encoder.narrowed(log)
    envelope = Envelope.of(log, limits, rate, safe, setpoints, keep, split_names(discrete))
    rows = 1 if period is None else rows_in(period, log)
    log = slowed(log, rows)

    progress("Fitting models", 0)
    setup = Setup.of(
        log,
        envelope,
        encoder.encode(starts) if encoder and starts is not None else starts,
        horizon,
        discount,
        history,
        rng,
    )
    task, judge = setup.task, setup.judge
    progress("Fitting models", 1)

    trials = plan(method, form, setup, bandwidth, updates, rng)
    judged, interrupted = run_trials(trials, setup, form, rng, progress)
    ranked, reason = pick(judge, judged)
    winner, estimate, *_, flaws = ranked[0]
    final = (
        Verdict(estimate, remark="Ctrl-C came before the last two.")
        if interrupted
        else verdict(judge, winner.parameters, estimate)
    )
    origin = {
        "method": winner.method,
        "estimate": final.estimate.as_dict(),
        "horizon": task.horizon if task.horizon < np.inf else None,
        "discount": task.discount,
        "starts": None
        if starts is None
        else (starts[:MOST_STARTS] if encoder else task.starts).tolist(),
        "setpoints": by_name(log.roles.track, envelope.setpoints),
        "keep": by_name(log.roles.state, envelope.keep),
        "rows": rows,
        "flaws": flaws,
    }
    parameters = widened(winner.parameters, encoder, wide) if encoder else winner.parameters
    return Learned(
        log=log,
        judge=judge,
        law=winner.parameters,
        verdict=final,
        controller=Controller(parameters, wide.roles, log.period, origin),
        narrowing=account(encoder, wide) if encoder else "",
        candidates=ranked,
        reason=reason,
        interrupted=interrupted,
    )


def check_history(history: int | None, form: str | None = None) -> None:
    if form == "pid" and history not in (None, 1):
        raise InputError("A PID remembers one step. Leave --history out.")
    if history is not None and not 0 <= history <= MOST_HISTORY:
        raise InputError(f"--history must be from 0 to {MOST_HISTORY} steps, not {history}.")


def check_goal(log: Log) -> None:
    check_reward(log)
    roles = log.roles
    formula = roles.formula(roles.reward)
    steady = not formula.names & set(roles.variables) if formula else np.ptp(log.rewards) == 0
    if steady and not (roles.terminal or roles.fail):
        raise InputError(
            f"The reward '{roles.reward}' never changes, so no controller is better than another. "
            "Use a state in it, or add --terminal or --fail."
        )

"""What `learn` and `evaluate` share: their checks, and their account of an estimate from a log."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from loopfit.errors import InputError
from loopfit.log import Log
from loopfit.methods.value.judge import Judge
from loopfit.methods.value.laws import Law
from loopfit.methods.value.verdict import Verdict
from loopfit.models.checks import saturation
from loopfit.models.fit import Fit
from loopfit.task import FEW_STARTS, Estimate, Task

MOST_REWARD = 1e18


@dataclass(frozen=True)
class Comparison:
    other: Estimate
    difference: Estimate  # the first controller's return, less the other's

    @property
    def better(self) -> bool | None:
        """None unless the difference is trusted, and its interval is on one side of 0."""
        low, high = self.difference.low, self.difference.high
        return low > 0 if self.difference.trusted and (low > 0 or high < 0) else None

    def as_dict(self) -> dict[str, Any]:
        estimates = {"against": self.other.as_dict(), "difference": self.difference.as_dict()}
        return estimates | {"better": self.better}


@dataclass(frozen=True, kw_only=True)
class LogOutcome:
    log: Log
    judge: Judge
    law: Law
    verdict: Verdict
    comparison: Comparison | None = None

    @property
    def estimate(self) -> Estimate:
        return self.verdict.estimate

    @property
    def task(self) -> Task:
        return self.judge.task

    @property
    def fit(self) -> Fit:
        return self.judge.fit

    @cached_property
    def log_return(self) -> float | None:
        """The return of whatever made the log, from its own starts. It had no setpoints."""
        return None if self.log.roles.track else self.task.log_return(self.log)

    @property
    def improves(self) -> bool | None:
        """Whether the whole interval lies above the log's own return, where the two compare."""
        if self.log_return is None or self.task.starts_from == "given":
            return None
        return self.estimate.low > self.log_return + 1e-6 * abs(self.log_return)

    @property
    def warnings(self) -> list[str]:
        found = [*self.log.warnings, *saturation(self.fit.log)]
        found += [*self.estimate.doubts, *self.estimate.breaches]
        if self.comparison:
            others = (*self.comparison.other.doubts, *self.comparison.other.breaches)
            found += [f"Of the other controller: {each}" for each in others if each not in found]
        if self.task.starts_from == "episodes" and len(self.task.starts) < FEW_STARTS:
            found.append(
                f"The estimate is only for the {len(self.task.starts)} state(s) that the logged "
                "episodes began in. For others, give --starts."
            )
        if self.log_return is not None and self.improves is False:
            clear = "clear " if self.estimate.value > self.log_return else ""
            found.append(
                f"This controller is no {clear}improvement on the log: {self.estimate.value:.4g} "
                f"against {self.log_return:.4g}."
            )
        return found

    def as_dict(self) -> dict[str, Any]:
        return {
            "transitions": len(self.log),
            "episodes": len(self.log.lengths),
            **self.verdict.as_dict(),
            **(self.comparison.as_dict() if self.comparison else {}),
            "log_return": self.log_return,
            "horizon": self.task.horizon if self.task.horizon < np.inf else "inf",
            "discount": self.task.discount,
            "starts": len(self.task.starts),
            "model": self.fit.dynamics.family,
            "warnings": self.warnings,
        }


def check_actions(log: Log) -> None:
    if not log.roles.action:
        raise InputError("No action column was named. Give --action NAME.")


def check_reward(log: Log) -> None:
    check_actions(log)
    if not log.roles.reward:
        raise InputError(
            "No reward was given. Give --reward a column or a formula, such as -(level - 12)**2, "
            "or name a state to --track."
        )
    if np.abs(log.rewards).max() > MOST_REWARD:
        raise InputError(
            f"The reward reaches {np.abs(log.rewards).max():.3g}, and single precision needs it "
            f"below {MOST_REWARD:g}. Scale it down."
        )

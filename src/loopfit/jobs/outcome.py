"""What `learn` and `evaluate` share: their checks, and their account of an estimate from a log."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from loopfit.errors import InputError
from loopfit.log import Log
from loopfit.task import Estimate, Task


@dataclass(frozen=True, kw_only=True)
class LogOutcome:
    log: Log
    task: Task
    estimate: Estimate
    model: str  # the family that predicted held-out rows best

    @cached_property
    def log_return(self) -> float:
        """The same quantity as the estimate, for whatever made the log."""
        return self.task.log_return(self.log)

    @property
    def improves(self) -> bool:
        """Whether the whole interval lies above the log's own return."""
        return self.estimate.low > self.log_return + 1e-6 * abs(self.log_return)

    @property
    def warnings(self) -> list[str]:
        found = [*self.log.warnings, *self.estimate.doubts]
        if not self.improves:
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
            "estimate": self.estimate.as_dict(),
            "log_return": self.log_return,
            "horizon": self.task.horizon if self.task.horizon < np.inf else "inf",
            "discount": self.task.discount,
            "starts": len(self.task.starts),
            "model": self.model,
            "warnings": self.warnings,
        }


def check_reward(log: Log) -> None:
    if not log.roles.reward:
        raise InputError(
            "No reward was given. Give a column or a formula, such as -(level - 12)**2."
        )


def seeded(seed: int) -> np.random.Generator:
    if not 0 <= seed < 2**31:
        raise InputError(f"--seed must be from 0 to {2**31 - 1}, not {seed}.")
    return np.random.default_rng(seed)

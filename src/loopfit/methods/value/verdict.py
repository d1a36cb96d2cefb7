"""Three estimates of one return, and the verdict that they give together."""

from dataclasses import dataclass, replace
from typing import Any

from loopfit.methods.value.bellman import Pairs, by_kernel
from loopfit.methods.value.critic import by_critic
from loopfit.methods.value.judge import Judge
from loopfit.methods.value.laws import Law, remembers
from loopfit.task import Estimate

# The two checks outvote the model if both lie on one side of its interval, this share of the
# return away, and nearer to each other than this share of that distance.
APART, TOGETHER = 0.5, 0.25


@dataclass(frozen=True)
class Verdict:
    """The value and the interval are the model's, which is by far the most accurate."""

    estimate: Estimate
    bellman: float | None = None
    critic: float | None = None
    unchecked: str | None = None  # why those two do not apply

    def as_dict(self) -> dict[str, Any]:
        three = {"model": self.estimate.value, "bellman": self.bellman, "critic": self.critic}
        return {"estimate": self.estimate.as_dict(), "estimates": three}


def verdict(judge: Judge, law: Law, by_model: Estimate | None = None) -> Verdict:
    estimate = by_model or judge.estimate(law)
    if judge.fit.dynamics.best.lags.hidden or judge.fit.log.roles.track or remembers(law):
        return Verdict(estimate, unchecked="they need a full state, and a law with no memory")
    pairs = Pairs.of(judge.fit, judge.task, law)
    bellman, critic = by_kernel(pairs, judge.task), by_critic(pairs, judge.task)
    if outvoted(estimate, bellman, critic):
        doubt = (
            f"The logged transitions by themselves give {bellman:.4g} and {critic:.4g}, far from "
            "the model's estimate. Record more where the controller is to work."
        )
        estimate = replace(estimate, doubts=(*estimate.doubts, doubt))
    return Verdict(estimate, bellman, critic)


def outvoted(estimate: Estimate, *checks: float) -> bool:
    gap = max(min(checks) - estimate.high, estimate.low - max(checks))
    return gap > APART * abs(estimate.value) and max(checks) - min(checks) < TOGETHER * gap

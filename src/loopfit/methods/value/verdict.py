"""Three estimates of one return, and the verdict that they give together."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from loopfit.methods.value.bellman import Pairs, by_kernel
from loopfit.methods.value.critic import by_critic
from loopfit.methods.value.judge import Judge
from loopfit.methods.value.laws import Law, remembers
from loopfit.models.fit import Fit
from loopfit.task import Estimate, Task

# The two checks outvote the model if both lie on one side of its interval, by this share of the
# return.
APART = 0.5
NOISY = 0.03  # of a reading's standard deviation


@dataclass(frozen=True)
class Verdict:
    """The value and the interval are the model's, which is by far the most accurate."""

    estimate: Estimate
    bellman: float | None = None
    critic: float | None = None
    remark: str | None = None  # on why those two do not count

    def as_dict(self) -> dict[str, Any]:
        three = {"model": self.estimate.value, "bellman": self.bellman, "critic": self.critic}
        return {"estimate": self.estimate.as_dict(), "estimates": three}


def verdict(judge: Judge, law: Law, by_model: Estimate | None = None) -> Verdict:
    estimate = by_model or judge.estimate(law)
    if judge.fit.dynamics.best.lags.hidden or judge.fit.log.roles.track or remembers(law):
        return Verdict(estimate, remark="The last two need a full state, and a law with no memory.")
    bellman, critic = _checks(judge.fit, judge.task, law)
    if not outvoted(estimate, bellman, critic):
        return Verdict(estimate, bellman, critic)
    if judge.fit.dynamics.best.noise[1].max() > NOISY:
        remark = "The last two take the sensors' noise for real motion, so they do not count."
        return Verdict(estimate, bellman, critic, remark)
    # Regressions blur a sharp law. How much shows on a log for which the model is exactly right.
    blurs = np.subtract(_checks(_as_modelled(judge.fit), judge.task, law), estimate.value)
    if not outvoted(estimate, *([bellman, critic] - blurs)):
        remark = "The last two are as far off on the model's own transitions, so they do not count."
        return Verdict(estimate, bellman, critic, remark)
    doubt = (
        f"The logged transitions by themselves give {bellman:.4g} and {critic:.4g}, far from the "
        "model's estimate. Record more where the controller is to work."
    )
    return Verdict(replace(estimate, doubts=(*estimate.doubts, doubt)), bellman, critic)


def outvoted(estimate: Estimate, *checks: float) -> bool:
    gap = max(min(checks) - estimate.high, estimate.low - max(checks))
    return gap > APART * abs(estimate.value)


def _checks(fit: Fit, task: Task, law: Law) -> tuple[float, float]:
    pairs = Pairs.of(fit, task, law)
    return by_kernel(pairs, task), by_critic(pairs, task)


def _as_modelled(fit: Fit) -> Fit:
    """The same log, with the model's noisy next states and its rewards."""
    log = fit.log
    after = fit.dynamics.best.advance(fit.coordinates, fit.states, log.drives)
    noise = np.hypot(*fit.dynamics.best.noise) * np.random.default_rng(0).normal(size=after.shape)
    arrivals, rewards = fit.coordinates.decode(after + noise), log.rewards - fit.reward_errors
    return replace(fit, log=replace(log, next_states=arrivals, rewards=rewards))

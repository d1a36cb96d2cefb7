"""Which methods run, in which order, and why."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from loopfit.controller.pipeline import Frame
from loopfit.errors import InputError
from loopfit.jobs.course.stage import Leg
from loopfit.jobs.train.climbing import Climbing
from loopfit.jobs.train.modelling import Modelling
from loopfit.jobs.train.replaying import Replaying
from loopfit.jobs.train.searching import SPREADS, Searching
from loopfit.jobs.train.tuning import Tuning
from loopfit.jobs.train.valuing import Valuing
from loopfit.methods.gradient.actor_critic import ACTOR_CRITICS
from loopfit.methods.gradient.likelihood import ESTIMATORS
from loopfit.methods.simulator import Simulator
from loopfit.methods.value.rules import CONTROL

STAGES: dict[str, Any] = {
    "model": Modelling,
    **dict.fromkeys(SPREADS, Searching),
    **dict.fromkeys(ESTIMATORS, Climbing),
    **dict.fromkeys(ACTOR_CRITICS, Replaying),
    **dict.fromkeys(CONTROL, Valuing),
}
MOST_MODELLED = 10  # readings and actions together
MODEL_STEPS = 10_000
# Between these steps, TD3 is worth running and does not take long.
TD3_STEPS = (10_000, 60_000)
MOST_TD3_STEPS = 3_000_000
# Episodes, for a search of a linear law, and of a network.
LINEAR_SEARCH, NETWORK_SEARCH = 400, 10_000


class Plan(NamedTuple):
    legs: list[Leg]
    reason: str


def plan(
    method: str, tuning: Tuning, simulator: Simulator, frame: Frame, steps: int, warm: bool
) -> Plan:
    """`frame` is that of the controller to go on from, if `warm`."""

    def leg(name: str, share: float = 1.0, goes_on: bool = True, **changes: Any) -> Leg:
        return Leg(name, partial(STAGES[name], name, replace(tuning, **changes)), share, goes_on)

    if method != "auto":
        if problem := _unsuited(method, tuning, frame, warm):
            raise InputError(f"--method {method} {problem}. Leave --method out, or give cma-es.")
        return Plan([leg(method)], "it was asked for")
    if not _unsuited("qrc", tuning, frame, warm):
        return Plan([leg("qrc")], "the action is discrete")
    if tuning.mellowmax is not None:
        raise InputError("--mellowmax is for a plant with one discrete action. Leave it out.")
    episodes = steps // simulator.horizon
    critic = not _unsuited("td3", tuning, frame, warm)
    if len(frame.centre) + len(frame.low) > MOST_MODELLED:
        if critic and (steps <= MOST_TD3_STEPS or simulator.plant is None):
            return Plan([leg("td3")], "the plant has too many readings and actions to model")
        return Plan([leg("cma-es")], "the plant is too large to model, and TD3 does not suit")

    legs, searching = [leg("model", min(1, MODEL_STEPS / steps))], episodes >= LINEAR_SEARCH
    if critic and steps >= MODEL_STEPS + TD3_STEPS[0]:
        legs.append(leg("td3", min(0.3, TD3_STEPS[1] / steps) if searching else 1.0, False))
    if searching:
        simplest = "pid" if len(frame.tracked) else "linear"
        form = tuning.form or (simplest if episodes < NETWORK_SEARCH or simplest == "pid" else None)
        legs.append(leg("cma-es", 0.5, False, form=form))
    if searching or (len(legs) == 1 and episodes >= LINEAR_SEARCH / 4):
        legs.append(leg("cma-es"))
    if len(legs) == 1:
        return Plan(legs, "the plant is small and steps are scarce")
    return Plan(legs, "the plant is small, and there are steps to try other ways against a model")


def _unsuited(method: str, tuning: Tuning, frame: Frame, warm: bool) -> str | None:
    if method == "model" or method in SPREADS:
        return None
    if method in CONTROL:
        if not np.array_equal(frame.discrete, [True]):
            return "needs a plant with one discrete action"
        if warm or tuning.form not in (None, "network") or frame.signal_count > len(frame.centre):
            return "takes no --init, --form, --track or --history"
    if tuning.form == "pid" or frame.integral.any():
        return "cannot train an integral"
    if frame.choices.size and (method in ACTOR_CRITICS or (warm and method in ESTIMATORS)):
        return "needs continuous actions"
    return None

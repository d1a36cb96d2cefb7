"""Value aggregation: refit to all rounds so far, held near the demonstrations.

With F(y, x) the loss of policy x on the states that policy y visits, each round solves

    x = argmin  q R(x) + (1 - q) mean_k F(x_k, x).

Cheng and Boots (2018) show that the last policy converges where the stability constant theta is
below 1. R takes theta to (1 - q) theta, and is one of:

    episode      F(expert, x), as if the expert had run a share q of the episodes
    regulariser  the squared distance from the clone, on each round's own states: lambda = q/(1 - q)
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from loopfit.controller.pipeline import Parameters
from loopfit.methods.imitation.cloning import Labelled, errors, predicted, scored

# The strengths that the guard tries, in turn. An unstable run's states are so large that they
# outweigh the demonstrations at any ordinary one.
STRENGTHS = (0.0, *(1 - 2.0**-k for k in (1, 2, 3, 4, 5, 6, 8, 11, 15, 20)), 1.0)
# On the demonstrations, a fit's error may pass the clone's by this share of it, and by this share
# of the variance of the expert's action.
TOLERANCE, ALLOWANCE = 0.05, 0.01

Refit = Callable[[Parameters, Labelled], Parameters]


@dataclass
class Aggregate:
    clone: Parameters
    shown: Labelled  # the demonstrations that are fitted
    guarded: Labelled  # those that the guard looks at: others, for a network that may overfit
    regularised: bool = False
    rounds: list[Labelled] = field(default_factory=list)

    def mixed(self, strength: float, rounds: list[Labelled] | None = None) -> Labelled:
        """The demonstrations count as the first round."""
        parts = [self.shown, *self.rounds] if rounds is None else rounds
        own = Labelled.joined([part.weighing(1 / len(parts)) for part in parts])
        if not self.regularised:
            return Labelled.joined([self.shown.weighing(strength), own.weighing(1 - strength)])
        cloned = own._replace(levels=predicted(self.clone, own.signals))
        return Labelled.joined([cloned.weighing(strength), own.weighing(1 - strength)])

    def guarded_fit(self, last: Parameters, refit: Refit, least: float) -> tuple[Parameters, float]:
        """At the least strength, from `least` on, that still fits the demonstrations."""
        for strength in (each for each in STRENGTHS[:-1] if each >= least):
            if self.allowed(fitted := refit(last, self.mixed(strength))):
                return fitted, strength
        return self.clone, 1.0

    def allowed(self, parameters: Parameters) -> bool:
        own, clones = (errors(each, self.guarded) for each in (parameters, self.clone))
        slack = TOLERANCE * clones.mean()
        if parameters.weights.hidden or scored(parameters.frame):
            # A network's error may lie in a few rows, at a switch, and then changes by chance.
            slack += ALLOWANCE * self.shown.levels.var(axis=0).sum()
            slack += 2 * np.std(own - clones) / np.sqrt(len(own))
        return bool(own.mean() <= clones.mean() + slack + 1e-12)

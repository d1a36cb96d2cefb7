"""REINFORCE and G(PO)MDP: the return's gradient from the likelihood of the actions taken.

The policy adds Gaussian noise of a fixed spread to the controller's level. With A the credit of a
step, both estimate  g = mean over episodes of  sum_t A_t grad log pi(a_t | s_t).
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from loopfit.controller import pipeline
from loopfit.controller.pipeline import Frame, Parameters, Weights


class Steps(NamedTuple):
    """Of some episodes, each [episodes, steps, ...]."""

    signals: Any
    levels: Any  # as drawn, before the limits
    credits: Any  # 0 once an episode has ended
    running: Any


def reinforce(rewards: Any, discount: float, baseline: bool = True) -> Any:
    """Each step is credited with its episode's whole return."""
    weighted = rewards * discount ** np.arange(rewards.shape[1])
    return _centred(weighted.sum(axis=1, keepdims=True), baseline) + 0 * rewards


def gpomdp(rewards: Any, discount: float, baseline: bool = True) -> Any:
    """Each step is credited only with the rewards that follow it."""
    weighted = rewards * discount ** np.arange(rewards.shape[1])
    return _centred(weighted[:, ::-1].cumsum(axis=1)[:, ::-1], baseline)


ESTIMATORS = {"reinforce": reinforce, "gpomdp": gpomdp}


def _centred(credits: Any, baseline: bool) -> Any:
    """Less the mean of the other episodes. With its own in the mean, the estimate would shrink."""
    count = len(credits)
    return (credits - credits.mean(axis=0)) * count / (count - 1) if baseline else credits


def log_density(frame: Frame, weights: Weights, steps: Steps, spread: Any) -> Array:
    """Of each step's action, but for a constant."""
    levels = pipeline.law(Parameters(frame, weights), jnp.asarray(steps.signals))
    misses = (steps.levels - levels) / spread
    return -0.5 * jnp.sum(misses**2, axis=-1)


def gradient(frame: Frame, weights: Weights, steps: Steps, spread: Any) -> Weights:
    def surrogate(weights: Weights) -> Array:
        return jnp.sum(steps.credits * log_density(frame, weights, steps, spread), axis=1).mean()

    return jax.grad(surrogate)(weights)

"""One policy-gradient update, by any of the rules."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from loopfit.compiling import QUICK, jit
from loopfit.controller import pipeline
from loopfit.controller.pipeline import Frame, Parameters, Weights
from loopfit.methods.gradient import curvature
from loopfit.methods.gradient.likelihood import ESTIMATORS, Steps, gradient
from loopfit.methods.optimisers import OPTIMISERS, first_moments, uphill
from loopfit.methods.simulator import Played
from loopfit.methods.weights import flatten, unflatten

# Each rule's usual step size. The trust region's is its bound on the KL divergence.
STEP_SIZES = {
    **dict.fromkeys(("sgd", "momentum", "nesterov"), 0.3),
    **dict.fromkeys(("rmsprop", "adam"), 0.02),
    "natural": 1.0,
    "gauss-newton": 1.0,
    "trust-region": 0.02,
}


@dataclass(frozen=True)
class Climb:
    estimator: str
    rule: str
    step_size: float
    spread: float  # of the noise, in half ranges of the action
    discount: float

    def begin(self, weights: Weights) -> Any:
        return first_moments(self.rule, flatten(weights)) if self.rule in OPTIMISERS else ()

    def steps(self, parameters: Parameters, played: Played, noise: np.ndarray) -> Steps:
        """Padded to the length of the noise, so that every batch has one shape."""
        room = ((0, 0), (0, noise.shape[1] - played.rewards.shape[1]))
        running = np.pad(played.running, room)
        signals = np.zeros((*running.shape, parameters.frame.signal_count), np.float32)
        signals[running] = played.rows.signals(parameters.frame)
        credits = ESTIMATORS[self.estimator](np.pad(played.rewards, room), self.discount)
        return Steps(signals, pipeline.law(parameters, signals) + noise, credits * running, running)

    def update(self, parameters: Parameters, moments: Any, steps: Steps) -> tuple[Weights, Any]:
        """Credits are scaled to a unit size, so that step sizes carry over between plants."""
        frame, weights = parameters
        steps = steps._replace(credits=steps.credits / (steps.credits[steps.running].std() or 1.0))
        move = np.asarray(_move(self.rule, frame, weights, steps, self.spread, self.step_size))
        if self.rule in OPTIMISERS:
            move, moments = uphill(self.rule, move / steps.running.sum(axis=1).mean(), moments)
        if self.rule != "trust-region":
            move = self.step_size * move
        return unflatten(
            flatten(weights) + np.nan_to_num(move, posinf=0, neginf=0), weights
        ), moments


@jit(QUICK, static_argnums=0)
def _move(rule: str, frame: Frame, weights: Weights, steps: Steps, spread: Any, size: Any) -> Array:
    weights = jax.tree.map(lambda array: array.astype(float), weights)
    if rule == "trust-region":
        return curvature.trust_region(frame, weights, steps, spread, size)
    if rule in OPTIMISERS:
        return ravel_pytree(gradient(frame, weights, steps, spread))[0]
    solve = curvature.natural if rule == "natural" else curvature.gauss_newton
    return solve(frame, weights, steps, spread)

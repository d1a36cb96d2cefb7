"""Steps that allow for curvature: the natural gradient, Gauss-Newton, and a KL trust region.

With D the Jacobian of the level by the weights, each solves (mean(D' M D) + damping) x = g by
conjugate gradients. M = 1 / spread^2 is the curvature of the KL divergence, and gives Fisher's
matrix. Gauss-Newton takes the surrogate's own, which weights each step by the size of its credit.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from loopfit.controller import pipeline
from loopfit.controller.pipeline import Frame, Parameters, Weights
from loopfit.methods.gradient.likelihood import Steps, gradient, log_density

DAMPING = 0.02  # as a share of the mean of M
ITERATIONS = 20
SHORTENINGS = 0.7 ** np.arange(10)


def natural(frame: Frame, weights: Weights, steps: Steps, spread: Any) -> Array:
    """F^-1 g, as a flat vector, with F summed over an episode as g is."""
    return _solved(frame, weights, steps, spread, 1.0 * steps.running)[0]


def gauss_newton(frame: Frame, weights: Weights, steps: Steps, spread: Any) -> Array:
    return _solved(frame, weights, steps, spread, jnp.abs(steps.credits))[0]


def trust_region(frame: Frame, weights: Weights, steps: Steps, spread: Any, bound: Any) -> Array:
    """The longest natural step whose mean KL is within `bound`, and which the surrogate favours."""
    way, slope = _solved(frame, weights, steps, spread, 1.0 * steps.running)
    full = way * jnp.sqrt(2 * bound * steps.running.sum(axis=1).mean() / (way @ slope + 1e-30))
    flat, shaped = ravel_pytree(weights)
    before = log_density(frame, weights, steps, spread)

    def allowed(share: Array) -> Array:
        moved = shaped(flat + share * full)
        ratios = jnp.exp(log_density(frame, moved, steps, spread) - before)
        gain = jnp.sum(steps.credits * (ratios - 1), where=steps.running)
        return (divergence(frame, weights, moved, steps, spread) <= bound) & (gain > 0)

    return full * jnp.max(SHORTENINGS * jax.lax.map(allowed, SHORTENINGS))


def divergence(frame: Frame, old: Weights, new: Weights, steps: Steps, spread: Any) -> Array:
    """The mean KL of a step's action."""
    levels = pipeline.law(Parameters(frame, old), steps.signals)
    return -jnp.mean(
        log_density(frame, new, steps._replace(levels=levels), spread), where=steps.running
    )


def _solved(
    frame: Frame, weights: Weights, steps: Steps, spread: Any, emphasis: Array
) -> tuple[Array, Array]:
    flat, shaped = ravel_pytree(weights)
    slope = ravel_pytree(gradient(frame, weights, steps, spread))[0]
    forward = jax.linearize(
        lambda x: pipeline.law(Parameters(frame, shaped(x)), steps.signals), flat
    )[1]
    backward = jax.linear_transpose(forward, flat)
    curvature = emphasis[..., None] / spread**2 / len(emphasis)

    def product(vector: Array) -> Array:
        return backward(curvature * forward(vector))[0] + DAMPING * curvature.sum() * vector

    return jax.scipy.sparse.linalg.cg(product, slope, maxiter=ITERATIONS)[0], slope

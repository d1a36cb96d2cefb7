"""NOPG as its paper states it: dense, in float64, with exact solves. The sparse one's oracle."""

from typing import NamedTuple

import jax
import numpy as np
from scipy.linalg import lu_factor, lu_solve
from scipy.spatial.distance import cdist
from scipy.special import softmax

from loopfit.controller import pipeline
from loopfit.controller.pipeline import Parameters


class Dense(NamedTuple):
    """The policy is asked at `points`: each sample's next state, then each start."""

    points: np.ndarray
    closeness: np.ndarray  # [points, samples]: the log of the state kernel
    actions: np.ndarray
    action_width: np.ndarray
    rewards: np.ndarray
    carries: np.ndarray


def prepare(log, rewards, starts, discount, bandwidths):
    points = np.r_[log.next_states, starts]
    width = bandwidths.state * log.states.std(axis=0)
    closeness = -0.5 * cdist(points / width, log.states / width, "sqeuclidean")
    action_width = bandwidths.action * log.actions.std(axis=0)
    return Dense(points, closeness, log.actions, action_width, rewards, discount * ~log.terminated)


def value_and_gradient(dense, frame, policy, draws=None):
    """J and dJ. `draws` are a stochastic policy's [samples, actions]."""
    with jax.enable_x64():
        chosen, pull_back = jax.vjp(lambda each: _act(frame, each, dense.points, draws), policy)
        value, slopes = _by_actions(dense, np.asarray(chosen))
        return value, jax.device_get(pull_back(slopes)[0])


@jax.jit
def _act(frame, policy, points, draws):
    """[draws, points, actions]"""
    memory = pipeline.fresh_memory(frame, points.shape[:1])
    noises = np.zeros((1, 1)) if draws is None else jax.numpy.exp(policy.log_spread) * draws
    parameters = Parameters(frame, policy.weights)
    return jax.vmap(lambda noise: pipeline.step(parameters, memory, points, noise)[1])(noises)


def _by_actions(dense, chosen):
    """J, and its slope by every action that the policy chose."""
    count, logged = len(dense.rewards), dense.actions / dense.action_width
    kernels = [
        softmax(dense.closeness - 0.5 * cdist(own, logged, "sqeuclidean"), axis=1)
        for own in chosen / dense.action_width
    ]
    shares = kernels[0] if len(kernels) == 1 else np.mean(kernels, axis=0)
    origin = shares[count:].mean(axis=0)
    factors = lu_factor(np.eye(count) - dense.carries[:, None] * shares[:count], overwrite_a=True)
    values, visits = lu_solve(factors, dense.rewards), lu_solve(factors, origin, trans=1)
    starts = len(shares) - count
    flows = np.r_[dense.carries * visits, np.full(starts, 1 / starts)]
    # A softmax's slope is the covariance of the values and the logged actions under it.
    slopes = [
        e @ (values[:, None] * logged) - (e @ values)[:, None] * (e @ logged) for e in kernels
    ]
    return origin @ values, flows[:, None] * np.array(slopes) / dense.action_width / len(kernels)

"""The nonparametric off-policy policy gradient, over each state's nearest samples.

From Tosatto, Carvalho, Abdulsamad and Peters, "A Nonparametric Off-Policy Policy Gradient" (2020).
Sample j speaks for state s, under the policy pi, with the weight

    e_j(s) = k(s, s_j) k(pi(s), a_j) / (the same, summed over j).

With the values q and the visits mu that solve the two equations in `Support`, the whole gradient
of the return is dJ = sum over rows i of mu_i carry_i de(s_i).q. We depart from the paper by
keeping only the nearest samples, and by sweeping q and mu from their last values.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from loopfit.controller import pipeline
from loopfit.controller.pipeline import Frame, Parameters, Weights
from loopfit.methods.nopg.support import Rows, Support


class Policy(NamedTuple):
    weights: Weights
    log_spread: Any  # of a stochastic policy's noise, in half ranges of each action


class Solution(NamedTuple):
    values: Array  # q
    visits: Array  # mu


def gradient(
    frame: Frame,
    policy: Policy,
    support: Support,
    solution: Solution,
    sweeps: int | Array,
    draws: Array | None = None,
) -> tuple[Policy, Solution]:
    """dJ, after `sweeps` from `solution`. `draws` are a stochastic policy's [samples, actions]."""

    def shares(policy: Policy, rows: Rows) -> Array:
        if draws is None:
            return _shares(frame, policy, support, rows, jnp.zeros(()))
        return jax.vmap(lambda draw: _shares(frame, policy, support, rows, draw))(draws).mean(0)

    weights = jax.lax.map(lambda rows: shares(policy, rows), support.rows)
    solution = jax.lax.fori_loop(0, sweeps, lambda _, old: _sweep(support, weights, old), solution)
    values = solution.values.ravel()

    def add_block(total: Policy, block: tuple[Rows, Array]) -> tuple[Policy, None]:
        rows, flow = block
        pull_back = jax.vjp(lambda policy: shares(policy, rows), policy)[1]
        (part,) = pull_back(flow * _at(values, rows.neighbours))
        return jax.tree.map(jnp.add, total, part), None

    blocks = (support.rows, solution.visits * support.carries)
    return jax.lax.scan(add_block, jax.tree.map(jnp.zeros_like, policy), blocks)[0], solution


def _shares(frame: Frame, policy: Policy, support: Support, rows: Rows, draw: Array) -> Array:
    """e, for one block: [k, rows]. A softmax of logs never divides by zero."""
    memory = pipeline.fresh_memory(frame, rows.observations.shape[:1])
    noise = jnp.exp(policy.log_spread) * draw
    _, actions = pipeline.step(Parameters(frame, policy.weights), memory, rows.observations, noise)
    scaled = ((actions - support.action_centre) / support.action_width).T
    misses = sum((logged - own) ** 2 for logged, own in zip(rows.actions, scaled, strict=True))
    return jax.nn.softmax(rows.closeness - 0.5 * misses, axis=0)


def _sweep(support: Support, weights: Array, solution: Solution) -> Solution:
    values = solution.values.ravel()

    def block(visits: Array, arrays: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        neighbours, shares, flow = arrays
        visits = visits.at[neighbours].add(
            shares * flow, mode="promise_in_bounds", wrap_negative_indices=False
        )
        return visits, jnp.sum(shares * _at(values, neighbours), axis=0)

    arrays = (support.rows.neighbours, weights, support.carries * solution.visits)
    visits, onward = jax.lax.scan(block, support.origins.ravel(), arrays)
    return Solution(support.rewards + support.carries * onward, visits.reshape(onward.shape))


def _at(values: Array, indices: Array) -> Array:
    return values.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)

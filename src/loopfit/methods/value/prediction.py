"""Learning a finite problem's values from sampled steps, in many runs at once."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from loopfit.compiling import NARROW, jit
from loopfit.errors import InputError
from loopfit.methods.value.network import Critic
from loopfit.methods.value.problems import Problem
from loopfit.methods.value.rules import PREDICTION, Rule, named, surrogate
from loopfit.methods.weights import stack
from loopfit.seed import seeded


class Curves(NamedTuple):
    """At the start, and after every so many steps: [runs, records, ...]."""

    values: np.ndarray  # of each state
    weights: np.ndarray  # of v's last layer, which is all of a linear v


class _Outcomes(NamedTuple):
    """Whatever can follow each state under the behaviour: [states, outcomes]."""

    chances: Any  # added up along each row
    state: Any  # after an ending, the next episode's first
    reward: Any
    discount: Any
    ratio: Any


def learn_values(
    problem: Problem,
    method: str = "tdrc",
    *,
    steps: int,
    step_size: float,
    runs: int = 1,
    every: int = 100,
    beta: float | None = None,
    hidden: tuple[int, ...] = (),
    h_hidden: tuple[int, ...] = (),
    seed: int = 0,
) -> Curves:
    """One update a step, at a constant step size.

    `hidden` gives v's layers, and `h_hidden` gives h a network of its own.
    """
    rule, rng = named(method, PREDICTION), seeded(seed)
    rule = rule if beta is None else rule._replace(beta=beta)
    if min(runs, every) < 1 or steps < 1 or steps % min(every, steps):
        raise InputError("`steps` must be below `every` or a multiple of it, and `runs` 1 or more.")
    count, every = problem.features.shape[1], min(every, steps)
    critics = stack([Critic.fresh(count, 1, hidden, h_hidden, rng) for _ in range(runs)])
    if problem.first_weights is not None and not hidden:
        critics.head[..., 0] = problem.first_weights
    states = rng.choice(len(problem.features), runs, p=problem.mdp.start)
    keys = rng.integers(2**32, size=(steps // every, 2), dtype=np.uint32)
    arrays = (problem.features, _outcomes(problem), critics, states, keys, step_size)
    return Curves(*map(np.asarray, _run(rule, every, *arrays)))


def _outcomes(problem: Problem) -> _Outcomes:
    mdp, _, target, behaviour, _ = problem
    if np.any((target > 0) & (behaviour == 0)):
        raise InputError("The behaviour must sometimes take every action that the target does.")
    restarts = np.maximum(1 - mdp.transitions.sum(axis=2, keepdims=True), 0) * mdp.start
    chances = behaviour[..., None, None] * np.stack([mdp.transitions, restarts], axis=2)
    flat = chances.reshape(len(chances), -1)
    kept = np.argsort(-flat, axis=1)[:, : np.sum(flat > 1e-12, axis=1).max()]
    action, ended, after = np.unravel_index(kept, chances.shape[1:])
    before = np.arange(len(flat))[:, None]
    ratios = target / np.where(behaviour > 0, behaviour, 1)
    return _Outcomes(
        np.cumsum(flat[before, kept], axis=1),
        after,
        mdp.rewards[before, action],
        mdp.discount * (1.0 - ended),
        ratios[before, action],
    )


@jit(NARROW, static_argnums=(0, 1))
def _run(
    rule: Rule,
    every: int,
    features: Array,
    outcomes: _Outcomes,
    critics: Critic,
    states: Array,
    keys: Array,
    step_size: float,
) -> tuple[Array, Array]:
    def update(run: tuple[Critic, Array, Array], draw: Array) -> Any:
        critic, state, emphasis = run
        which = jnp.sum(draw >= outcomes.chances[state, :-1])
        _, after, reward, discount, ratio = (table[state, which] for table in outcomes)

        def loss(critic: Critic) -> Array:
            value, h = critic.with_errors(features[state])
            onward = discount * critic.values(features[after])
            return surrogate(rule, value, onward, h, reward, critic.h_head, ratio, emphasis)

        critic = optax.tree.add_scale(critic, -step_size, jax.grad(loss)(critic))
        return critic, after, 1 + discount * ratio * emphasis if rule.emphatic else emphasis

    def record(critics: Critic) -> tuple[Array, Array]:
        return jax.vmap(lambda critic: critic.values(features))(critics), critics.head

    def stretch(loop: Any, key: Array) -> tuple[Any, Any]:
        draws = jax.random.uniform(key, (every, len(states)))
        loop, _ = jax.lax.scan(lambda loop, draw: (jax.vmap(update)(loop, draw), None), loop, draws)
        return loop, record(loop[0])

    _, later = jax.lax.scan(stretch, (critics, states, jnp.ones(len(states))), keys)
    values, weights = (
        jnp.concatenate([first[None], rest]).swapaxes(0, 1)[..., 0]
        for first, rest in zip(record(critics), later, strict=True)
    )
    return values, weights

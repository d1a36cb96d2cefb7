"""A return by a neural critic that lowers the generalized projected Bellman error.

TDRC trains the network. Its last layer is then solved for exactly, step by step of the horizon,
which makes the projected error on the learned features zero.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.flatten_util import ravel_pytree

from loopfit.compiling import NARROW, jit
from loopfit.methods.value.bellman import Pairs, backed_up, least_squares, quadratics
from loopfit.methods.value.network import Critic, features
from loopfit.methods.value.rules import PREDICTION, surrogate
from loopfit.task import Task

HIDDEN = (48, 48)
UPDATES, BATCH, STEP_SIZE = 1500, 64, 0.005
# The features are learned at a discount that suits this many steps, or the horizon.
LONGEST = 30
RIDGE = 1e-5


def by_critic(pairs: Pairs, task: Task) -> float:
    rng, count = np.random.default_rng(0), len(pairs.logged)
    discount = min(task.discount, 1 - 1 / min(len(task.weights), LONGEST))
    scale = (pairs.rewards.std() or 1.0) / (1 - discount) / 3
    after_end = pairs.failed * task.charge - pairs.ended * pairs.rewards.mean()
    rewards = (pairs.rewards - pairs.rewards.mean() + after_end * discount / (1 - discount)) / scale
    rows = rng.integers(count, size=(UPDATES, BATCH))
    data = (pairs.logged, rewards, discount * ~pairs.ended, pairs.asked)
    first = Critic.fresh(pairs.logged.shape[1], 1, HIDDEN, (), rng)
    critic = jax.device_get(_train(first, *(np.float32(column[rows]) for column in data)))

    logged, asked = (
        np.c_[features(critic.trunk, z)[:, :-1], quadratics(z)] for z in (pairs.logged, pairs.asked)
    )
    solver = least_squares(logged, np.where(np.arange(logged.shape[1]) < HIDDEN[-1], RIDGE, 1e-9))
    return backed_up(pairs, task, lambda targets: asked @ (solver @ targets))


@jit(NARROW)
def _train(first: Critic, *batches: Array) -> Critic:
    adam = optax.adam(optax.cosine_decay_schedule(STEP_SIZE, UPDATES))
    flat, shaped = ravel_pytree(first)

    def loss(flat: Array, inputs: Array, rewards: Array, discounts: Array, later: Array) -> Array:
        critic = shaped(flat)
        values, h = (a[:, 0] for a in critic.with_errors(jnp.concatenate([inputs, later])))
        onward = discounts * values[BATCH:]
        return surrogate(
            PREDICTION["tdrc"], values[:BATCH], onward, h[:BATCH], rewards, critic.h_head
        )

    def update(loop: Any, batch: Any) -> tuple[Any, None]:
        steps, moments = adam.update(jax.grad(loss)(loop[0], *batch), loop[1])
        return (loop[0] + steps, moments), None

    return shaped(jax.lax.scan(update, (flat, adam.init(flat)), batches)[0][0])

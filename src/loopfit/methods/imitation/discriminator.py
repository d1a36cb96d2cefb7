"""The discriminator of GAIL, GAIfO, DAC and OPOLO, with the settings of OPOLO's authors.

At its best, its logit is log(recorded density / learner's density).
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from loopfit.methods import mlp

HIDDEN, BATCH, STEP_SIZE = (256, 256), 100, 3e-4
ENTROPY, PENALTY = 1e-3, 10.0
BLOCK = 2048
MOST_REWARD = -np.log(1e-4)


def begin(inputs: int, rng: np.random.Generator, hidden: tuple[int, ...] = HIDDEN) -> mlp.Trainable:
    return mlp.trainable((inputs, *hidden, 1), rng)


def improve(
    judge: mlp.Trainable,
    recorded: np.ndarray,
    own: np.ndarray,
    rng: np.random.Generator,
    step_size: float = STEP_SIZE,
) -> mlp.Trainable:
    """One update for each batch of `own`: [updates, BATCH, inputs]."""
    drawn = recorded[rng.integers(len(recorded), size=own.shape[:2])]
    return mlp.descend(loss, judge, (drawn, own, rng.random((*own.shape[:2], 1))), step_size)


def logits(network: mlp.Network, pairs: Array) -> Array:
    return mlp.apply(network, pairs, jnp.tanh)[..., 0]


@jax.jit(static_argnums=2)
def rewards(network: mlp.Network, pairs: Any, positive: bool) -> Array:
    """-log(1 - D) if `positive`, which also pays for mere survival; or else the logit."""
    found = logits(network, pairs)
    return jnp.minimum(jax.nn.softplus(found), MOST_REWARD) if positive else found


def many_rewards(network: mlp.Network, pairs: np.ndarray) -> np.ndarray:
    """The positive ones, in blocks of one shape, so that they are compiled once."""
    padded = np.pad(pairs, ((0, -len(pairs) % BLOCK), (0, 0))).reshape(-1, BLOCK, pairs.shape[1])
    return np.concatenate([rewards(network, block, True) for block in padded])[: len(pairs)]


def loss(network: mlp.Network, recorded: Array, own: Array, shares: Array) -> Array:
    found = logits(network, jnp.stack([recorded, own]))
    mistakes = jax.nn.softplus(-found[0]).mean() + jax.nn.softplus(found[1]).mean()
    entropy = jnp.mean(jax.nn.softplus(found) - found * jax.nn.sigmoid(found))
    slopes = jax.grad(lambda x: logits(network, x).sum())(shares * own + (1 - shares) * recorded)
    steepness = jnp.sqrt(jnp.sum(slopes**2, axis=-1) + 1e-12)
    return mistakes - ENTROPY * entropy + PENALTY * jnp.mean((steepness - 1) ** 2)

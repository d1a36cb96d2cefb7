"""Q-learning, QC and QRC: one update on a batch, and the controller that the values give."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.flatten_util import ravel_pytree

from loopfit.controller.pipeline import Frame, Layer, Parameters, Weights
from loopfit.methods.value.network import Critic
from loopfit.methods.value.rules import Rule, surrogate
from loopfit.methods.weights import fresh_moments

HIDDEN = (32, 32)
BATCH = 32

_ADAM = optax.scale_by_adam()


class Batch(NamedTuple):
    inputs: Any  # a controller's features
    choices: Any
    rewards: Any
    discounts: Any  # 0 where the task ended
    next_inputs: Any


class Learner(NamedTuple):
    """The settings. With `mellow`, the next state is worth its mellowmax at that temperature."""

    rule: Rule
    mellow: float | None = None
    step_size: float = 2**-10

    def begin(self, inputs: int, choices: int, rng: np.random.Generator) -> tuple[Critic, Any]:
        critic = Critic.fresh(inputs, choices, HIDDEN, (), rng)
        size = sum(array.size for array in jax.tree.leaves(critic))
        return critic, fresh_moments(_ADAM, np.zeros(size, np.float32))

    def loss(self, critic: Critic, batch: Batch) -> Array:
        count = len(batch.rewards)
        # One pass over both ends of the transitions is quicker than two.
        values, h = critic.with_errors(jnp.concatenate([batch.inputs, batch.next_inputs]))
        taken = jax.nn.one_hot(batch.choices.astype(int), values.shape[1])
        value, h = (jnp.sum(each[:count] * taken, axis=1) for each in (values, h))
        onward = batch.discounts * self.worth(values[count:])
        return surrogate(self.rule, value, onward, h, batch.rewards, critic.h_head)

    def worth(self, values: Array) -> Array:
        if self.mellow is None:
            return values.max(axis=-1)
        soft = jax.nn.logsumexp(self.mellow * values, axis=-1)
        return (soft - np.log(values.shape[-1])) / self.mellow

    def update(self, critic: Critic, moments: Any, batch: Batch, pace: Any = 1.0) -> Any:
        slope, shaped = ravel_pytree(jax.grad(self.loss)(critic, batch))
        steps, moments = _ADAM.update(slope, moments)
        return optax.tree.add_scale(critic, -pace * self.step_size, shaped(steps)), moments


def greedy(frame: Frame, critic: Critic) -> Parameters:
    """The controller that takes the choice with the highest value."""
    trunk, head = jax.device_get((critic.trunk, critic.head))
    output = Layer(np.pad(head[:-1], ((frame.feature_count, 0), (0, 0))), head[-1])
    return Parameters(frame, Weights(trunk, output))

"""The inverse model: which action takes the plant from one state to the next."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from loopfit.methods import mlp
from loopfit.methods.gradient.replay import Replay

CHUNK = 50


@dataclass(frozen=True)
class Inverse:
    hidden: tuple[int, ...] = (128, 128)
    batch: int = 128
    step_size: float = 1e-3
    # As OPOLO's authors have it: tanh units, weight decay, and both states in place of the change.
    published: bool = False

    def begin(self, signals: int, actions: int, rng: np.random.Generator) -> mlp.Trainable:
        return mlp.trainable((2 * signals, *self.hidden, actions), rng)

    def improve(
        self,
        model: mlp.Trainable,
        replay: Replay,
        units: Any,
        updates: int,
        rng: np.random.Generator,
    ) -> mlp.Trainable:
        """`units` are the usual sizes of each signal's change."""
        for _ in range(0, updates, CHUNK):
            rows, columns = replay.draw((CHUNK, self.batch), rng), replay.columns
            inputs = self.inputs(
                columns.signals.take(rows, 0), columns.next_signals.take(rows, 0), units
            )
            model = mlp.descend(
                self.loss, model, (inputs, columns.levels.take(rows, 0)), self.step_size
            )
        return model

    def infer(self, model: mlp.Trainable, signals: Any, later: Any, units: Any) -> np.ndarray:
        """The levels."""
        levels = np.asarray(_levels(self, model.network, self.inputs(signals, later, units)))
        return levels if self.published else np.clip(levels, -1, 1)

    def inputs(self, signals: np.ndarray, later: np.ndarray, units: Any) -> np.ndarray:
        second = later if self.published else (later - signals) / units
        return np.concatenate([signals, second], axis=-1, dtype=np.float32).clip(-30, 30)

    def levels(self, network: mlp.Network, inputs: Array) -> Array:
        return mlp.apply(network, inputs, jnp.tanh if self.published else jax.nn.relu)

    def loss(self, network: mlp.Network, inputs: Array, levels: Array) -> Array:
        decay = 0.5e-3 * optax.tree.norm(network, squared=True) if self.published else 0.0
        return jnp.mean((self.levels(network, inputs) - levels) ** 2) + decay


_levels = jax.jit(Inverse.levels, static_argnums=0)

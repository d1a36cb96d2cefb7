"""A model fitted to a log, as a Plant."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from loopfit.models.coordinates import Coordinates
from loopfit.models.dynamics import Dynamics
from loopfit.models.endings import Boxes
from loopfit.models.rewards import LearnedReward
from loopfit.plants.base import Plant, Spec
from loopfit.roles import Roles

# A pull towards the middle of the log, too weak to do more than break ties.
TIE_BREAK = 0.01


class ModelState(NamedTuple):
    state: Array  # in the model's coordinates
    place: Array  # in the table of noise
    stopped: Array  # the run has failed, or has gone where the model means nothing
    charge: Array  # for each step from then on


class Bounds(NamedTuple):
    low: Any
    high: Any


class Model(Plant):
    """A run that fails or is lost does not end. It stays put, and each step is charged the worst
    reward of the log or of the run itself, so that neither crashing nor leaving can pay.
    """

    description: Spec = eqx.field(static=True)
    roles: Roles = eqx.field(static=True)
    coordinates: Coordinates
    dynamics: Dynamics
    reward: LearnedReward | None  # None where the roles give a formula
    endings: tuple[Boxes, Boxes]  # good and bad, where a column marks them
    stops: Bounds
    logged: Bounds  # of the state, then of the scaled action
    lost: Bounds
    charge: Any
    starts: Any
    # Drawing numbers inside a rollout would cost more than the model does.
    noise_table: Any  # [places, 2, states]
    caution: Any  # the price of a step one standard deviation outside the logged ranges

    @property
    def spec(self) -> Spec:
        return self.description

    def reset(self, key: Array) -> ModelState:
        start, place = jax.random.bits(key, (2,)) % (2**30)
        return self.start(jnp.asarray(self.starts)[start % len(self.starts)], place.astype(int))

    def start(self, state: Any, place: Any) -> ModelState:
        """The state of a run that begins at `state`, or of a batch of them."""
        xp = state.__array_namespace__()
        zeros = xp.zeros_like(state[..., 0])
        return ModelState(state, place, zeros > 0, zeros + self.charge)

    def observe(self, state: ModelState, key: Array) -> Array:
        return self.coordinates.decode(state.state + self._noise(state)[1])

    def step(self, state: ModelState, action: Array, key: Array) -> tuple[ModelState, Array, Array]:
        now = state.state
        inputs = self.coordinates.inputs(now, action)
        after = self.coordinates.wrapped(now + self.dynamics.change(inputs) + self._noise(state)[0])
        # A start beyond a stop is not pulled back to it.
        low, high = jnp.minimum(self.stops.low, now), jnp.maximum(self.stops.high, now)
        after = jnp.clip(after, low, high)
        lost = ~jnp.all((after >= self.lost.low) & (after <= self.lost.high))
        after = jnp.where(lost | state.stopped, now, after)
        reward, ended, failed = self._outcome(now, action, after)
        lost |= ~jnp.isfinite(reward)
        reward = jnp.where(state.stopped | ~jnp.isfinite(reward), state.charge, reward)
        charge = jax.lax.stop_gradient(jnp.minimum(state.charge, reward))
        stopped = state.stopped | lost | failed
        reward -= self.caution * self._straying(now, inputs[-len(action) :])
        return ModelState(after, state.place + 1, stopped, charge), reward, ended & ~stopped

    def _noise(self, state: ModelState) -> Array:
        table = jnp.asarray(self.noise_table)
        return self.dynamics.noise * table[state.place % len(table)]

    def _outcome(self, now: Array, action: Array, after: Array) -> tuple[Array, Array, Array]:
        before, arrived = self.coordinates.decode(now), self.coordinates.decode(after)
        at_end = self.roles.values(arrived, action, arrived)
        formulas = map(self.roles.formula, (self.roles.terminal, self.roles.fail))
        ended, failed = (
            formula(at_end) != 0 if formula else boxes.contain(after)
            for formula, boxes in zip(formulas, self.endings, strict=True)
        )
        if self.reward is not None:
            bonus = self.reward.bonuses[0] * ended + self.reward.bonuses[1] * failed
            return self.reward(self.coordinates, now, action) + bonus, ended, failed
        formula = self.roles.formula(self.roles.reward)
        reward = formula(self.roles.values(before, action, arrived)) if formula else jnp.zeros(())
        return reward, ended, failed

    def _straying(self, state: Array, scaled_action: Array) -> Array:
        point = jnp.concatenate([state, scaled_action])
        outside = point - jnp.clip(point, self.logged.low, self.logged.high)
        return jnp.sum(outside**2 + TIE_BREAK * point**2)

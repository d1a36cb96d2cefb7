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
        after, lost = self.move(now, action, self._noise(state)[0])
        after = jnp.where(lost | state.stopped, now, after)
        reward, ended, failed = self.outcome(now, action, after)
        lost |= ~jnp.isfinite(reward)
        reward = jnp.where(state.stopped | ~jnp.isfinite(reward), state.charge, reward)
        charge = jax.lax.stop_gradient(jnp.minimum(state.charge, reward))
        stopped = state.stopped | lost | failed
        reward -= self.caution * self._straying(now, action)
        return ModelState(after, state.place + 1, stopped, charge), reward, ended & ~stopped

    def move(self, now: Any, action: Any, noise: Any = 0.0) -> tuple[Any, Any]:
        """The next state and whether it is lost, for one step or a batch, in NumPy or JAX."""
        xp = now.__array_namespace__()
        change = self.dynamics.change(self.coordinates.inputs(now, action))
        after = self.coordinates.wrapped(now + change + noise)
        # A start beyond a stop is not pulled back to it.
        after = xp.clip(after, xp.minimum(self.stops.low, now), xp.maximum(self.stops.high, now))
        return after, ~xp.all((after >= self.lost.low) & (after <= self.lost.high), axis=-1)

    def _noise(self, state: ModelState) -> Array:
        table = jnp.asarray(self.noise_table)
        return self.dynamics.noise * table[state.place % len(table)]

    def outcome(self, now: Any, action: Any, after: Any) -> tuple[Any, Any, Any]:
        """The reward, a good end and a failure, for one step or a batch, in NumPy or JAX."""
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
        reward = formula(self.roles.values(before, action, arrived)) if formula else 0.0 * ended
        return reward, ended, failed

    def _straying(self, state: Array, action: Array) -> Array:
        point = jnp.concatenate([state, self.coordinates.inputs(state, action)[-len(action) :]])
        outside = point - jnp.clip(point, self.logged.low, self.logged.high)
        return jnp.sum(outside**2 + TIE_BREAK * point**2)

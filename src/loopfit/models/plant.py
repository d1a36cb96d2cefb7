"""A model fitted to a log, as a Plant."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from loopfit.models.coordinates import Coordinates
from loopfit.models.dynamics import Dynamics
from loopfit.models.endings import Boxes
from loopfit.models.rewards import LearnedReward
from loopfit.models.scenario import HOLDS, Scenario, as_logged
from loopfit.plants.base import Plant, Spec
from loopfit.roles import Roles

# A pull towards the middle of the log, too weak to do more than break ties.
TIE_BREAK = 0.01
RESETS = 1024


class ModelState(NamedTuple):
    state: Array  # in the model's coordinates: the readings, then what is hidden
    place: Array  # in the tables of noise and of disturbances
    stopped: Array  # the run has failed, or has gone where the model means nothing
    charge: Array  # for each step from then on
    age: Array
    past: Array  # [steps, actions], newest first
    scenario: Scenario | None


class Bounds(NamedTuple):
    low: Any
    high: Any

    def beyond(self, point: Any) -> Any:
        return point - point.__array_namespace__().clip(point, self.low, self.high)


class Prices(NamedTuple):
    """What training takes off a step's reward. An estimate takes nothing."""

    straying: Any = 0.0  # one standard deviation outside the logged ranges, squared
    breach: Any = 0.0  # one standard deviation beyond what is to be kept
    roughness: Any = 0.0  # a change of action by half its range, or by its rate, squared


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
    logged: Bounds  # of the readings, then of the scaled action
    lost: Bounds
    keep: Bounds | None  # in the user's units
    charge: Any
    starts: Any
    safe: Any  # the action before a run
    rate: Any
    lateness: int = eqx.field(static=True)  # the most steps of delay that a scenario adds
    setpoints: Any  # [2, tracked]
    hold: Any  # the steps for which a scenario's setpoint and load last
    disturbances: Any  # [places, disturbances]: the log's, to replay
    # Drawing numbers inside a rollout would cost more than the model does.
    noise: Any  # [places, 2, readings]: of the process, and of the sensor
    prices: Prices

    @property
    def spec(self) -> Spec:
        return self.description

    @property
    def needs_scenarios(self) -> bool:
        """Where the state is complete and the goal fixed, a run needs only its start."""
        return bool(self.roles.track) or self.dynamics.lags.hidden

    def reset(self, key: Array) -> ModelState:
        start, place, case = jax.random.randint(key, (3,), 0, 2**30)
        shares = np.outer([0, 1], np.ones(len(self.roles.track)))
        cases = as_logged(shares, len(self.safe), RESETS, np.random.default_rng(0))
        drawn = jax.tree.map(lambda array: jnp.asarray(array)[case % RESETS], cases)
        low, high = self.setpoints
        drawn = drawn._replace(targets=low + (high - low) * drawn.targets)
        return self.start(jnp.asarray(self.starts)[start % len(self.starts)], place, drawn)

    def start(self, state: Any, place: Any, scenario: Scenario | None = None) -> ModelState:
        """The state of a run that begins at `state`, or of a batch of them."""
        zeros = state.__array_namespace__().zeros_like(state[..., 0])
        past = zeros[..., None, None] + np.zeros((self.lateness, 1), np.float32) + self.safe
        scenario = scenario if self.needs_scenarios else None
        return ModelState(state, place, zeros > 0, zeros + self.charge, 0 * place, past, scenario)

    def observe(self, state: ModelState, key: Array) -> Array:
        sensed = state.state[: self._count] + _row(self.noise, state.place)[1]
        disturbances = _row(self.disturbances, state.place)
        return jnp.concatenate(
            [self.coordinates.decode(sensed), disturbances, self._targets(state)]
        )

    def step(self, state: ModelState, action: Array, key: Array) -> tuple[ModelState, Array, Array]:
        now, disturbances = state.state, _row(self.disturbances, state.place)
        felt, grip, recent = action, 1.0, jnp.concatenate([action[None], state.past])
        if (scenario := state.scenario) is not None:
            apart = jnp.abs(jnp.arange(len(recent)) - scenario.lateness * self.lateness)
            felt = jnp.sum(jnp.maximum(1 - apart, 0)[:, None] * recent, axis=0)
            felt = self.changed(felt, scenario.gain) + scenario.loads[self._hold(state)]
            grip = scenario.grip
        kick = _row(self.noise, state.place)[0]
        after, lost = self.move(now, jnp.concatenate([felt, disturbances]), kick, grip)
        after = jnp.where(lost | state.stopped, now, after)
        drives = jnp.concatenate([action, disturbances])
        reward, ended, failed = self.outcome(now, drives, after, self._targets(state))
        lost |= ~jnp.isfinite(reward)
        reward = jnp.where(state.stopped | ~jnp.isfinite(reward), state.charge, reward)
        charge = jax.lax.stop_gradient(jnp.minimum(state.charge, reward))
        stopped = state.stopped | lost | failed
        new = ModelState(
            after, state.place + 1, stopped, charge, state.age + 1, recent[:-1], scenario
        )
        return new, reward - self._fine(state, drives), ended & ~stopped

    def changed(self, action: Any, gain: Any) -> Any:
        """What the logged rig would need, to act as one with another gain does."""
        centre = self.coordinates.drive_centre[: len(self.roles.action)]
        return centre + gain * (action - centre)

    def move(self, now: Any, drives: Any, kick: Any = 0.0, grip: Any = 1.0) -> tuple[Any, Any]:
        """The next state and whether it is lost, for one step or a batch, in NumPy or JAX."""
        xp, dynamics = now.__array_namespace__(), self.dynamics
        if dynamics.friction is not None:
            dynamics = dynamics._replace(friction=grip * dynamics.friction)
        after = dynamics.advance(self.coordinates, now, drives, kick)
        if not dynamics.lags.hidden:  # a start beyond a stop is not pulled back to it
            after = xp.clip(
                after, xp.minimum(self.stops.low, now), xp.maximum(self.stops.high, now)
            )
        seen = after[..., : self._count]
        return after, ~xp.all((seen >= self.lost.low) & (seen <= self.lost.high), axis=-1)

    def outcome(self, now: Any, drives: Any, after: Any, *targets: Any) -> tuple[Any, Any, Any]:
        """The reward, a good end and a failure, for one step or a batch, in NumPy or JAX."""
        before, arrived = self.coordinates.decode(now), self.coordinates.decode(after)
        at_end = self.roles.values(arrived, drives, arrived, *targets)
        formulas = map(self.roles.formula, (self.roles.terminal, self.roles.fail))
        ended, failed = (
            formula(at_end) != 0 if formula else boxes.contain(after[..., : self._count])
            for formula, boxes in zip(formulas, self.endings, strict=True)
        )
        if self.reward is not None:
            bonus = self.reward.bonuses[0] * ended + self.reward.bonuses[1] * failed
            return self.reward(self.coordinates, now, drives) + bonus, ended, failed
        formula = self.roles.formula(self.roles.reward)
        values = self.roles.values(before, drives, arrived, *targets)
        return formula(values) if formula else 0.0 * ended, ended, failed

    def breach(self, states: Any) -> Any:
        """How far readings, in the user's units, are beyond what is to be kept."""
        assert self.keep is not None
        beyond = abs(self.keep.beyond(states))
        return (beyond / self.coordinates.column_scale).sum(axis=-1)

    @property
    def _count(self) -> int:
        return self.coordinates.centre.shape[-1]

    def _hold(self, state: ModelState) -> Array:
        return jnp.minimum(state.age // self.hold, HOLDS - 1)

    def _targets(self, state: ModelState) -> Array:
        return jnp.zeros(0) if state.scenario is None else state.scenario.targets[self._hold(state)]

    def _fine(self, state: ModelState, drives: Array) -> Array:
        actions = len(self.safe)
        point = jnp.concatenate(
            [state.state[: self._count], self.coordinates.scaled(drives)[:actions]]
        )
        fine = self.prices.straying * jnp.sum(self.logged.beyond(point) ** 2 + TIE_BREAK * point**2)
        if self.keep is not None:
            fine += self.prices.breach * self.breach(self.coordinates.decode(state.state))
        if state.scenario is not None:
            most = jnp.minimum((np.array(self.spec.high) - self.spec.low) / 2, self.rate)
            fine += self.prices.roughness * jnp.sum(
                ((drives[:actions] - state.past[0]) / most) ** 2
            )
        return fine


def _row(table: Any, place: Array) -> Array:
    return jnp.asarray(table)[place % len(table)]

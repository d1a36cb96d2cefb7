"""From what was fitted to plants: one to train on, and rivals to judge with."""

from typing import Any

import jax
import numpy as np

from loopfit.envelope import Envelope
from loopfit.models.dynamics import Dynamics
from loopfit.models.fit import Fit
from loopfit.models.plant import Bounds, Model, Prices
from loopfit.models.rewards import LearnedReward
from loopfit.models.scenario import worst_lateness
from loopfit.models.stops import find_stops
from loopfit.models.terms import Regression
from loopfit.plants.base import Spec
from loopfit.task import Task

# A run is lost this many logged ranges beyond the log and the starts.
LOST = 5.0
# Training keeps this many standard deviations inside --keep, since no model is exact.
KEEP_MARGIN = 0.05
# A setpoint is held for the plant's settling time, within these bounds.
SHORTEST_HOLD, LONGEST_HOLD = 70, 200
PLACES = 2**14


def assemble(
    fit: Fit, task: Task, envelope: Envelope, rng: np.random.Generator
) -> tuple[Model, Model]:
    """The best model, and the rivals stacked into one whose arrays have a leading axis."""
    log, coordinates, lags = fit.log, fit.coordinates, fit.dynamics.best.lags
    states = coordinates.encode(np.r_[log.states, log.next_states])
    actions = coordinates.scaled(log.drives)[:, : len(log.roles.action)]
    starts = coordinates.encode(task.starts)
    known = np.r_[states, starts]
    reach = LOST * np.maximum(np.ptp(known, axis=0), 1)
    reach[len(coordinates.plain) :] = np.inf
    low, high = (tuple(end.tolist()) for end in envelope.limits)
    margin = np.minimum(KEEP_MARGIN * coordinates.column_scale, np.ptp(envelope.keep, axis=0) / 10)
    before = np.r_[envelope.safe, log.disturbances.mean(axis=0)]
    shared: dict[str, Any] = {
        "description": Spec(
            log.roles.observation, log.roles.action, low, high, len(task.weights), log.period
        ),
        "roles": log.roles,
        "coordinates": coordinates,
        "endings": fit.endings,
        "stops": find_stops(log, coordinates, fit.dynamics),
        "logged": Bounds(*(np.r_[end(states, 0), end(actions, 0)] for end in (np.min, np.max))),
        "lost": Bounds(known.min(axis=0) - reach, known.max(axis=0) + reach),
        "keep": Bounds(*(envelope.keep + [[1], [-1]] * margin)) if envelope.keeps else None,
        "charge": task.charge,
        "starts": lags.at_rest(coordinates, starts, before),
        "safe": envelope.safe,
        "rate": envelope.rate,
        "lateness": worst_lateness(fit.delay),
        "setpoints": envelope.setpoints,
        "hold": int(max(np.clip(fit.settling, SHORTEST_HOLD, LONGEST_HOLD), 8 * lags.depth)),
        # There and back, so that the replay never jumps.
        "disturbances": np.r_[log.disturbances, log.disturbances[::-1]],
        "prices": Prices(),
    }
    draws = rng.standard_normal((PLACES, 2, states.shape[1]))
    draws -= draws.mean(axis=0)
    # Rare jumps may be real kicks, or belong to one place. Half the rivals take them for kicks.
    kicks = np.zeros_like(draws)
    if fit.dynamics.jumps is not None:
        kicks[:, 0] = rng.choice(fit.dynamics.jumps, PLACES)

    def stacked(dynamics: list[Dynamics], rewards: list[LearnedReward] | None) -> Model:
        changes = _alike([each.change for each in dynamics])
        fits = _alike([each.regression for each in rewards or []])
        members = [
            Model(
                dynamics=each._replace(change=changes[i]),
                reward=rewards[i]._replace(regression=fits[i]) if rewards else None,
                noise=each.noise * draws + i % 2 * kicks,
                **shared,
            )
            for i, each in enumerate(dynamics)
        ]
        return jax.tree.map(_stack, *members)

    best = stacked([fit.dynamics.best], fit.rewards and fit.rewards[:1])
    rivals = stacked(fit.dynamics.rivals, fit.rewards and fit.rewards[1:])
    return jax.tree.map(lambda array: array[0], best), rivals


def _alike(regressions: list[Regression]) -> list[Regression]:
    size = max((regression.size for regression in regressions), default=0)
    return [regression.compact(8 * (1 + (size - 1) // 8) or 8) for regression in regressions]


def _stack(*arrays: Any) -> np.ndarray:
    stacked = np.stack(arrays)
    return stacked.astype(np.float32) if stacked.dtype == float else stacked

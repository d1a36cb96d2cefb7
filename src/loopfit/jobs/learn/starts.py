"""The states that training starts from. A deployed controller meets more than the task's starts."""

import numpy as np
from scipy.optimize import least_squares

from loopfit.controller import pipeline
from loopfit.controller.pipeline import Parameters
from loopfit.models.coordinates import spread
from loopfit.models.fit import Fit
from loopfit.models.plant import Model
from loopfit.task import FEW_STARTS, Task

STARTS = 4096
TRIAL_STEPS = 100
REST_GUESSES = 8


def training_starts(
    fit: Fit, task: Task, model: Model, regulator: Parameters, rng: np.random.Generator
) -> np.ndarray:
    """The task's starts, logged rows, and starts with some readings moved anywhere in the log."""
    count = len(fit.coordinates.centre)
    blur = 0.3 * model.starts[:, :count].std(axis=0) + 0.02  # since they are a small sample
    drawn = rng.choice(model.starts, STARTS).astype(float)
    drawn[:, :count] += blur * rng.standard_normal((STARTS, count))
    drawn[::4] = rng.choice(fit.states, STARTS // 4)
    # A pendulum that was only ever dropped from the top must still get up from rest.
    share = drawn[1 :: 2 if len(model.starts) < FEW_STARTS else 4]
    low, high = np.quantile(fit.states[:, :count], [0.02, 0.98], axis=0)
    moved, lots = share.copy(), rng.random((len(share), count))
    chosen = lots <= np.maximum(0.4, lots.min(axis=1, keepdims=True))
    moved[:, :count] = np.where(chosen, rng.uniform(low, high, lots.shape), share[:, :count])
    fair = _recoverable(fit, model, regulator, moved)
    share[fair] = moved[fair]
    if len(rests := _rests(fit, model)):
        every = 8 if task.starts_from == "rows" else 32  # rows say nothing of where runs begin
        drawn[2::every] = rng.choice(rests, STARTS // every)
    if model.keep is not None and np.any(
        inside := model.breach(fit.coordinates.decode(drawn)) == 0
    ):
        drawn[~inside] = rng.choice(drawn[inside], np.sum(~inside))
    return drawn.astype(np.float32)


def _rests(fit: Fit, model: Model) -> np.ndarray:
    """Where the rig stands still under the safe action, as it does when a loop is switched on.

    A log seldom has a row just there, and a law that is even-handed about it never gets going.
    """
    coordinates, best, states = fit.coordinates, fit.dynamics.best, fit.states
    if best.lags.hidden:
        return states[:0]
    drives = np.r_[model.safe, fit.log.disturbances.mean(axis=0)]

    def change(state: np.ndarray) -> np.ndarray:
        held = np.broadcast_to(drives, (*state.shape[:-1], len(drives)))
        return best.change(coordinates.inputs(state, held))

    sizes = spread(change(states))
    slowest = states[np.argsort(np.linalg.norm(change(states) / sizes, axis=1))[:REST_GUESSES]]
    found = [least_squares(lambda x: change(x) / sizes, guess, max_nfev=20) for guess in slowest]
    rests = np.reshape([each.x for each in found if each.cost < 1e-4], (-1, states.shape[1]))
    places = fit.places(rests, np.tile(drives, (len(rests), 1)))
    rests = rests[~fit.region.locate(places, 2.0)[0]]
    return rests[np.unique(np.round(rests, 1), axis=0, return_index=True)[1]]


def _recoverable(fit: Fit, model: Model, regulator: Parameters, starts: np.ndarray) -> np.ndarray:
    """Where a plain regulator is not lost on unlike models. Hopeless starts drown the rest."""
    coordinates, dynamics, count = fit.coordinates, fit.dynamics, len(fit.coordinates.centre)
    usual = np.tile(fit.log.disturbances.mean(axis=0), (len(starts), 1))
    given = np.c_[usual, np.tile(model.setpoints.mean(axis=0), (len(starts), 1))]
    fine = np.ones(len(starts), dtype=bool)
    for each in (dynamics.best, dynamics.rivals[0], dynamics.rivals[-1]):
        states, memory = starts, pipeline.fresh_memory(regulator.frame, (len(starts),))
        for _ in range(TRIAL_STEPS):
            observations = np.c_[coordinates.decode(states), given]
            memory, actions = pipeline.step(regulator, memory, observations)
            states = each.advance(coordinates, states, np.c_[actions, usual])
            fine &= ~model.lost.beyond(states[:, :count]).any(axis=1)
            states[~fine] = 0
    return fine

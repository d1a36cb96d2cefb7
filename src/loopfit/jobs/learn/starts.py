"""The states that training starts from. A deployed controller meets more than the task's starts."""

import numpy as np

from loopfit.controller import pipeline
from loopfit.controller.pipeline import Parameters
from loopfit.models.fit import Fit
from loopfit.models.plant import Model

STARTS = 4096
TRIAL_STEPS = 100
# Fewer starts than this say little of where the next run will begin.
FEW = 8


def training_starts(
    fit: Fit, model: Model, regulator: Parameters, rng: np.random.Generator
) -> np.ndarray:
    """The task's starts, logged rows, and starts with some readings moved anywhere in the log."""
    blur = 0.3 * model.starts.std(axis=0) + 0.02  # since they are a small sample
    drawn = rng.choice(model.starts, STARTS) + blur * rng.standard_normal((STARTS, len(blur)))
    logged = fit.coordinates.encode(fit.log.states)
    drawn[::4] = rng.choice(logged, STARTS // 4)
    # A pendulum that was only ever dropped from the top must still get up from rest.
    share = drawn[1 :: 2 if len(model.starts) < FEW else 4]
    low, high = np.quantile(logged, [0.02, 0.98], axis=0)
    anywhere = rng.uniform(low, high, share.shape)
    lots = rng.random(share.shape)
    moved = np.where(lots <= np.maximum(0.4, lots.min(axis=1, keepdims=True)), anywhere, share)
    fair = _recoverable(fit, model, regulator, moved)
    share[fair] = moved[fair]
    return drawn.astype(np.float32)


def _recoverable(fit: Fit, model: Model, regulator: Parameters, starts: np.ndarray) -> np.ndarray:
    """Where a plain regulator is not lost on unlike models. Hopeless starts drown the rest."""
    coordinates, dynamics = fit.coordinates, fit.dynamics
    memory = pipeline.fresh_memory(regulator.frame, (len(starts),))
    fine = np.ones(len(starts), dtype=bool)
    for each in (dynamics.best, dynamics.rivals[0], dynamics.rivals[-1]):
        states = starts
        for _ in range(TRIAL_STEPS):
            actions = pipeline.step(regulator, memory, coordinates.decode(states))[1]
            states = states + each.change(coordinates.inputs(states, actions))
            fine &= np.all((states >= model.lost.low) & (states <= model.lost.high), axis=1)
            states[~fine] = 0
    return fine

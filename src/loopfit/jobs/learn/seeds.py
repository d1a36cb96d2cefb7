"""Where the search begins: what the model suggests, in the controller's own features."""

import numpy as np

from loopfit.controller import pipeline
from loopfit.controller.pipeline import Frame, Layer, Weights
from loopfit.jobs.learn.frame import ERROR_ZOOM, Glimpses
from loopfit.methods.regulator import regulator
from loopfit.models.fit import Fit

# Of the units that switch with each error, to break friction.
SHARPNESS = (3.0, 12.0)
MOST_BENDS = 4


def first_law(fit: Fit, frame: Frame, glimpses: Glimpses) -> tuple[Frame, Weights]:
    """The model's regulator. The frame gains the direction of its integral."""
    coordinates, actions = fit.coordinates, len(frame.low)
    owners = coordinates.owners[frame.tracked]
    law = regulator(fit, list(owners))
    # The setpoint as the reading less its error, which also holds for an angle.
    scaled = frame.known.shape[1]
    targets = glimpses.states[:, owners] + glimpses.signals[:, scaled : scaled + len(owners)]
    moves = (glimpses.states @ law.gain + targets @ law.forward) * coordinates.drive_scale[:actions]
    solution = _in_features(
        frame, glimpses, pipeline.levels(frame, coordinates.drive_centre[:actions] + moves)
    )
    integral = law.integral * coordinates.drive_scale[:actions] * 2 / (frame.high - frame.low)
    # At first, the integral levels off at an error that is usual soon after a step.
    levelling = np.outer([0, -np.log(2 * ERROR_ZOOM)], np.ones(len(owners)))
    return frame._replace(integral=integral), Weights(
        (), Layer(solution[:-1], solution[-1]), levelling
    )


def placed_units(fit: Fit, frame: Frame, glimpses: Glimpses) -> np.ndarray:
    """Hidden units that switch where the model bends, and at no error. The bias is the last row."""
    best = fit.dynamics.best
    (slopes, offsets, bent), weights = best.change
    inputs = best.lags.inputs(fit.coordinates, glimpses.ahead, glimpses.drives)
    sizes = np.abs(weights).sum(axis=1) * best.change.terms(inputs).std(axis=0) * bent
    chosen = [i for i in np.argsort(-sizes)[:MOST_BENDS] if sizes[i] > 0]
    bends = _in_features(frame, glimpses, (inputs @ slopes[0] + offsets[0])[:, chosen])
    errors = np.eye(frame.feature_count + 1)[
        :, frame.known.shape[1] + np.arange(len(frame.tracked))
    ]
    return np.column_stack([bends, *(sharp * errors for sharp in SHARPNESS)])


def _in_features(frame: Frame, glimpses: Glimpses, wanted: np.ndarray) -> np.ndarray:
    features = pipeline.features(frame, glimpses.signals)
    return np.linalg.lstsq(np.c_[features, np.ones(len(features))], wanted, rcond=1e-3)[0]

"""A first controller: the linear-quadratic regulator of a model's average slopes.

It knows nothing of the reward, but it holds an unstable plant near the middle of the log, which
a blind search may take long to do.
"""

import numpy as np
from scipy.linalg import solve_discrete_are

from loopfit.controller import pipeline
from loopfit.controller.pipeline import Frame, Layer, Weights
from loopfit.models.fit import Fit

# With a little discount, a mode that no action can move does not spoil the solution.
DISCOUNT = 0.999


def regulator(fit: Fit, frame: Frame) -> Weights:
    """Costs are 1 for a standard deviation of each state and action."""
    a, b = (np.sqrt(DISCOUNT) * slopes for slopes in fit.slopes)
    try:
        cost = solve_discrete_are(a, b, np.eye(len(a)), np.eye(b.shape[1]))
        gain = np.linalg.solve(np.eye(b.shape[1]) + b.T @ cost @ b, b.T @ cost @ a)
    except (np.linalg.LinAlgError, ValueError):  # nothing stabilises this model
        gain = np.zeros(b.T.shape)
    coordinates, readings = fit.coordinates, fit.log.states
    moves = coordinates.encode(readings) @ gain.T
    actions = coordinates.action_centre - coordinates.action_scale * moves
    # The same law, in the controller's own features.
    levels = (2 * actions - frame.high - frame.low) / (frame.high - frame.low)
    features = np.c_[pipeline.scaled(frame, readings), np.ones(len(readings))]
    solution = np.linalg.lstsq(features, levels, rcond=1e-3)[0]
    return Weights((), Layer(solution[:-1], solution[-1]))

"""A first controller: the linear-quadratic regulator of a model's average slopes.

It knows nothing of the reward, but it holds an unstable plant near the middle of the log, or near
its setpoints, which a blind search may take long to do.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_discrete_are

from loopfit.models.fit import Fit

# With a little discount, a mode that no action can move does not spoil the solution.
DISCOUNT = 0.999
# The cost of a standard deviation of a tracked reading. Of any other, or of an action, it is 1.
TRACKED_COST = 10.0


class Regulator(NamedTuple):
    """In the model's coordinates, with scaled actions."""

    gain: np.ndarray  # [states, actions]
    forward: np.ndarray  # [tracked, actions]: from the setpoints
    integral: np.ndarray  # [tracked, actions]: what each error adds in a step


def regulator(fit: Fit, tracked: list[int]) -> Regulator:
    a, b = fit.slopes[0], fit.slopes[1][:, : len(fit.log.roles.action)]
    costs = np.where(np.arange(len(a)) < len(fit.coordinates.centre), 1.0, 0.0)
    costs[tracked] = TRACKED_COST
    try:
        da, db, effort = np.sqrt(DISCOUNT) * a, np.sqrt(DISCOUNT) * b, np.eye(b.shape[1])
        cost = solve_discrete_are(da, db, np.diag(costs), effort)
        gain = np.linalg.solve(effort + db.T @ cost @ db, db.T @ cost @ da)
    except (np.linalg.LinAlgError, ValueError):  # nothing stabilises this model
        gain = np.zeros(b.T.shape)
    # The closed loop's steady gain, and the mean time that its response takes.
    summed = np.linalg.pinv(np.eye(len(a)) - DISCOUNT * (a - b @ gain))
    forward = np.linalg.pinv((summed @ b)[tracked], rcond=1e-4)
    lag = np.abs(np.linalg.eigvals((summed @ summed @ b)[tracked] @ forward)).max(initial=1.0)
    return Regulator(-gain.T, forward.T, forward.T / (4 * lag))

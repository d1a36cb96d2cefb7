"""What one run meets that the log does not fix: its setpoints, and how the rig has changed."""

from typing import Any, NamedTuple

import numpy as np

HOLDS = 3  # setpoints and loads in a run
# At their worst: a share of the gain, of the friction, of half an action's range, and of the dead
# time. The added delay is a step at least.
GAIN, GRIP, LOAD, LATENESS = 0.35, 0.35, 0.2, 0.2


class Scenario(NamedTuple):
    """For one run, or a batch of them."""

    targets: Any  # [HOLDS, tracked]
    loads: Any  # [HOLDS, actions]: added to the action
    gain: Any  # [actions]
    grip: Any  # [1]: multiplies the friction
    lateness: Any  # [1]: the added delay, as a share of the worst


def worst_lateness(delay: int) -> int:
    return max(1, round(LATENESS * delay))


def as_logged(
    setpoints: np.ndarray, actions: int, count: int, rng: np.random.Generator
) -> Scenario:
    """The rig as it was, and one setpoint for each run. Together they cover the range evenly."""
    shares = rng.permuted(
        np.tile((np.arange(count) + 0.5) / count, (setpoints.shape[1], 1)), axis=1
    )
    targets = np.repeat((setpoints[0] + shares.T * np.ptp(setpoints, axis=0))[:, None], HOLDS, 1)
    ones = np.ones((count, 1))
    return Scenario(
        targets, np.zeros((count, HOLDS, actions)), ones.repeat(actions, 1), ones, 0 * ones
    )


def unsettled(
    setpoints: np.ndarray, limits: np.ndarray, count: int, rng: np.random.Generator
) -> Scenario:
    """Changing setpoints, on rigs from nearly the logged one to a quite different one."""
    actions, severity = limits.shape[1], np.minimum(rng.uniform(0, 1.3, (count, 1)), 1)
    targets = rng.uniform(setpoints[0], setpoints[1], (count, HOLDS, setpoints.shape[1]))
    # Small steps show friction and overshoot, which a saturated action hides.
    targets[::3, -1] += 0.8 * (targets[::3, -2] - targets[::3, -1])
    # Only an integral can answer a load, and only tracking has one.
    reach = LOAD * np.ptp(limits, axis=0) / 2 * bool(setpoints.size)
    loads = (reach * severity)[:, None] * rng.uniform(-1, 1, (count, HOLDS, actions))
    loads[:, 1] = loads[:, 0]
    return Scenario(
        targets,
        loads,
        (1 + GAIN) ** (severity * rng.uniform(-1, 1, (count, actions))),
        (1 + GRIP) ** (severity * rng.uniform(-1, 1, (count, 1))),
        severity * rng.uniform(0, 1, (count, 1)),
    )

"""The model's own run along stretches of the log."""

import numpy as np

from loopfit.models.fit import Fit
from loopfit.models.kalman import Steps
from loopfit.models.stops import find_stops

STRETCHES, LONGEST = 8, 100
# On an unstable plant, a stretch lasts until an error has grown this much.
MOST_GROWTH = 5.0
FAR = 1e3  # standard deviations, where a prediction that blows up is held


def forecasts(fit: Fit) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each of the last few stretches: its rows, and the readings predicted after each."""
    log, coordinates = fit.log, fit.coordinates
    growth = np.log(max(np.abs(np.linalg.eigvals(fit.slopes[0])).max(), 1 + 1e-9))
    length = int(np.clip(min(np.log(MOST_GROWTH) / growth, 2 * fit.settling), 5, LONGEST))
    steps = Steps.of(log, coordinates)
    left, found = steps.left, []
    low, high = np.clip(find_stops(log, coordinates, fit.dynamics), -FAR, FAR)
    firsts = np.flatnonzero(steps.ages % length == 0)
    for first in firsts[firsts >= min(len(log) - STRETCHES * length, firsts[-1])]:
        rows, state, states = first + np.arange(min(length, left[first])), fit.states[first], []
        for drives in log.drives[rows]:
            state = fit.dynamics.best.advance(coordinates, state, drives)
            state[: len(low)] = np.clip(state[: len(low)], low, high)
            states.append(state)
        found.append((rows, coordinates.decode(np.array(states))))
    return found

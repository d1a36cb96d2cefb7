"""Hard stops: the values that a state is seen to pile up against.

Clipping a model can hide a runaway from whoever judges a controller. So a stop is modelled only
where the log shows it many times, and shows that the plant then behaves as the clipped model
does. Beyond any other stop is simply outside the log.
"""

import numpy as np

from loopfit.log import Log
from loopfit.models.coordinates import Coordinates
from loopfit.models.dynamics import DynamicsFit
from loopfit.models.plant import Bounds

LEAST_HITS = 5


def free_motion(log: Log) -> np.ndarray:
    """The transitions that do not end on a column's very least or greatest value."""
    ends = log.next_states
    extreme = (ends == ends.min(axis=0)) | (ends == ends.max(axis=0))
    stopped = extreme[:, extreme.mean(axis=0) < 0.3].any(axis=1)
    return ~stopped | (len(log) < 50) | (stopped.mean() > 0.5)


def find_stops(log: Log, coordinates: Coordinates, fit: DynamicsFit) -> Bounds:
    """In the model's coordinates, and infinite where there is none."""
    states, arrivals = coordinates.encode(log.states), coordinates.encode(log.next_states)
    stops = np.outer([-np.inf, np.inf], np.ones(states.shape[1]))
    if fit.best.lags.hidden:  # a stop would have to halt the hidden speed too, as a bend does
        return Bounds(*stops)
    changes = fit.best.change(coordinates.inputs(states, log.drives))
    tolerance = 2 * fit.errors.std(axis=0) + 0.15 * changes.std(axis=0)
    for side, (extreme, hold) in enumerate(((np.min, np.maximum), (np.max, np.minimum))):
        for i in range(len(coordinates.plain)):
            stop = extreme(arrivals[:, i])
            predicted = states + changes
            # A reading that merely repeats at its extreme is not pressed against anything.
            pressed = (arrivals[:, i] == stop) & (hold(predicted[:, i], stop) == stop)
            pressed &= np.abs(predicted[:, i] - stop) > 3 * fit.errors[:, i].std()
            if pressed.sum() < LEAST_HITS:
                continue
            predicted[:, i] = hold(predicted[:, i], stop)
            rows = log.measured & ((states[:, i] == stop) | (arrivals[:, i] == stop))
            errors = coordinates.wrapped(arrivals - predicted)[rows]
            if np.all(np.sqrt(np.mean(errors**2, axis=0)) <= tolerance):
                stops[side, i] = stop
    return Bounds(*stops)

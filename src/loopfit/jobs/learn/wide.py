"""A controller that was learned on a wide log's few coordinates, made to read the log's columns."""

import numpy as np
from scipy.linalg import block_diag

from loopfit.controller.pipeline import ABSURD, Parameters
from loopfit.log import Log
from loopfit.models.coordinates import spread
from loopfit.models.encoder import Encoder
from loopfit.models.region import MARGIN


def widened(parameters: Parameters, encoder: Encoder, log: Log) -> Parameters:
    """The encoder is linear, so it folds into the blend of the signals."""
    small, readings = parameters.frame, log.readings
    weights = block_diag(encoder.weights, np.eye(len(log.roles.disturbance)))
    offsets, places = (
        np.pad(encoder.offsets, (0, len(log.roles.disturbance))),
        weights.argmax(axis=0),
    )
    centre, scale = readings.mean(axis=0), spread(readings)
    centre += (small.centre - offsets - centre @ weights) @ np.linalg.pinv(weights)
    ends = np.stack([readings.min(axis=0), readings.max(axis=0)])
    known = (ends + MARGIN * np.outer([-1, 1], np.ptp(ends, axis=0)) - centre) / scale
    known = np.c_[known + 1e-3 * np.array([[-1], [1]]), small.known[:, len(small.centre) :]]
    if encoder.kept is not None:
        centre[places], scale[places], known[:, : len(centre)] = (
            small.centre,
            small.scale,
            [[-ABSURD], [ABSURD]],
        )
        known[:, places] = small.known[:, : len(places)]
    each = block_diag(scale[:, None] * weights / small.scale, np.eye(len(small.angles)))
    lags, past_actions = len(small.lags), np.eye(len(small.lags) * len(small.low))
    blend = block_diag(each, np.eye(len(small.tracked)), *[each] * lags, past_actions)
    frame = small._replace(
        centre=centre,
        scale=scale,
        angles=places[small.angles],
        tracked=places[small.tracked],
        known=known,
        blend=blend @ small.blend if small.blend.size else blend,
    )
    return parameters._replace(frame=frame)


def account(encoder: Encoder, log: Log) -> str:
    count = len(log.roles.state)
    if encoder.kept is None:
        return f"Its {count} state columns come down to {len(encoder.offsets)} coordinates."
    names = ", ".join(log.roles.state[i] for i in encoder.kept)
    return f"Of its {count} state columns, it uses {names}, and found no use for the rest."

"""Logs and controllers whose right answers are known."""

import numpy as np

import loopfit
from loopfit.controller.pipeline import Frame, Layer, Parameters, Weights
from loopfit.roles import Roles


def first_order(rows=300, reach=8.0, noise=0.0, gain=0.0, pole=0.9, seed=0):
    """Columns of x' = pole * x + 0.1u, under u = -gain * reading + random steps within `reach`."""
    rng = np.random.default_rng(seed)
    signal = np.repeat(rng.uniform(-reach, reach, rows), 3)
    x, readings, actions = 0.0, [], []
    for t in range(rows):
        readings.append(x + noise * rng.normal())
        actions.append(signal[t] - gain * readings[-1])
        x = pole * x + 0.1 * actions[-1]
    return {"x": np.array(readings), "u": np.array(actions)}


def first_order_log(reward="-x^2", **settings):
    return loopfit.read_log(first_order(**settings), state="x", action="u", reward=reward)


def write_csv(path, columns):
    table = np.transpose(list(columns.values()))
    np.savetxt(path, table, delimiter=",", header=",".join(columns), comments="")
    return path


def plain_frame(readings, actions, limit=10.0, lags=0, smooth=False):
    ends = np.full(actions, limit)
    frame = Frame.plain(np.zeros(readings), np.ones(readings), -ends, ends)
    return frame._replace(lags=np.arange(1, lags + 1), smooth=np.array(smooth))


def linear_law(gain, state=("x",), action=("u",), limit=10.0, reward="-x^2"):
    """u = -gain @ x"""
    gain = np.atleast_2d(gain)
    weights = Weights((), Layer(-gain.T / limit, np.zeros(len(gain))))
    frame = plain_frame(len(state), len(action), limit)
    return loopfit.Controller(Parameters(frame, weights), Roles(state, action, reward))


def random_weights(frame, width, rng):
    features, actions = frame.feature_count, len(frame.low)
    hidden = (Layer(rng.normal(size=(width, features)).T, rng.normal(size=width)),) if width else ()
    outputs = rng.normal(size=(features + width, actions)) / np.sqrt(features + width)
    integral = rng.normal(size=(2, len(frame.tracked))) / 4
    return Weights(hidden, Layer(outputs / 2, rng.normal(size=actions) / 4), integral)


def random_controller(seed=0, lags=2, width=5, track=()):
    """Uses every part of the pipeline: states near 1000, an angle, memory, actions in 2 to 12."""
    rng, state = np.random.default_rng(seed), ("pressure", "turn", "drift")
    centre, scale = np.array([1000.0, 0.5, -3.0]), np.array([5.0, 0.7, 0.01])
    frame = Frame.plain(centre, scale, np.array([2.0, -1.0]), np.array([12.0, 1.0]), [1])._replace(
        known=np.outer([-4, 4], np.ones(4)),
        lags=np.arange(1, lags + 1),
        smooth=np.array(seed % 2 == 1),
        tracked=np.array([state.index(name) for name in track], dtype=int),
        integral=rng.normal(size=(len(track), 2)) / 20,
    )
    if track:
        blend = rng.normal(size=(frame.signal_count, 6)) / np.sqrt(frame.signal_count)
        frame = frame._replace(blend=blend, rate=np.array([10.0, 0.3]))
    roles = Roles(state, ("valve", "fan"), "-drift^2", angle=("turn",), track=track)
    parameters = Parameters(frame, random_weights(frame, width, rng))
    return loopfit.Controller(parameters, roles, 0.02, {"method": "random"})


def usual_readings(controller, count, seed=0):
    """And then any setpoints."""
    frame = controller.parameters.frame
    columns = np.r_[np.arange(len(frame.centre)), frame.tracked]
    draws = np.random.default_rng(seed).normal(size=(count, len(columns)))
    return frame.centre[columns] + frame.scale[columns] * draws


def actions_for(controller, readings, **start):
    step = controller.start(**start)
    return np.array([step(reading) for reading in readings])

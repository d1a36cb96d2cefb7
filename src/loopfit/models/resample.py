"""A log made from a model, as NOPG would have it: even, and with every action in every state.

In a real log an action moves the state less than neighbours differ, so NOPG barely sees it.
"""

from itertools import product

import numpy as np

from loopfit.log import Log
from loopfit.models.plant import Model

SAMPLES = 1600
RUNS, STEPS = 200, 60
# States are kept up to this share of the logged range beyond it.
BEYOND = 0.25


def resample(model: Model, rng: np.random.Generator, choices: np.ndarray | None = None) -> Log:
    """States that evenly cover short runs, each stepped under every extreme action or choice."""
    extremes = np.array(list(product(*zip(model.spec.low, model.spec.high, strict=True))))
    corners, count = (extremes, SAMPLES // len(extremes)) if choices is None else (choices, SAMPLES)
    states = _spread_out(_visited(model, corners, rng), count)
    now, actions = np.repeat(states, len(corners), axis=0), np.tile(corners, (len(states), 1))
    after, _ = model.move(now, actions)
    with np.errstate(all="ignore"):
        rewards, ended, failed = model.outcome(now, actions, after)
    rewards = np.where(np.isfinite(rewards), rewards, model.charge)
    before, after = (model.coordinates.decode(each) for each in (now, after))
    every = np.ones(len(now), dtype=bool)
    columns = (before, actions, actions[:, :0], rewards, after, ended | failed, failed)
    return Log(model.roles, *columns, every, every)


def _visited(model: Model, corners: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    count, plain = model.starts.shape[1], len(model.coordinates.plain)
    low, high = model.logged.low[:count], model.logged.high[:count]
    reach = np.where(np.arange(count) < plain, BEYOND * (high - low), np.inf)
    states, actions = rng.choice(model.starts, RUNS), rng.choice(corners, RUNS)
    visited = []
    for _ in range(STEPS):
        visited.append(states)
        actions = np.where(rng.random((RUNS, 1)) < 0.1, rng.choice(corners, RUNS), actions)
        after, _ = model.move(states, actions)
        with np.errstate(all="ignore"):
            _, ended, failed = model.outcome(states, actions, after)
        over = ended | failed | ~np.all((after >= low - reach) & (after <= high + reach), axis=1)
        states = np.where(over[:, None], rng.choice(model.starts, RUNS), after)
    return np.concatenate(visited)


def _spread_out(points: np.ndarray, count: int) -> np.ndarray:
    """Again and again, the point furthest from those taken so far."""
    columns, gaps, taken = points.T.astype(np.float32, order="C"), np.inf, [0]
    for _ in range(count - 1):
        gaps = np.minimum(gaps, np.sum((columns - columns[:, taken[-1], None]) ** 2, axis=0))
        taken.append(int(np.argmax(gaps)))
    return points[taken]

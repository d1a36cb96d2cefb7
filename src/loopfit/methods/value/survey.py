"""Where predicted runs go, beside where the log has data and where the user wants them."""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from loopfit.models.fit import Fit

# An estimate is not trusted if more of its steps than this lie outside the log, or twice as much
# of its cost.
MOST_OUTSIDE = 0.1
DRAWS = 1000


class Runs(NamedTuple):
    """[models, runs, steps], and then columns."""

    states: Any
    drives: Any
    rewards: Any
    running: Any
    stopped: Any


class Survey(NamedTuple):
    doubts: list[str]
    bias: float  # of the return, from the learned reward's error where the runs go
    loudness: np.ndarray  # of each reading's noise there, as a multiple of the whole log's


def survey(fit: Fit, runs: Runs, weights: np.ndarray) -> Survey:
    live = (weights * runs.running).ravel()
    costs = live * np.nan_to_num(runs.rewards[runs.running].max() - runs.rewards).ravel()
    # Steps are drawn by their weight, and again by their part in the cost.
    rng = np.random.default_rng(0)
    drawn = [rng.choice(len(live), DRAWS, p=p / p.sum()) for p in (live, costs + 1e-30 * live)]
    at = np.unravel_index(np.concatenate(drawn), runs.rewards.shape)
    states, drives = runs.states[at], np.nan_to_num(runs.drives[at])
    places = fit.places(states, drives)
    # Most cost falls in brief transients at full action, where errors have no time to grow.
    outside, rows, blame = fit.region.locate(places, np.repeat([1.0, 2.0], DRAWS))
    bias = np.mean((fit.reward_errors[rows] * ~runs.stopped[at])[:DRAWS]) * live.sum()
    by_steps, by_cost = outside.reshape(2, -1).mean(axis=1)
    by_cost *= min(1, costs.sum() / (abs(np.nan_to_num(runs.rewards).ravel() @ live) + 1e-300))
    doubts, diverged = [], np.mean((runs.stopped & runs.running)[..., -1])
    if diverged > MOST_OUTSIDE and not fit.log.roles.fail:
        doubts.append(
            f"The loop diverges in {diverged:.0%} of the predicted runs. They are stopped far "
            "outside the log, so the true return may be much worse."
        )
    if by_steps > MOST_OUTSIDE or by_cost > 2 * MOST_OUTSIDE:
        where = _where(
            fit, int(np.bincount(blame[outside]).argmax()), states[outside], drives[outside]
        )
        doubts.append(
            f"The runs go where the log has no data ({by_steps:.0%} of steps, {by_cost:.0%} of the "
            f"cost), mostly in {where}. Record there."
        )
    return Survey(doubts, float(bias), _loudness(fit, places[:DRAWS]))


def find_breaches(fit: Fit, runs: Runs, keep: np.ndarray) -> tuple[str, ...]:
    """A run that starts beyond a bound breaches it only by leaving again, or by never returning."""
    found, readings = [], fit.coordinates.decode(runs.states)
    for i, name in enumerate(fit.log.roles.state):
        beyond = np.abs(readings[..., i] - np.clip(readings[..., i], *keep[:, i])) * runs.running
        entered = np.logical_or.accumulate(beyond == 0, axis=-1)
        entered[..., -1] = True
        beyond *= entered
        if beyond.any():
            found.append(
                f"'{name}' is predicted to breach --keep {keep[0, i]:g}:{keep[1, i]:g} in "
                f"{100 * beyond.any(axis=-1).mean():.2g}% of runs, reaching "
                f"{readings[..., i].flat[beyond.argmax()]:.4g}."
            )
    return tuple(found)


def _where(fit: Fit, blamed: int, states: np.ndarray, drives: np.ndarray) -> str:
    log, coordinates = fit.log, fit.coordinates
    names, columns = log.roles.state + log.roles.drives, coordinates.input_columns()
    if blamed >= len(columns):
        return f"how fast '{names[list(coordinates.owners).index(blamed - len(columns))]}' changes"
    column = columns[blamed]
    low, high = np.quantile(np.c_[coordinates.decode(states), drives][:, column], [0.05, 0.95])
    logged = np.c_[log.states, log.drives][:, column]
    values = [f"{value:.4g}" for value in np.unique(logged)]
    known = f"only {' or '.join(values)}" if len(values) <= 5 else f"{values[0]} to {values[-1]}"
    return f"'{names[column]}': there it is {low:.4g} to {high:.4g}, and in the log {known}"


def _loudness(fit: Fit, places: np.ndarray) -> np.ndarray:
    steps, errors = fit.dynamics.steps, fit.dynamics.errors
    near = KDTree(fit.places(steps.states, steps.drives)).query(places, min(20, len(errors)), 0.5)[
        1
    ]
    negligible = 1e-8  # of a reading's variance
    local, usual = np.mean(errors[near.ravel()] ** 2, axis=0), np.mean(errors**2, axis=0)
    return np.sqrt((local + negligible) / (usual + negligible))

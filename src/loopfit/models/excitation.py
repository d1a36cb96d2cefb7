"""Whether a log can show each action's effect.

An action that follows from the readings, as under feedback with nothing added, has an effect that
cannot be told from theirs.
"""

from typing import NamedTuple

import numpy as np

from loopfit.errors import InputError
from loopfit.log import Log
from loopfit.models.coordinates import Coordinates
from loopfit.models.kalman import Steps
from loopfit.models.selection import choose, left_over, plain_problems
from loopfit.models.terms import Regression, dictionary

# The share of an action's spread that must be left unexplained: to learn, and to trust.
LEAST, ENOUGH = 0.01, 0.1
# Earlier readings explain much of any held action, so less is asked beside them.
ENOUGH_BESIDE_PAST = 0.03
EXACT = 1e-4
LAGS = 12

_EXCITE = (
    "Record again with a small random signal added to it, held for a few samples at a time; "
    "`loopfit inspect` with --out writes one."
)


class Shortfall(NamedTuple):
    message: str
    fatal: bool  # nothing can be learned, as opposed to nothing trusted


def excitation_doubts(log: Log, rng: np.random.Generator) -> list[str]:
    found = shortfalls(log, rng)
    for message, fatal in found:
        if fatal:
            raise InputError(message)
    return [message for message, _ in found]


def shortfalls(whole: Log, rng: np.random.Generator) -> list[Shortfall]:
    log = whole.sample(5000)
    coordinates = Coordinates.of(log)
    steps = Steps.of(log, coordinates)
    inputs, found = coordinates.inputs(steps.states, log.drives), []
    for i, name in enumerate(log.roles.action):
        if np.ptp(whole.actions[:, i]) == 0:
            message = (
                f"The action '{name}' is always {log.actions[0, i]:g}, so the log cannot show its "
                "effect. Record again while it moves over its range, in steps or at random; "
                "`loopfit inspect` with --limits and --out writes such a signal."
            )
            found.append(Shortfall(message, True))
            continue
        column = inputs.shape[1] - len(log.roles.drives) + i
        action, others = inputs[:, column], np.delete(inputs, column, axis=1)
        # A law that saturates shows itself between its limits.
        free = (action > action.min()) & (action < action.max())
        rows = free if free.sum() >= 30 and len(np.unique(action)) > 20 else np.ones_like(free)
        for share, enough, cause in (
            (_beside_present(others, action, rows, rng), ENOUGH, "the state and any other actions"),
            (_beside_past(others, action, rows, steps), ENOUGH_BESIDE_PAST, "the readings so far"),
        ):
            if share < enough:
                nearly, result = (
                    ("", "the log cannot show its effect")
                    if share < LEAST
                    else ("nearly ", "its effect is unsure")
                )
                message = f"The action '{name}' is {nearly}a function of {cause}, so {result}."
                found.append(Shortfall(f"{message} {_EXCITE}", share < LEAST))
                if share < LEAST:
                    break
    return found


def _beside_present(
    others: np.ndarray, action: np.ndarray, rows: np.ndarray, rng: np.random.Generator
) -> float:
    words = dictionary(others, 100, rng)
    choice = choose(plain_problems(words, others[rows], action[rows, None])[0], 1)
    predicted = Regression(words.terms, choice.weights).compact()(others)[:, 0]
    return float(np.std(action - np.clip(predicted, action.min(), action.max())))


def _beside_past(others: np.ndarray, action: np.ndarray, rows: np.ndarray, steps: Steps) -> float:
    """What is left by a PID: recent readings, and their sum over each unbroken stretch."""
    # Saturation resets an integral, so it too starts a stretch.
    ages = steps._replace(linked=steps.linked & rows).ages
    at = np.flatnonzero(rows & (steps.ages >= LAGS))
    if len(at) < 4 * (LAGS + 2) * others.shape[1]:
        return 1.0
    sums = np.cumsum(np.c_[others, np.ones(len(others))], axis=0)
    columns = np.column_stack(
        [*(others[at - lag] for lag in range(LAGS + 1)), sums[at], action[at]]
    )
    stretches = np.unique(at - ages[at], return_inverse=True)[1]
    counts = np.bincount(stretches)
    if len(counts) > len(at) / 4:
        return 1.0
    means = np.stack([np.bincount(stretches, column) / counts for column in columns.T], axis=1)
    columns -= means[stretches]
    if columns[:, -1].std() < ENOUGH:
        return 1.0
    weights = np.linalg.lstsq(columns[:, :-1], columns[:, -1])[0]
    left = float(np.std(columns[:, -1] - columns[:, :-1] @ weights))
    # A smooth or held signal also follows from the readings, through the plant's own response.
    # But then its own past predicts it about as well as they do.
    own = np.column_stack([np.ones(len(at)), *(action[at - lag] for lag in range(1, LAGS + 1))])
    alone = np.sqrt(left_over(own, action[at]))
    if left < EXACT:
        return left if left < 0.3 * alone else LEAST
    grains = np.tile([_grain(column) for column in others.T], LAGS + 1)
    rounding = np.hypot(_grain(action), np.linalg.norm(weights[: len(grains)] * grains))
    if left < min(3 * rounding, 2 * alone, ENOUGH):
        return 0.0 if left < 1.5 * rounding else LEAST
    return left if left < 0.3 * alone else 1.0


def _grain(column: np.ndarray) -> float:
    """The standard deviation of the rounding in a column. A few levels are a choice, not that."""
    levels = np.unique(column)
    return float(np.diff(levels).min() / np.sqrt(12)) if len(levels) > 8 else 0.0

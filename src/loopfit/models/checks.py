"""What a log cannot show, found before anything is learned from it."""

import numpy as np

from loopfit.errors import InputError
from loopfit.log import Log
from loopfit.models.coordinates import Coordinates, spread
from loopfit.models.dynamics import DynamicsFit
from loopfit.models.selection import choose, plain_problems
from loopfit.models.terms import Regression, dictionary

MOST_COLUMNS = 64
# Training is in single precision, with seven digits.
MOST_OFFSET = 1e5
# The share of an action's spread that the state must leave unexplained: to learn, and to trust.
LEAST_EXCITATION, ENOUGH_EXCITATION = 0.01, 0.1
LAGS = 5

_EXCITE = "Record again with a small random signal added to it, held for a few samples at a time."


def check_log(log: Log) -> None:
    """Refuse a log that no model can be fitted to."""
    names = log.roles.state + log.roles.action
    if len(names) > MOST_COLUMNS:
        raise InputError(
            f"{len(names)} states and actions are too many. Name {MOST_COLUMNS} at most."
        )
    if log.measured.sum() < 2 * (len(names) + 1):
        raise InputError(
            f"The log has {log.measured.sum()} transition(s), too few to fit {len(names)} columns. "
            "Record a few hundred rows."
        )
    for name, column in zip(log.roles.action, log.actions.T, strict=True):
        if np.ptp(column) == 0:
            raise InputError(
                f"The action '{name}' is always {column[0]:g}, so the log cannot show its effect. "
                "Record again while it moves over its range, in steps or at random."
            )
    columns = np.c_[log.states, log.actions]
    offsets = np.abs(columns.mean(axis=0)) / spread(columns) * (np.ptp(columns, axis=0) > 0)
    if offsets.max() > MOST_OFFSET:
        raise InputError(
            f"'{names[offsets.argmax()]}' moves by less than 1/{MOST_OFFSET:,.0f} of its size, "
            "which single precision cannot follow. Subtract its usual value from the column."
        )


def excitation_doubts(log: Log, coordinates: Coordinates, rng: np.random.Generator) -> list[str]:
    """An action that follows from the state has an effect that cannot be told from the state's."""
    inputs = coordinates.inputs(coordinates.encode(log.states), log.actions)
    doubts = []
    for column, name in enumerate(log.roles.action, inputs.shape[1] - len(log.roles.action)):
        action, others = inputs[:, column], np.delete(inputs, column, axis=1)
        # A law that saturates shows itself between its limits.
        free = (action > action.min()) & (action < action.max())
        rows = free if free.sum() >= 30 and len(np.unique(action)) > 20 else np.ones_like(free)
        words = dictionary(others, 100, rng)
        choice = choose(plain_problems(words, others[rows], action[rows, None])[0], 1)
        predicted = Regression(words.terms, choice.weights).compact()(others)[:, 0]
        excitation = np.std(action - np.clip(predicted, action.min(), action.max()))
        cause = f"The action '{name}' is {{}} function of the state and any other actions"
        if excitation < LEAST_EXCITATION:
            raise InputError(f"{cause.format('a')}, so the log cannot show its effect. {_EXCITE}")
        if excitation < ENOUGH_EXCITATION:
            doubts.append(f"{cause.format('nearly a')}, so its effect is unsure. {_EXCITE}")
    return doubts


def fit_doubts(coordinates: Coordinates, fit: DynamicsFit) -> list[str]:
    """Too few rows, or errors that the past predicts, which a complete state would not leave."""
    steps = fit.steps
    inputs = coordinates.inputs(steps.states, steps.actions)
    if len(inputs) < 10 * (inputs.shape[1] + 1):
        return [f"{len(inputs)} transitions are too few to check a model on. Record more."]
    runs = np.lib.stride_tricks.sliding_window_view(steps.linked, LAGS).all(axis=1)
    rows = np.flatnonzero(runs) + LAGS - 1
    history = np.c_[fit.errors, steps.actions]
    past = np.hstack([history[rows - lag] for lag in range(1, LAGS + 1)])
    if len(rows) < 4 * past.shape[1]:
        return []
    now = np.c_[inputs[rows], np.ones(len(rows))]
    before, after = (_unexplained(known, fit.errors[rows]) for known in (now, np.c_[now, past]))
    chance = before * (past.shape[1] + 5 * np.sqrt(2 * past.shape[1])) / len(rows)
    if np.any(before - after > chance + 0.15**2 * fit.best.change(inputs).var(axis=0) + 1e-10):
        return [
            "Earlier rows predict what the state columns cannot, so the rig has a delay, a hidden "
            "state or a drifting load. Log what is missing, such as a speed, and add it to --state."
        ]
    return []


def _unexplained(known: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return np.mean((targets - known @ np.linalg.lstsq(known, targets)[0]) ** 2, axis=0)

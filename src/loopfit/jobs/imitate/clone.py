"""Behaviour cloning: the simplest controller that repeats a log's actions on unseen episodes."""

from typing import NamedTuple

import numpy as np

from loopfit.controller import pipeline
from loopfit.controller.pipeline import Frame, Parameters
from loopfit.errors import InputError
from loopfit.jobs.course.probe import with_units
from loopfit.methods.imitation.cloning import Labelled, errors, first_fit, predicted, refit
from loopfit.methods.simulator import Rows
from loopfit.models.coordinates import spread
from loopfit.models.region import MARGIN

LEAST_ROWS, MOST_ROWS = 20, 200_000
HELD_OUT, STRETCHES = 0.2, 20
HISTORIES = (1, 2, 4, 8)
# The updates of each fit of a network. The next is made while the held-out error falls.
UPDATES, FALLING = (500, 1_500, 4_000, 12_000), 0.9
# A network must leave less than this share of a linear law's squared error.
WORTH_A_NETWORK = 0.8
# A clone whose error is above this share of the action's spread has missed what decides it.
POOR, OFTEN_WRONG = 0.5, 0.25
EXACT = 1e-4  # of the action's variance


class Clone(NamedTuple):
    parameters: Parameters  # fitted without the held-out rows
    fitted: Labelled
    held: Labelled
    updates: int  # of its last fit

    def whole(self, rng: np.random.Generator) -> Parameters:
        data = Labelled.joined([self.fitted, self.held])
        return self.parameters._replace(weights=refit(self.parameters, data, self.updates, rng))


class Error(NamedTuple):
    """Of one action, on rows that were held out."""

    rms: float  # in its own unit
    share: float  # of its standard deviation; for a discrete one, the share of wrong choices
    discrete: bool


def clone(
    frame: Frame,
    rows: Rows,
    form: str | None,
    hidden: tuple[int, ...] | None,
    rng: np.random.Generator,
    most_updates: int = UPDATES[-1],
    held: np.ndarray | None = None,
    worth: float = WORTH_A_NETWORK,
) -> Clone:
    if rows.size < LEAST_ROWS:
        raise InputError(f"{rows.size} demonstrated steps are too few. Give {LEAST_ROWS} at least.")
    data, held = labelled(frame, rows), held_out(rows, rng) if held is None else held
    fitted, checked = (data.take(_thinned(np.flatnonzero(mask))) for mask in (~held, held))
    exact = EXACT * data.levels.var(axis=0).sum()

    def fit(widths: tuple[int, ...]) -> tuple[float, Clone]:
        policy = Parameters(frame, first_fit(frame, fitted, widths, rng))
        best: tuple[float, Clone] | None = None
        for updates in (each for each in UPDATES if each <= most_updates):
            policy = Parameters(frame, refit(policy, fitted, updates, rng))
            error, last = float(errors(policy, checked).mean()), best[0] if best else np.inf
            if error < last:
                best = error, Clone(policy, fitted, checked, updates)
            if error >= FALLING * last or error <= exact / 10:
                break
        assert best is not None
        return best

    widths = hidden or ((32, 32) if frame.feature_count <= 8 else (96, 96))
    if form == "network" or hidden:
        return fit(widths)[1]
    error, linear = fit(())
    if form == "linear" or error <= exact:
        return linear
    less, network = fit(widths)
    return network if less < worth * error else linear


def labelled(frame: Frame, rows: Rows) -> Labelled:
    levels = np.clip(pipeline.levels(frame, rows.actions), -1, 1)
    return Labelled(rows.signals(frame), levels, np.ones(rows.size))


def held_out(rows: Rows, rng: np.random.Generator) -> np.ndarray:
    """Whole episodes. With too few of those, or one that is most of the log, long stretches."""
    groups = rows.episode
    if np.bincount(groups).max() > rows.size / 3:
        groups = np.arange(rows.size) * STRETCHES // rows.size
    count = groups[-1] + 1
    return np.isin(groups, rng.choice(count, max(1, round(HELD_OUT * count)), replace=False))


def held_out_actions(found: Clone) -> tuple[np.ndarray, np.ndarray]:
    """The demonstrated ones, and the clone's."""
    frame, held = found.parameters.frame, found.held
    own = pipeline.actions_at(frame, predicted(found.parameters, held.signals))
    return pipeline.actions_at(frame, held.levels), pipeline.nearest_choice(frame, own)


def held_out_errors(found: Clone, names: tuple[str, ...]) -> dict[str, Error]:
    frame, misses = found.parameters.frame, np.subtract(*held_out_actions(found))
    rms = np.sqrt(np.mean(misses**2, axis=0))
    wrong = np.mean(np.abs(misses) > 1e-6 * (frame.high - frame.low), axis=0)
    shares = np.where(
        frame.discrete, wrong, rms / spread(pipeline.actions_at(frame, found.fitted.levels))
    )
    columns = (rms.tolist(), shares.tolist(), frame.discrete.tolist())
    return dict(zip(names, map(Error, *columns), strict=True))


def poorly_cloned(errors: dict[str, Error]) -> list[str]:
    return [
        f"The readings explain little of '{name}', so the result may not act as it should. Add "
        "what decides it to --state, such as a setpoint or a speed, or give --history."
        for name, error in errors.items()
        if error.share > (OFTEN_WRONG if error.discrete else POOR)
    ]


def fitted_frame(frame: Frame, rows: Rows, history: int) -> Frame:
    """With the rows' units and range, and `history` past readings.

    It never sees its own past actions. Those predict a demonstration well, so a clone would learn
    to repeat them, and never react.
    """
    frame = with_units(frame, rows.observations)._replace(lags=np.arange(1, history + 1))
    if history:
        count = frame.signal_count - history * len(frame.low)
        sizes = spread(rows.signals(frame)[:, :count])
        frame = frame._replace(blend=np.eye(frame.signal_count, count) / sizes)
    return covering(frame, rows.observations)


def covering(frame: Frame, observations: np.ndarray) -> Frame:
    seen = pipeline.scaled(frame, observations)
    slack = MARGIN * np.ptp(seen, axis=0) + 1e-3
    return frame._replace(known=np.stack([seen.min(axis=0) - slack, seen.max(axis=0) + slack]))


def usual_history(frame: Frame, rows: Rows, rng: np.random.Generator) -> int:
    """None, unless it explains far more than the present does, and more than the last action.

    Past readings betray the last action, so a gain that repeating it would also give is no gain.
    """
    rows = rows.take(np.arange(min(rows.size, MOST_ROWS // 10)))
    held, frame = held_out(rows, rng), frame.relaxed()

    def error(history: int) -> float:
        own = fitted_frame(frame, rows, history)
        data = labelled(own, rows)
        linear = Parameters(own, first_fit(own, data.take(~held), (), rng))
        return float(errors(linear, data.take(held & (rows.ages >= HISTORIES[-1]))).mean())

    if np.sum(held & (rows.ages >= HISTORIES[-1])) < LEAST_ROWS:
        return 0
    levels = pipeline.levels(frame, rows.actions)
    changes = np.sum(np.diff(levels, axis=0)[rows.ages[1:] > 0] ** 2, axis=1)
    chosen, least, exact = 0, error(0), EXACT * levels.var(axis=0).sum()
    for history in HISTORIES:
        if least > exact and (found := error(history)) < min(least / 4, changes.mean() / 2):
            chosen, least = history, found
    return chosen


def _thinned(rows: np.ndarray) -> np.ndarray:
    return rows[:: 1 + len(rows) // MOST_ROWS]

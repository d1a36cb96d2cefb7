"""Everything that is fitted to a log: its dynamics, its reward, its endings and its region."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loopfit.log import Log
from loopfit.models import checks
from loopfit.models.coordinates import Coordinates
from loopfit.models.dynamics import DynamicsFit, fit_dynamics
from loopfit.models.endings import Boxes, fit_endings
from loopfit.models.excitation import excitation_doubts
from loopfit.models.hidden import fit_hidden, outdone
from loopfit.models.kalman import Steps
from loopfit.models.prediction import whole_states
from loopfit.models.region import Region
from loopfit.models.rewards import LearnedReward, fit_rewards
from loopfit.models.stops import free_motion

MOST_ROWS = 5_000
# Hidden state shows only in long stretches.
MOST_HIDDEN_ROWS, STRETCH = 12_000, 1_500
MOST_HIDDEN_READINGS = 6


@dataclass(frozen=True, eq=False)
class Fit:
    log: Log  # the rows that were used
    coordinates: Coordinates
    dynamics: DynamicsFit
    rewards: list[LearnedReward] | None  # the best, then its rivals
    endings: tuple[Boxes, Boxes]
    reward_errors: np.ndarray  # of the learned reward, row by row
    doubts: tuple[str, ...]  # reasons to trust no estimate from these models

    @cached_property
    def slopes(self) -> tuple[np.ndarray, np.ndarray]:
        return self.dynamics.slopes(self.coordinates)

    @property
    def settling(self) -> float:
        return _settling(self.slopes[0]) + self.dynamics.best.lags.depth

    @property
    def delay(self) -> int:
        """The steps for which no action has any effect."""
        taps = self.dynamics.best.lags.taps
        return min(lag for drive, lag in taps if drive < len(self.log.roles.action))

    @cached_property
    def region(self) -> Region:
        return Region(self.places(self.states, self.log.drives))

    @cached_property
    def states(self) -> np.ndarray:
        """The whole state at each row of the log."""
        steps, fitted = Steps.of(self.log, self.coordinates), self.dynamics
        if fitted.memory is None:
            return steps.states
        return whole_states(self.coordinates, fitted.best, fitted.memory, steps)[0]

    def places(self, states: np.ndarray, drives: np.ndarray) -> np.ndarray:
        """Points of the region: the readings' and the drives' inputs, then any hidden speeds."""
        count, lags = len(self.coordinates.centre), self.dynamics.best.lags
        speeds = states[:, count : min(lags.order, 2) * count]
        return np.c_[self.coordinates.inputs(states, drives), speeds]


def fit_log(whole: Log, rng: np.random.Generator, history: bool = True) -> Fit:
    """With `history`, earlier rows stand in for whatever the state columns leave out."""
    checks.check_log(whole)
    log = whole.sample(MOST_ROWS)
    coordinates = Coordinates.of(log)
    doubts = excitation_doubts(whole, rng)
    steps = Steps.of(log, coordinates).keep(log.measured & free_motion(log))
    dynamics = fit_dynamics(coordinates, steps, rng)
    ordered = np.sum(steps.left > 8) >= 60 and len(coordinates.centre) <= MOST_HIDDEN_READINGS
    unsound = checks.too_few(coordinates, dynamics)
    if not unsound and (
        checks.incomplete(coordinates, dynamics) or (ordered and outdone(coordinates, dynamics))
    ):
        unsound = [checks.INCOMPLETE]
    if unsound and ordered and history:
        log = whole.sample(MOST_HIDDEN_ROWS, STRETCH)
        dynamics = fit_hidden(coordinates, Steps.of(log, coordinates).keep(log.measured), rng)
        unsound = checks.unexplained(coordinates, dynamics)
    elif unsound:
        # Nonlinear terms would only imitate what is missing, and mislead far from the log.
        dynamics = fit_dynamics(coordinates, steps, rng, terms=0)
    settling = _settling(dynamics.slopes(coordinates)[0])
    doubts += unsound + checks.oversampled(whole, coordinates, settling)

    states, arrivals = coordinates.encode(log.states), coordinates.encode(log.next_states)
    if not dynamics.best.lags.hidden:
        predicted = dynamics.best.advance(coordinates, states, log.drives)
        arrivals = np.where(log.measured[:, None], arrivals, predicted)
    marks = np.stack([log.terminated & ~log.failed, log.failed])
    good, bad = (
        fit_endings(arrivals, mark & (log.roles.formula(text) is None))
        for mark, text in zip(marks, (log.roles.terminal, log.roles.fail), strict=True)
    )
    rewards, errors = None, np.zeros(len(log))
    if log.roles.reward and log.roles.formula(log.roles.reward) is None:
        rewards = fit_rewards(coordinates, states, log.drives, log.rewards, marks, rng)
        errors = (
            log.rewards - rewards[0](coordinates, states, log.drives) - rewards[0].bonuses @ marks
        )
    return Fit(log, coordinates, dynamics, rewards, (good, bad), errors, tuple(doubts))


def _settling(slopes: np.ndarray) -> float:
    """Four time constants of the slowest mode that is not an integrator, in steps."""
    rates = np.abs(np.log(np.abs(np.linalg.eigvals(slopes)) + 1e-9))
    moving = rates[(rates > 1e-3) & (rates < 10)]  # faster ones are a delay's
    return float(4 / moving.min()) if moving.size else np.inf if rates.min() < 10 else 0.0

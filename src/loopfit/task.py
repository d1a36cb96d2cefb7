"""What a return means: from which starts, over how many steps, and at what price for failing."""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.special import stdtrit

from loopfit.errors import InputError
from loopfit.log import Log

MOST_STEPS = 20_000
# The bounds on a horizon that is chosen for the user.
SHORTEST, LONGEST = 50, 500
MOST_STARTS = 256
# Fewer starts than this say little of where the next run will begin.
FEW_STARTS = 8


@dataclass(frozen=True)
class Estimate:
    """A return with its 90% interval, and every reason not to trust it."""

    value: float
    low: float
    high: float
    doubts: tuple[str, ...] = ()
    breaches: tuple[str, ...] = ()  # of --keep, as predicted
    samples: tuple[float, ...] = field(default=(), repr=False)  # the return on each rival model

    @property
    def trusted(self) -> bool:
        return not self.doubts

    def as_dict(self) -> dict[str, float | bool]:
        return {"return": self.value, "low": self.low, "high": self.high, "trusted": self.trusted}


@dataclass(frozen=True, eq=False)
class Task:
    """An estimate is the mean, over the starts, of `horizon` rewards weighted by the discount."""

    starts: np.ndarray
    horizon: float  # a whole number, or infinity
    discount: float
    charge: float  # for each step that is left after a failure
    starts_from: str
    horizon_from: str
    left_out: float = 0.0  # the share of the starts that `starts` stands for, and does not hold

    @property
    def weights(self) -> np.ndarray:
        return step_weights(self.horizon, self.discount)

    def log_return(self, log: Log) -> float:
        """The same quantity for whatever made the log.

        Episodes are cut into horizons. A piece that the recording cut short is taken to go on at
        its own mean reward, and counts for less.
        """
        weights = self.weights
        left = np.append(np.cumsum(weights[::-1])[::-1], 0.0)
        begins = np.flatnonzero(log.first)
        ages = np.arange(len(log)) - np.repeat(begins, log.lengths)
        places = ages % len(weights)
        pieces = np.flatnonzero(places == 0)
        lengths = np.diff(pieces, append=len(log))
        lasts = pieces + lengths - 1
        usual = np.add.reduceat(log.rewards, pieces) / lengths
        onward = np.where(log.failed[lasts], self.charge, usual * ~log.terminated[lasts])
        returns = np.add.reduceat(log.rewards * weights[places], pieces) + onward * left[lengths]
        shares = np.where(log.terminated[lasts], len(weights), lengths).astype(float)
        if self.starts_from == "episodes":
            shares *= ages[pieces] == 0
        return float(np.average(returns, weights=shares))


def sample_mean(returns: np.ndarray) -> Estimate:
    """Of independent episodes, with Student's interval."""
    mean, count = float(returns.mean()), len(returns)
    if count == 1:
        return Estimate(mean, mean, mean, ("One episode gives no interval. Run more.",))
    reach = float(stdtrit(count - 1, 0.95) * returns.std(ddof=1) / np.sqrt(count))
    return Estimate(mean, mean - reach, mean + reach)


def step_weights(horizon: float, discount: float) -> np.ndarray:
    """Each reward's weight. The last stands for the rest too, once those come to 0.01%."""
    if discount == 1:
        return np.ones(int(horizon))
    weights = discount ** np.arange(min(horizon, _steps_that_count(discount)))
    weights[-1] += (discount ** len(weights) - discount**horizon) / (1 - discount)
    return weights


def check_horizon(horizon: float | None, discount: float) -> None:
    if not 0 < discount <= 1:
        raise InputError(f"--discount must be above 0 and at most 1, not {discount}.")
    if horizon is None and discount == 1:
        return
    horizon = math.inf if horizon is None else horizon
    if horizon == math.inf and discount == 1:
        raise InputError("--horizon inf needs a --discount below 1, such as 0.99.")
    if not horizon >= 1 or (horizon != math.inf and horizon % 1):
        raise InputError(
            f"--horizon must be a whole number of steps from 1, or inf, not {horizon}."
        )
    if min(horizon, _steps_that_count(discount)) > MOST_STEPS:
        raise InputError(
            f"A return may span {MOST_STEPS:,} steps. Give a shorter --horizon, or a lower "
            "--discount."
        )


def define_task(
    log: Log,
    settling: float,
    starts: np.ndarray | None = None,
    horizon: float | None = None,
    discount: float = 1.0,
    keep: np.ndarray | None = None,
) -> Task:
    """Fill in from the log what the user left out. `settling` is the plant's, in steps."""
    lengths = log.lengths
    ended = log.terminated[np.cumsum(lengths) - 1]
    episodic = (len(lengths) > 1 or ended.any()) and np.median(lengths) >= 5
    if horizon is not None:
        horizon_from = "given"
    elif discount < 1:
        horizon, horizon_from = math.inf, "discount"
    elif episodic and ended.mean() > 0.5:
        # How soon the logged runs ended says nothing of how long a good one lasts.
        horizon, horizon_from = min(max(LONGEST, lengths.max()), MOST_STEPS), "endings"
    elif episodic:
        horizon, horizon_from = min(np.median(lengths[~ended]) // 1, MOST_STEPS), "episodes"
    else:
        horizon, horizon_from = np.clip(np.round(settling, -1), SHORTEST, LONGEST), "settling"

    starts_from = "given" if starts is not None else "episodes" if episodic else "rows"
    if starts is None:
        starts = log.states[log.first] if episodic else log.states
        if keep is not None and np.any(inside := (np.clip(starts, *keep) == starts).all(axis=1)):
            starts = starts[inside]
    left_out = 0.0 if starts_from == "rows" else max(0.0, 1 - MOST_STARTS / len(starts))
    if len(starts) > MOST_STARTS:
        starts = starts[np.random.default_rng(0).choice(len(starts), MOST_STARTS, replace=False)]
    whole = horizon if horizon == math.inf else int(horizon)
    return Task(starts, whole, discount, failure_charge(log), starts_from, horizon_from, left_out)


def failure_charge(log: Log) -> float:
    """The worst reward of a step, or 0 if that is worse, and always below the best."""
    rewards = log.rewards if log.terminated.all() else log.rewards[~log.terminated]
    charge = min(rewards.min(), 0.0)
    return float(charge if charge < rewards.max() else 2 * charge or -1.0)


def _steps_that_count(discount: float) -> float:
    return math.inf if discount == 1 else math.ceil(math.log(1e-4) / math.log(discount))

"""A signal to play on a rig, so that its log shows each action's effect."""

from dataclasses import dataclass

import numpy as np

from loopfit.envelope import Envelope
from loopfit.errors import InputError
from loopfit.files import PathLike
from loopfit.io.database import write_csv
from loopfit.log import Log
from loopfit.models.coordinates import Coordinates
from loopfit.models.kalman import Steps
from loopfit.models.pace import pace

HOLDS = 100  # for each action, about
# A poor log may not show how fast the rig is, so the longest hold stays within these steps.
LONGEST_HOLD = (12, 120)
MOST_ROWS = 1_000_000


@dataclass(frozen=True)
class Signal:
    """A row for each sample period: the time or the step, then each action."""

    columns: dict[str, np.ndarray]

    def save(self, path: PathLike) -> None:
        write_csv(path, self.columns)


def excite(log: Log, envelope: Envelope, rng: np.random.Generator) -> Signal:
    """Random levels show what is not linear, and random holds both fast and slow motion."""
    coordinates = Coordinates.of(log)
    longest = np.clip(4 * pace(coordinates, Steps.of(log, coordinates)).max(), *LONGEST_HOLD)
    holds = np.geomspace(2, longest, HOLDS).round().astype(int)
    played = {}
    for i, name in enumerate(log.roles.action):
        (low, high), usual = envelope.limits[:, i], np.median(log.actions[:, i])
        if low == high:
            raise InputError(
                f"'{name}' never moves in the log, so its range is unknown. Give --limits "
                f"{name}=LOW:HIGH."
            )
        rest = usual if low <= usual <= high else (low + high) / 2
        levels = [rest, *rng.permutation(np.linspace(low, high, HOLDS)), rest]
        played[name] = _ramped(levels, [1, *rng.permutation(holds), 1], envelope.rate[i])
    steps = np.arange(max(map(len, played.values())))
    times = {"time": np.round(steps * log.period, 9)} if log.period else {"step": steps}
    return Signal(
        times | {k: np.pad(v, (0, len(steps) - len(v)), "edge") for k, v in played.items()}
    )


def _ramped(levels: list[float], holds: list[int], rate: float) -> np.ndarray:
    ramps = np.ceil(np.abs(np.diff(levels, prepend=levels[0])) / rate)
    if ramps.sum() > MOST_ROWS:
        raise InputError(
            f"At that --rate the signal takes over {MOST_ROWS:,} rows. Narrow --limits."
        )
    knots = np.cumsum(np.c_[np.maximum(ramps, 1), np.subtract(holds, 1)])
    return np.interp(np.arange(1, knots[-1] + 1), knots, np.repeat(levels, 2))

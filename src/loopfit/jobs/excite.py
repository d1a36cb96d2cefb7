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
    steps = np.arange(holds.sum())
    columns = {"time": np.round(steps * log.period, 9)} if log.period else {"step": steps}
    for i, name in enumerate(log.roles.action):
        (low, high), rate, action = envelope.limits[:, i], envelope.rate[i], envelope.safe[i]
        if low == high:
            raise InputError(
                f"'{name}' never moves in the log, so its range is unknown. Give --limits "
                f"{name}=LOW:HIGH."
            )
        played = []
        for level in np.repeat(
            rng.permutation(np.linspace(low, high, HOLDS)), rng.permutation(holds)
        ):
            action = np.clip(level, action - rate, action + rate)
            played.append(action)
        columns[name] = np.array(played)
    return Signal(columns)

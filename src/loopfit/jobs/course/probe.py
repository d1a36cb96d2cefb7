"""First steps on an unknown plant, and the units that they show."""

from collections.abc import Callable

import numpy as np

from loopfit.controller.pipeline import Frame, Parameters
from loopfit.jobs.course.stage import seeds
from loopfit.methods.simulator import Rows, Simulator
from loopfit.models.coordinates import spread

LONGEST_HOLD = 60
# A run has gone wild where its cost is this many times what runs begin with.
WILD = 30.0
REPLAYED = 20

Noise = Callable[[tuple[int, int, int], np.random.Generator], np.ndarray]


def collect(
    simulator: Simulator,
    parameters: Parameters,
    noise: Noise,
    least: int,
    rng: np.random.Generator,
    length: int | None = None,
) -> Rows:
    """Episodes of up to `length` steps, until there are `least` steps or none are left."""
    parts, until = [], simulator.steps + min(least, simulator.left)
    while simulator.steps < until:
        steps = min(length or simulator.horizon, simulator.horizon, simulator.left)
        kicks = noise((1, steps, len(parameters.frame.low)), rng)
        parts.append(simulator.play(parameters, seeds(1, rng), kicks, steps).rows)
    return Rows.joined(parts)


def white(size: float) -> Noise:
    return lambda shape, rng: size * rng.standard_normal(shape)


def held(size: float, horizon: int, most: float = LONGEST_HOLD) -> Noise:
    """Uniform levels, each held a while so that the plant really moves."""
    longest = min(max(horizon / 10, 2), most)

    def noise(shape: tuple[int, int, int], rng: np.random.Generator) -> np.ndarray:
        holds = (longest ** rng.random(shape[0] * shape[1])).round().astype(int)
        levels = rng.uniform(-size, size, (len(holds), shape[2]))
        return np.repeat(levels, holds, axis=0)[: len(holds)].reshape(shape)

    return noise


def repeats(simulator: Simulator, parameters: Parameters, rng: np.random.Generator) -> bool:
    """Whether a seed and some actions give the very same readings twice, as no real rig does."""
    steps = min(REPLAYED, simulator.horizon)
    order = (seeds(1, rng), white(0.3)((1, steps, len(parameters.frame.low)), rng), steps)
    first, second = (simulator.play(parameters, *order).observations for _ in range(2))
    return np.array_equal(first, second)


def tame(rows: Rows, horizon: int) -> Rows:
    """Each episode until it goes wild. An unstable plant's runs would drown all else."""
    costs = rows.rewards.max() - rows.rewards
    early = np.quantile(costs[rows.ages < max(2, horizon // 20)], 0.75)
    return until(rows, costs > WILD * early) if early > 0 else rows


def until(rows: Rows, marked: np.ndarray) -> Rows:
    """Each episode up to its first marked row."""
    before = np.cumsum(marked) - marked
    return rows.take(before + marked == before[rows.ages == 0][rows.episode])


def with_units(frame: Frame, observations: np.ndarray) -> Frame:
    readings = observations[:, : len(frame.centre)]
    # Exported code subtracts the centre in single precision.
    centre = np.float32(readings.mean(axis=0)).astype(float)
    return frame._replace(centre=centre, scale=spread(readings))


def reward_size(rows: Rows) -> float:
    return float(np.abs(rows.rewards).mean()) or 1.0

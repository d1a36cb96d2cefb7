"""Thirty seconds of the simulated throttle valve under a scripted rough loop, as a CSV file.

python examples/throttle_log.py valve.csv [SEED]
"""

import sys

import numpy as np

from loopfit.plants import Throttle
from loopfit.plants.episodes import PlantEpisodes


def rough_log(seed=0, steps=6000):
    """Rows of time, angle and volts: 20 V a radian of error, plus up to 3 V held for 20 ms."""
    valve, rng = PlantEpisodes(Throttle()), np.random.default_rng(seed)
    readings, rows = valve.reset(np.array([seed])), []
    for t, extra in enumerate(np.repeat(rng.uniform(-3, 3, steps // 4), 4)):
        angle, target = readings[0]
        volts = 20 * np.radians(target - angle) + extra
        rows.append((t * valve.spec.period, angle, volts))
        readings = valve.step(np.array([[volts]]))[0]
    return np.array(rows)


if __name__ == "__main__":
    rows = rough_log(*map(int, sys.argv[2:]))
    np.savetxt(sys.argv[1], rows, "%.6g", ",", header="time,angle,volts", comments="")

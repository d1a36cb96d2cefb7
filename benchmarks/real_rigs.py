"""Controllers learned from real logs, run on simulators that were not fitted to them.

python -m benchmarks.real_rigs [heaters|qube] [SEEDS]
"""

import contextlib
import io
import random
import sys
import time

import numpy as np

import loopfit
from benchmarks.common import data
from loopfit.plants.qube import QUBES, TOP_VOLTS

TEMPERATURES = "temperature_1,temperature_2"
HEATER_SETPOINTS = ((45, 35), (50, 30), (40, 35))
QUBE_REWARD = "-theta^2 - 4*alpha^2 - 0.0001*plant_input^2"


def heater_errors(controller, setpoints):
    """The furthest that a reading is from its setpoint, from 900 s to 1,800 s."""
    from tclab import TCLabModel

    random.seed(0)  # the package's sensor noise
    step, errors = controller.start(), []
    with contextlib.redirect_stdout(io.StringIO()), TCLabModel(synced=False) as board:
        for now in np.arange(0, 1800, controller.period):
            board.update(now)
            readings = [board.T1, board.T2]
            first, second = step([*readings, *setpoints])
            board.Q1(first)
            board.Q2(second)
            errors += [np.subtract(readings, setpoints)] * int(now >= 900)
    return np.abs(errors).max()


def learn_heaters(path, seed=0):
    log = loopfit.read_log(path, state=TEMPERATURES, action="heater_1,heater_2", track=TEMPERATURES)
    return loopfit.learn(log, seed=seed)


def heaters(seed):
    result = learn_heaters(data("real/tclab_mimo_data.txt"), seed)
    return result, [f"{heater_errors(result.controller, each):.2f}" for each in HEATER_SETPOINTS]


def learn_qube(path, seed=0):
    log = loopfit.read_log(path, state="theta,alpha", action="plant_input", reward=QUBE_REWARD)
    return loopfit.learn(log, limits={"plant_input": (-TOP_VOLTS, TOP_VOLTS)}, seed=seed)


def qube(seed):
    result = learn_qube(data("real/qube_balance.csv"), seed)
    runs = [loopfit.evaluate(result.controller, plant=each, episodes=8) for each in QUBES.values()]
    return result, [f"{run.lengths.min() * result.controller.period:.2f} s" for run in runs]


def main(case, seeds="3"):
    for seed in range(int(seeds)):
        began = time.perf_counter()
        result, figures = {"heaters": heaters, "qube": qube}[case](seed)
        took, name = time.perf_counter() - began, result.candidates[0].candidate.name
        print(f"seed {seed}: {', '.join(figures)}; {name}; {took:.0f} s", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

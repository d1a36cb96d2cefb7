"""The cold `evaluate --log` command on 2,000 random pendulum steps, beside d3rlpy's FQE.

python -m benchmarks.against_fqe PYTHON_WITH_D3RLPY
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import loopfit
from benchmarks import common
from benchmarks.trust import true_runs
from loopfit.plants import Pendulum

DISCOUNT, SEEDS = 0.99, range(1)


def main(peer):
    path = common.data("pendulum_random_2000.csv")
    log = common.pendulum_log(path)
    controller = loopfit.learn(log, method="cma-es").controller
    (frame, ((hidden,), output, _)), starts = controller.parameters, log.states[log.first]
    states = np.c_[np.arctan2(starts[:, 1], starts[:, 0]), starts[:, 2]]
    rewards = true_runs(Pendulum(), controller.parameters, states, 1000).rewards
    truth = float(np.mean(rewards @ DISCOUNT ** np.arange(1000)))
    print(f"truth {truth:.1f}")
    with tempfile.TemporaryDirectory() as folder:
        saved, case = Path(folder) / "a.loopfit", Path(folder) / "case.npz"
        controller.save(saved)
        layers = {"hidden": hidden.weight, "hidden_bias": hidden.bias}
        layers |= {"output": output.weight, "output_bias": output.bias}
        np.savez(case, **frame._asdict(), **layers, starts=starts, discount=DISCOUNT)
        for seed in SEEDS:
            task = ("--horizon", "inf", "--discount", DISCOUNT, "--seed", seed)
            seconds, found = common.cold_loopfit("evaluate", saved, "--log", path, *task)
            print(f"loopfit in {seconds:.1f} s: {found['estimate']}, {found['estimates']}")
            _, found = common.cold(peer, Path(__file__).parent / "peers/fqe.py", path, case, seed)
            print("FQE: " + ", ".join("{1:.0f} at {0:.0f} s".format(*at) for at in found["curve"]))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""The cold `learn` command on 2,000 random pendulum steps, beside d3rlpy's IQL.

python -m benchmarks.against_iql [PYTHON_WITH_D3RLPY]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import common

SEEDS = range(3)


def main(peer=None):
    log = common.data("pendulum_random_2000.csv")
    roles = ("--state", "cos,sin,velocity", "--action", "torque", "--reward", "reward")
    ours, theirs = [], []
    for seed in SEEDS:
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder) / "pendulum.loopfit"
            seconds, _ = common.cold_loopfit("learn", log, *roles, "--seed", seed, "--out", out)
            print(f"loopfit seed {seed}: {common.pendulum_return(out):.1f} in {seconds:.1f} s")
        ours.append(seconds)
        if peer:
            _, found = common.cold(peer, Path(__file__).parent / "peers" / "iql.py", log, seed)
            print(f"IQL     seed {seed}: {found['return']:.1f} in {found['seconds']:.1f} s")
            theirs.append(found["seconds"])
    if peer:
        print(f"loopfit takes {np.median(ours) / np.median(theirs):.2f} of IQL's median time")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""A GPU beside two CPU cores: a million-sample NOPG run, and a large population.

python -m benchmarks.gpu

It needs the `cuda` extra, and Linux. Each case runs in a new process, compiling included.
"""

import json
import os
import sys
import time

from benchmarks import common


def run(case, device):
    if device == "cpu":
        os.environ["JAX_PLATFORMS"] = "cpu"
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    import jax

    import loopfit

    if device == "gpu" and jax.default_backend() == "cpu":
        sys.exit("JAX finds no GPU.")
    log = common.pendulum_log(common.pendulum_scatter(10**6)) if case == "nopg" else None
    began = time.perf_counter()
    if log:
        result = loopfit.learn(log, method="nopg", updates=500)
    else:
        result = loopfit.train("pendulum", 10**9, method="cma-es", population=1024, episodes=64)
    seconds = time.perf_counter() - began
    print(json.dumps({"seconds": seconds, "return": common.pendulum_return(result.controller)}))


def main():
    for case in ("nopg", "population"):
        gpu, cpu = (
            common.cold(sys.executable, "-m", __spec__.name, case, d)[1] for d in ("gpu", "cpu")
        )
        print(f"{case}: GPU {gpu}, CPU {cpu}: {cpu['seconds'] / gpu['seconds']:.1f} times")


if __name__ == "__main__":
    run(*sys.argv[1:]) if sys.argv[1:] else main()

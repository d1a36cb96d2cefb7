"""NOPG's speed on the pendulum.

python -m benchmarks.nopg_speed dense    one update beside the dense float64 one
python -m benchmarks.nopg_speed quality  what each learns in the same number of updates
python -m benchmarks.nopg_speed scale    the cold command, from 10,000 to 1,000,000 samples
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import optax

import loopfit
from benchmarks import common
from loopfit.controller.pipeline import Frame, Parameters
from loopfit.io.database import write_csv
from loopfit.methods.nopg.gradient import Policy
from loopfit.methods.nopg.support import Bandwidths, build_support, usual_bandwidth
from loopfit.methods.nopg.train import train
from loopfit.methods.weights import widen, zero
from tests import dense_nopg

DISCOUNT, UPDATES = 0.99, 500


def problem(count, seed=0):
    log = common.pendulum_log(common.pendulum_scatter(count, seed))
    limit = np.array([2.0])
    centre, scale = log.states.mean(axis=0), log.states.std(axis=0)
    frame = Frame.plain(centre, scale, -limit, limit)._replace(smooth=np.array(True))
    rewards = (log.rewards - np.median(log.rewards)) / log.rewards.std()
    widths = Bandwidths(0.25 * usual_bandwidth(log), 1.0)
    first = widen(zero(frame), 32, np.random.default_rng(seed))
    return frame, first, (log, rewards, log.states[:64], DISCOUNT, widths)


def sparse_updates(frame, weights, kernel, updates):
    return train(frame, weights, build_support(*kernel), updates)


def dense_updates(frame, weights, kernel, updates):
    dense, adam = dense_nopg.prepare(*kernel), optax.adam(0.01)
    policy = Policy(weights, np.zeros(1))
    moments = adam.init(policy)
    for _ in range(updates):
        slope = dense_nopg.value_and_gradient(dense, frame, policy)[1]
        steps, moments = adam.update(slope, moments)
        policy = optax.tree.sub(policy, steps)
        yield 1, policy.weights


def seconds_an_update(steps):
    next(steps)  # compiles
    began = time.perf_counter()
    count = sum(done for done, _ in steps)
    return (time.perf_counter() - began) / count


def dense():
    print("samples  sparse ms  dense ms   ratio")
    for count, repeats in ((2_000, 20), (10_000, 3)):
        ours = seconds_an_update(sparse_updates(*problem(count), 2000))
        theirs = seconds_an_update(dense_updates(*problem(count), 1 + repeats))
        print(f"{count:7} {1000 * ours:10.2f} {1000 * theirs:9.0f} {theirs / ours:7.0f}")


def quality():
    print(f"2,000 samples, {UPDATES} updates: return on Pendulum-v1\nseed   sparse    dense")
    for seed in range(3):
        frame, first, kernel = problem(2_000, seed)
        scores = []
        for updates in (sparse_updates, dense_updates):
            *_, (_, weights) = updates(frame, first, kernel, UPDATES)
            controller = loopfit.Controller(Parameters(frame, weights), kernel[0].roles)
            scores.append(common.pendulum_return(controller))
        print(f"{seed:4} {scores[0]:8.1f} {scores[1]:8.1f}", flush=True)


def scale():
    print(f"{UPDATES} updates\n  samples  seconds  growth  peak GB  return")
    roles = ("--state", "cos,sin,velocity", "--action", "torque", "--reward", "reward")
    before = np.nan
    with tempfile.TemporaryDirectory() as folder:
        log, out = Path(folder) / "log.csv", Path(folder) / "nopg.loopfit"
        for count in (10_000, 100_000, 1_000_000):
            write_csv(log, common.pendulum_scatter(count))
            method = ("--method", "nopg", "--bandwidth", 0.15, "--updates", UPDATES)
            seconds, _ = common.cold_loopfit("learn", log, *roles, *method, "--out", out)
            peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6  # kB, on Linux
            print(
                f"{count:9} {seconds:8.1f} {seconds / before:7.1f} {peak:8.2f} "
                f"{common.pendulum_return(out):7.0f}",
                flush=True,
            )
            before = seconds
    print("\nNeighbour search and updates alone, once compiled\n  samples  search s  update ms")
    for count in (10_000, 100_000, 1_000_000):
        frame, first, kernel = problem(count)
        began = time.perf_counter()
        support = build_support(*kernel, neighbours=32)
        search = time.perf_counter() - began
        update = seconds_an_update(train(frame, first, support, 30_000_000 // count))
        print(f"{count:9} {search:9.2f} {1000 * update:10.2f}", flush=True)


if __name__ == "__main__":
    {"dense": dense, "quality": quality, "scale": scale}[sys.argv[1]]()

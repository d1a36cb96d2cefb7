"""Default `learn` on small plants: its cost beside the best known, its estimate beside the truth.

python -m benchmarks.unseen_plants [tuning|held-out|fresh] [LOGS_PER_PLANT]
"""

import sys
import tempfile
import time
from collections import deque
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

import loopfit
from benchmarks import rigs
from benchmarks.trust import true_runs
from loopfit.methods.gradient.backprop import backpropagate
from loopfit.methods.search.evolve import evolve
from loopfit.methods.search.forms import Weighted
from loopfit.methods.weights import widen, zero
from loopfit.rollout import Objective


def true_cost(rig, parameters):
    starts = rig.starts(1000, np.random.default_rng(0))
    runs = true_runs(rigs.RigPlant(rig), parameters, starts, rig.horizon)
    return float(np.nan_to_num(-np.mean(np.sum(runs.rewards, axis=1)), nan=np.inf))


def best_law(rig, learned):
    """The best from long training on the true plant: from scratch, and from `learned`."""
    rng = np.random.default_rng(0)
    plant, step_weights = rigs.RigPlant(rig), np.ones(rig.horizon)
    frame = learned.frame._replace(low=np.array(plant.spec.low), high=np.array(plant.spec.high))
    learned, weights = learned._replace(frame=frame), learned.weights
    objective = Objective(plant, frame, step_weights, rig.starts(4096, rng))
    form = Weighted(learned._replace(weights=widen(zero(frame), 8, rng)))
    searched = last(islice(evolve(objective, form, rng), 400)).weights
    found = [searched]
    for first in (weights, searched):
        wide = widen(first, 48, rng)
        found.append(last(backpropagate(objective, wide, 1200, rng, bound=1e9, rate=0.01)))
    return min((learned._replace(weights=each) for each in found), key=partial(true_cost, rig))


def best_known(name):
    """`best_law` as a controller. It takes a minute, so it is kept in the temporary folder."""
    path, rig = Path(tempfile.gettempdir()) / f"best-{name}.loopfit", rigs.ALL[name]
    if not path.exists():
        learned = loopfit.learn(rigs.record(rig, 0), method="backprop").controller
        replace(learned, parameters=best_law(rig, learned.parameters)).save(path)
    return loopfit.load(path)


def cost_ratio(name, controller):
    """On 1,000 starts of the true plant, as a multiple of the best known."""
    plant = rigs.RigPlant(rigs.ALL[name])
    ours, best = (
        loopfit.evaluate(each, plant=plant, episodes=1000).estimate.value
        for each in (controller, best_known(name))
    )
    return ours / best


def last(steps):
    return deque(steps, maxlen=1)[0]


def truth(rig, result):
    """The true value of what was estimated, and the share of true steps in the logged ranges."""
    task, log = result.task, result.log
    starts = np.tile(task.starts, (-(-500 // len(task.starts)), 1))
    runs = true_runs(rigs.RigPlant(rig), result.controller.parameters, starts, task.horizon)
    inside = (runs.states >= log.states.min(axis=0)) & (runs.states <= log.states.max(axis=0))
    return float(np.mean(np.sum(runs.rewards, axis=1))), float(inside.all(axis=-1).mean())


def main(group="held-out", logs="3"):
    print("plant            log  cost/best  estimate     truth  error  covered  trusted  seconds")
    for name, rig in rigs.GROUPS[group].items():
        best = None
        for seed in range(int(logs)):
            log = rigs.record(rig, seed)
            began = time.perf_counter()
            result = loopfit.learn(log)
            seconds = time.perf_counter() - began
            parameters, estimate = result.controller.parameters, result.estimate
            best = best or true_cost(rig, best_law(rig, parameters))
            value, covered = truth(rig, result)
            print(
                f"{name:16} {seed:3} {true_cost(rig, parameters) / best:10.3f} "
                f"{estimate.value:9.4g} {value:9.4g} {estimate.value / value - 1:+6.0%} "
                f"{covered:8.0%} {estimate.trusted!s:>8} {seconds:8.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])

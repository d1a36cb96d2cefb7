"""`imitate` from states alone. The MuJoCo tasks need the `mujoco` extra.

python -m benchmarks.observation level TASK STEPS [METHOD] [SEEDS]  steps and seconds to the level
python -m benchmarks.observation speed PYTHON_WITH_SBX              on Hopper, beside SBX's TD3
python -m benchmarks.observation rigs [GROUP]                       small plants, 5,000 steps
python -m benchmarks.observation human                              a person on the mountain car

The level is 90% of the way from random actions' return to the recordings'.
"""

import sys
import time
from pathlib import Path

import numpy as np

import loopfit
from benchmarks import common, rigs
from benchmarks.unseen_plants import best_known, cost_ratio

CHECKS = 10


def recordings(task):
    """The states alone, and the mean return."""
    data = np.load(common.data(f"demos/{task}.npz"))
    columns = {name: data[name] for name in ("observation", "episode")}
    return loopfit.read_log(columns, state="observation"), data["reward"].sum() / 4


def true_return(controller, plant):
    return loopfit.evaluate(controller, plant=plant, episodes=10, seed=1000).estimate.value


def level(task, steps, method="auto", seeds="0,1,2"):
    """The result is judged, and so are a few controllers on the way, once the run is over."""
    (log, recorded), plant, steps = recordings(task), f"{task}-v5", int(steps)
    random = loopfit.record(plant, 3000).columns
    wanted = 0.9 * recorded + 0.1 * random["reward"].sum() / (random["episode"][-1] + 1)
    for seed in map(int, seeds.split(",")):
        began, marks = time.perf_counter(), []

        def watch(made, controller, began=began, marks=marks):
            if not marks or made - marks[-1][0] >= min(steps / CHECKS, made / 2):
                marks.append((made, time.perf_counter() - began, controller))

        result = loopfit.imitate(
            log, plant=plant, steps=steps, method=method, seed=seed, watch=watch
        )
        seconds = time.perf_counter() - began
        marks.append((result.steps, seconds, result.controller))
        first = next((mark[:2] for mark in marks if true_return(mark[2], plant) >= wanted), None)
        reached = "first at {} steps and {:.0f} s".format(*first) if first else "never reached"
        final = true_return(result.controller, plant)
        print(
            f"{task} {method} {seed}: {final:.0f} in {seconds:.0f} s; {wanted:.0f} {reached}",
            flush=True,
        )


def speed(peer):
    """Over 10,000 steps of ours and 4,000 of SBX's, after the start-up of each."""
    marks = []
    log, watch = recordings("Hopper")[0], lambda made, _: marks.append((made, time.perf_counter()))
    loopfit.imitate(log, plant="Hopper-v5", steps=30_000, watch=watch)
    made, seconds = np.subtract(marks[-1], next(m for m in marks if m[0] > marks[-1][0] - 10_000))
    theirs = common.cold(peer, Path(__file__).parent / "peers/actor_critics.py", "speed", "sbx")[1]
    print(f"{made / seconds:.0f} steps a second; SBX's TD3 {theirs['rate']:.0f}")


def small_rigs(group="fresh"):
    for name in rigs.GROUPS.get(group) or group.split(","):
        rig, ratios, began = rigs.ALL[name], [], time.perf_counter()
        plant = rigs.RigPlant(rig)
        for seed in range(3):
            columns = loopfit.record(plant, 4 * rig.horizon, best_known(name), seed=seed).columns
            log = loopfit.read_log(columns, state=plant.spec.state)
            result = loopfit.imitate(log, plant=plant, steps=5000, seed=seed)
            ratios.append(cost_ratio(name, result.controller))
        seconds = (time.perf_counter() - began) / 3
        print(f"{name:16} {np.round(sorted(ratios), 2)} {seconds:4.0f} s", flush=True)


def human(steps="5000"):
    log = loopfit.read_log(common.data("real/mountain_car_human.csv"), state="position,velocity")
    for seed in range(3):
        plant = "MountainCarContinuous-v0"
        result = loopfit.imitate(log, plant=plant, steps=int(steps), seed=seed)
        truth = loopfit.evaluate(result.controller, plant=plant)
        print(
            f"the flag in {truth.terminated.sum()} of 100, by {result.controller.origin['method']}"
        )


if __name__ == "__main__":
    runs = {f.__name__: f for f in (level, speed, human)}
    (runs | {"rigs": small_rigs})[sys.argv[1]](*sys.argv[2:])

"""`imitate` with an expert.

python -m benchmarks.aggregation masses                        two masses and a spring
python -m benchmarks.aggregation family FORM COUNT [SEED]      learners with too few sensors
python -m benchmarks.aggregation queries PYTHON_WITH_IMITATION beside that library's DAgger
python -m benchmarks.aggregation warm                          `imitate`, then `train --init`
python -m benchmarks.aggregation rigs [GROUP]                  a learner that sees everything

Defaults were fixed on the family of seed 0.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.linalg import expm

import loopfit
from benchmarks import common, experts, rigs
from benchmarks.experts import TASKS, pendulum_expert
from benchmarks.unseen_plants import best_known, cost_ratio
from loopfit.studies.problems import Sensing, two_masses


def cost(problem, controller):
    """On 500 runs, as a multiple of the expert's on the same."""
    plant = problem.plant
    ours, theirs = (
        loopfit.evaluate(each, plant=plant, episodes=500).estimate.value
        for each in (controller, problem.expert_controller())
    )
    return ours / theirs


def imitated(problem, **options):
    return loopfit.imitate(
        plant=problem.plant, expert=problem.expert, state=problem.state, **options
    )


def masses():
    problem = two_masses()
    for name, options in {
        "default": {},
        "the last policy, unchecked": {"pick": "last"},
        "plain DAgger": {"stabiliser": "none"},
        "cloning": {"method": "cloning", "queries": 1875},
        "mixing each step": {"stabiliser": "step", "pick": "last"},
        "regulariser": {"stabiliser": "regulariser", "pick": "last"},
    }.items():
        results = [imitated(problem, seed=seed, **options) for seed in range(15)]
        costs = [cost(problem, result.controller) for result in results]
        print(f"{name}: {np.quantile(costs, [0.1, 0.5, 0.9]).round(2)}", flush=True)
        if name == "default":
            radii, truth = np.array([result.before.radius for result in results]), problem.radius()
            print(f"  radius {np.median(radii):.2f}, truly {truth:.3f}", end="; ")
            print(f"median error {np.median(np.abs(radii / truth - 1)):.1%}")
            print(f"  stabilised {np.median([result.after.theta for result in results]):.2f}")


def problems(seed):
    """Two masses, or a random system, with a subset of sensors where cloning is of some use."""
    rng = np.random.default_rng(seed)
    while True:
        rates, push = rng.normal(size=(4, 4)) * 0.8, rng.normal(size=4)
        if rng.random() < 0.6:
            spring, damper, ratio, ground = np.exp(rng.uniform(-1.2, 1.2, 4)) * [1, 0.1, 1, 0.2]
            link = np.array([spring, damper, -spring, -damper])
            rates = np.array([[0, 1, 0, 0], -link, [0, 0, 0, 1], ratio * link])
            rates[3, 2] += ground * rng.choice([-1, 0, 1])
            push = np.array([0, 1.0, 0, 0])
        held = expm(0.1 * np.block([[rates, push[:, None]], [np.zeros((1, 5))]]))
        sensors = tuple(sorted(rng.permutation(4)[: rng.integers(1, 4)].tolist()))
        problem = Sensing(held[:4, :4], held[:4, 4:], rng.choice([0.01, 0.1, 1.0]), sensors)
        if problem.cost(problem.cloned()) < 10:
            yield problem


def family(form, count, seed="1"):
    ratios = []
    for i, problem in zip(range(int(count)), problems(int(seed)), strict=False):
        ours, clone = (
            cost(problem, imitated(problem, form=form, seed=i, **options).controller)
            for options in ({}, {"method": "cloning", "queries": 1875})
        )
        ratios.append(ours / clone)
        print(f"{i}: {ours:.2f} against cloning's {clone:.2f}", flush=True)
    mean = np.exp(np.mean(np.log(ratios)))
    print(f"{len(ratios)} problems: geometric mean {mean:.3f}, worst {max(ratios):.2f}")


def queries(peer):
    """Each doubles its queries until it is within 5% of the expert."""
    for (task, expert), seed in ((each, seed) for each in TASKS.items() for seed in range(2)):
        best = loopfit.evaluate(expert, plant=task, seed=1000, episodes=50).estimate.value
        level, out = best - 0.05 * abs(best), Path(tempfile.mkdtemp()) / "a.loopfit"
        for budget in (250, 500, 1000, 2000, 4000, 8000):
            options = ("--expert", f"{experts.__file__}:{expert.__name__}", "--queries", budget)
            seconds, facts = common.cold_loopfit(
                "imitate", "--plant", task, *options, "--out", out, "--seed", seed
            )
            if (
                value := loopfit.evaluate(out, plant=task, seed=1000, episodes=50).estimate.value
            ) >= level:
                break
        print(f"{task}: {facts['queries']} queries, {seconds:.1f} s, {value:.0f} for {level:.0f}")
        script = Path(__file__).parent / "peers/dagger.py"
        print("  imitation:", common.cold(peer, script, task, level, seed)[1], flush=True)


def warm():
    for seed in range(3):
        clone = loopfit.imitate(
            plant="Pendulum-v1", expert=pendulum_expert, queries=1000, seed=seed
        )
        for name, init in (("from the clone", clone.controller), ("cold", None)):
            for steps in (100, 200, 300, 400, 600, 800):
                result = loopfit.train("Pendulum-v1", steps, init=init, seed=seed)
                if (value := common.pendulum_return(result.controller)) >= -200:
                    break
            print(f"{name}: {value:.0f} in {result.steps} steps", flush=True)


def small_rigs(group="fresh"):
    for name, rig in rigs.GROUPS[group].items():
        expert, began = best_known(name), time.perf_counter()
        result = loopfit.imitate(plant=rigs.RigPlant(rig), expert=expert)
        seconds = time.perf_counter() - began
        print(f"{name:16} {cost_ratio(name, result.controller):6.3f} {seconds:4.0f} s", flush=True)


if __name__ == "__main__":
    runs = {f.__name__: f for f in (masses, family, queries, warm)}
    (runs | {"rigs": small_rigs})[sys.argv[1]](*sys.argv[2:])

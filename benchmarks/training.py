"""`train`, and the searches.

python -m benchmarks.training functions                  CMA-ES beside pycma
python -m benchmarks.training search PYTHON_WITH_EVOSAX  steps a second, beside evosax and pycma
python -m benchmarks.training pendulum PYTHON_WITH_SBX   default `train`, beside SAC
python -m benchmarks.training td3 PYTHON_WITH_SBX        steps a second on Hopper-v5
python -m benchmarks.training hopper PYTHON_WITH_SBX     time to a return of 1,000
python -m benchmarks.training rigs [GROUP] [STEPS]       default `train` on small environments
python -m benchmarks.training budgets                    each family at each budget
"""

import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import cma
import gymnasium
import numpy as np

import loopfit
from benchmarks import common, rigs
from benchmarks.unseen_plants import cost_ratio
from loopfit.search import CMAES

PEERS = Path(__file__).parent / "peers"
SEEDS = range(3)
FUNCTIONS = {
    "sphere": lambda x: np.sum(x**2, axis=-1),
    "ellipsoid": lambda x: np.sum(np.logspace(0, 6, x.shape[-1]) * x**2, axis=-1),
    "Rosenbrock": lambda x: np.sum(
        100 * (x[..., 1:] - x[..., :-1] ** 2) ** 2 + (1 - x[..., :-1]) ** 2, axis=-1
    ),
}


def evaluations(function, dimension, seed, diagonal=False):
    """Ours and pycma's, to 1e-8. A run that ends in a local optimum counts as endless."""
    first, most = np.full(dimension, 0.1), 3000 * dimension
    search, rng = CMAES(dimension, diagonal=diagonal), np.random.default_rng(seed)
    state, least = search.init(first, 0.5), np.inf
    while least > 1e-8 and state.generation * search.population < most:
        costs = function(candidates := search.ask(state, rng))
        state, least = search.tell(state, candidates, -costs), costs.min()
    options = {"seed": seed + 1, "ftarget": 1e-8, "verbose": -9, "maxfevals": most}
    peer = cma.CMAEvolutionStrategy(first, 0.5, options | {"CMA_diagonal": diagonal})
    peer.optimize(function)
    ours = state.generation * search.population if least <= 1e-8 else np.inf
    return ours, peer.countevals if peer.result.fbest <= 1e-8 else np.inf


def functions():
    for (name, function), dimension in product(FUNCTIONS.items(), (10, 40)):
        ours, theirs = np.median([evaluations(function, dimension, s) for s in range(5)], axis=0)
        print(f"{name}, {dimension}: {ours:.0f} against {theirs:.0f}, {ours / theirs:.2f} times")


def pycma_rate():
    env, search = (
        gymnasium.make("Pendulum-v1"),
        cma.CMAEvolutionStrategy(np.zeros(81), 0.5, {"popsize": 64, "verbose": -9}),
    )

    def cost(w):
        total = 0.0
        for seed in range(4):
            reading = env.reset(seed=seed)[0]
            for _ in range(200):
                units = np.tanh(reading @ w[:48].reshape(3, 16) + w[48:64])
                reading, reward, *_ = env.step(2 * np.tanh(units @ w[64:80, None] + w[80]))
                total -= reward
        return total

    began = time.perf_counter()
    search.optimize(cost, iterations=2)
    return search.countevals * 800 / (time.perf_counter() - began)


def rate(plant, steps, **options):
    """Steps a second, from the end of the third round to the end of the last."""
    marks = []
    loopfit.train(
        plant, steps, watch=lambda n, _: marks.append((n, time.perf_counter())), **options
    )
    made, seconds = np.subtract(marks[-1], marks[2])
    return made / seconds


def search(peer):
    theirs, plain = common.cold(peer, PEERS / "evosax_search.py")[1]["rate"], pycma_rate()
    print(f"evosax with gymnax: {theirs:,.0f}; pycma over Gymnasium: {plain:,.0f}")
    for episodes in (4, 32):
        alike = {"method": "cma-es", "hidden": [16], "population": 64, "episodes": episodes}
        ours = np.median([rate("pendulum", 30_000_000, seed=s, **alike) for s in SEEDS])
        print(f"{episodes} starts: {ours:,.0f}, {ours / theirs:.2f} and {ours / plain:.0f} times")


def peer_level(peer, *arguments):
    return common.cold(peer, PEERS / "actor_critics.py", "level", *arguments)[1]


def cold_train(plant, steps, *options):
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "a.loopfit"
        command = ("train", "--plant", plant, "--steps", steps, "--out", out, *options)
        seconds, facts = common.cold_loopfit(*command)
        truth = loopfit.evaluate(out, plant=plant, seed=1000, episodes=20).estimate.value
    return {"steps": facts["steps"], "seconds": seconds, "return": truth}


def pendulum(peer):
    for seed in SEEDS:
        print("loopfit", cold_train("Pendulum-v1", 700, "--seed", seed))
        print(
            "SAC", peer_level(peer, "stable_baselines3", "SAC", "Pendulum-v1", -200, 200, seed, 300)
        )


def td3(peer):
    ours = rate("Hopper-v5", 3500, method="td3", hidden=[256, 256], batch=256)
    for library in ("stable_baselines3", "sbx"):
        theirs = common.cold(peer, PEERS / "actor_critics.py", "speed", library)[1]["rate"]
        print(f"{ours:.0f} steps a second against {library}'s {theirs:.0f}: {ours / theirs:.2f}")


def hopper(peer):
    """A peer is stopped once it has taken long enough to settle the ratio."""
    times = []
    for seed in SEEDS:
        for steps in (10_000, 20_000, 40_000, 80_000):
            run = cold_train("Hopper-v5", steps, "--method", "td3", "--seed", seed)
            if run["return"] >= 1000:
                break
        print("loopfit", run, flush=True)
        times.append(run["seconds"] if run["return"] >= 1000 else np.inf)
    for library, multiple in (("stable_baselines3", 10), ("sbx", 3)):
        most = min(multiple * np.median(times), 600)
        print(library, peer_level(peer, library, "TD3", "Hopper-v5", 1000, 2000, 0, most))


def small_rigs(group="fresh", steps="200000"):
    for name in rigs.GROUPS.get(group) or group.split(","):
        began = time.perf_counter()
        result = loopfit.train(rigs.as_environment(rigs.ALL[name]), int(steps))
        seconds, method = time.perf_counter() - began, result.controller.origin["method"]
        print(
            f"{name:16} {cost_ratio(name, result.controller):6.3f} {method:8} {seconds:4.0f} s",
            flush=True,
        )


def budgets():
    """The median return of three seeds on the built-in pendulum, and the seconds of the last."""
    ranges = {"model": (3, 4), "td3": (4, 5), "gpomdp": (5, 6, 7), "cma-es": (5, 6, 7)}
    ranges |= dict.fromkeys(("cem", "ars", "openai-es"), (6, 7))
    for method, powers in ranges.items():
        for power in powers:
            returns = []
            for seed in SEEDS:
                began = time.perf_counter()
                law = loopfit.train("pendulum", 10**power, method=method, seed=seed).controller
                seconds = time.perf_counter() - began
                returns.append(loopfit.evaluate(law, plant="pendulum").estimate.value)
            print(f"{method:10} 1e{power} {np.median(returns):6.0f} {seconds:5.1f} s", flush=True)


if __name__ == "__main__":
    runs = {f.__name__: f for f in (functions, search, pendulum, td3, hopper, budgets)}
    (runs | {"rigs": small_rigs})[sys.argv[1]](*sys.argv[2:])

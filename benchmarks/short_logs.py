"""Default `learn` on short logs, scored on the true plant.

python -m benchmarks.short_logs pendulum|cartpole|mountain-car|nopg-grid [FIRST_SEED]
"""

import sys
import time
from itertools import combinations

import gymnasium
import numpy as np

import loopfit
from benchmarks import common


def pendulum(first):
    """400 random steps, with the reward as a formula."""
    for seed in range(first, first + 10):
        columns = loopfit.record("pendulum", 400, seed=seed).columns
        result = loopfit.learn(common.pendulum_log(columns, common.PENDULUM_REWARD))
        score = common.pendulum_return(result.controller)
        yield f"log {seed}", result, score, score >= -200


def cartpole(first):
    """500 random steps. A controller passes if it holds for 500 steps in all of 100 episodes."""
    for seed in range(first, first + 10):
        made = loopfit.record("cartpole", 500, seed=seed)
        roles = {"state": made.state, "action": made.action, "reward": "reward"}
        result = loopfit.learn(loopfit.read_log(made.columns, **roles, fail="terminated"))
        truth = loopfit.evaluate(result.controller, plant="cartpole", seed=1000)
        yield f"log {seed}", result, truth.estimate.value, not truth.terminated.any()


def mountain_car(seed):
    """Each pair of the six human runs."""
    rows = np.genfromtxt(common.data("real/mountain_car_human.csv"), delimiter=",", names=True)
    for pair in combinations(np.unique(rows["episode"]).astype(int).tolist(), 2):
        chosen = rows[np.isin(rows["episode"], pair)]
        columns = {name: chosen[name] for name in rows.dtype.names}
        log = loopfit.read_log(columns, state="position,velocity", action="force", reward="reward")
        result = loopfit.learn(log, seed=seed)
        truth = loopfit.evaluate(result.controller, plant="MountainCarContinuous-v0", seed=1000)
        yield f"runs {pair}", result, truth.estimate.value, truth.estimate.value >= 90


def nopg_grid(first):
    """NOPG alone on its authors' grid, then 500 steps from hanging."""
    log = common.pendulum_log(common.pendulum_grid())
    for method in ("nopg", "nopg-s"):
        for seed in range(first, first + 5):
            result = loopfit.learn(log, method=method, seed=seed)
            score = from_hanging(result.controller)
            yield f"{method} {seed}", result, score, score >= -400


def from_hanging(controller):
    env = gymnasium.make("Pendulum-v1").unwrapped
    env.reset(seed=0)
    env.state = np.array([np.pi, 0.0])
    step, reading, total = controller.start(), np.array([-1.0, 0.0, 0.0]), 0.0
    for _ in range(500):
        reading, reward, *_ = env.step(step(reading))
        total += reward
    return total


def main(case, first="0"):
    cases = (pendulum, cartpole, mountain_car, nopg_grid)
    run = {each.__name__.replace("_", "-"): each for each in cases}[case]
    print("case              score  passed  estimate  trusted  seconds  winner")
    passes, began = [], time.perf_counter()
    for name, result, score, passed in run(int(first)):
        estimate, winner = result.estimate, result.candidates[0].candidate.name
        print(
            f"{name:14} {score:8.1f} {passed!s:>7} {estimate.value:9.1f} {estimate.trusted!s:>8} "
            f"{time.perf_counter() - began:8.1f}  {winner}",
            flush=True,
        )
        passes.append(passed)
        began = time.perf_counter()
    print(f"{sum(passes)} of {len(passes)} passed")


if __name__ == "__main__":
    main(*sys.argv[1:])

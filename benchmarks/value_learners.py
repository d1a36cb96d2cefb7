"""The sampled learners.

python -m benchmarks.value_learners tdrc                     beside a per-step NumPy loop
python -m benchmarks.value_learners qrc [METHOD]             30 seeds on the mountain car
python -m benchmarks.value_learners speed PYTHON_WITH_SB3    beside Stable-Baselines3's DQN
"""

import sys
import time
from pathlib import Path

import numpy as np

import loopfit
from benchmarks import common
from loopfit import value

CAR, CUT = "mountain-car-discrete", 1000


def rate(work, count):
    began = time.perf_counter()
    work()
    return count / (time.perf_counter() - began)


def plain_tdrc(features, steps, step_size):
    rng, (w, u), state = np.random.default_rng(0), np.zeros((2, features.shape[1])), 2
    for _ in range(steps):
        right = rng.random() < 0.5
        after, rho = (state + 1, 1.2) if right else (state - 1, 0.8)
        ended = not 0 <= after < 5
        reward, gamma, after = ((1 if right else -1), 0, 2) if ended else (0, 1, after)
        x, later = features[state], features[after]
        delta, h = reward + gamma * (w @ later) - w @ x, u @ x
        w = w + step_size * rho * (delta * x - gamma * h * later)
        u, state = u + step_size * ((rho * delta - h) * x - u), after


def tdrc():
    problem = value.random_walk()
    peer = rate(lambda: plain_tdrc(problem.features, 100_000, 2**-5), 100_000)
    print(f"NumPy loop: {peer:,.0f} updates a second")
    for steps in (3000, 300_000):
        for state in ("compile included", "compiled"):
            options = {"steps": steps, "step_size": 2**-5, "runs": 200}
            ours = rate(lambda: value.learn_values(problem, **options), 200 * steps)  # noqa: B023
            print(f"200 runs of {steps} steps, {state}: {ours:,.0f}, {ours / peer:.0f} times")


def qrc(method="qrc"):
    online, final = [], []
    for seed in range(30):
        result = loopfit.train(CAR, 25_000, method=method, horizon=CUT, seed=seed)
        online.append(-np.mean(result.returns[-5:]))
        truth = loopfit.evaluate(result.controller, plant=CAR, horizon=CUT, seed=1000)
        final.append(-truth.estimate.value)
    print(f"steps an episode: {np.mean(online):.0f} in the last five of training, exploring")
    print(f"the saved controller: mean {np.mean(final):.0f}, worst seed {max(final):.0f}")


def speed(peer):
    theirs = common.cold(peer, Path(__file__).parent / "peers/dqn.py")[1]["rate"]
    print(f"DQN: {theirs:,.0f} steps a second")
    for steps, state in ((25_000, "compile included"), (25_000, "compiled"), (500_000, "compiled")):
        began = time.perf_counter()
        made = -sum(loopfit.train(CAR, steps, horizon=CUT).returns)  # a step costs 1
        ours = made / (time.perf_counter() - began)
        print(f"{steps} steps, {state}: {ours:,.0f} updates a second, {ours / theirs:.1f} times")


if __name__ == "__main__":
    {"tdrc": tdrc, "qrc": qrc, "speed": speed}[sys.argv[1]](*sys.argv[2:])

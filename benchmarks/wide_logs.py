"""`learn` on pendulum logs with many columns.

python -m benchmarks.wide_logs [auto|nopg] [KIND...]

`auto` is on the 2,000-step log, and `nopg` on the grid, from hanging.
"""

import sys
import time

import gymnasium
import numpy as np
from scipy.signal import lfilter

import loopfit
from benchmarks import common
from benchmarks.short_logs import from_hanging


def widener(kind, seed=0):
    """From [rows, 3] states in time order to the wide columns, with fresh noise at each call."""
    rng = np.random.default_rng(seed)
    mixing = rng.normal(size=(3, 32))

    def widen(states):
        if kind == "plain":
            return states
        if kind.startswith("mixed"):
            return states @ mixing + float(kind[5:]) * rng.normal(size=(len(states), 32))
        noise = rng.normal(size=(len(states), 20))
        slow = lfilter([0.2], [1, -0.98], noise, axis=0, zi=rng.normal(size=(1, 20)))[0]
        return np.c_[states, slow if kind == "slow" and len(states) > 1 else noise]

    return widen


def wide_log(log, widen):
    if log.lengths.max() < 5:
        both = widen(np.stack([log.states, log.next_states], axis=1).reshape(-1, 3))
        now, later = both[::2], both[1::2]
    else:
        runs = [widen(np.r_[log.states[e], log.next_states[e][-1:]]) for e in log.episodes]
        now, later = (
            np.concatenate([run[part] for run in runs]) for part in (np.s_[:-1], np.s_[1:])
        )
    return loopfit.Log.from_arrays(now, log.actions, log.rewards, next_observations=later)


class Reading:
    """The controller, given the true state through the wide columns."""

    def __init__(self, controller, widen):
        self.controller, self.widen = controller, widen

    def start(self):
        step = self.controller.start()
        return lambda state: step(self.widen(state[None])[0])


def mean_return(law):
    """On Pendulum-v1, from reset seeds 1000 to 1039."""
    env, total = gymnasium.make("Pendulum-v1"), 0.0
    for seed in range(1000, 1040):
        step, reading = law.start(), env.reset(seed=seed)[0]
        for _ in range(200):
            reading, reward, *_ = env.step(step(reading))
            total += reward / 40
    return total


def main(method="auto", *kinds):
    source = common.data("pendulum_random_2000.csv") if method == "auto" else common.pendulum_grid()
    score = mean_return if method == "auto" else from_hanging
    for kind in kinds or ("plain", "noise", "slow", "mixed0.05", "mixed0.1", "mixed0.3"):
        widen, began = widener(kind), time.perf_counter()
        result = loopfit.learn(wide_log(common.pendulum_log(source), widen), method=method)
        seconds, value = time.perf_counter() - began, score(Reading(result.controller, widen))
        print(
            f"{kind:10} {value:6.0f} {seconds:.0f} s {result.estimate.as_dict()}",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Stable-Baselines3's and SBX's actor-critics. Run it in its own environment.

actor_critics.py level LIBRARY ALGORITHM TASK LEVEL EVERY SEED MOST_SECONDS
actor_critics.py speed LIBRARY

The last line printed is JSON. Checks of the level are neither counted nor timed.
"""

import importlib
import json
import sys
import time

import gymnasium
import numpy as np


def mean_return(agent, task, episodes):
    env, totals = gymnasium.make(task), np.zeros(episodes)
    for i in range(episodes):
        reading, over = env.reset(seed=1000 + i)[0], False
        while not over:
            reading, reward, ended, cut, _ = env.step(agent.predict(reading, deterministic=True)[0])
            totals[i] += reward
            over = ended or cut
    return totals.mean()


def level(library, algorithm, task, wanted, every, seed, most):
    """At the library's defaults."""
    began = time.perf_counter()
    agent = getattr(importlib.import_module(library), algorithm)("MlpPolicy", task, seed=int(seed))
    seconds, best = time.perf_counter() - began, -np.inf
    while best < float(wanted) and seconds < float(most):
        began = time.perf_counter()
        agent.learn(int(every), reset_num_timesteps=False)
        seconds += time.perf_counter() - began
        best = max(best, mean_return(agent, task, 20 if float(wanted) < 0 else 3))
    return {"steps": agent.num_timesteps, "seconds": seconds, "return": best}


def speed(library):
    """TD3 at 256 x 256, batch 256 and an update a step, in the grouping that suits SBX best."""
    agent = importlib.import_module(library).TD3(
        "MlpPolicy",
        "Hopper-v5",
        policy_kwargs={"net_arch": [256, 256]},
        batch_size=256,
        train_freq=50,
        gradient_steps=50,
    )
    agent.learn(500)
    began = time.perf_counter()
    agent.learn(2000, reset_num_timesteps=False)
    return {"rate": 2000 / (time.perf_counter() - began)}


if __name__ == "__main__":
    print(json.dumps({"level": level, "speed": speed}[sys.argv[1]](*sys.argv[2:])))

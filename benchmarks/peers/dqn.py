"""Stable-Baselines3's DQN on MountainCar-v0, at QRC's network, batch and update rate.

Run it in its own environment. The last line printed is JSON.
"""

import json
import time

from stable_baselines3 import DQN

STEPS = 10_000

if __name__ == "__main__":
    alike = {"batch_size": 32, "train_freq": 1, "buffer_size": 4000, "learning_starts": 32}
    agent = DQN("MlpPolicy", "MountainCar-v0", policy_kwargs={"net_arch": [32, 32]}, **alike)
    began = time.perf_counter()
    agent.learn(STEPS)
    print(json.dumps({"rate": STEPS / (time.perf_counter() - began)}))

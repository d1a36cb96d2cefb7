"""Small Gymnasium environments that count their steps."""

import gymnasium
import numpy as np


class Tank(gymnasium.Env):
    """x' = 0.9x + 0.1u, at a cost of (x - 1)^2 + 0.01u^2. At step `at`, `fault` has its way."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,), float)
    action_space = gymnasium.spaces.Box(-5, 5, (1,), float)

    def __init__(self, at=None, fault=None):
        self.steps, self.at, self.fault = 0, at, fault

    def reset(self, seed=None, options=None):
        self.x, self.age = np.random.default_rng(seed).uniform(-2, 2, 1), 0
        return self.x, {}

    def step(self, action):
        self.steps, self.age = self.steps + 1, self.age + 1
        reward = -((self.x[0] - 1) ** 2) - 0.01 * action[0] ** 2
        self.x = 0.9 * self.x + 0.1 * action
        reading, reward = self.fault(self.x, reward) if self.steps == self.at else (self.x, reward)
        return reading, reward, False, False, {}


class Line(gymnasium.Env):
    """Walk to 1000, by actions numbered from -1."""

    observation_space = gymnasium.spaces.Box(900, 1100, (1,), float)
    action_space = gymnasium.spaces.Discrete(3, start=-1)

    def __init__(self, at=None, fault=None):
        self.steps, self.at, self.fault = 0, at, fault

    def reset(self, seed=None, options=None):
        self.place = np.random.default_rng(seed).uniform(990, 1010, 1)
        return self.place, {}

    def step(self, action):
        self.steps, self.place = self.steps + 1, np.clip(self.place + action, 980, 1020)
        if self.steps == self.at:
            self.fault(self.place, 0)
        return self.place, -abs(self.place[0] - 1000), False, False, {}


def interrupt(*_):
    raise KeyboardInterrupt

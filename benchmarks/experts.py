"""Scripted experts. They need NumPy alone, so a peer's environment can load them too."""

import numpy as np


def pendulum_expert(observation):
    """Pumps energy, then balances."""
    cos, sin, speed = observation
    if cos > 0.8:
        return np.clip(-10 * np.arctan2(sin, cos) - 2 * speed, -2, 2)
    return np.clip(np.copysign(1.0, speed) * (15 - 15 * cos - speed**2 / 2), -2, 2)


def cartpole_expert(observation):
    return int(observation @ [0.1, 0.5, 10.0, 2.0] > 0)


TASKS = {"Pendulum-v1": pendulum_expert, "CartPole-v1": cartpole_expert}

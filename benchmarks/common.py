"""What the benchmarks share: the data folder, cold commands, and the pendulum's logs."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

PENDULUM_REWARD = "-(atan2(sin, cos)^2 + 0.1*velocity^2 + 0.001*torque^2)"


def data(name):
    if "LOOPFIT_DATA" not in os.environ:
        print(f"Skipped: set LOOPFIT_DATA to the folder that holds {name}.")
        sys.exit()
    return Path(os.environ["LOOPFIT_DATA"]) / name


def cold(*command):
    """The seconds that a new process takes, and the JSON in its last line."""
    began = time.perf_counter()
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, check=True)
    return time.perf_counter() - began, json.loads(done.stdout.splitlines()[-1])


def cold_loopfit(*arguments):
    return cold(sys.executable, "-m", "loopfit", *arguments, "--json")


def pendulum_rows(angles, velocities, torques):
    """One loose transition of the pendulum from each state and torque, as columns."""
    import jax

    from loopfit.plants import Pendulum

    step = jax.vmap(Pendulum().step, (0, 0, None))
    after, rewards, _ = step(np.c_[angles, velocities], torques[:, None], None)
    turned, faster = np.array(after, dtype=float).T
    return {
        "cos": np.cos(angles),
        "sin": np.sin(angles),
        "velocity": velocities,
        "torque": torques,
        "reward": np.array(rewards, dtype=float),
        "next_cos": np.cos(turned),
        "next_sin": np.sin(turned),
        "next_velocity": faster,
    }


def pendulum_grid():
    """The NOPG authors' 800 samples: 20 angles, 20 velocities, and the two extreme torques."""
    axes = np.meshgrid(np.linspace(-np.pi, np.pi, 20), np.linspace(-8, 8, 20), [-2.0, 2.0])
    return pendulum_rows(*(axis.ravel() for axis in axes))


def pendulum_scatter(count, seed=0):
    draws = np.random.default_rng(seed).uniform(-1, 1, (3, count))
    return pendulum_rows(np.pi * draws[0], 8 * draws[1], 2 * draws[2])


def pendulum_log(source, reward="reward"):
    import loopfit

    return loopfit.read_log(source, state="cos,sin,velocity", action="torque", reward=reward)


def pendulum_return(controller):
    """On Pendulum-v1, from reset seeds 1000 to 1099."""
    import loopfit

    return loopfit.evaluate(controller, plant="Pendulum-v1", seed=1000).estimate.value

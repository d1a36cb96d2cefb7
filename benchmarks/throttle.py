"""The throttle valve from 30 s of its angle alone, beside a PID tuned on the true plant.

python -m benchmarks.throttle [FIRST_SEED] [PICTURE.png]
"""

import sys
import time
from itertools import product

import cma
import jax
import jax.numpy as jnp
import numpy as np

import loopfit
from examples.throttle_log import rough_log
from loopfit.controller import pipeline
from loopfit.plants.throttle import HOLD, PERIOD, TOP_VOLTS, Throttle

RUNS, HOLDS = 10, 20  # 200 steps in all
LOGS = 5


def pid_step(logs, memory, observation):
    """A filtered derivative of the reading, and anti-windup by back-calculation."""
    kp, ki, kd, filter_time, unwind = jnp.exp(logs)
    (integral, smooth, started), (angle, target) = memory, observation
    smooth = jnp.where(started, smooth, angle)
    speed = (angle - smooth) / (filter_time + PERIOD)
    wanted = kp * (target - angle) + integral - kd * speed
    volts = jnp.clip(wanted, -TOP_VOLTS, TOP_VOLTS)
    integral += ki * PERIOD * (target - angle) + unwind / (1 + unwind) * (volts - wanted)
    return (integral, smooth + PERIOD * speed, True), volts[None]


@jax.jit(static_argnums=0)
def closed_loop(step, settings, memory, plant, seed):
    """The true angle at the end of each step, its setpoint and its voltage: [runs, steps]."""

    def advance(carry, key):
        (valve, memory), (sensor, other) = carry, jax.random.split(key)
        memory, volts = step(settings, memory, plant.observe(valve, sensor))
        after = plant.step(valve, volts, other)[0]
        return (after, memory), (jnp.degrees(after.angle), valve.target, volts[0])

    def run(key):
        keys = jax.random.split(key, HOLDS * HOLD + 1)
        return jax.lax.scan(advance, (plant.reset(keys[0]), memory), keys[1:])[1]

    return jax.vmap(run)(jax.random.split(jax.random.key(seed), RUNS))


def errors(loop, plant, seed=1000):
    """[holds, steps of a hold], in degrees."""
    angles, targets, _ = closed_loop(*loop, plant, seed)
    return np.abs(np.array(angles - targets)).reshape(-1, HOLD)


def pid_loop(logs):
    return pid_step, jnp.array(logs), (0.0, 0.0, False)


def learned_loop(controller):
    return pipeline.step, controller.parameters, pipeline.fresh_memory(controller.parameters.frame)


def learn_valve(seed):
    columns = dict(zip(("time", "angle", "volts"), rough_log(seed).T, strict=True))
    log = loopfit.read_log(columns, state="angle", action="volts", track="angle")
    return loopfit.learn(log, limits={"volts": (-TOP_VOLTS, TOP_VOLTS)})


def tuned_pid():
    """The best of three CMA-ES runs, on other steps than those that are scored."""
    found = []
    for seed in (1, 2, 3):
        options = {"seed": seed, "maxiter": 80, "verbose": -9, "tolfun": 1e-4}
        search = cma.CMAEvolutionStrategy(np.log([2, 20, 0.02, 0.003, 0.1]), 1.0, options)
        search.optimize(lambda logs: float(errors(pid_loop(logs), Throttle(), 0).mean()))
        found.append((search.result.fbest, list(search.result.xbest)))
    return pid_loop(min(found)[1])


def worst_late_error(loop):
    """Over the last 0.1 s of a hold, with friction, spring and supply each 30% up or down."""
    corners = [Throttle(*shares) for shares in product((0.7, 1.3), repeat=3)]
    return max(
        errors(loop, plant)[:, -round(0.1 / PERIOD) :].mean(axis=1).max() for plant in corners
    )


def draw(loops, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4), layout="constrained")
    top, bottom = figure.subplots(2, 2, sharex="col", height_ratios=[2, 1])
    for name, loop in loops.items():
        angles, targets, volts = (np.array(a[0]) for a in closed_loop(*loop, Throttle(), 1000))
        for column, hold in enumerate((3, 4)):
            rows, ms = np.arange(-4, 40) + hold * HOLD, np.arange(-4, 40) * 1000 * PERIOD
            top[column].step(ms, targets[rows], "k:", linewidth=1, where="post")
            top[column].plot(ms, angles[rows], label=name)
            bottom[column].step(ms, volts[rows], where="post")
            bottom[column].set_xlabel("ms")
    top[0].set_ylabel("true angle, degrees")
    bottom[0].set_ylabel("volts")
    top[0].legend()
    figure.savefig(path, dpi=100)


def main(first="0", picture=None):
    pid = tuned_pid()
    reference = errors(pid, Throttle()).mean()
    print("controller  mean error  share of PID's  worst late error  seconds")
    print(f"PID        {reference:11.3f} {1:15.2f} {worst_late_error(pid):17.2f}", flush=True)
    for seed in range(int(first), int(first) + LOGS):
        began = time.perf_counter()
        result = learn_valve(seed)
        seconds, loop = time.perf_counter() - began, learned_loop(result.controller)
        error = errors(loop, Throttle()).mean()
        print(
            f"log {seed:<6} {error:11.3f} {error / reference:15.2f} "
            f"{worst_late_error(loop):17.2f} {seconds:8.1f}",
            flush=True,
        )
        if picture and seed == int(first):
            draw({"loopfit, from the log": loop, "PID, tuned on the true plant": pid}, picture)


if __name__ == "__main__":
    main(*sys.argv[1:])

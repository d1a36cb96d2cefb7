"""How right `evaluate --log` is, on cases of plant, log and controller whose truth is known.

python -m benchmarks.trust tuning|held-out|fresh [RESULTS.json]

Cases that RESULTS.json holds already are not run again. All logs are scripted.
"""

import json
import sys
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import jax
import numpy as np
from scipy.stats import spearmanr

import loopfit
from benchmarks import rigs
from loopfit.controller.pipeline import Layer
from loopfit.methods.value.verdict import verdict
from loopfit.rollout import rollout

# Plants whose second state is a speed, and their rewards without it.
HIDDEN = {
    "maglev": "-1e6*(gap - 0.01)**2 - 0.1*(amps - 1)**2",
    "van-der-pol": "-x**2 - 0.1*force**2",
    "double-well": "-(x - 1)**2 - 0.1*force**2",
    "fan-and-plate": "-(tilt - 0.55)**2 - 0.02*(duty - 0.6)**2",
    "ship": "-heading**2 - 0.05*rudder**2",
    "stiff-spring": "-(mm - 1.5)**2 - 0.01*volts**2",
}


def logs(name, rig):
    """Each kind of log of a plant: the plant as it then is, and whether `learn` runs on it."""
    yield "usual", rig, True
    yield "short", replace(rig, steps=max(rig.steps // 3, 12)), True
    spans = np.ptp(list(rig.state.values()), axis=1)
    yield "noisy", replace(rig, noise=tuple(2 * np.add(rig.noise, 0.01 * spans))), False
    if name in HIDDEN:
        yield "hidden", replace(rig, reward=HIDDEN[name], seen=1), True


def variants(parameters):
    """The learned controller, and worse and worse ones made from it."""
    weight, bias = parameters.weights.output
    outputs = {
        "learned": (weight, bias),
        "softer": (0.4 * weight, 0.4 * bias),
        "weak": (0.1 * weight, 0.1 * bias),
        "offset": (0.5 * weight, 0.5 * bias + 0.35),
        "other offset": (0.25 * weight, 0.25 * bias - 0.3),
        "wrong sign": (-0.1 * weight, -0.1 * bias),
    }
    for name, output in outputs.items():
        yield name, parameters._replace(weights=parameters.weights._replace(output=Layer(*output)))


@jax.jit(static_argnames="steps")
def true_runs(plant, parameters, starts, steps):
    keys = jax.random.split(jax.random.key(0), len(starts))
    return jax.vmap(lambda start, key: rollout(plant, parameters, start, key, steps))(starts, keys)


def case(rig, result, parameters, found):
    task, log, seen = result.task, result.log, len(result.log.roles.state)
    starts = np.pad(task.starts, ((0, 0), (0, len(rig.state) - seen)))  # hidden speeds start at 0
    starts = np.tile(starts, (512 // len(starts), 1))
    runs = true_runs(rigs.RigPlant(rig), parameters, starts, task.horizon)
    points, logged = np.c_[runs.states[..., :seen], runs.actions], np.c_[log.states, log.actions]
    inside = (points >= logged.min(axis=0) - 1e-5) & (points <= logged.max(axis=0) + 1e-5)
    returns = np.sum(np.array(runs.rewards, dtype=float), axis=1)
    return found.as_dict() | {
        "truth": float(np.nan_to_num(returns.mean(), nan=-1e30, neginf=-1e30)),
        "inside": float(np.all(inside, axis=-1).mean()),
        "doubts": [doubt[:30] for doubt in found.estimate.doubts],
        "samples": list(found.estimate.samples),
        "blur": float(log.rewards.std() * task.weights.sum()),
        "stake": result.judge.stake(found.estimate.value),
    }


def cases(name, plant):
    for seed, (kind, rig, learns) in enumerate(logs(name, plant), 100):
        log = rigs.record(rig, seed)
        if learns:
            result = loopfit.learn(log)
            controller = result.controller
        else:
            result = loopfit.evaluate(controller, log, horizon=result.task.horizon)
        label = {"plant": name, "log": kind}
        for variant, parameters in variants(controller.parameters):
            found = result.verdict if variant == "learned" else verdict(result.judge, parameters)
            yield label | {"controller": variant} | case(rig, result, parameters, found)
        if kind == "usual":
            low, high = log.states.min(axis=0), log.states.max(axis=0)
            beyond = [low - 0.3 * (high - low), high + 0.3 * (high - low)]
            far = loopfit.evaluate(controller, log, starts=beyond)
            label |= {"log": "starts outside", "controller": "learned"}
            yield label | case(rig, far, controller.parameters, far.verdict)


def summarise(rows):
    value, low, high, trusted = (
        np.array([row["estimate"][key] for row in rows])
        for key in ("return", "low", "high", "trusted")
    )
    truth, covered = (np.array([row[key] for row in rows]) for key in ("truth", "inside"))
    size, holds = np.abs(truth), (low <= truth) & (truth <= high)
    own = np.array([row["controller"] == "learned" for row in rows])
    ranks = [
        spearmanr(value[at], truth[at]).statistic
        for _, group in groupby(range(len(rows)), lambda i: (rows[i]["plant"], rows[i]["log"]))
        if len(at := list(group)) > 2
    ]
    shares = {
        "trusted intervals that hold the truth": holds[trusted].mean(),
        "  of controllers that learn chose": holds[trusted & own].mean(),
        "their median half-width": np.median(((high - low) / 2 / size)[trusted]),
        "trusted, and a third too flattering": np.mean(trusted & (value - truth > size / 3)),
        f"trusted, of {np.sum(covered == 1)} that stay in the ranges": trusted[covered == 1].mean(),
    }
    print(f"{len(rows)} cases, {trusted.sum()} trusted")
    print("\n".join(f"{name:42}{share:.1%}" for name, share in shares.items()))
    print(f"rank correlation: mean {np.mean(ranks):.2f}, median {np.median(ranks):.2f}")
    three = np.array([list(row["estimates"].values()) for row in rows], dtype=float)
    ways = dict(zip(("model", "bellman", "critic"), three.T, strict=True))
    ways |= {"their median": np.median(three, axis=1), "their mean": three.mean(axis=1)}
    for name, estimates in ways.items():
        errors = np.abs(estimates / truth - 1)[(covered == 1) & np.isfinite(three[:, 1])]
        usual, large = np.quantile(errors, [0.5, 0.9])
        print(f"error of {name:13} in the ranges: median {usual:.1%}, 90th centile {large:.0%}")


def main(group, saved=None):
    rows = json.loads(Path(saved).read_text()) if saved and Path(saved).exists() else []
    for name, rig in rigs.GROUPS[group].items():
        if name not in {row["plant"] for row in rows}:
            rows += cases(name, rig)
            jax.clear_caches()
            if saved:
                Path(saved).write_text(json.dumps(rows))
    summarise(rows)


if __name__ == "__main__":
    main(*sys.argv[1:])

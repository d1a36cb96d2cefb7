"""Learning from a person's runs on the mountain car, after Tosatto and others (2020)."""

from typing import Any

import numpy as np

from loopfit.errors import InputError
from loopfit.io.read import read_log
from loopfit.jobs.evaluate import evaluate
from loopfit.jobs.learn import learn
from loopfit.log import Log
from loopfit.studies.design import Claim, Curves, Experiment, Setting, Study

DRAWN = 500  # steps of each path
METHODS = {"NOPG": "nopg", "default": "auto"}


def read(source: Any) -> Log:
    """Workers are sent the Log, so they need no file."""
    log = read_log(source, state="position,velocity", action="force", reward="reward")
    if len(log.lengths) < 2 or not log.terminated.any():
        raise InputError(
            "The study needs two or more runs, told apart by `episode`, with the flag marked in a "
            "column `terminated`."
        )
    return log


def _path(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """It stays at the flag once there."""
    known = positions[np.isfinite(positions)][:DRAWN]
    return np.arange(DRAWN), np.pad(known, (0, DRAWN - len(known)), "edge")


def runs(setting: Setting) -> Curves:
    """Each seed takes the runs in another order. The paths are single ones, from the most runs."""
    whole, order = setting.log, setting.rng.permutation(len(setting.log.lengths))
    counts = setting.size((1, 2), range(1, min(len(order), 10) + 1))
    returns: dict[str, list[float]] = {name: [] for name in (*METHODS, "person")}
    paths = {"person": _path(whole.states[whole.episodes[order[0]], 0])}
    for count in counts:
        log = whole.take(np.flatnonzero(np.isin(np.cumsum(whole.first) - 1, order[:count])))
        returns["person"].append(log.rewards.sum() / count)
        for name, method in METHODS.items():
            if setting.quick and method == "auto" and count < 2:
                continue
            law = learn(log, method=method, seed=setting.seed).controller
            truth: Any = evaluate(law, plant="mountain-car", seed=10_000)
            returns[name].append(truth.estimate.value)
            paths[name] = _path(truth.traces["position"][0])
    return {
        "return, against the person's runs": {
            k: ([*counts][-len(ys) :], ys) for k, ys in returns.items()
        },
        "position, against the step": paths,
    }


CLAIMS = tuple(
    Claim(
        f"From the most runs, {name} beats the person.",
        "Its return less the person's",
        lambda d, name=name: d.mean(name)[-1] - d.mean("person")[-1],
        0,
    )
    for name in METHODS
)
STUDY = Study("Learning from a person's runs", (Experiment(runs, "", "", CLAIMS),), (2, 10))

"""Which objective to learn values by, after Patterson, White and White (2022)."""

from itertools import product

import numpy as np

from loopfit import value
from loopfit.jobs.train import train
from loopfit.methods.value.finite import WEIGHTINGS
from loopfit.studies.design import Claim, Curves, Experiment, Setting, Study

SPACES = {"PBE": "features", "BE": "all"}


def _error(problem: value.Problem, weighting: str, space: str) -> float:
    weights = problem.mdp.fixed_point(*problem.setting, weighting, space)
    return problem.mdp.value_error(weights, *problem.setting)


def objectives(setting: Setting) -> Curves:
    """Exact solutions on random chains of 12 states, which share 4 features in threes."""
    rng, errors = setting.rng, []
    for _ in range(setting.size(30, 200)):
        mdp = value.FiniteMDP(
            rng.dirichlet(np.full(12, 0.2), (12, 2)), rng.normal(1, 1, (12, 2)), 0.95
        )
        problem = value.Problem(
            mdp, np.eye(4).repeat(3, axis=0), *rng.dirichlet(np.ones(2), (2, 12))
        )
        errors.append(
            [[_error(problem, w, space) for w in WEIGHTINGS] for space in SPACES.values()]
        )
    means = np.exp(np.log(errors).mean(axis=0))
    return {
        "value error, geometric mean": {
            k: (WEIGHTINGS, m) for k, m in zip(SPACES, means, strict=True)
        }
    }


def kolter(setting: Setting) -> Curves:
    """Exact solutions on Kolter's two states. Nothing in it is random."""
    shares = np.r_[np.linspace(0.1, 0.68, 20), 0.684, np.linspace(0.69, 0.9, 10)]
    cases = [*product(["PBE"], WEIGHTINGS), ("BE", "behaviour")]
    return {
        "value error": {
            f"{name}, {weighting}": (
                shares,
                [_error(value.kolter(p), weighting, SPACES[name]) for p in shares],
            )
            for name, weighting in cases
        }
    }


def _curves(
    problem: value.Problem, methods: dict[str, int], steps: int, setting: Setting
) -> Curves:
    """`methods` gives each one's step size as a power of a half."""
    found = {}
    for method, power in methods.items():
        runs = value.learn_values(
            problem,
            method,
            steps=steps,
            step_size=2.0**-power,
            runs=setting.size(5, 20),
            every=steps // 20,
            seed=setting.seed,
        )
        errors = [
            [problem.mdp.projected_bellman_error(w, *problem.setting) for w in run]
            for run in runs.weights
        ]
        found[method.upper()] = (np.arange(21) * steps // 20, np.sqrt(errors).mean(axis=0))
    return {"root PBE": found}


def baird(setting: Setting) -> Curves:
    """Baird's star, at the step sizes of the TDRC authors."""
    return _curves(value.baird(), {"td": 8, "gtd2": 8, "tdc": 8, "tdrc": 6}, 5_000, setting)


def saddlepoint(setting: Setting) -> Curves:
    """The random walk with dependent features, at the step sizes of the TDRC authors."""
    return _curves(value.random_walk("dependent"), {"gtd2": 4, "tdc": 4, "tdrc": 5}, 3_000, setting)


def control(setting: Setting) -> Curves:
    """The discrete mountain car, at one step size, with episodes cut at 1,000 steps."""
    marks, found = np.linspace(4_000, 20_000, 9), {}
    for method in ("q-learning", "qc", "qrc"):
        curve = train(
            "mountain-car-discrete", 25_000, method=method, horizon=1000, seed=setting.seed
        ).curve
        found[method] = (marks, [-curve[np.abs(curve[:, 0] - m) <= 2_000, 1].mean() for m in marks])
    return {"steps in an episode": found}


STUDY = Study(
    "Objectives for off-policy value estimation",
    (
        Experiment(
            control,
            "steps",
            "",
            (
                Claim(
                    "QRC learns faster than QC.",
                    "QC's steps an episode, less QRC's",
                    lambda d: np.mean(d.mean("qc") - d.mean("qrc")),
                    0,
                ),
                Claim(
                    "QRC is at least as good as Q-learning.",
                    "Its steps an episode over Q-learning's",
                    lambda d: d.mean("qrc").mean() / d.mean("q-learning").mean(),
                    below=1.1,
                ),
            ),
        ),
        Experiment(
            objectives,
            "weighting",
            "y",
            tuple(
                Claim(
                    f"With aliasing, the PBE beats the BE under the {weighting} weighting.",
                    "The BE's value error over the PBE's",
                    lambda d, i=i: d.mean("BE")[i] / d.mean("PBE")[i],
                    1,
                )
                for i, weighting in enumerate(WEIGHTINGS)
            ),
        ),
        Experiment(
            kolter,
            "the behaviour's share of time in the first state",
            "y",
            (
                Claim(
                    "Under the behaviour's weighting, the PBE's solution can be very poor.",
                    "Its worst value error",
                    lambda d: d.mean("PBE, behaviour").max(),
                    100,
                ),
                Claim(
                    "The emphatic weighting bounds it.",
                    "Its worst value error",
                    lambda d: d.mean("PBE, emphatic").max(),
                    below=0.01,
                ),
            ),
        ),
        Experiment(
            baird,
            "steps",
            "y",
            (
                Claim(
                    "Off-policy TD diverges.",
                    "Its last root PBE over its first",
                    lambda d: d.mean("TD")[-1] / d.mean("TD")[0],
                    10,
                ),
                Claim(
                    "TDRC does not.",
                    "Its last root PBE over its first",
                    lambda d: d.mean("TDRC")[-1] / d.mean("TDRC")[0],
                    below=0.1,
                ),
            ),
        ),
        Experiment(
            saddlepoint,
            "steps",
            "y",
            (
                Claim(
                    "A gradient correction learns faster than the saddlepoint form.",
                    "GTD2's mean root PBE over TDC's",
                    lambda d: d.mean("GTD2").mean() / d.mean("TDC").mean(),
                    1,
                ),
            ),
        ),
    ),
    (4, 30),
)

"""When the last policy of value aggregation converges, after Cheng and Boots (2018)."""

from typing import Any

import numpy as np

from loopfit.jobs.evaluate import evaluate
from loopfit.jobs.imitate import imitate
from loopfit.studies.design import Claim, Curves, Data, Experiment, Setting, Study
from loopfit.studies.problems import two_masses, two_stage

THETAS, ROUNDS = np.array([0.25, 0.5, 0.9, 1.1, 1.5]), 100
WAYS: dict[str, dict[str, Any]] = {
    "cloning": {"method": "cloning", "queries": 1875},
    "plain DAgger": {"stabiliser": "none"},
    **{name: {"stabiliser": name, "pick": "last"} for name in ("episode", "step", "regulariser")},
}


def _rate(xs: np.ndarray) -> float:
    """Of the cost, over the second half of the rounds."""
    return float(2 * np.log2(xs[-1] / xs[len(xs) // 2 - 1]))


def convergence(setting: Setting) -> Curves:
    """The paper's two-stage example. Nothing in it is random."""
    runs = {f"theta {theta:g}": two_stage(theta, ROUNDS) for theta in THETAS}
    return {"squared error": {k: (np.arange(1, ROUNDS + 1), xs**2) for k, xs in runs.items()}}


def rate(setting: Setting) -> Curves:
    """The power of the round that the cost follows, plain and at a strength of one half."""
    options: dict[str, Any] = {"plain": (), "episode": (0.5,), "regulariser": (0.5, True)}
    found = {
        k: (THETAS, [_rate(two_stage(t, ROUNDS, *v)) for t in THETAS]) for k, v in options.items()
    }
    return {"power": found | {"2 (theta - 1)": (THETAS, 2 * (THETAS - 1))}}


def two_masses_and_a_spring(setting: Setting) -> Curves:
    """The learner senses only the mass that is not pushed, so it cannot copy the expert."""
    problem, found = two_masses(), {}
    least = evaluate(problem.expert_controller(), plant=problem.plant).estimate.value
    for name, options in WAYS.items():
        law = imitate(
            plant=problem.plant,
            expert=problem.expert,
            state=problem.state,
            form="linear",
            seed=setting.seed,
            **options,
        ).controller
        found[name] = ([name], [evaluate(law, plant=problem.plant).estimate.value / least])
    return {"the last policy's cost over the expert's": found}


def _growth(data: Data, thetas: np.ndarray) -> list[float]:
    return [float(data.mean(f"theta {theta:g}")[-1]) for theta in thetas]


STUDY = Study(
    "The stability of value aggregation",
    (
        Experiment(
            two_masses_and_a_spring,
            "method",
            "y",
            (
                Claim(
                    "Plain DAgger's last policy can be far worse than cloning.",
                    "Its median cost over cloning's",
                    lambda d: d.median("plain DAgger")[0] / d.median("cloning")[0],
                    10,
                ),
                *(
                    Claim(
                        f"The stabiliser '{name}' prevents that.",
                        "Its median cost over cloning's",
                        lambda d, name=name: d.median(name)[0] / d.median("cloning")[0],
                        below=2,
                    )
                    for name in ("episode", "step", "regulariser")
                ),
            ),
        ),
        Experiment(
            convergence,
            "round",
            "xy",
            (
                Claim(
                    "Below a theta of 1, the last policy converges.",
                    "The largest last error, from a first of 1",
                    lambda d: max(_growth(d, THETAS[THETAS < 1])),
                    below=1,
                ),
                Claim(
                    "Above it, the last policy can diverge.",
                    "The least last error",
                    lambda d: min(_growth(d, THETAS[THETAS > 1])),
                    1,
                ),
            ),
        ),
        Experiment(
            rate,
            "theta",
            "",
            (
                Claim(
                    "The cost follows the round to the power 2 (theta - 1).",
                    "The largest gap",
                    lambda d: abs(d.mean("plain") - 2 * (THETAS - 1)).max(),
                    below=0.05,
                ),
                *(
                    Claim(
                        f"The stabiliser '{name}' takes theta to (1 - q) theta.",
                        "The largest gap",
                        lambda d, name=name: abs(d.mean(name) - (THETAS - 2)).max(),
                        below=0.05,
                    )
                    for name in ("episode", "regulariser")
                ),
            ),
        ),
    ),
    (4, 40),
)

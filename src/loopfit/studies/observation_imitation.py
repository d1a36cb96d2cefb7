"""Imitation from states alone, after Zhu, Lin, Dai and Zhou (2020)."""

from functools import partial
from typing import Any

import numpy as np

from loopfit.io.read import read_log
from loopfit.jobs.evaluate import evaluate
from loopfit.jobs.imitate import imitate
from loopfit.jobs.record import record
from loopfit.studies.design import Claim, Curves, Data, Experiment, Setting, Study
from loopfit.studies.problems import two_masses

METHODS = ("auto", "opolo", "opolo-x", "bco", "gaifo", "dacfo", "gail", "dac")
MARKS = np.linspace(0.2, 1, 5)


def learning(setting: Setting) -> Curves:
    """Four recordings of an LQR on two masses and a spring. The score is 0 for no action and 1
    for the LQR, by the log of the cost. A quick study narrows the published networks.
    """
    problem, steps, found = two_masses(), setting.size(3_000, 40_000), {}
    plant, expert = problem.plant, problem.expert_controller()
    made = record(plant, 4 * plant.spec.horizon, expert, seed=setting.seed)

    def cost(controller: Any) -> float:
        return float(np.log(-evaluate(controller, plant=plant, episodes=32).estimate.value))

    idle, best = cost(lambda _: 0.0), cost(expert)
    for method in METHODS:
        log = read_log(
            made.columns, state=made.state, action=made.action * (method in ("gail", "dac"))
        )
        marks: list[Any] = []
        result = imitate(
            log,
            plant=plant,
            steps=steps,
            method=method,
            limits={"u1": (-5, 5)},
            hidden=(32, 32) if setting.quick and method != "auto" else None,
            seed=setting.seed,
            watch=lambda *mark, kept=marks: kept.append(mark),
        )
        laws = [[c for n, c in marks if n <= share * steps][-1:] for share in MARKS[:-1]]
        costs = [cost(law[0]) if law else idle for law in (*laws, [result.controller])]
        found[method] = (steps * MARKS, (idle - np.array(costs)) / (idle - best))
    return {"score": found}


CLAIMS = tuple(
    Claim(
        text,
        "Its mean score less the best other's",
        partial(Data.lead, ours=ours, others=others),
        least,
    )
    for text, ours, others, least in (
        ("OPOLO needs fewer steps than on-policy GAIfO.", "opolo", ("gaifo",), 0),
        ("Its inverse-model regulariser speeds it up.", "opolo", ("opolo-x",), 0),
        ("It beats BCO and DACfO.", "opolo", ("bco", "dacfo"), 0),
        ("It keeps up with GAIL and DAC, which have the actions.", "opolo", ("gail", "dac"), -0.1),
        ("The default beats them all.", "auto", METHODS[1:], 0),
    )
)
STUDY = Study(
    "Imitation from observations",
    (Experiment(learning, "steps of the plant", "", CLAIMS),),
    (2, 10),
)

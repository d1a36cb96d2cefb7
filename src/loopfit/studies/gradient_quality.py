"""Off-policy gradients beside the true one, after Tosatto and others (2020)."""

import jax
import numpy as np
from scipy.linalg import solve_discrete_lyapunov

from loopfit.controller.pipeline import Frame, Layer, Parameters, Weights
from loopfit.jobs.train.modelling import as_log
from loopfit.methods.gradient import pwis
from loopfit.methods.nopg.gradient import Policy, Solution, gradient
from loopfit.methods.nopg.support import Bandwidths, build_support
from loopfit.methods.simulator import Rows
from loopfit.plants import LinearQuadratic
from loopfit.roles import Roles
from loopfit.studies.design import Claim, Curves, Experiment, Setting, Study
from loopfit.studies.regulation import unmetered

LIMIT, DISCOUNT, STEPS = 20.0, 0.9, 20
PLANT = LinearQuadratic(np.array([[0.9, 0.3], [0.0, 0.8]]), np.array([[0.0], [1.0]]), limit=LIMIT)
FRAME = Frame.plain(np.zeros(2), np.ones(2), np.array([-LIMIT]), np.array([LIMIT]))
TARGET, BEHAVIOUR = np.array([[0.1, 0.1]]), np.array([[0.0, 0.7]])
NOISE, OWN_NOISE = 0.8, 0.1  # of the behaviour, and of NOPG-S's policy
STARTS = np.random.default_rng(0).standard_normal((256, 2))
METHODS = ("PWIS", "DPG", "NOPG-D", "NOPG-S")

_pwis, _nopg = jax.jit(jax.grad(pwis.estimate, 1)), jax.jit(gradient)


def _law(gain: np.ndarray) -> Parameters:
    return Parameters(FRAME, Weights((), Layer(-gain.T / LIMIT, np.zeros(1))))


def _estimates(rows: Rows, rng: np.random.Generator) -> np.ndarray:
    """[methods, gains]"""
    weights, loop = _law(TARGET).weights, PLANT.a - PLANT.b @ TARGET
    # The semi-gradient, with the exact action values, but over the logged states.
    cost = solve_discrete_lyapunov(DISCOUNT**0.5 * loop.T, PLANT.q + TARGET.T @ PLANT.r @ TARGET)
    semi = (
        (DISCOUNT * PLANT.b.T @ cost @ loop - PLANT.r @ TARGET)
        @ rows.observations.T
        @ rows.observations
    )
    log, width = as_log(rows, Roles(("x1", "x2"), ("u",)), None), rows.size ** (-1 / 6)
    support = build_support(log, rows.rewards, STARTS, DISCOUNT, Bandwidths(width / 2, width), 64)
    policy, first = (
        Policy(weights, np.log([OWN_NOISE / LIMIT])),
        Solution(support.rewards, support.origins),
    )
    slopes = [_pwis(FRAME, weights, *pwis.paths(FRAME, rows, STEPS, DISCOUNT))]
    slopes += [
        _nopg(FRAME, policy, support, first, 80, d)[0].weights
        for d in (None, rng.normal(size=(8, 1)))
    ]
    by_gain = [-np.asarray(slope.output.weight)[:, 0] for slope in slopes]
    return np.array([by_gain[0], semi[0], *by_gain[1:]])


def direction(setting: Setting) -> Curves:
    """Each estimate is made a unit vector, since only its direction is used. Each seed draws
    several logs of a noisy law that is not the one whose gradient is wanted.
    """
    sizes, logs = setting.size(((200, 1000, 5000), 6), ((200, 600, 2000, 6000, 20_000), 20))
    truth, rng, simulator = (
        PLANT.gradient(TARGET, DISCOUNT, STARTS)[0],
        setting.rng,
        unmetered(PLANT, STEPS),
    )
    biases, variances = [], []
    for size in sizes:
        found = []
        for _ in range(logs):
            noise = NOISE / LIMIT * rng.standard_normal((size // STEPS, STEPS, 1))
            played = simulator.play(_law(BEHAVIOUR), rng.integers(2**31, size=len(noise)), noise)
            found.append(_estimates(played.rows, rng))
        units = found / np.linalg.norm(found, axis=2, keepdims=True)
        biases.append(np.sum((units.mean(axis=0) - truth / np.linalg.norm(truth)) ** 2, axis=1))
        variances.append(units.var(axis=0, ddof=1).sum(axis=1))
    measures = {"squared bias": biases, "variance": variances, "both": np.add(biases, variances)}
    return {
        name: {method: (sizes, np.array(rows)[:, i]) for i, method in enumerate(METHODS)}
        for name, rows in measures.items()
    }


CLAIMS = (
    Claim(
        "The semi-gradient is biased, however long the log.",
        "Its squared bias over NOPG-D's, on the longest",
        lambda d: d.mean("DPG")[-1] / d.mean("NOPG-D")[-1],
        1,
    ),
    Claim(
        "Importance sampling has the higher variance.",
        "Its variance over NOPG-D's, on the longest",
        lambda d: d.mean("PWIS", 1)[-1] / d.mean("NOPG-D", 1)[-1],
        1,
    ),
    Claim("NOPG-D is consistent.", "Its error's slope", lambda d: d.slope("NOPG-D", 2), below=-0.2),
    Claim("NOPG-S is consistent.", "Its error's slope", lambda d: d.slope("NOPG-S", 2), below=-0.2),
)
STUDY = Study(
    "The quality of off-policy gradients",
    (Experiment(direction, "logged steps", "xy", CLAIMS),),
    (4, 20),
)

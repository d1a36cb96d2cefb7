from itertools import islice

import cma
import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopfit import Controller
from loopfit.controller.gains import Gains, described_gains, from_gains, pid_frame
from loopfit.controller.pipeline import Parameters
from loopfit.methods.gradient.backprop import backpropagate
from loopfit.methods.search.cma import CMAES
from loopfit.methods.search.evolve import evolve
from loopfit.methods.search.forms import Weighted
from loopfit.methods.weights import flatten, narrow, unflatten, widen, zero
from loopfit.plants import LinearQuadratic
from loopfit.roles import Roles
from loopfit.rollout import Objective
from loopfit.search import ARS, CEM, FiniteDifferences, OpenAIES, RestartingCMAES, Tunable
from tests.helpers import (
    actions_for,
    plain_frame,
    random_controller,
    random_weights,
    usual_readings,
)


def ellipsoid(x):
    return np.sum(np.logspace(0, 4, 6) * np.cumsum(x, axis=-1) ** 2, axis=-1)


def test_cma_es_needs_about_as_many_evaluations_as_pycma():
    def ours(seed):
        search, rng = CMAES(6), np.random.default_rng(seed)
        state = search.init(np.ones(6), 0.5)
        while state.generation < 1000:
            candidates = search.ask(state, rng)
            state = search.tell(state, candidates, -ellipsoid(candidates))
            if ellipsoid(candidates).min() < 1e-8:
                break
        return state.generation * search.population

    def theirs(seed):
        options = {"seed": seed, "ftarget": 1e-8, "verbose": -9}
        return cma.CMAEvolutionStrategy(np.ones(6), 0.5, options).optimize(ellipsoid).countevals

    assert sum(map(ours, range(1, 6))) < 1.2 * sum(map(theirs, range(1, 6)))


@pytest.mark.parametrize("flat", [0.0, np.nan])
def test_a_plateau_does_not_shrink_the_search(flat):
    search, rng = CMAES(5), np.random.default_rng(0)
    state = search.init(np.zeros(5), 1.0)
    for _ in range(30):
        state = search.tell(state, search.ask(state, rng), np.full(search.population, flat))
    assert 0.3 < state.step * state.lengths.mean() < 3


@pytest.mark.parametrize("method", ["evolve", "backpropagate"])
def test_policy_search_finds_the_riccati_gain(method):
    plant, frame, rng = LinearQuadratic(), plain_frame(2, 1), np.random.default_rng(0)
    objective = Objective(plant, frame, 0.9 ** np.arange(80), rng.normal(size=(512, 2)) / 2)
    if method == "evolve":
        *_, (_, weights) = islice(
            evolve(objective, Weighted(Parameters(frame, zero(frame))), rng), 60
        )
    else:
        *_, weights = backpropagate(objective, zero(frame), 150, rng)
    gain = -10 * jax.device_get(weights.output.weight.T)
    np.testing.assert_allclose(gain, plant.best_gain(0.9), rtol=0.05)


@given(st.integers(0, 99), st.integers(0, 4))
def test_reshaping_weights_keeps_the_controller(seed, width):
    controller = random_controller(seed, width=width)
    frame, weights = controller.parameters
    wide = widen(weights, 8, np.random.default_rng(seed))
    readings = usual_readings(controller, 5)
    same = Controller(Parameters(frame, unflatten(flatten(wide), wide)), controller.roles)
    np.testing.assert_allclose(same.start(5)(readings), controller.start(5)(readings))
    np.testing.assert_array_equal(flatten(narrow(wide)), flatten(weights))


def maximised(search, function, generations, first, step=0.5):
    state, rng = search.init(first, step), np.random.default_rng(0)
    for _ in range(generations):
        candidates = search.ask(state, rng)
        state = search.tell(state, candidates, function(candidates))
    return state


SEARCHES = {
    "cma-es": CMAES(5),
    "diagonal": CMAES(5, diagonal=True),
    "restarting": RestartingCMAES(5),
    "cem": CEM(5),
    "openai-es": OpenAIES(5, step_size=0.03),
    "ars": ARS(5),
    "finite-differences": FiniteDifferences(5),
}


@pytest.mark.parametrize("name", SEARCHES)
def test_every_search_finds_a_peak_though_some_scores_are_nan(name):
    def bowl(x):
        return np.where(x[:, 0] < -0.3, np.nan, -np.sum((x - 1) ** 2, axis=1))

    np.testing.assert_allclose(maximised(SEARCHES[name], bowl, 200, np.zeros(5)).mean, 1, atol=0.08)


@pytest.mark.parametrize("name", ["openai-es", "ars", "finite-differences"])
def test_a_plateau_gives_no_slope(name):
    state = maximised(SEARCHES[name], lambda x: np.ones(len(x)), 5, np.zeros(5))
    np.testing.assert_allclose(state.mean, 0, atol=1e-6)


def test_finite_differences_give_a_quadratics_slope():
    search, first = FiniteDifferences(3, optimiser="sgd", step_size=1.0), np.array([1.0, 2.0, 3.0])
    state = maximised(search, lambda x: -(x**2) @ [1, 2, 3], 1, first)
    np.testing.assert_allclose(state.mean - first, [-2, -8, -18], rtol=1e-6)


def test_the_diagonal_form_learns_scales_in_many_dimensions():
    search, scales = CMAES(250), np.logspace(0, 4, 250)
    state = maximised(search, lambda x: -(x**2) @ scales, 2500, np.ones(250))
    assert state.covariance.shape == (250,)
    assert state.mean**2 @ scales < 1e-5


def test_restarts_get_past_local_optima():
    def rastrigin(x):
        return -np.sum(x**2 + 10 * (1 - np.cos(2 * np.pi * x)), axis=-1)

    once, again = (
        maximised(s, rastrigin, 900, np.full(3, 3.0), 2.0) for s in (CMAES(3), RestartingCMAES(3))
    )
    assert rastrigin(again.mean) > -1e-3 > -0.9 > rastrigin(once.mean)


@given(st.integers(0, 99))
def test_a_pid_is_the_textbook_one(seed):
    rng, frame = np.random.default_rng(seed), plain_frame(2, 1, limit=1e4)
    frame = pid_frame(frame._replace(tracked=np.array([1]), scale=np.array([3.0, 0.5])))
    kp, ki, kd, bias = gains = Gains(*rng.uniform(0.1, 5, (4, 1)))
    controller = Controller(from_gains(frame, gains), Roles(("x", "y"), ("u",), track=("y",)), 0.1)
    observations = rng.normal(size=(30, 3))
    y, errors = observations[:, 1], observations[:, 2] - observations[:, 1]
    wanted = bias + kp * errors + ki * (errors.cumsum() - errors) - kd * np.diff(y, prepend=y[0])
    tunable = Tunable(controller)
    for each in (controller, tunable.controller(tunable.vector)):
        np.testing.assert_allclose(actions_for(each, observations)[:, 0], wanted, atol=5e-3)
    printed = described_gains(controller)["gains"]["u"]
    assert [printed[k] for k in ("kp", "ki", "kd")] == pytest.approx(np.r_[kp, ki * 10, kd / 10])


def test_a_generation_of_stopped_runs_is_no_restarting_searchs_best():
    search = RestartingCMAES(2)
    state = maximised(search, lambda x: -5 - np.sum(x**2, axis=1), 110, np.ones(2))
    assert state.restarts == 1
    state = search.tell(
        state, candidates := search.ask(state, np.random.default_rng(0)), np.nan * candidates[:, 0]
    )
    np.testing.assert_allclose(state.mean, 0, atol=0.01)


def test_the_printed_terms_of_a_linear_law_give_its_actions():
    rng = np.random.default_rng(0)
    frame = plain_frame(2, 1, 1e3, lags=2)._replace(
        centre=np.array([3.0, -1.0]), scale=np.array([2e3, 5e3]), low=np.array([-500.0])
    )
    frame = frame._replace(tracked=np.array([1]), integral=np.array([[0.3]]))
    controller = Controller(
        Parameters(frame, random_weights(frame, 0, rng)), Roles(("x", "y"), ("u",), track=("y",))
    )
    x, y, target = (observations := rng.normal(size=(6, 3))).T
    u, printed = (
        actions_for(controller, observations)[:, 0],
        described_gains(controller)["gains"]["u"],
    )
    terms = {
        "x": x[5],
        "y": y[5],
        "(target_y - y)": (target - y)[5],
        "sum(target_y - y)": (target - y)[:5].sum(),
    }
    terms |= {
        f"{k}[-{lag}]": v[5 - lag] for k, v in {"x": x, "y": y, "u": u}.items() for lag in (1, 2)
    }
    assert printed["bias"] + sum(printed["gain"][k] * v for k, v in terms.items()) == pytest.approx(
        u[5]
    )

from itertools import islice

import cma
import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopfit import Controller
from loopfit.controller.pipeline import Parameters
from loopfit.methods.gradient.backprop import backpropagate
from loopfit.methods.search.cma import CMAES
from loopfit.methods.search.evolve import evolve
from loopfit.methods.search.forms import Weighted
from loopfit.methods.weights import flatten, narrow, unflatten, widen, zero
from loopfit.plants import LinearQuadratic
from loopfit.rollout import Objective
from tests.helpers import plain_frame, random_controller, usual_readings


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

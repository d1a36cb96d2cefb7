"""Each estimator beside the exact gradient of a linear-quadratic plant."""

import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

from loopfit.controller.pipeline import Layer, Parameters, Weights
from loopfit.methods.gradient import curvature, likelihood, pwis
from loopfit.methods.gradient.actor_critic import DPG, TD3
from loopfit.methods.gradient.climb import Climb
from loopfit.methods.gradient.replay import Replay
from loopfit.methods.simulator import Rows, Simulator
from loopfit.plants import LinearQuadratic
from loopfit.plants.episodes import PlantEpisodes
from loopfit.plants.wiring import Wiring
from tests.helpers import plain_frame

A, GAIN = np.array([[0.9, 0.3], [-0.2, 0.8]]), np.array([[0.2, 0.0], [0.1, 0.1]])
DISCOUNT, STEPS, NOISE, LIMIT = 0.6, 20, 0.7, 20.0
FRAME, SPREAD = plain_frame(2, 2, LIMIT), NOISE / LIMIT
# With B = I, noise on the action is noise on the state. Its effort does not depend on the gain.
EXACT = LinearQuadratic(A, np.eye(2), np.eye(2), 0.1 * np.eye(2), NOISE).gradient(GAIN, DISCOUNT)


def law(gain):
    return Parameters(FRAME, Weights((), Layer(-gain.T / LIMIT, np.zeros(2))))


def by_gain(slope):
    return -np.asarray(slope.output.weight).T / LIMIT


def play(gain, episodes):
    plant = LinearQuadratic(A, np.eye(2), np.eye(2), 0.1 * np.eye(2), limit=LIMIT)
    simulator = Simulator(PlantEpisodes(plant), Wiring((0, 1), (), (0, 1)), STEPS)
    simulator.limit = episodes * STEPS
    noise = SPREAD * np.random.default_rng(0).standard_normal((episodes, STEPS, 2))
    return simulator.play(law(gain), np.arange(episodes), noise), noise


@pytest.fixture(scope="module")
def played():
    return play(GAIN, 40_000)


def steps_of(played, estimator="gpomdp"):
    return Climb(estimator, "sgd", 1.0, SPREAD, DISCOUNT).steps(law(GAIN), *played)


@pytest.mark.parametrize("estimator", likelihood.ESTIMATORS)
def test_the_estimate_is_the_exact_gradient(played, estimator):
    found = by_gain(likelihood.gradient(*law(GAIN), steps_of(played, estimator), SPREAD))
    assert np.linalg.norm(found - EXACT) < 0.08 * np.linalg.norm(EXACT)


def test_the_baseline_leaves_a_batch_of_two_unbiased():
    rewards = np.array([[1.0, 2.0], [5.0, 3.0]])
    np.testing.assert_allclose(likelihood.gpomdp(rewards, 0.5), [[-4.5, -0.5], [4.5, 0.5]])
    np.testing.assert_allclose(likelihood.reinforce(rewards, 0.5), [[-4.5, -4.5], [4.5, 4.5]])


@pytest.mark.parametrize("rule", ["natural", "gauss_newton"])
def test_curved_steps_solve_their_equations(played, rule):
    steps = jax.tree.map(lambda array: jax.numpy.asarray(array[:500]), steps_of(played))
    inputs = np.c_[steps.signals.reshape(-1, 2), np.ones(500 * STEPS)]
    emphasis = np.abs(steps.credits).ravel() if rule == "gauss_newton" else np.ones(len(inputs))
    matrix = (inputs.T * emphasis) @ inputs + curvature.DAMPING * emphasis.sum() * np.eye(3)
    slope = np.vstack(likelihood.gradient(*law(GAIN), steps, SPREAD).output)
    wanted = np.linalg.solve(matrix / SPREAD**2 / 500, slope)
    found = getattr(curvature, rule)(*law(GAIN), steps, SPREAD)
    np.testing.assert_allclose(found, wanted.ravel(), atol=1e-3 * np.abs(wanted).max())


def test_a_trust_region_goes_uphill_to_its_bound(played):
    steps, (frame, weights) = (
        jax.tree.map(lambda a: jax.numpy.asarray(a[:2000]), steps_of(played)),
        law(GAIN),
    )
    flat, shaped = ravel_pytree(weights)
    move = curvature.trust_region(frame, weights, steps, SPREAD, 0.01)
    assert 0.009 < curvature.divergence(frame, weights, shaped(flat + move), steps, SPREAD) <= 0.01
    assert np.sum(-shaped(move).output.weight.T * EXACT) > 0


def test_importance_sampling_finds_it_from_another_policys_log(monkeypatch):
    monkeypatch.setattr(pwis, "MOST_ROWS", 10**6)
    logged = pwis.paths(FRAME, play(GAIN + 0.04, 40_000)[0].rows, STEPS, DISCOUNT)
    found = by_gain(jax.grad(pwis.estimate, 1)(*law(GAIN), *logged))
    assert np.linalg.norm(found - EXACT) < 0.1 * np.linalg.norm(EXACT)


@pytest.mark.parametrize("method", [TD3, DPG], ids=["td3", "dpg"])
def test_an_actor_critic_nears_the_riccati_law_from_a_log(method):
    plant, rng = LinearQuadratic(A, np.eye(2), np.eye(2), np.eye(2)), np.random.default_rng(0)
    frame, (states, actions) = plain_frame(2, 2, 2.0), rng.uniform(-1.5, 1.5, (2, 4000, 2))
    rewards, zeros = -np.sum(states**2 + actions**2, axis=1), np.zeros(4000, int)
    rows = Rows(states, actions, rewards, states @ A.T + actions, zeros > 0, zeros)
    replay = Replay.empty(frame, 4000, 4000).added(frame, rows)
    agent = method.begin(Parameters(frame, law(0 * GAIN).weights), rng)
    for pace in np.linspace(1, 0, 80):
        agent = method.improve(frame, agent, replay.batches(128, DISCOUNT, 1, rng), rng, None, pace)
    gain = -2 * np.asarray(agent.actor.output.weight).T
    idle, ours, best = (
        plant.value(k, DISCOUNT) for k in (0 * gain, gain, plant.best_gain(DISCOUNT))
    )
    assert (ours - idle) / (best - idle) > 0.85


def test_a_span_of_steps_stops_at_its_episodes_end():
    ages, column = np.array([0, 1, 2, 3, 0, 1]), np.arange(6.0)[:, None]
    rows = Rows(column, 0 * column, 10.0 ** np.arange(6), column + 0.5, np.arange(6) == 3, ages)
    frame = plain_frame(1, 1)
    batch = (
        Replay.empty(frame, 6, 6).added(frame, rows).batches(8, 0.5, 3, np.random.default_rng(0))
    )
    found = np.unique(np.c_[tuple(np.ravel(batch[i]) for i in (0, 2, 3, 4))], axis=0)
    wanted = [
        [0, 31, 0.125, 2.5],
        [1, 310, 0, 3.5],
        [2, 600, 0, 3.5],
        [3, 1000, 0, 3.5],
        [4, 60_000, 0.25, 5.5],
        [5, 100_000, 0.5, 5.5],
    ]
    np.testing.assert_allclose(found, wanted)

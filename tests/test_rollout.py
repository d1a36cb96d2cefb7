import jax
import numpy as np
import pytest

from loopfit.plants import LinearQuadratic, MountainCar
from loopfit.rollout import Objective, rollout
from tests.helpers import linear_law

KEY = jax.random.key(0)


def test_the_objective_and_its_gradient_are_the_exact_ones():
    plant, gain = LinearQuadratic(), np.array([[1.0, 2.0]])
    frame, weights = linear_law(gain, ("a", "b")).parameters
    starts = np.array([[1.0, 0.0], [-0.5, 1.0]])
    objective = Objective(plant, jax.device_put(frame), 0.9 ** np.arange(200), None)
    value, slope = jax.value_and_grad(objective)(weights, starts, KEY)
    assert value == pytest.approx(plant.value(gain, 0.9, starts), rel=1e-4)
    exact = plant.gradient(gain, 0.9, starts)
    np.testing.assert_allclose(-slope.output.weight.T / 10, exact, rtol=1e-3)


def test_no_reward_comes_after_the_end():
    parameters = jax.device_put(linear_law([[0.0, 0.0]], ("a", "b")).parameters)
    run = rollout(MountainCar(), parameters, np.array([0.34, 0.07]), KEY, 5)
    assert run.rewards.tolist() == [0, 100, 0, 0, 0]
    assert run.running.tolist() == [True, True, False, False, False]

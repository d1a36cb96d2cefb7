import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopfit import Controller, InputError
from loopfit.controller import pipeline
from loopfit.controller.pipeline import Layer, Parameters, Weights
from loopfit.roles import Roles
from tests.helpers import linear_law, plain_frame, random_controller, usual_readings


def test_a_linear_law_is_that_law_within_its_limits():
    step = linear_law([[2.0, -1.0]], ("a", "b")).start()
    assert step([1, 0.5]) == pytest.approx([-1.5])
    assert step([-100, 0]).tolist() == [10]
    assert step.status == 0


def test_memory_holds_readings_and_applied_actions():
    # u = 0.5 * (its last value) + (this reading less the last), within +-1.
    weights = Weights((), Layer(np.array([[0.0], [-1.0], [0.5]]), np.zeros(1)))
    parameters = Parameters(plain_frame(1, 1, limit=1.0, lags=1), weights)
    controller = Controller(parameters, Roles(("x",), ("u",)))
    step = controller.start()
    assert [step(x)[0] for x in (7, 10, 10, 10.25)] == [0, 1, 0.5, 0.5]
    assert controller.start()(3)[0] == 0


@given(st.integers(0, 9), st.lists(st.floats(), min_size=9, max_size=9))
def test_any_reading_gives_an_action_within_the_limits(seed, numbers):
    step = random_controller(seed).start()
    for reading in np.reshape(numbers, (3, 3)):
        valve, fan = step(reading)
        assert 2 <= valve <= 12
        assert -1 <= fan <= 1


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_reading_gives_the_safe_action_and_is_forgotten(bad):
    controller = random_controller()
    step, readings = controller.start(), usual_readings(controller, 2)
    step(readings[0])
    assert step([1000, bad, -3]).tolist() == [2, 0]
    assert step.status == 1
    assert np.isfinite(step(readings[1])).all()
    assert step.status == 0


def test_an_angle_wraps():
    controller = random_controller()
    actions = [controller.start()([1000, 1 + 2 * np.pi * turns, -3]) for turns in (0, -3)]
    np.testing.assert_allclose(*actions)


@pytest.mark.parametrize("seed", [0, 1])
def test_jax_and_batches_run_what_numpy_runs(seed):
    controller = random_controller(seed)
    one, many = controller.start(), controller.start(batch=2)
    with jax.enable_x64():
        parameters = jax.device_put(controller.parameters)
        memory = pipeline.fresh_memory(parameters.frame)
        for reading in usual_readings(controller, 6):
            memory, action = jax.jit(pipeline.step)(parameters, memory, reading)
            np.testing.assert_allclose(one(reading), action, atol=1e-10)
            np.testing.assert_allclose(many([reading + 1, reading])[1], action, atol=1e-10)


def test_a_wrong_shape_names_the_columns():
    with pytest.raises(InputError, match="pressure, turn, drift"):
        random_controller().start()([1, 2])


def test_a_controller_cannot_be_changed():
    with pytest.raises(ValueError, match="read-only"):
        random_controller().parameters.weights.output.bias[0] = 1

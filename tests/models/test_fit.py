import jax
import numpy as np
import pytest

import loopfit
from benchmarks.common import pendulum_log
from loopfit import InputError, Log, read_log
from loopfit.envelope import Envelope
from loopfit.jobs.learn.training import Training
from loopfit.models.assemble import assemble
from loopfit.models.endings import fit_endings
from loopfit.models.fit import fit_log
from loopfit.rollout import rollout
from loopfit.task import define_task
from tests.helpers import first_order, first_order_log, linear_law

KEY = jax.random.key(0)


def fitted(log):
    return fit_log(log, np.random.default_rng(0))


def plant_of(log):
    fit = fitted(log)
    task = define_task(log, fit.settling)
    return jax.device_put(assemble(fit, task, Envelope.of(log), np.random.default_rng(0))[0])


def pole_and_gain(fit):
    (a, b), units = fit.slopes, fit.coordinates
    return a.item(), (b * units.scale / units.drive_scale).item()


def test_a_linear_plant_is_found_exactly():
    fit = fitted(first_order_log())
    assert (fit.dynamics.family, fit.doubts) == ("linear", ())
    assert pole_and_gain(fit) == pytest.approx((0.9, 0.1))
    assert fit.settling == pytest.approx(-4 / np.log(0.9))


@pytest.mark.parametrize(("pole", "gain"), [(0.9, 0.0), (1.05, 3.0)], ids=["open", "closed"])
def test_sensor_noise_does_not_bias_the_fit(pole, gain):
    log = first_order_log(rows=2000, reach=2.0, noise=0.15, pole=pole, gain=gain)
    plain = np.linalg.lstsq(np.c_[log.states, log.actions], log.next_states)[0]
    assert abs(plain[0, 0] - pole) > 0.08
    fit = fitted(log)
    assert pole_and_gain(fit) == pytest.approx((pole, 0.1), abs=0.01)
    process, sensor = fit.dynamics.best.noise[:, 0] * fit.coordinates.scale
    assert sensor == pytest.approx(0.15, rel=0.1)
    assert process < 0.03
    assert not fit.doubts


def test_the_pendulums_model_is_a_plant_that_follows_the_true_one():
    model = plant_of(pendulum_log(loopfit.record("pendulum", 1000).columns))
    fresh = pendulum_log(loopfit.record("pendulum", 60, seed=9).columns)
    state = model.start(jax.device_put(model.coordinates.encode(fresh.states[0])), 0)
    step = jax.jit(lambda state, action: model.step(state, action, KEY))
    for t in range(30):
        state, reward, _ = step(state, fresh.actions[t])
        assert reward == pytest.approx(fresh.rewards[t], abs=0.05)
    np.testing.assert_allclose(model.observe(state, KEY), fresh.next_states[29], atol=0.02)
    assert model.observe(model.reset(KEY), KEY).shape == (3,)


def test_a_runaway_is_charged_and_not_clipped():
    log = first_order_log(reach=2.0, pole=1.05, gain=3.0)
    idle = jax.device_put(linear_law([[0.0]]).parameters)
    model = plant_of(log)
    run = rollout(model, idle, model.start(jax.numpy.ones(1), 0), KEY, 200)
    assert run.states.stopped[-1]
    assert run.rewards[-1] == run.rewards.min() < 20 * log.rewards.min()


def test_the_region_is_of_states_and_actions_together():
    log = first_order_log(rows=1000, reach=0.4, gain=8.0, noise=0.2)
    fit = fit_log(log, np.random.default_rng(0), history=False)
    states, actions = np.array([[0.4], [0.4], [9.0]]), np.array([[-3.2], [3.2], [0.0]])
    inputs = fit.coordinates.inputs(fit.coordinates.encode(states), actions)
    assert fit.region.locate(inputs)[0].tolist() == [False, True, True]


def test_endings_are_learned_from_marks():
    points = np.random.default_rng(0).uniform(-1, 1, (2, 600, 2))
    ended = (np.abs(points[..., 0]) > 0.8) | (points[..., 1] > 0.9)
    assert np.mean(fit_endings(points[0], ended[0]).contain(points[1]) == ended[1]) > 0.98


@pytest.mark.parametrize(
    ("actions", "cause"),
    [
        (lambda x: 0 * x + 5, "always 5.*cannot show its effect"),
        (lambda x: 1 - 2 * x, "function of the state.*Record again"),
        (lambda x: np.clip(-3 * x, -2, 2), "function of the state"),
        (lambda x: x**3, "function of the state"),
    ],
)
def test_a_log_that_cannot_show_the_actions_effect(actions, cause):
    x = first_order()["x"]
    with pytest.raises(InputError, match=cause):
        fitted(Log.from_arrays(x, actions(x), "-c1^2"))


@pytest.mark.parametrize(
    ("states", "cause"),
    [
        (np.arange(3), "too few"),
        (np.ones((200, 70)), "too many"),
        (1e9 + np.arange(50), "precision"),
    ],
)
def test_limits(states, cause):
    with pytest.raises(InputError, match=cause):
        fitted(Log.from_arrays(states, np.sin(np.arange(len(states))), "-c1^2"))


def test_without_history_a_hidden_state_is_a_doubt():
    columns = loopfit.record("linear-quadratic", 500).columns
    log = read_log(columns, state="x1", action="u1", reward="-x1^2")
    fit = fit_log(log, np.random.default_rng(0), history=False)
    assert "hidden state" in fit.doubts[0]


def test_training_starts_where_the_rig_rests():
    log = pendulum_log(loopfit.record("pendulum", 1000).columns)
    fit, rng, envelope = fitted(log), np.random.default_rng(0), Envelope.of(log)
    task = define_task(log, fit.settling)
    training = Training.of(fit, task, assemble(fit, task, envelope, rng)[0], envelope, 0, rng)
    starts = fit.coordinates.decode(training.model.starts)
    assert np.mean(np.abs(starts - [-1, 0, 0]).max(axis=1) < 0.01) > 0.01

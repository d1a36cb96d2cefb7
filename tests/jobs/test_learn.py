import numpy as np
import pytest

import loopfit
from benchmarks import common
from benchmarks.short_logs import from_hanging
from loopfit import InputError, learn, read_log
from loopfit.jobs.demo import demo
from loopfit.plants import LinearQuadratic
from tests.helpers import first_order, first_order_log


def test_it_matches_the_riccati_controller_and_knows_its_return():
    plant, columns = LinearQuadratic(), loopfit.record("linear-quadratic", 600).columns
    log = read_log(columns, state="x1,x2", action="u1", reward="reward")
    starts = np.array([[1.0, 0.0], [-0.5, 1.0]])
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    result = learn(log, discount=0.9, starts=starts)
    np.testing.assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002
    step, states, truth = result.controller.start(2), starts, 0.0
    for t in range(200):
        pushes = step(states)
        truth -= 0.9**t * (np.sum(states**2) + 0.1 * np.sum(pushes**2)) / 2
        states = states @ plant.a.T + pushes @ plant.b.T
    assert truth == pytest.approx(plant.value(plant.best_gain(0.9), 0.9, starts), rel=0.02)
    assert result.estimate.value == pytest.approx(truth, rel=0.01)
    assert result.estimate.trusted
    assert result.improves is None  # the log began elsewhere
    assert {each.candidate.method for each in result.candidates} == {"nopg", "cma-es", "backprop"}


def test_whole_number_commands_are_continuous():
    heater = np.repeat(np.random.default_rng(0).choice([0, 30, 70, 100], 60), 5)
    x = [0.0]
    for percent in heater[:-1]:
        x.append(0.9 * x[-1] + 0.1 * percent)
    log = read_log({"x": x, "u": heater}, state="x", action="u", reward="-(x-42.5)^2 - (u-42.5)^2")
    step = learn(log, method="backprop").controller.start()
    assert step([42.5])[0] == pytest.approx(42.5, abs=0.5)


def test_crashing_does_not_pay():
    columns = first_order(600, reach=3.0)
    columns["episode"] = np.cumsum(np.append(0, np.abs(columns["x"][:-1]) > 1.2))
    log = read_log(columns, state="x", action="u", reward="-1 - 0.01*u^2", fail="abs(x) > 1.2")
    result = learn(log, method="backprop", horizon=100, limits={"u": (-2, 2.5)})
    assert result.estimate.value == pytest.approx(-100, abs=1)
    assert result.controller.limits == {"u": (-2, 2.5)}


def test_a_pendulum_only_ever_dropped_from_the_top_swings_up():
    log = common.pendulum_log(
        loopfit.record("pendulum", 400, seed=5).columns, common.PENDULUM_REWARD
    )
    assert np.all(log.states[log.first, 0] > 0.7)
    assert common.pendulum_return(learn(log).controller) > -250


@pytest.mark.parametrize("method", ["nopg", "nopg-s"])
def test_nopg_alone_learns_from_loose_transitions(method):
    order = np.random.default_rng(0).permutation(800)
    log = common.pendulum_log(
        {name: cells[order] for name, cells in common.pendulum_grid().items()}
    )
    assert from_hanging(learn(log, method=method).controller) > -450


def test_exactly_the_updates_asked_for():
    # Adam's first step moves each weight by its rate, from an output layer of zeros.
    result = learn(first_order_log(), method="nopg", bandwidth=0.3, updates=1)
    assert len(result.candidates) == 1
    np.testing.assert_allclose(abs(result.controller.parameters.weights.output.bias), 0.01, 1e-3)


def test_the_demo_balances_the_pole():
    learned, truth = demo()
    assert not truth.terminated.any()
    assert learned.estimate.value == pytest.approx(truth.estimate.value, rel=0.01)


def test_nopg_learns_from_two_human_runs(data):
    rows = np.genfromtxt(data / "real/mountain_car_human.csv", delimiter=",", names=True)
    columns = {name: rows[name][rows["episode"] < 2] for name in rows.dtype.names}
    log = read_log(columns, state="position,velocity", action="force", reward="reward")
    result = learn(log, method="nopg")
    assert result.estimate.trusted  # where a car goes after the flag is no divergence
    truth = loopfit.evaluate(result.controller, plant="MountainCarContinuous-v0", episodes=20)
    assert truth.estimate.value > 80


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "cmaes"}, "Did you mean 'cma-es'"),
        ({"bandwidth": 0.1}, "Add --method nopg"),
        ({"method": "nopg", "bandwidth": 0}, "--bandwidth"),
        ({"method": "nopg", "updates": 0}, "--updates"),
        ({"seed": -1}, "--seed"),
        ({"starts": [[1, 2]]}, "Each start"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(InputError, match=cause):
        learn(first_order_log(), **options)


@pytest.mark.parametrize("method", ["auto", "qrc"])
def test_a_discrete_action_takes_only_its_logged_values(method):
    heater = np.repeat(np.random.default_rng(0).choice([0, 30, 100], 300), 3)
    x = np.convolve(heater, np.append(0, 0.1 * 0.9 ** np.arange(900)))[:900]
    log = read_log({"x": x, "u": heater}, state="x", action="u", reward="-(x - 50)^2")
    result = learn(log, discrete="u", method=method)
    actions = result.controller.start(61)(np.arange(20.0, 81)[:, None])[:, 0]
    assert set(actions) <= {0, 30, 100}
    assert (actions[0], actions[-1]) == (100, 0)
    assert result.estimate.value > result.log_return / 5


@pytest.mark.parametrize(("method", "updates"), [("pwis", 200), ("ddpg", 1000)])
def test_nopgs_rivals_learn_from_a_log(method, updates):
    columns = first_order(600) | {"episode": np.arange(600) // 10}
    log = read_log(columns, state="x", action="u", reward="-x^2")
    result = learn(log, method=method, updates=updates, form="linear")
    assert len(result.candidates) == 3
    assert result.as_dict()["gains"]["u"]["gain"]["x"] < -0.5

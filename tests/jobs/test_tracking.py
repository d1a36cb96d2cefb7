"""From a rig's log to a loop that follows setpoints."""

import numpy as np
import pytest

import loopfit
from benchmarks import throttle
from loopfit import InputError, learn, read_log
from loopfit.plants import Throttle
from tests.helpers import first_order
from tests.runtimes import InC, InOnnx, closed_loop_gap


def run(controller, setpoints, gain=1.0, load=0.0, delay=0):
    """The readings and actions of x' = 0.9x + 0.1u under the controller."""
    step, states, actions = controller.start(), [0.0], [0.0] * delay
    for setpoint in setpoints:
        actions.append(step([states[-1], setpoint])[0])
        states.append(0.9 * states[-1] + 0.1 * (gain * actions[-1 - delay] + load))
    return np.array(states[:-1]), np.array(actions[delay:])


@pytest.fixture(scope="module")
def lag():
    log = read_log(first_order(600), state="x", action="u", track="x")
    return learn(log, limits={"u": (-8, 8)}, setpoints={"x": (-2, 2)})


@pytest.fixture(scope="module")
def valve():
    return throttle.learn_valve(7)


@pytest.mark.parametrize(("gain", "load"), [(1, 0), (0.6, 0), (1.3, -4), (1, 5)])
def test_no_steady_error_under_a_gain_or_load_that_the_log_never_showed(lag, gain, load):
    states, _ = run(lag.controller, [1.5] * 600, gain, load)
    assert np.abs(states[-50:] - 1.5).max() < 1e-3


def test_a_setpoint_out_of_reach_winds_nothing_up(lag):
    brief, long = (run(lag.controller, [20] * steps + [0] * 60)[0][-60:] for steps in (100, 3000))
    np.testing.assert_allclose(long, brief, atol=0.01)
    assert np.abs(long[-20:]).max() < 0.2


def test_the_printed_response_and_margins_are_the_plants(lag):
    (response,) = lag.responses
    setpoints = [response.start] * 300 + [response.end] * 300
    size = response.end - response.start

    def errors(**changes):
        return (run(lag.controller, setpoints, **changes)[0][300:] - response.end) / size

    assert np.flatnonzero(np.abs(errors()) > 0.05)[-1] + 1 == response.settling
    assert max(errors().max(), 0) * size == pytest.approx(response.overshoot, abs=1e-3)
    for changes in ({"gain": response.gain[1]}, {"delay": int(response.delay)}):
        assert np.abs(errors(**changes)[-50:]).max() <= 0.05
    assert np.abs(errors(delay=2 * int(response.delay) + 2)[-50:]).max() > 0.05


def test_taking_over_makes_no_bump(lag):
    step = lag.controller.start(action=[4.0])  # which holds x at 1 against a load
    assert [step([1.0, 1.0])[0] for _ in range(30)] == pytest.approx([4.0] * 30)
    assert lag.controller.start(action=[4.0])([1.0, -2.0]).tolist() == [4.0]


def test_a_rate_and_a_bound_are_kept():
    log = read_log(first_order(600), state="x", action="u", reward="-(x - 3)^2")
    result = learn(log, rate={"u": 0.5}, keep={"x": (-np.inf, 2)}, method="backprop")
    step, x, last = result.controller.start(), 0.0, 0.0
    for _ in range(200):
        (action,) = step([x])
        assert abs(action - last) <= 0.5 + 1e-12
        x, last = 0.9 * x + 0.1 * action, action
        assert x <= 2
    assert x > 1.7


def test_a_slow_rate_and_dead_time_leave_no_chatter_and_no_error():
    rng = np.random.default_rng(0)
    u = np.repeat(rng.uniform(-8, 8, 150), 10)
    x = np.convolve(u, np.r_[np.zeros(6), 0.1 * 0.9 ** np.arange(200)])[:1500]
    log = read_log(
        {"x": x + 0.01 * rng.normal(size=1500), "u": u}, state="x", action="u", track="x"
    )
    result = learn(log, rate={"u": 0.3})
    assert result.candidates[0].flaws == []
    for changes in ({"load": 3, "delay": 5}, {"gain": 1.3, "delay": 5}, {"delay": 6}):
        states, actions = run(result.controller, [2.0] * 1500, **changes)
        assert np.abs(states[-100:] - 2).max() < 1e-3
        assert np.ptp(actions[-100:]) < 1e-2


def test_a_breach_that_cannot_be_avoided_is_reported():
    log = read_log(first_order(), state="x", action="u", reward="-x^2")
    options = {"limits": {"u": (2, 4)}, "keep": {"x": (-1, 1)}, "method": "backprop"}
    assert any("predicted to breach" in warning for warning in learn(log, **options).warnings)


def test_a_measured_disturbance_is_answered_before_it_is_felt():
    rng = np.random.default_rng(0)
    u, d = np.repeat(rng.uniform(-8, 8, 200), 3), np.repeat(rng.uniform(-3, 3, 30), 20)
    x = np.convolve(u + d, np.append(0, 0.1 * 0.9 ** np.arange(600)))[:600]
    log = read_log({"x": x, "u": u, "d": d}, state="x", action="u", disturbance="d", reward="-x^2")
    controller = learn(log, method="backprop").controller
    assert controller.roles.observation == ("x", "d")
    assert controller.start()([0, 2])[0] == pytest.approx(-2, abs=0.2)


def test_a_slower_controller_holds_its_actions_on_the_plant():
    columns = loopfit.record("linear-quadratic", 1500).columns
    log = read_log(columns, state="x1,x2", action="u1", reward="-x1^2 - x2^2 - 0.1*u1^2")
    period = 3 * (log.period or 1)
    controller = learn(log, period=period, method="backprop").controller
    pushes = loopfit.record("linear-quadratic", 99, controller).columns["u1"].reshape(-1, 3)
    assert np.all(pushes == pushes[:, :1])
    assert np.abs(pushes[-1]).max() < 0.2 * np.abs(pushes).max()


def test_nopg_refuses_what_it_cannot_do():
    with pytest.raises(InputError, match="takes no --track"):
        learn(read_log(first_order(), state="x", action="u", track="x"), method="nopg")


def test_the_valve_from_its_angle_alone(valve):
    loop = throttle.learned_loop(valve.controller)
    assert valve.fit.delay == 1
    assert throttle.errors(loop, Throttle()).mean() < 0.55
    assert throttle.worst_late_error(loop) < 0.5


@pytest.mark.parametrize("runtime", [InC, InOnnx])
def test_the_exported_valve_over_a_closed_loop_run(valve, runtime, tmp_path):
    exported = runtime(valve.controller, tmp_path)
    assert closed_loop_gap(valve.controller, exported, Throttle(), 2000) < 1e-5


def test_a_pid_is_among_the_candidates_and_follows_its_setpoint(lag):
    (pid,) = (each.candidate for each in lag.candidates if each.candidate.name.startswith("PID"))
    controller = loopfit.Controller(pid.parameters, lag.controller.roles)
    assert np.abs(run(controller, [1.5] * 200, load=2)[0][-20:] - 1.5).max() < 1e-3

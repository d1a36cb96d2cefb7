import itertools
from dataclasses import replace

import gymnasium
import numpy as np
import pytest

import loopfit
from loopfit import InputError, Log, evaluate, read_log
from loopfit.methods.value.verdict import verdict
from loopfit.plants import LinearQuadratic
from tests.helpers import first_order, first_order_log, linear_law

PLANT_FILE = """
import gymnasium
from neighbour import NAME

def make():
    return gymnasium.make(NAME)

def broken():
    return 1 / 0

def blows_up():
    return gymnasium.wrappers.TransformReward(make(), lambda reward: float("nan"))
"""


def test_the_estimate_is_the_closed_form():
    estimate = evaluate(linear_law(1.0), first_order_log(), discount=0.95, starts=[[1]]).estimate
    assert estimate.value == pytest.approx(-2.551, abs=0.001)
    assert estimate.low < -2.551 < estimate.high
    assert estimate.trusted


def test_a_start_outside_the_log_is_not_trusted():
    log = first_order_log(reach=0.1)
    estimate = evaluate(linear_law(1.0), log, discount=0.95, starts=[[1]]).estimate
    assert not estimate.trusted
    assert "no data" in estimate.doubts[0]


def test_a_recordings_end_is_no_failure():
    x, u = np.random.default_rng(0).normal(size=(2, 15))
    after, episode = 0.9 * x + 0.1 * u, np.arange(15) // 5
    names = {"state": "x", "action": "u"}
    log = Log.from_arrays(x, u, -np.ones(15), next_observations=after, episode=episode, **names)
    result = evaluate(linear_law(1.0), log, discount=0.9)
    assert result.as_dict()["transitions"] == 15
    assert result.estimate.value == pytest.approx(-10)


def test_a_runaway_controller_gets_a_bad_untrusted_estimate():
    log = first_order_log(reach=2.0, pole=1.05, gain=3.0, noise=0.02)
    result = evaluate(linear_law(0.1), log, horizon=200)
    assert not result.estimate.trusted
    assert result.estimate.high < 50 * result.log_return
    assert any("diverges" in doubt for doubt in result.estimate.doubts)
    assert "no improvement" in result.warnings[-1]


def test_on_a_plant_the_interval_holds_the_exact_value():
    gain = np.array([[1.0, 2.0]])
    controller = linear_law(gain[:, ::-1], ("x2", "x1"), ("u1",))  # matched by name
    estimate = evaluate(controller, plant="linear-quadratic", episodes=3000, discount=0.9).estimate
    exact = LinearQuadratic().value(gain, 0.9)
    assert 1.08 * exact < estimate.low < exact < estimate.high < 0.92 * exact


def test_gymnasium_returns_are_those_of_a_plain_loop(here):
    controller = linear_law([[0.0, 5.0, 1.0]], ("a", "b", "c"), limit=2.0)
    env, step, totals = gymnasium.make("Pendulum-v1"), controller.start(), [0.0] * 3
    for i in range(3):
        reading, _ = env.reset(seed=7 + i)
        for _ in range(200):
            reading, reward, *_ = env.step(np.float32(step(reading)))
            totals[i] += reward
    (here / "rig.py").write_text(PLANT_FILE)
    (here / "neighbour.py").write_text("NAME = 'Pendulum-v1'")
    for plant in ("Pendulum-v1", "rig.py:make", env):
        assert evaluate(controller, plant=plant, episodes=3, seed=7).returns == pytest.approx(
            totals
        )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "either --log or --plant"),
        ({"plant": "pendulm"}, "Did you mean 'pendulum'"),
        ({"plant": "cartpole"}, "3 state column.*has 4"),
        ({"plant": "pendulum", "episodes": 0}, "--episodes"),
        ({"plant": "absent.py:make"}, "no file"),
        ({"plant": "rig.py:absent"}, "no function"),
        ({"plant": "rig.py:broken"}, "ZeroDivisionError.*line 9"),
        ({"plant": "rig.py:blows_up"}, "not finite at step 1"),
        ({"log": first_order_log()}, "Read the log with those columns"),
    ],
)
def test_refusals(here, options, cause):
    (here / "rig.py").write_text(PLANT_FILE)
    (here / "neighbour.py").write_text("NAME = 'Pendulum-v1'")
    with pytest.raises(InputError, match=cause):
        loopfit.evaluate(linear_law([[0.0, 0.0, 0.0]], ("a", "b", "c")), **options)


@pytest.mark.parametrize("task", [{"discount": 0.95}, {"horizon": 4}, {"horizon": 3000}])
@pytest.mark.parametrize("reward", ["-x^2", "reward"])
def test_all_three_estimates_are_near_the_closed_form(task, reward):
    columns = first_order(2000)
    log = read_log(columns | {"reward": -(columns["x"] ** 2)}, state="x", action="u", reward=reward)
    ratio = 0.64 * task.get("discount", 1)
    exact = -9 * (1 - ratio ** task.get("horizon", 999)) / (1 - ratio)
    result = evaluate(linear_law(1.0), log, starts=[[3]], **task)
    assert result.estimate.trusted
    assert result.estimate.value == pytest.approx(exact, rel=0.01)
    assert list(result.as_dict()["estimates"].values()) == pytest.approx([exact] * 3, rel=0.01)


def test_the_transitions_outvote_a_wrong_model():
    result = evaluate(
        linear_law(1.0), first_order_log(rows=2000, pole=0.5), starts=[[1]], horizon=10
    )
    assert result.estimate.trusted
    slower = replace(result.fit, log=first_order_log(rows=2000, reach=3.0))
    (*_, doubt) = verdict(replace(result.judge, fit=slower), result.law).estimate.doubts
    assert "far from the model's" in doubt


class Integrating:
    total = 0.0

    def __call__(self, observation):
        self.total += observation[0]
        return -observation[0] - 0.2 * self.total


def test_a_users_own_controllers_and_their_difference():
    x, pi, exact = 1.0, Integrating(), 0.0
    for _ in range(50):
        exact, x = exact - x**2, 0.9 * x + 0.1 * pi([x])
    task = {"horizon": 50, "starts": [[1]]}
    result = evaluate(Integrating, first_order_log(), against=lambda x: -0.2 * x[0], **task)
    assert result.estimate.value == pytest.approx(exact, rel=1e-3)
    assert result.comparison.other.value == pytest.approx(-1 / 0.2256, rel=1e-3)
    assert result.comparison.difference.low < exact + 1 / 0.2256 < result.comparison.difference.high
    assert result.comparison.better is True
    assert (
        evaluate(linear_law(1.0), first_order_log(), against=lambda x: -x, **task).comparison.better
        is None
    )


def test_on_a_plant_two_controllers_meet_the_same_episodes():
    law = linear_law([[1.0, 2.0]], ("x1", "x2"), ("u1",))
    same = evaluate(law, plant="linear-quadratic", against=lambda x: -x[0] - 2 * x[1], episodes=9)
    assert same.comparison.difference.high == pytest.approx(0, abs=1e-4)
    assert evaluate(lambda x: 0, plant="linear-quadratic", against=law).comparison.better is False


@pytest.mark.parametrize(
    ("controller", "cause"),
    [
        (lambda x: np.nan, r"gave nan for the observation \[1"),
        (lambda x: [1, 2], r"gave \[1, 2\] for the observation"),
        (lambda x: x[5], "IndexError"),
        (lambda x, calls=itertools.count(): next(calls), "keeps state"),  # noqa: B008
        ("pid.py", "pid.py:NAME"),
    ],
)
def test_a_users_controller_that_goes_wrong(controller, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(controller, first_order_log(), starts=[[1.001]])


def test_state_in_a_class_attribute_is_refused():
    class Shared:
        totals = [0.0]  # noqa: RUF012

        def __call__(self, observation):
            self.totals[0] += observation[0]
            return -self.totals[0]

    with pytest.raises(InputError, match="keeps state"):
        evaluate(Shared, first_order_log(), starts=[[1]])


def sweep(count, pushed=0.0):
    """Episodes of x' = 0.9x + 0.1(u + d) from ever further out, where d is `pushed` times x0."""
    rng, rows = np.random.default_rng(0), []
    for episode, x in enumerate(firsts := np.linspace(0.01, 2, count) * (-1) ** np.arange(count)):
        for u in rng.uniform(-6, 6, 11):
            rows.append((episode, x, u, pushed * firsts[episode]))
            x = 0.9 * x + 0.1 * (u + rows[-1][-1])
    return dict(zip(("episode", "x", "u", "d"), np.transpose(rows), strict=True)), firsts


@pytest.mark.parametrize("count", [200, 450])
def test_every_start_counts_or_the_interval_allows_for_it(count):
    columns, firsts = sweep(count)
    log = read_log(columns, state="x", action="u", reward="-x^2")
    estimate = evaluate(lambda x: -x, log).estimate
    exact = -np.mean(firsts**2) * (1 - 0.64**10) / 0.36
    assert 1.15 * exact < estimate.low < exact < estimate.high < 0.85 * exact


def test_a_start_meets_its_own_disturbance():
    columns, firsts = sweep(40, pushed=2.0)
    log = read_log(columns, state="x", action="u", disturbance="d", reward="-x^2")
    # u = -x and d = 2 x0 hold x at x0.
    estimate = evaluate(lambda seen: -seen[0], log).estimate
    assert estimate.value == pytest.approx(-10 * np.mean(firsts**2), rel=0.01)

import json
import sys
from pathlib import Path

import numpy as np
import pytest

import loopfit
from benchmarks import experts
from loopfit import InputError, Stopped, imitate, read_log
from loopfit.cli.main import main
from loopfit.jobs.imitate import adversarial
from loopfit.methods.weights import flatten
from loopfit.plants import LinearQuadratic
from loopfit.studies.problems import two_masses
from tests.environments import Tank, interrupt
from tests.helpers import actions_for, first_order, linear_law, write_csv

MASS = LinearQuadratic()
LQR = linear_law(MASS.best_gain(1), ("x1", "x2"), ("u1",))


def weights(result):
    return flatten(result.controller.parameters.weights)


def mean_return(controller, plant, **options):
    return loopfit.evaluate(controller, plant=plant, episodes=20, **options).estimate.value


def filling(level):
    return np.clip(1 + 4 * (1 - level[0]), -5, 5)


def columns_of(states, actions):
    return {"x": states, "u": actions, "episode": np.arange(len(states)) // 50}


def wandering(seed=0):
    return np.cumsum(np.random.default_rng(seed).normal(size=600)) / 10


def test_a_linear_expert_is_cloned_exactly_and_within_its_limits():
    log = read_log(columns_of(x := wandering(), np.clip(3 - 2 * x, 0, 5)), state="x", action="u")
    result = imitate(log, limits={"u": (0, 5)})
    assert result.as_dict()["gains"]["u"] == {
        "gain": {"x": pytest.approx(-2)},
        "bias": pytest.approx(3),
    }
    assert result.errors["u"].rms < 1e-6
    assert result.controller.history == 0


def test_the_error_is_of_rows_that_were_not_fitted():
    rng = np.random.default_rng(0)
    result = imitate(
        read_log(columns_of(*rng.normal(size=(2, 300))), state="x", action="u"), form="network"
    )
    assert result.errors["u"].share > 0.85
    assert "explain little" in result.warnings[0]


def test_discrete_choices_are_not_averaged():
    x = np.random.default_rng(0).uniform(-1, 1, 600)
    log = read_log(
        columns_of(x, np.select([x < -0.3, x < 0.3], [7.0, 0.0], 2.0)), state="x", action="u"
    )
    result = imitate(log, discrete="u")
    assert result.errors["u"].share < 0.05
    assert actions_for(result.controller, [[-0.7], [0.0], [0.7]]).ravel().tolist() == [7, 0, 2]


def test_history_finds_a_derivative_and_never_the_clones_own_action():
    x = wandering()
    log = read_log(
        columns_of(x, -x - 8 * np.diff(x, prepend=x[0]) * (np.arange(600) % 50 > 0)),
        state="x",
        action="u",
    )
    result = imitate(log)
    assert result.controller.history == 1
    assert result.errors["u"].share < 1e-3
    frame = result.controller.parameters.frame
    assert not frame.blend[-1].any()
    held = first_order(600)  # its action is held, so the last move of x betrays it
    assert imitate(read_log(held, state="x", action="u"), form="linear").controller.history == 0


@pytest.fixture(scope="module")
def masses():
    problem = two_masses()

    def run(**options):
        result = imitate(
            plant=problem.plant,
            expert=problem.expert,
            state=problem.state,
            form="linear",
            **options,
        )
        gains = result.as_dict()["gains"]["u1"]["gain"]
        return result, problem.cost(np.r_[0, 0, [*gains.values()]])

    return run


def test_the_last_policy_is_safe_where_plain_daggers_is_not(masses):
    (result, cost), (_, plain) = masses(pick="last"), masses(stabiliser="none")
    assert cost < 3 < 30 < plain
    assert result.before.radius == pytest.approx(5.457, rel=0.25)
    assert result.after.theta < result.before.theta / 2
    assert result.queries <= 6000


@pytest.mark.parametrize(
    "options",
    [{"stabiliser": "step"}, {"stabiliser": "regulariser"}, {"stabiliser": "none", "pick": "best"}],
)
def test_the_other_remedies_hold_too(masses, options):
    assert masses(**options)[1] < 6


def test_a_log_that_is_not_the_experts_does_not_anchor_it(own_log):
    result = imitate(own_log, plant=MASS, expert=LQR, queries=400, steps=2000, form="linear")
    assert "not the expert's" in result.warnings[0]
    assert mean_return(result.controller, MASS) == pytest.approx(mean_return(LQR, MASS), rel=0.01)


def test_theta_is_not_given_for_a_plant_that_ignores_its_seed():
    env, rng = Tank(), np.random.default_rng(0)
    env.reset = lambda seed, reset=env.reset: reset(rng.integers(99))
    result = imitate(plant=env, expert=filling, queries=600, horizon=10, form="linear")
    assert result.before is None
    assert "does not repeat" in result.theta_basis


def test_a_swing_up_is_learned_from_few_queries():
    result = imitate(plant="Pendulum-v1", expert=experts.pendulum_expert, queries=1000, seed=2)
    ours, theirs = (
        mean_return(c, "Pendulum-v1") for c in (result.controller, experts.pendulum_expert)
    )
    assert ours > 1.1 * theirs


@pytest.mark.parametrize("method", ["dagger", "aggrevate"])
@pytest.mark.parametrize("remembers", [False, True])
def test_steps_and_queries_are_counted_and_within_their_budgets(method, remembers):
    asked = []

    def expert(level):
        asked.append(level)
        return filling(level)

    class Remembering:
        def __call__(self, level):
            return expert(level)

    options = {"steps": 3000, "queries": 2000, "horizon": 12, "method": method, "form": "linear"}
    result = imitate(plant=(env := Tank()), expert=Remembering if remembers else expert, **options)
    assert result.steps == env.steps <= 3000
    assert result.queries == len(asked) <= 2000
    assert len(result.rounds) > 3
    assert mean_return(result.controller, Tank(), horizon=12) > 1.02 * mean_return(
        filling, Tank(), horizon=12
    )


@pytest.mark.parametrize("valued", [False, True])
def test_aggrevate_improves_on_a_poor_expert_as_policy_iteration_does(valued):
    plant, gain = LinearQuadratic(*np.reshape([0.9, 1, 1, 1], (4, 1, 1))), 0.4
    worth = (1 + gain**2) / (1 - (0.9 - gain) ** 2)

    def expert(state):
        return -gain * state

    if valued:
        expert.value = lambda state: -worth * state[0] ** 2
    options = {"method": "aggrevate", "stabiliser": "none", "horizon": 30, "form": "linear"}
    result = imitate(plant=plant, expert=expert, steps=5000, **options)
    found, improved = -result.as_dict()["gains"]["u1"]["gain"]["x1"], 0.9 * worth / (1 + worth)
    assert gain + 0.03 < found < improved + 0.01


@pytest.mark.parametrize("fault", [lambda: 1 / 0, lambda: None, interrupt])
def test_no_label_is_lost_or_asked_for_twice(here, fault):
    def run(at=None, **more):
        asked = []

        def expert(level):
            asked.append(level)
            return fault() if len(asked) == at else filling(level)

        options = {
            "queries": 400,
            "steps": 1000,
            "horizon": 10,
            "form": "linear",
            "labels": "a.csv",
        }
        return imitate(plant=Tank(), expert=expert, **options, **more), len(asked)

    whole = run()[0]
    try:
        stopped = run(300)[0]
    except Stopped as error:
        stopped = error
    assert stopped.controller.origin["method"] == "dagger"
    assert [len(Path(name).read_text().splitlines()) for name in ("a.csv", "a.csv.1")] == [
        300,
        whole.queries + 1,
    ]
    resumed, asked = run(resume=True)
    assert asked == whole.queries - 299 + 1  # one checks that it is the same expert
    np.testing.assert_array_equal(weights(resumed), weights(whole))


@pytest.fixture(scope="module")
def own_log():
    return read_log(loopfit.record(MASS, 500).columns, state="x1,x2", action="u1")


@pytest.fixture(scope="module")
def motion():
    return read_log(loopfit.record(MASS, 400, LQR).columns, state="x1,x2")


def test_with_no_plant_the_logs_model_stands_in(own_log, motion):
    best = mean_return(LQR, MASS)
    asked = imitate(own_log, expert=LQR, queries=500, limits={"u1": (-10, 10)})
    watched = imitate(motion, explore=own_log)
    for result in (asked, watched):
        assert result.steps == 0
        assert mean_return(result.controller, MASS) == pytest.approx(best, rel=0.02)


def test_motion_is_matched_on_a_small_plant(motion):
    result = imitate(motion, plant=MASS, steps=1500)
    assert result.steps <= 1500
    assert mean_return(result.controller, MASS) == pytest.approx(mean_return(LQR, MASS), rel=0.02)
    assert not result.warnings


class Poisoned(Tank):
    """Its reward fails at any touch."""

    def __array__(self, *_, **__):
        raise AssertionError("the reward was read")

    def step(self, action):
        reading, _, *rest = super().step(action)
        return reading, self, *rest


@pytest.fixture(scope="module")
def filled():
    runs = loopfit.evaluate(filling, plant=Tank(), horizon=20, episodes=8).traces
    return {"c1": runs["c1"].ravel(), "u1": runs["u1"].ravel(), "episode": np.arange(160) // 20}


@pytest.mark.parametrize(
    "method", ["auto", "matching", "bco", "opolo", "opolo-paper", "gaifo", "dac"]
)
def test_each_method_follows_the_motion_and_never_reads_the_reward(filled, method, monkeypatch):
    monkeypatch.setattr(adversarial, "FIRST_INVERSE_UPDATES", 400)
    monkeypatch.setattr(adversarial, "ROUND", 200)
    log = read_log(filled, state="c1", action="u1" * (method == "dac"))
    shape = {"form": "linear"} if method in ("gaifo", "matching") else {"hidden": [16, 16]}
    method = method.replace("matching", "auto")
    steps = {"auto": 2000, "bco": 1000, "gaifo": 8000}.get(method, 3000)
    result = imitate(
        log, plant=(env := Poisoned()), steps=steps, horizon=20, method=method, **shape
    )
    assert result.steps == env.steps <= steps
    idle, best, ours = (
        mean_return(c, Tank(), horizon=20) for c in (lambda x: 0, filling, result.controller)
    )
    assert (ours - idle) / (best - idle) > (0.3 if method == "gaifo" else 0.6)


def test_following_resumes_as_if_unbroken(here, filled):
    def run(env, **more):
        options = {"steps": 1500, "horizon": 20, "hidden": [16, 16], "checkpoint": "kept"}
        return imitate(read_log(filled, state="c1"), plant=env, **options, **more)

    whole = run(Tank())
    assert run(Tank(1000, interrupt)).interrupted
    np.testing.assert_array_equal(weights(run(Tank(), resume=True)), weights(whole))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda c: c | {"c2": c["c1"]}, "2 state column"),
        (lambda c: c | {"c1": c["c1"] + 273}, "order and units"),
        (lambda c: c | {"time": np.arange(160) * 0.5}, "period is 0.5"),
    ],
)
def test_recordings_that_do_not_fit_are_refused_before_any_step(filled, change, cause):
    env, columns = Tank(), change(filled)
    env.dt = 0.1
    with pytest.raises(InputError, match=cause):
        imitate(read_log(columns, state=[c for c in columns if c[0] == "c"]), plant=env)
    assert env.steps == 0


def test_swapped_columns_are_named():
    log = read_log(loopfit.record("mountain-car", 300).columns, state="velocity,position")
    with pytest.raises(InputError, match="order position,velocity"):
        imitate(log, plant="MountainCarContinuous-v0")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "nothing to imitate"),
        ({"expert": filling}, "somewhere to run"),
        ({"expert": filling, "plant": "pendulum", "state": "angle"}, "does not read"),
        ({"expert": filling, "plant": "pendulum", "method": "opolo"}, "not for"),
        ({"expert": filling, "plant": "pendulum", "strength": 1}, "--strength"),
        ({"expert": filling, "plant": "pendulum", "workers": 2}, "--workers has no use"),
        ({"expert": interrupt, "plant": "pendulum", "limits": {"u": (0, 1)}}, "not an action"),
        ({"expert": filling, "plant": "pendulum", "steps": 0}, "--steps"),
        ({"expert": lambda x: [1, 2], "plant": "pendulum"}, "for each of torque"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(InputError, match=cause):
        imitate(**options)


def test_the_command_finds_the_columns_and_writes_reports(here, monkeypatch, capsys, motion):
    def command(words):
        monkeypatch.setattr(
            sys, "argv", f"loopfit imitate {words} --out a --report a.html --json".split()
        )
        with pytest.raises(SystemExit, match="0"):
            main()
        return json.loads(capsys.readouterr().out), Path("a.html").read_text()

    write_csv(
        "moves.csv",
        {"episode": np.cumsum(motion.first), "p": motion.states[:, 0], "v": motion.states[:, 1]},
    )
    facts, page = command("moves.csv --plant linear-quadratic --steps 1000")
    assert facts["steps"] <= 1000
    assert "The motion" in page
    LQR.save("lqr")
    facts, page = command("--plant linear-quadratic --expert lqr --queries 1000")
    assert facts["theta"] < 0.01
    assert "Round by round" in page
    assert len(Path("a.labels.csv").read_text().splitlines()) == facts["queries"] + 1

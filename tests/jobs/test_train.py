import json
import sys
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

import loopfit
from loopfit import InputError, Stopped, train
from loopfit.cli.main import main
from loopfit.io import workers
from loopfit.methods.weights import flatten
from loopfit.plants import LinearQuadratic, Pendulum
from tests.environments import Line, Tank, interrupt
from tests.helpers import linear_law

MASS = LinearQuadratic()


def weights(result):
    return flatten(result.controller.parameters.weights)


def excess(controller):
    """Over the Riccati law's cost, on the same starts."""
    best = linear_law(MASS.best_gain(1), ("x1", "x2"), ("u1",))
    ours, least = (loopfit.evaluate(c, plant=MASS).estimate.value for c in (controller, best))
    return ours / least - 1


@pytest.mark.parametrize(
    ("method", "options"),
    [
        *((name, {}) for name in ("cma-es", "cem", "ars", "openai-es", "finite-differences")),
        *((name, {"noise": 0.1}) for name in ("reinforce", "gpomdp")),
        *(("gpomdp", {"optimiser": name, "noise": 0.1}) for name in ("nesterov", "trust-region")),
    ],
)
def test_each_method_nears_the_riccati_law(method, options):
    result = train(MASS, 400_000, method=method, form="linear", **options)
    assert result.steps <= 400_000
    assert excess(result.controller) < (0.35 if method == "reinforce" else 0.15)
    printed = result.as_dict()["gains"]["u1"]
    law = printed["bias"] + 0.1 * printed["gain"]["x1"] - 0.2 * printed["gain"]["x2"]
    assert result.controller.start()([0.1, -0.2]) == pytest.approx(law)


def test_with_few_steps_it_learns_a_model_and_says_so():
    result = train("Pendulum-v1", 700)
    truth = loopfit.evaluate(result.controller, plant="Pendulum-v1", seed=1000).estimate.value
    assert (result.methods, result.episodes) == (["model"], 0)
    assert result.steps <= 700
    assert truth > -200
    assert result.estimate.value == pytest.approx(truth, rel=0.25)


def test_a_pid_reaches_a_setpoint_that_the_plant_does_not_read_out():
    result = train(Tank(), 30_000, method="cma-es", form="pid", track={"c1": 1.0}, horizon=30)
    assert result.as_dict()["gains"]["u1"]["kp"] > 1
    truth = loopfit.evaluate(result.controller, plant=Tank(), horizon=30, episodes=5)
    assert np.abs(truth.traces["c1"][:, -1] - 1).max() < 0.15


def test_qrc_climbs_gymnasiums_hill_too():
    controller = train("mountain-car-discrete", 60_000, horizon=1000).controller
    truth = loopfit.evaluate(controller, plant="MountainCar-v0", episodes=20, horizon=1000)
    assert truth.estimate.value > -230


@pytest.mark.parametrize(
    ("kind", "method", "least"),
    [(Tank, "cma-es", -20), (Tank, "gpomdp", -30), (Tank, "td3", -15), (Line, "auto", -60)],
)
def test_every_step_is_counted_and_a_resumed_run_ends_as_an_unbroken_one(here, kind, method, least):
    def run(env, **more):
        return train(env, 4000, method=method, horizon=20, checkpoint="kept", **more)

    whole = run(env := kind())
    assert 3600 < whole.steps == env.steps <= 4000
    assert whole.estimate.value > least
    stopped = run(kind(2100, interrupt))
    assert stopped.interrupted
    assert stopped.steps in (2099, 2100)
    resumed = run(env := kind(), resume=True)
    np.testing.assert_array_equal(weights(resumed), weights(whole))
    assert (resumed.steps, resumed.returns) == (whole.steps, whole.returns)
    assert env.steps < 2500
    with pytest.raises(InputError, match="another seed"):
        run(kind(), resume=True, seed=1)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda x, r: 1 / 0, "ZeroDivisionError"),
        (lambda x, r: (x * np.nan, r), "not finite"),
        (lambda x, r: (x, np.inf), "not finite"),
        (lambda x, r: (np.r_[x, x], r), r"shape \(2,\)"),
        (lambda x, r: (x, [r, r]), "one number"),
    ],
)
def test_a_failing_plant_gives_its_cause_and_loses_nothing(here, fault, cause):
    with pytest.raises(Stopped, match=f"{cause}.*--resume") as caught:
        train(Tank(900, fault), 2000, method="cem", horizon=10, checkpoint="kept")
    assert caught.value.controller.origin["method"] == "cem"
    assert train(Tank(), 2000, method="cem", horizon=10, checkpoint="kept", resume=True).estimate


def test_a_pure_plants_nan_is_an_error_but_its_runaway_is_not():
    class Broken(Pendulum):
        def step(self, state, action, key):
            after, reward, ended = super().step(state, action, key)
            return after, jnp.where(jnp.abs(state[1]) > 7.9, jnp.nan, reward), ended

    with pytest.raises(InputError, match="not finite at step"):
        train(Broken(), 200_000, method="cma-es")
    unstable = LinearQuadratic(*np.reshape([1.4, 1, 1, 1], (4, 1, 1)))
    assert train(unstable, 200_000, method="cma-es", form="linear").estimate.value > -10


def test_going_on_from_a_good_controller_never_spoils_it():
    best = linear_law(MASS.best_gain(1), ("x1", "x2"), ("u1",))
    kept = train(MASS, 30_000, init=best, method="cem", noise=2.0)
    assert excess(kept.controller) == 0
    assert "unchanged" in kept.warnings[0]
    swapped = linear_law([0.5, 0.5], ("x2", "x1"), ("u1",))
    assert (
        excess(train(MASS, 100_000, init=swapped, method="cma-es").controller)
        < 0.05
        < excess(swapped)
    )


def test_ctrl_c_gives_the_training_and_not_the_controller_it_began_from():
    idle = linear_law([0.0], ("c1",), ("u1",), limit=5.0)
    result = train(Tank(3000, interrupt), 4000, init=idle, method="cem", noise=0.5, horizon=20)
    assert result.controller.origin["method"] == "cem"


def test_a_reward_that_never_shows_is_named_as_the_cause():
    env = Tank()
    env.step = lambda u, step=env.step: (step(u)[0], 0.0, False, False, {})
    with pytest.raises(InputError, match="reward never changed"):
        train(env, 1000, horizon=20)
    assert env.steps > 800


def test_a_short_actor_critic_run_has_learned_from_all_its_steps():
    assert train(
        Tank(), 150, method="td3", horizon=20
    ).controller.parameters.weights.output.weight.any()


PLANT = """
import os, random
from tests.environments import Tank

class Noted(Tank):
    def reset(self, **options):
        open(f"pid-{os.getpid()}", "a").close()
        return super().reset(**options)

def simulator():
    return Noted()

def rig():
    env = Noted()
    env.step = lambda u, step=env.step: step(u + random.random() * 1e-9)
    return env

def failing():
    return Tank(1500, lambda x, r: 1 / 0)
"""


def test_other_cores_give_the_same_result_and_never_drive_a_rig(here, monkeypatch):
    def run(name, **options):
        result = train(f"plant.py:{name}", 6000, method="cem", horizon=10, **options)
        return weights(result), len([pid.unlink() for pid in here.glob("pid-*")])

    Path("plant.py").write_text(PLANT)
    monkeypatch.setattr(workers, "PATIENCE", 0)
    monkeypatch.setattr(workers, "cpu_count", lambda: 2)
    (shared, processes), (alone, one) = run("simulator"), run("simulator", workers=1)
    np.testing.assert_array_equal(shared, alone)
    assert processes > one == run("rig")[1] == 1


def test_the_command_keeps_work_and_older_files(here, monkeypatch, capsys):
    def command(name, *more):
        words = f"train --plant plant.py:{name} --steps 3000 --horizon 10 --method ars --out a"
        monkeypatch.setattr(sys, "argv", ["loopfit", *words.split(), *more])
        with pytest.raises(SystemExit) as caught:
            main()
        return caught.value.code, capsys.readouterr()

    Path("plant.py").write_text(PLANT)
    Path("a").write_text("older")
    code, printed = command("failing")
    assert (code, Path("a").read_text()) == (2, "older")
    assert "a.partial" in printed.err
    assert loopfit.load("a.partial").origin["method"] == "ars"
    code, printed = command("simulator", "--resume", "--json", "--report", "a.html")
    assert (code, json.loads(printed.out)["warnings"]) == (0, [])
    assert not Path("a.checkpoint").exists()


@pytest.mark.parametrize(
    ("plant", "options", "cause"),
    [
        ("pendulum", {"method": "qrc"}, "discrete action"),
        ("CartPole-v1", {"steps": 5}, "--steps"),
        ("CartPole-v1", {"method": "dqn"}, "qrc"),
        ("CartPole-v1", {"method": "td3"}, "continuous"),
        ("CartPole-v1", {"mellowmax": 0}, "--mellowmax"),
        ("pendulum", {"form": "pid"}, "--track"),
        ("pendulum", {"track": {"angle": 0}}, "does not read"),
        ("pendulum", {"population": 8}, "Give one as --method"),
        ("pendulum", {"method": "ars", "optimiser": "natural"}, "no --optimiser"),
        ("pendulum", {"limits": {"torque": (-3, 3)}}, "from -2 to 2"),
        ("pendulum", {"method": "cma-es"}, "too few"),
        ("throttle", {"method": "td3", "form": "pid"}, "integral"),
    ],
)
def test_refusals(plant, options, cause):
    with pytest.raises(InputError, match=cause):
        train(plant, **{"steps": 1000} | options)

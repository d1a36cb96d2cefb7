import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import loopfit
from benchmarks import common
from benchmarks.wide_logs import wide_log, widener
from loopfit import Controller, Log
from loopfit.jobs.learn.wide import widened
from loopfit.models.encoder import Encoder, find_encoder
from loopfit.roles import Roles
from tests.helpers import actions_for, first_order, random_controller, usual_readings


@pytest.fixture(scope="module")
def pendulum():
    return common.pendulum_log(loopfit.record("pendulum", 2000).columns)


@pytest.mark.parametrize("kind", ["noise", "slow"])
def test_irrelevant_columns_are_dropped(pendulum, kind):
    assert find_encoder(wide_log(pendulum, widener(kind))).kept == [0, 1, 2]


def test_a_noisy_mixture_gives_back_the_angle(pendulum):
    wide = wide_log(pendulum, widener("mixed0.1"))
    cos, sin, speed = find_encoder(wide).encode(wide.states).T
    assert np.std(cos - pendulum.states[:, 0]) < 0.08
    assert np.abs(np.corrcoef([sin, speed], pendulum.states.T[1:])[[0, 1], [2, 3]]).min() > 0.99


def mass(others, noise=0.0, reward="-c1^2", **roles):
    """A position and a speed, beside the columns that `others` makes from them."""
    rng, states = np.random.default_rng(0), [np.zeros(2)]
    for push in (pushes := np.repeat(rng.uniform(-1, 1, 400), 5)):
        states.append(states[-1] @ [[1, -0.1], [0.1, 0.9]] + [0, 0.1 * push])
    seen = states + np.array([noise, 0]) * rng.normal(size=(2001, 2))
    columns = np.c_[seen, others(seen, rng.normal(size=(2001, 10)))]
    return Log.from_arrays(
        columns, pushes, reward(columns[:-1], pushes) if callable(reward) else reward, **roles
    )


def test_no_column_that_matters_is_dropped():
    def copied(seen, white):
        return np.c_[seen[:, 0] + 0.01 * white[:, 0], white[:, 1:]]

    assert find_encoder(mass(copied, fail="c3 > 99")).kept == [0, 1, 2]
    assert find_encoder(mass(lambda _, white: white.cumsum(axis=0), noise=0.1)).kept == [0, 1]
    product = mass(lambda _, white: white, reward=lambda c, u: c[:, 2] * u - c[:, 0] ** 2)
    assert find_encoder(product).kept == [0, 1, 2]


def test_a_wide_log_whose_columns_all_matter_is_left_alone():
    rng = np.random.default_rng(0)
    states, actions = rng.normal(size=(1000, 12)), rng.normal(size=1000)
    later = 0.7 * states + 0.5 * np.roll(states, 1, axis=1) + actions[:, None]
    assert find_encoder(Log.from_arrays(states, actions, "-c1^2", next_observations=later)) is None


@given(st.integers(0, 99), st.booleans())
def test_a_widened_controller_acts_as_the_narrow_one(seed, tracks):
    narrow, rng = random_controller(seed, track=("turn",) * tracks), np.random.default_rng(seed)
    seen, kept = usual_readings(narrow, 30), [1, 4, 2]
    wide = rng.normal(size=(30, 6))
    wide[:, kept] = seen[:, :3]
    log = Log.from_arrays(wide, np.zeros((30, 2)), next_observations=wide)
    parameters = widened(narrow.parameters, Encoder(np.eye(6)[:, kept], np.zeros(3), kept), log)
    roles = Roles(log.roles.state, narrow.roles.action, angle=("c5",), track=("c5",) * tracks)
    found = actions_for(Controller(parameters, roles), np.c_[wide, seen[:, 3:]])
    np.testing.assert_allclose(found, actions_for(narrow, seen), atol=1e-6)


def test_learn_gives_a_controller_of_the_mixed_columns(here):
    rng, columns = np.random.default_rng(0), first_order()
    mixing, offsets = rng.normal(size=10), 100 * rng.normal(size=10)
    wide = np.outer(columns["x"], mixing) + offsets + 0.01 * rng.normal(size=(300, 10))
    result = loopfit.learn(
        Log.from_arrays(wide, columns["u"], -((columns["x"] - 1) ** 2)), form="linear"
    )
    result.controller.save("a")
    step, x = loopfit.load("a").start(), -2.0
    for _ in range(40):
        x = 0.9 * x + 0.1 * step(x * mixing + offsets)[0]
    assert x == pytest.approx(1, abs=0.1)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopfit import InputError, Log
from loopfit.task import check_horizon, define_task, failure_charge, step_weights
from tests.helpers import first_order_log


def episodes(lengths, reward=-1.0, **endings):
    count = sum(lengths)
    states = np.arange(count, dtype=float)
    last = np.isin(states, np.cumsum(lengths) - 1)
    return Log.from_arrays(
        states,
        np.sin(states),
        np.full(count, reward),
        next_observations=states + 1,
        episode=np.repeat(np.arange(len(lengths)), lengths),
        **dict.fromkeys(endings, last),
    )


@given(st.integers(1, 5000) | st.just(np.inf), st.floats(0.1, 0.999))
def test_weights_sum_to_the_geometric_series(horizon, discount):
    exact = (1 - discount**horizon) / (1 - discount)
    assert step_weights(horizon, discount).sum() == pytest.approx(exact)


def test_episodes_give_the_starts_and_the_horizon():
    task = define_task(episodes([30, 30, 12]), settling=999)
    assert (task.horizon, task.starts.ravel().tolist()) == (30, [0, 30, 60])


@pytest.mark.parametrize(("settling", "horizon"), [(3, 50), (123, 120), (np.inf, 500)])
def test_one_long_run_takes_its_horizon_from_the_plant(settling, horizon):
    task = define_task(first_order_log(), settling)
    assert (task.horizon, task.starts_from, len(task.starts)) == (horizon, "rows", 256)


def test_runs_that_fell_do_not_shorten_the_horizon():
    assert define_task(episodes([20, 30], fail=True), 10).horizon == 500


def test_a_recordings_end_is_not_the_tasks():
    cut, ended, failed = (episodes([5] * 3, **how) for how in ({}, {"terminal": 1}, {"fail": 1}))
    found = [define_task(log, 1, discount=0.9).log_return(log) for log in (cut, ended, failed)]
    assert found[:2] == pytest.approx([-10, -(1 - 0.9**5) / 0.1])
    assert found[2] < -10


@pytest.mark.parametrize("reward", [-1.0, 0.0, 1.0])
def test_failing_is_worse_than_going_on(reward):
    assert failure_charge(episodes([5, 5], reward, fail=True)) < reward


@pytest.mark.parametrize(
    ("horizon", "discount"),
    [(np.inf, 1), (0, 1), (2.5, 1), (np.nan, 1), (10**6, 1), (10, 0), (10, 1.1), (None, 0.999999)],
)
def test_bad_horizons(horizon, discount):
    with pytest.raises(InputError):
        check_horizon(horizon, discount)

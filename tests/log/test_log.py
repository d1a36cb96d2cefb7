import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopfit import InputError, Log, read_log
from tests.helpers import first_order


def read(columns, **roles):
    return read_log(columns, **{"state": "x", "action": "u", "reward": "-x^2"} | roles)


def ramp(rows=10, **others):
    return {"x": np.arange(rows, dtype=float), "u": np.cos(np.arange(rows))} | others


def test_plain_rows_are_one_episode():
    log = read(first_order(300))
    assert log.lengths.tolist() == [299]
    assert not log.terminated.any()
    np.testing.assert_allclose(log.next_states, 0.9 * log.states + 0.1 * log.actions, atol=1e-12)


@given(st.lists(st.integers(2, 9), min_size=1, max_size=6), st.sampled_from(["id", "gap", "file"]))
def test_no_transition_crosses_episodes(lengths, kind):
    which = np.repeat(np.arange(len(lengths)), lengths)
    columns = ramp(len(which), run=which % 2, t=0.1 * (np.arange(len(which)) + 5 * which))
    columns["x"] += 100 * which
    if kind != "gap":
        del columns["t"]
    if kind == "file":
        log = read([{k: v[which == i] for k, v in columns.items()} for i in range(len(lengths))])
    elif kind == "gap" and len(which) > 2 * len(lengths):
        log = read(columns, time="t")
    else:
        log = read(columns, episode="run")
    assert log.lengths.tolist() == [length - 1 for length in lengths]
    assert np.all(log.next_states - log.states == 1)


def test_next_columns_keep_every_row():
    log = read(ramp(15, next_x=np.arange(1.0, 16), episode=np.arange(15) // 5))
    assert log.lengths.tolist() == [5, 5, 5]


def test_shuffled_transitions_stay_whole():
    x = np.random.default_rng(0).permutation(50) * 3.0
    log = read(ramp(50, x=x, next_x=x + 1))
    assert log.first.all()
    assert np.all(log.next_states == log.states + 1)


def test_rewards_may_use_the_next_state():
    assert read(ramp(4), reward="next_x * 10 + x").rewards.tolist() == [10, 21, 32]


def test_a_formula_ends_the_task_in_the_state_that_is_reached():
    log = read(ramp(), fail="x >= 3")
    assert log.failed.tolist() == log.terminated.tolist() == [False, False, True]
    assert "already ended" in log.warnings[0]


def test_a_column_marks_its_own_rows_transition():
    log = read(ramp(6, done=np.array([0, 0, 1, 0, 0, 0])), terminal="done")
    assert log.lengths.tolist() == [3, 2]
    assert log.terminated.tolist() == [False, False, True, False, False]
    assert log.measured.tolist() == [True, True, False, True, True]
    assert not log.failed.any()


@pytest.mark.parametrize(("observations", "transitions"), [(100, 99), (101, 100)])
def test_arrays(observations, transitions):
    log = Log.from_arrays(np.arange(observations), np.ones((100, 2)), "-c1^2 - u2")
    assert len(log) == transitions
    assert log.rewards[3] == -10


def test_arrays_of_unlike_lengths():
    with pytest.raises(InputError, match=r"97 rows.*100"):
        Log.from_arrays(np.arange(97), np.ones(100))


def test_missing_readings_are_named_and_left_out():
    columns = ramp(20)
    columns["x"][4] = 3.4e38
    columns["u"] = np.ma.masked_where(np.arange(20) == 10, columns["u"])
    log = read(columns)
    assert sorted(set(range(19)) - set(log.states[:, 0])) == [3, 4, 10]
    assert "row 5 of 'x', row 11 of 'u'" in log.warnings[0]
    assert log.linked.sum() == len(log) - 3


@pytest.mark.parametrize(
    ("columns", "roles", "cause"),
    [
        (ramp(), {"state": "xx"}, "no column 'xx'. Did you mean 'x'"),
        (ramp(), {"reward": "-y^2"}, "uses 'y'"),
        (ramp(y=np.ones(10)), {"reward": "x - y"}, "neither a state nor an action"),
        (ramp(), {"reward": "1/x"}, "not finite in row 1"),
        (ramp(), {"action": "x"}, "named twice"),
        (ramp(), {"angle": "u"}, "not a state"),
        (ramp(1), {}, "1 row"),
        (ramp(0), {}, "0 row"),
        (ramp(X=np.ones(10)), {}, "'x' and 'X' are both 'x'"),
        (ramp(3, x=np.array([1, np.nan, 2])), {}, "NaN in row 2"),
        (ramp(3, x=np.array(["1", "2", "off"])), {}, "row 3 of column 'x' holds 'off'"),
        (ramp(3, x=np.ones(5)), {}, "one length"),
        (ramp(e=np.arange(10)), {"reward": "-e^2"}, "may be the column or the number"),
        (ramp(t=-np.arange(10)), {"time": "t"}, "does not rise"),
        (ramp(episode=np.arange(10)), {}, "no transitions"),
    ],
)
def test_refusals(columns, roles, cause):
    with pytest.raises(InputError, match=cause):
        read(columns, **roles)


def test_logs_of_unlike_periods_are_not_joined():
    with pytest.raises(InputError, match="different sample periods"):
        read([ramp(time=np.arange(10.0)), ramp(time=2 * np.arange(10.0))])


def test_a_sample_keeps_stretches_and_endings():
    log = read(ramp(20_000), terminal="x >= 12345").sample(1000)
    assert 1000 <= len(log) <= 1001
    assert log.terminated.sum() == 1
    assert log.linked.mean() > 0.98


def test_a_sensors_error_code_is_missing_but_a_real_excursion_is_not():
    columns = first_order(600)
    columns["x"][[100, 101]] = -127
    columns["x"][300:309] += 200 * 0.6 ** np.arange(9)
    log = read(columns)
    assert (len(log), log.states.min() > -10, log.states.max() > 190) == (596, True, True)
    assert "-127 in row 101, -127 in row 102." in log.warnings[0]

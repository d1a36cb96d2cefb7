import numpy as np
import pytest

from loopfit import InputError, read_log
from loopfit.log.slow import rows_in, slowed
from tests.helpers import first_order

RNG = np.random.default_rng(0)
TICKS = np.arange(600.0)
CLOCKS = {
    "exact": TICKS / 30,
    "rounded to hundredths": np.round(TICKS / 30, 2),
    "rounded to two thirds of a period": np.round(TICKS / 30 / 0.023) * 0.023,
    "whole seconds": np.floor(TICKS / 30),
    "late stamps": (TICKS + RNG.uniform(0, 0.7, 600)) / 30,
    "uneven steps": np.cumsum(RNG.uniform(0.8, 1.2, 600)) / 30,
    "since 1970": 1.7e9 + TICKS / 30,
}


def timed(times, name="t"):
    return read_log(first_order(len(times)) | {name: times}, state="x", action="u", reward="-x^2")


@pytest.mark.parametrize("clock", CLOCKS)
def test_rounding_and_jitter_lose_no_rows_but_a_pause_is_a_gap(clock):
    log = timed(CLOCKS[clock])
    assert (len(log), log.warnings) == (599, ())
    assert log.period == pytest.approx(1 / 30, rel=0.06 if clock == "whole seconds" else 0.01)
    paused = timed(CLOCKS[clock] + 7 * (TICKS >= 200))
    assert paused.lengths.tolist() == [199, 399]
    assert "after row 200" in paused.warnings[0]


@pytest.mark.parametrize("share", [0.003, 0.05, 0.2])
def test_lost_samples_are_gaps(share):
    kept = np.random.default_rng(1).random(600) > share
    columns = {name: cells[kept] for name, cells in (first_order(600) | {"time": TICKS}).items()}
    log = read_log(columns, state="x", action="u")
    assert log.period == 1
    np.testing.assert_allclose(log.next_states, 0.9 * log.states + 0.1 * log.actions, atol=1e-12)


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (np.cumsum(10 ** RNG.uniform(-4, 0, 300)), "too uneven"),
        (-TICKS, "oldest first"),
        (np.cumsum(np.where(TICKS < 350, 1, 1.4)), "between 1 and 1.4"),
    ],
)
def test_refusals(times, cause):
    with pytest.raises(InputError, match=cause):
        timed(times, "Time (s)")


def test_rows_written_twice_are_refused():
    columns = {
        name: np.repeat(cells, 2) for name, cells in (first_order(600) | {"t": TICKS}).items()
    }
    with pytest.raises(InputError, match="more than once"):
        read_log(columns, state="x", action="u")


def test_rows_with_no_time_are_named():
    log = timed(np.ma.masked_equal(TICKS, 9))
    assert len(log) == 597
    assert log.warnings[0].endswith("left out: 10.")


@pytest.mark.parametrize("name", ["Time (sec)", "timestamp", "t_ms", "Run time", "Elapsed"])
def test_usual_names_for_time(name):
    assert timed(TICKS, name).period == 1


def test_what_does_not_rise_is_no_time():
    assert timed(np.sin(TICKS), "T").period is None
    assert "evenly spaced" in timed(np.array(["noon"] * 50), "time").warnings[0]


def test_a_slower_log_is_the_slower_plant():
    log = timed(TICKS)  # its actions are held for three rows
    slow = slowed(log, rows_in(3.0, log))
    assert (len(slow), slow.period) == (199, 3)
    exact = 0.9**3 * slow.states + (1 - 0.9**3) * slow.actions
    np.testing.assert_allclose(slow.next_states, exact, atol=1e-12)
    with pytest.raises(InputError, match="Give --period 2"):
        rows_in(2.4, log)

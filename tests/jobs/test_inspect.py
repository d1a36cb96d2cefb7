import numpy as np
import pytest

from loopfit import InputError, inspect, learn, read_log
from tests.helpers import first_order

NAMES = {"state": "x", "action": "u"}


def under_pi(extra):
    """x' = 0.9x + 0.1u and a wandering load, held at 0 by a PI loop on a noisy reading."""
    rng = np.random.default_rng(0)
    x, total, load, rows = 0.0, 0.0, 0.0, []
    for added in extra:
        reading = x + 0.01 * rng.normal()
        total, load = total + reading, 0.95 * load + 0.3 * rng.normal()
        rows.append((reading, added - 2 * reading - 0.4 * total))
        x = 0.9 * x + 0.1 * (rows[-1][1] + load)
    return dict(zip("xu", np.transpose(rows), strict=True))


def test_what_was_read():
    times = np.arange(10) / 2 + 9 * (np.arange(10) > 5)
    level = np.ma.masked_equal([0, 1, 2, 3, 4, 5, 5, 5, 3.4e38, -1], -1)
    found = inspect({"Time (s)": times, "Level 1": level, "note": np.array(["on"] * 10)})
    assert (found.rows, found.transitions, found.episodes) == (10, 8, 2)
    assert (found.time, found.period, found.gaps, found.informative) == ("time_s", 0.5, 1, None)
    _, level, note = found.as_dict()["columns"]
    assert list(level.values()) == ["level_1", "Level 1", 2, 0, 0, 5, 0.5]
    assert (note["text"], note["low"]) == (10, None)


def test_a_silent_loop_is_found_and_the_signal_mends_it():
    silent = under_pi(np.zeros(600))
    found = inspect(silent, **NAMES)
    assert found.informative is False
    assert "Record again" in found.warnings[-1]
    with pytest.raises(InputError, match="cannot show its effect"):
        learn(read_log(silent, **NAMES, track="x"))
    signal = found.excitation(limits={"u": (-1, 1)}).columns["u"]
    assert (signal.min(), signal.max()) == (-1, 1)
    assert inspect(under_pi(signal), **NAMES).informative


def test_rounding_does_not_pass_for_excitation():
    rounded = {name: cells.round(2) for name, cells in under_pi(np.zeros(2000)).items()}
    assert inspect(rounded | {"u": rounded["u"].round(1)}, **NAMES).informative is False


def test_the_signal_keeps_to_the_limits_and_the_rate():
    found = inspect(first_order() | {"u": np.full(300, 5.0)}, **NAMES)
    with pytest.raises(InputError, match="--limits u=LOW:HIGH"):
        found.excitation()
    signal = found.excitation(limits={"u": (2, 12)}, rate={"u": 0.5}).columns["u"]
    assert (signal[0], signal.min(), signal.max(), signal[-1]) == (5, 2, 12, 5)
    assert np.abs(np.diff(signal)).max() <= 0.5


def test_a_saturated_sensor():
    columns = first_order()
    assert inspect(columns, **NAMES).warnings == []
    (warning,) = inspect(columns | {"x": np.minimum(columns["x"], 1)}, **NAMES).warnings
    assert "'x' is at an end of its range" in warning


def test_a_log_far_faster_than_its_plant():
    held = np.repeat(np.random.default_rng(0).uniform(-1, 1, 40), 1000)
    x = np.convolve(held, 0.001 * 0.999 ** np.arange(8000))[: len(held)]
    found = inspect({"time": np.arange(len(x)) / 1000, "x": x, "u": held}, **NAMES)
    assert "--period 0.0" in found.warnings[-1]

import warnings
from datetime import UTC, datetime, timedelta

import gymnasium
import minari
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.io
from minari.data_collector import EpisodeBuffer

from loopfit import InputError, inspect, read_log
from tests.helpers import first_order

COLUMNS = {"time": np.arange(60) / 4} | first_order(60)
FRAME = pd.DataFrame(COLUMNS)
START = datetime(2026, 3, 1, 23, 59, 50)


def read(source, **roles):
    return read_log(source, **{"state": "x", "action": "u"} | roles)


def assert_is_the_log(log, period=0.25):
    np.testing.assert_allclose(log.states[:, 0], COLUMNS["x"][:-1], rtol=1e-14)
    np.testing.assert_allclose(log.actions[:, 0], COLUMNS["u"][:-1], rtol=1e-14)
    assert (log.period, log.warnings) == (period, ())


def workbook(path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"gain": [1, 2], "rate": [3, 4]}).to_excel(book, sheet_name="Settings")
        pd.DataFrame({"Bench 4": []}).to_excel(book, sheet_name="Run", index=False)
        stamps = [START + timedelta(seconds=t) for t in COLUMNS["time"]]
        FRAME.assign(time=stamps).to_excel(
            book, sheet_name="Run", startrow=2, startcol=1, index=False
        )


WRITERS = {
    "a.xlsx": workbook,
    "a[1].parquet": FRAME.assign(note="fine").to_parquet,
    "a.npz": lambda path: np.savez(path, **COLUMNS, gain=3.0),
    "one more state.npz": lambda path: np.savez(path, **COLUMNS | {"u": COLUMNS["u"][:-1]}),
    "records.npy": lambda path: np.save(path, FRAME.to_records(index=False)),
    "a.mat": lambda path: scipy.io.savemat(path, COLUMNS | {"k": [1, 2], "who": "rig"}),
    "structure.MAT": lambda path: scipy.io.savemat(path, {"run": COLUMNS}, appendmat=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_same_log_and_refuses_a_cut_file(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    assert_is_the_log(read(path))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="Cannot read"):
        read(path)


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.set_index("time"),
        FRAME.drop(columns="time").set_index(
            pd.date_range(START, periods=60, freq="250ms", tz=UTC)
        ),
        FRAME.assign(time=pd.to_timedelta(FRAME["time"], unit="s")),
        pl.DataFrame(COLUMNS),
        pa.table(COLUMNS),
    ],
    ids=["pandas", "index", "dates", "durations", "polars", "arrow"],
)
def test_data_frames(frame):
    assert_is_the_log(read(frame))


def test_nan_is_how_pandas_holds_an_empty_cell():
    log = read(FRAME.assign(u=FRAME["u"].where(FRAME.index != 7)))
    assert len(log) == 58
    assert "row 8 of 'u'" in log.warnings[0]


@pytest.mark.parametrize(
    "style",
    [
        "%Y-%m-%d %H:%M:%S.%f",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y-%m-%dT%H:%M:%S+02:00",
        "%d/%m/%Y %H:%M:%S",
        "%m/%d/%Y %I:%M:%S %p",
        "%d.%m.%y %H:%M:%S,%f",
        "%d-%b-%Y %H:%M:%S",
        "%H:%M:%S",
        "%M:%S.%f",
    ],
)
def test_clock_times_across_midnight(tmp_path, style):
    stamps = [(START + timedelta(seconds=2 * i)).strftime(style) for i in range(60)]
    FRAME.drop(columns="time").assign(when=stamps).to_csv(tmp_path / "a.csv", sep=";", index=False)
    assert_is_the_log(read(tmp_path / "a.csv"), period=2)


def test_a_matrix_is_named_whole_or_by_its_columns(tmp_path):
    np.savez(
        tmp_path / "a.npz", observation=np.c_[COLUMNS["x"], -COLUMNS["x"]], action=COLUMNS["u"]
    )
    log = read(tmp_path / "a.npz", state="observation", action="action")
    assert log.roles.state == ("observation_1", "observation_2")
    scipy.io.savemat(tmp_path / "a.mat", {"ans": FRAME.to_numpy().T})  # as Simulink saves
    assert_is_the_log(read(tmp_path / "a.mat", state="c2", action="c3", time="c1"))


def test_pickled_arrays_are_not_opened(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.array([{}, {}]), u=[1, 2])
    with pytest.raises(InputError, match="plain numbers"):
        read(tmp_path / "a.npz")


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "a.csv").open("wb") as sparse:
        sparse.truncate(2**31)
    with pytest.raises(InputError, match=r"2\.0 GB"):
        read(tmp_path / "a.csv")


def test_minari_with_dict_observations_and_no_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    x, u = COLUMNS["x"][:, None], COLUMNS["u"][:-1, None]
    box = gymnasium.spaces.Box(-99, 99, (1,), float)
    episode = EpisodeBuffer(
        observations={"x": x, "pair": np.c_[x, x]},
        actions=u,
        rewards=list(-u[:, 0]),
        terminations=[False] * 58 + [True],
        truncations=[False] * 59,
    )
    space = gymnasium.spaces.Dict(x=box, pair=gymnasium.spaces.Box(-99, 99, (2,), float))
    with warnings.catch_warnings(action="ignore"):
        dataset = minari.create_dataset_from_buffers(
            "rig/run-v0", [episode, episode], observation_space=space, action_space=box
        )
    for source in (dataset, "rig/run-v0", tmp_path / "rig/run-v0"):
        log = read(source, state="x,pair", action="action", reward="reward")
        assert log.roles.state == ("x", "pair_1", "pair_2")
        assert (log.lengths.tolist(), log.terminated.sum()) == ([59, 59], 2)
        np.testing.assert_array_equal(log.next_states[:59, :1], x[1:])


@pytest.mark.parametrize(
    ("name", "time", "transitions", "period"),
    [
        ("ball_beam_sin_10.csv", "c1", 1683, 0.02),
        ("buck_id.csv", None, 1000, 1e-5),
        ("mountain_car_human.csv", None, 2002, None),
        ("qube_balance.csv", None, 9999, 0.002),
        ("tclab_data_no_headers.csv", "c1", 597, 1),
        ("tclab_mimo_data.txt", None, 200, 3),
    ],
)
def test_every_real_log_loads_unedited(data, name, time, transitions, period):
    found = inspect(data / "real" / name, time=time)
    assert (found.transitions, found.period) == pytest.approx(
        (transitions, period), abs=0.01 * (period or 0)
    )
    assert not any(column.missing or column.text for column in found.columns)


def test_a_stopwatch_past_the_hour(tmp_path):
    stamps = [f"{2 * i}:30.0" for i in range(60)]
    FRAME.assign(time=stamps).to_csv(tmp_path / "a.csv", index=False)
    assert_is_the_log(read(tmp_path / "a.csv"), period=120)


def test_every_sheet_is_read_or_named(tmp_path):
    noted = FRAME.assign(**{"": ["valve opened" * (i % 9 == 3) for i in range(60)]})
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for name, sheet in {"a": FRAME, "b": noted, "c": FRAME.rename(columns={"x": "y"})}.items():
            sheet.to_excel(book, sheet_name=name, index=False)
    log = read(tmp_path / "a.xlsx")
    assert log.lengths.tolist() == [59, 59]
    assert "sheet 'c'" in log.warnings[0]


def test_other_arrays_do_not_stand_in_the_way(tmp_path):
    np.savez(tmp_path / "a.npz", **COLUMNS, table=np.arange(900), settings={"gain": 1})
    assert_is_the_log(read(tmp_path / "a.npz"))

import json
import signal
import subprocess
import sys

import numpy as np
import pytest

import loopfit
from loopfit.cli.main import main
from tests.helpers import first_order, linear_law, write_csv

LEARN = ["learn", "log.csv", "--state", "x", "--action", "u", "--reward", "-x^2"]
COMMAND = [sys.executable, "-m", "loopfit"]


@pytest.fixture
def run(here, monkeypatch, capsys):
    write_csv("log.csv", first_order())

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["loopfit", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_two_processes_with_one_seed_save_the_same_file(run, here):
    for name in "ab":
        done = subprocess.run(
            [*COMMAND, *LEARN, "--method", "cma-es", "--out", name, "--json"], capture_output=True
        )
        result = json.loads(done.stdout)
        assert (result["transitions"], result["warnings"]) == (299, [])
        assert set(result["estimate"]) == {"return", "low", "high", "trusted"}
    assert (here / "a").read_bytes() == (here / "b").read_bytes()
    again = json.loads(run("evaluate", "a", "--log", "log.csv", "--json")[1])
    assert again["estimate"]["return"] == pytest.approx(result["estimate"]["return"], rel=0.01)


def test_ctrl_c_saves_the_best_so_far(run):
    endless = ["--method", "nopg", "--updates", "1000000000", "--out", "a", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, *LEARN, *endless], **pipes) as process:
        reports = (line for line in process.stderr if "Training" in line)
        next(reports), next(reports)  # the second comes from a candidate at work
        process.send_signal(signal.SIGINT)
        result = json.loads(process.communicate(timeout=60)[0])
    assert (process.returncode, result["interrupted"]) == (0, True)
    step = loopfit.load("a").start()
    assert step([1.0]) < 0 < step([-1.0])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--state", "speed"], "no column 'speed'"),
        (["--reward", "-x^"], "Cannot read the formula"),
        (["--reward", "-y^2"], "uses 'y'"),
        (["--out", "log.csv"], "is an input"),
        (["--out", "absent/a"], "Cannot write"),
        (["--limits", "u=3"], "pump=0:100"),
        (["--rate", "u=fast"], "pump=2.5"),
        (["--keep", "x=1:", "--keep", "x=:2"], "twice"),
        (["--track", "x"], "must use 'target_x'"),
        (["--period", "2.5"], "whole multiple"),
        (["--history", "-1"], "--history"),
        (["--horizon", "inf"], "--discount below 1"),
        (["--starts", "absent.csv"], "Cannot read"),
    ],
)
def test_a_mistake_exits_2_before_any_work(run, here, options, cause):
    before = (here / "log.csv").read_bytes()
    code, out, error = run(*LEARN, "--out", "a", *options)
    assert (code, out, error.count("\n")) == (2, "", 1)
    assert cause in error
    assert [path.read_bytes() for path in here.iterdir()] == [before]


def test_evaluate_takes_several_logs_and_a_table_of_starts(run, here):
    linear_law(1.0).save("a")
    (here / "starts.csv").write_text("x\n1\n")
    task = ["--starts", "starts.csv", "--discount", 0.95]
    code, out, _ = run("evaluate", "a", "--log", "log.csv", "log.csv", *task)
    assert code == 0
    assert "598 transitions in 2 episode(s)" in out
    assert "Estimated return: -2.551" in out


def test_a_users_controller_against_a_saved_one_with_a_report(run, here):
    linear_law(1.0).save("a")
    (here / "mine.py").write_text("def idle(observation):\n    return 0.0\n")
    both = ["evaluate", "mine.py:idle", "--against", "a", "--log", "log.csv", "--report"]
    code, out, _ = run(*both, "a.html", "--json")
    assert (code, json.loads(out)["better"]) == (0, False)
    assert "mine.py:idle" in (here / "a.html").read_text()
    assert "is an input" in run(*both, "mine.py")[2]


def test_inspect_prints_identifiers_and_writes_a_signal(run, here):
    code, out, _ = run("inspect", "log.csv", *LEARN[2:6], "--limits", "u=-1:2", "--out", "play.csv")
    assert code == 0
    assert "300 rows: 299 transitions in 1 episode(s)" in out
    played = np.loadtxt("play.csv", delimiter=",", skiprows=1)[:, 1]
    assert (played.min(), played.max()) == (-1, 2)
    assert json.loads(run("inspect", "log.csv", "--json")[1])["transitions"] == 299

import csv
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import loopfit
from loopfit import InputError, sweep
from loopfit.jobs.sweep.plan import read_plan

PLAN = """
command = "evaluate"
seeds = [3]
[options]
plant = "linear-quadratic"
episodes = 2
[grid]
inputs = ["laws/law.py:gentle", "laws/law.py:missing"]
"""
LAW = """
import os, time
from gains import GAIN

if flag := os.environ.get("DOOMED"):  # this worker's run hangs until the worker is killed
    open(flag, "w").close()
    time.sleep(60)

def gentle(x):
    return -GAIN * x.sum()
"""


@pytest.fixture
def plan(here):
    (here / "laws").mkdir()
    for name, text in {"plan.toml": PLAN, "laws/law.py": LAW, "laws/gains.py": "GAIN = 1"}.items():
        (here / name).write_text(text)
    return here / "plan.toml"


def returns(folder):
    with Path(folder, "results.csv").open() as file:
        return [
            (row["seed"], row["status"], row["estimate.return"]) for row in csv.DictReader(file)
        ]


def truth(seed):
    law = loopfit.evaluate(lambda x: -x.sum(), plant="linear-quadratic", episodes=2, seed=seed)
    return str(seed), "done", str(law.estimate.value)


def test_a_failed_run_stops_no_other_and_a_rerun_skips_what_is_done(plan):
    first = sweep(plan, "out")
    assert returns("out") == [truth(3), ("3", "failed", "")]
    assert "no function or class 'missing'" in first.warnings[0]
    assert sweep(plan, "out").skipped == 1
    Path("laws/gains.py").write_text("GAIN = 2")
    assert not {run.name for run in read_plan(plan)} & {row["run"] for row in first.rows}


def test_a_killed_worker_loses_and_doubles_nothing(plan, here):
    plan.write_text(PLAN.replace(', "laws/law.py:missing"', "").replace("[3]", "[3, 4, 5]"))
    (elsewhere := here / "elsewhere").mkdir()
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

    def start(*words, **env):
        command = [sys.executable, "-m", "dask", *words, *local, "--scheduler-file", "address.json"]
        return subprocess.Popen(
            command, cwd=elsewhere, env=os.environ | env, start_new_session=True
        )

    def kill_in_mid_run():
        while not (here / "running").exists() and processes[1].poll() is None:
            time.sleep(0.05)
        os.killpg(processes[1].pid, signal.SIGKILL)

    worker = ("worker", "--nthreads", "1", "--no-nanny")
    processes = [
        start("scheduler", "--port", "0"),
        start(*worker, DOOMED=str(here / "running")),
        start(*worker),
    ]
    try:
        from distributed import Client

        with Client(scheduler_file=elsewhere / "address.json", timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
        threading.Thread(target=kill_in_mid_run, daemon=True).start()
        sweep(
            plan, "out", scheduler=json.loads((elsewhere / "address.json").read_text())["address"]
        )
        assert processes[1].poll() == -signal.SIGKILL
    finally:
        for process in processes:
            process.kill()
    assert returns("out") == [truth(3), truth(4), truth(5)]
    assert len([*Path("out/runs").iterdir()]) == 3


def test_options_become_a_command_line(here):
    Path("log.csv").write_text("x,u")
    Path("plan.toml").write_text(
        'command = "learn"\n[options]\ninputs = "log.csv"\nstate = ["a", "b"]\n'
        'reward = "-a^2"\nlimits = {u = [-1, 2]}',
        encoding="utf-8-sig",
    )
    (run,) = read_plan("plan.toml")
    assert run.words == [
        "learn",
        "--limits=u=-1:2",
        "--reward=-a^2",
        "--seed=0",
        "--state=a,b",
        "./log.csv",
    ]
    assert run.files == {"log.csv": b"x,u"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("command = train", "TOML"),
        ('command = "fly"', "needs a `command`"),
        ('command = "train"\nseed = 1', "'seeds'"),
        ('command = "train"\n[options]\nseeds = 2', "above the first section"),
        ('command = "train"\n[grid]\nsteps = 5', "list of values"),
        ('command = "train"\n[options]\nout = "a"', "itself"),
        ('command = "train"\n[options]\nstepz = 5', "No such option"),
        ('command = "train"\nseeds = 1000000000', "100,000"),
        ('command = "learn"\n[options]\ninputs = "gone.csv"', "no file"),
    ],
)
def test_a_bad_plan_is_refused(here, text, cause):
    Path("plan.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        sweep("plan.toml", "out")


def test_a_missing_extra_names_its_command(plan, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"pip install 'loopfit\[dask\]'"):
        sweep(plan, "out", scheduler="tcp://127.0.0.1:1")

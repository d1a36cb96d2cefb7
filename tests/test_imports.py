import subprocess
import sys

import loopfit
from tests.helpers import random_controller


def imported(*arguments):
    command = [sys.executable, "-X", "importtime", *arguments]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.split("|")[-1].strip() for line in report.splitlines()}


def test_help_needs_no_numpy():
    modules = imported("-m", "loopfit", "learn", "--help")
    assert "typer" in modules
    assert "numpy" not in modules


def test_running_a_controller_needs_numpy_alone(here):
    random_controller().save("a.loopfit")
    modules = imported("-c", "import loopfit; loopfit.load('a.loopfit').start()([1, 2, 3])")
    assert "numpy" in modules
    assert not modules & {"jax", "scipy", "duckdb", "gymnasium"}


def test_every_public_name_exists():
    assert [getattr(loopfit, name).__name__ for name in loopfit.__all__] == loopfit.__all__

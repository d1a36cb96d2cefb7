"""Every command in a new process, on a small input and on ten times as much; and `learn` at scale.

python -m benchmarks.commands start     --help and loading a controller, beside importing NumPy
python -m benchmarks.commands each      with each one's Python function, called a second time
python -m benchmarks.commands scale     2,000 rows against 1,000,000
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

SAMPLE = Path(__file__).parent.parent / "tests/controller/samples/version-1.loopfit"
COLUMNS = "--state cos,sin,velocity --action torque"
COMMANDS = {
    "record": "--plant pendulum --steps {n} --out {n}.csv",
    "inspect": f"{{n}}.csv {COLUMNS}",
    "learn": f"{{n}}.csv {COLUMNS} --reward reward --out {{n}}.loopfit",
    "evaluate": "{n}.loopfit --log {n}.csv",
    "evaluate ": "{n}.loopfit --plant Pendulum-v1 --episodes {episodes}",
    "export": "{n}.loopfit --to c --out c",
    "imitate": "--plant pendulum --expert {n}.loopfit --queries {n} --out i.loopfit",
    "train": "--plant pendulum --method td3 --steps {n} --out t.loopfit",
}


def seconds(*words):
    began = time.perf_counter()
    subprocess.run([sys.executable, *words], check=True, capture_output=True)
    return time.perf_counter() - began


def command(name, size):
    return [name.strip(), *COMMANDS[name].format(n=size, episodes=size // 200).split()]


def start():
    cases = {
        "NumPy": ("-c", "import numpy"),
        "--help": ("-m", "loopfit", "--help"),
        "load": ("-c", f"import loopfit; loopfit.load({str(SAMPLE)!r}).start()"),
    }
    times = {name: min(seconds(*words) for _ in range(9)) for name, words in cases.items()}
    print({name: f"{t:.3f} s, {t / times['NumPy']:.1f} times" for name, t in times.items()})


def each():
    from typer.testing import CliRunner

    from loopfit.cli.main import app

    for name in COMMANDS:
        cold = [seconds("-m", "loopfit", *command(name, size)) for size in (2_000, 20_000)]
        call = partial(CliRunner().invoke, app, command(name, 2_000), catch_exceptions=False)
        call()
        began = time.perf_counter()
        call()
        print(
            f"{name:10} {cold[0]:5.1f} {cold[1]:5.1f} warm {time.perf_counter() - began:5.2f}",
            flush=True,
        )


def scale():
    for size in (2_000, 1_000_000):
        seconds("-m", "loopfit", *command("record", size))
        taken = seconds("-m", "loopfit", *command("learn", size))
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
        print(f"{size} rows: {taken:.1f} s, {peak:.2f} GB at most")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        {"start": start, "each": each, "scale": scale}[sys.argv[1]]()

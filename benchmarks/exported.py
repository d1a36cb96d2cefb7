"""The valve's exported controller: its distance from Python, and its size on a Cortex-M4.

python -m benchmarks.exported    # needs gcc and arm-none-eabi-gcc with newlib
"""

import subprocess
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.throttle import learn_valve
from loopfit.plants import Throttle
from tests.runtimes import InC, InOnnx, closed_loop_gap

CORTEX_M4 = ["-mcpu=cortex-m4", "-mthumb", "-mfpu=fpv4-sp-d16", "-mfloat-abi=hard", "-Os"]


def flash_bytes(folder):
    """Linked, so that what it takes from the C library counts too."""
    roots = ["-nostartfiles", "-Wl,--gc-sections,-e,controller_step,-u,controller_reset"]
    command = ["arm-none-eabi-gcc", "-std=c99", *CORTEX_M4, "--specs=nano.specs", *roots]
    subprocess.run([*command, "controller.c", "-lm", "-o", "valve.elf"], cwd=folder, check=True)
    report = subprocess.check_output(["arm-none-eabi-size", folder / "valve.elf"], text=True)
    return sum(map(int, report.splitlines()[1].split()[:2]))


def main():
    controller = learn_valve(0).controller
    with tempfile.TemporaryDirectory() as name:
        for runtime in (InC, InOnnx):
            step = runtime(controller, Path(name))
            gap = closed_loop_gap(controller, step, Throttle(), 20_000)
            micros = 1e3 * timeit.timeit(partial(step, np.array([5.0, 6.0])), number=1000)
            print(f"{runtime.__name__}: {gap:.1e} of the range; {micros:.0f} us a step from Python")
        print(f"Cortex-M4: {flash_bytes(Path(name))} bytes of code and weights")


if __name__ == "__main__":
    main()

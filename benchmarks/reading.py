"""A million rows of CSV to a Log, beside DuckDB's own read_csv to NumPy.

python -m benchmarks.reading
"""

import tempfile
import timeit
from functools import partial
from pathlib import Path

import duckdb
import numpy as np

import loopfit

ROWS = 1_000_000
FILES = {
    "4 columns, 17 digits": (4, "%.17g", ","),
    "4 columns, 3 decimals": (4, "%.3f", ","),
    "12 columns, 6 digits": (12, "%.6g", ","),
    "4 columns, tabs": (4, "%.6g", "\t"),
}


def by_duckdb(path):
    return duckdb.connect().read_csv(str(path)).fetchnumpy()


def main():
    print("file                      DuckDB   loopfit   ratio")
    for name, (width, style, separator) in FILES.items():
        rows = np.random.default_rng(0).normal(size=(ROWS, width))
        rows[:, 0] = np.arange(ROWS) / 100
        header = separator.join(["time", "angle", "speed", "volts", *"abcdfghi"][:width])
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "log.csv"
            styles = ["%.2f"] + [style] * (width - 1)
            np.savetxt(path, rows, styles, separator, header=header, comments="")
            ours = partial(loopfit.read_log, state="angle,speed", action="volts", reward="-angle^2")
            peer, own = (
                min(timeit.repeat(partial(read, path), number=1, repeat=5))
                for read in (by_duckdb, ours)
            )
        print(f"{name:<24}{peer:7.2f} s{own:8.2f} s{own / peer:8.2f}", flush=True)


if __name__ == "__main__":
    main()

"""DuckDB, kept off the network, and the tables that it reads and writes."""

import glob
from collections.abc import Collection
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from loopfit.files import PathLike, replacing
from loopfit.io.limits import check_size
from loopfit.log import Table


def connect() -> duckdb.DuckDBPyConnection:
    offline = {"autoinstall_known_extensions": "false", "autoload_known_extensions": "false"}
    database = duckdb.connect(config={**offline, "temp_directory": ""})
    database.execute("SET enable_progress_bar = false")
    return database


def literal(path: Path) -> str:
    """DuckDB takes a path for a pattern: it would read run1.csv for run[1].csv."""
    return glob.escape(str(path.resolve()))


def write_csv(path: PathLike, columns: dict[str, np.ndarray]) -> None:
    with replacing(path) as scratch, connect() as database:
        database.register("log", columns)
        database.table("log").write_csv(str(scratch), header=True)


def read_parquet(path: Path, wanted: Collection[str]) -> list[Table]:
    with connect() as database:
        return [_table(database.read_parquet(literal(path)), f"'{path}'")]


def read_frame(frame: Any) -> Table:
    """From pandas, Polars or Arrow. A pandas index counts if it has a name or holds times."""
    index = getattr(frame, "index", None)
    if index is not None and (any(index.names) or index.dtype.kind in "mM"):
        frame = frame if any(index.names) else frame.rename_axis("timestamp")
        frame = frame.reset_index(allow_duplicates=True)
    if index is not None:  # DuckDB would rename clashes, and numbers are no names
        frame = frame.set_axis(["" if type(n) is int else str(n) for n in frame.columns], axis=1)
        headers = list(frame.columns)
        frame = frame.set_axis([f"c{i}" for i in range(len(headers))], axis=1)
    else:
        headers = None
    with connect() as database:
        database.register("frame", frame)
        return _table(database.table("frame"), "the data frame", headers)


def _table(rows: duckdb.DuckDBPyRelation, source: str, headers: list[str] | None = None) -> Table:
    check_size(source, *rows.shape)
    casts = []
    for i, kind in enumerate(map(str, rows.types), 1):
        if kind == "INTERVAL":
            casts.append(f"epoch(#{i}) AS c{i}")
        else:
            numeric = any(word in kind for word in ("INT", "FLOAT", "DOUBLE", "DECIMAL", "BOOL"))
            plain = numeric and kind[-1] != "]" and not kind.startswith(("STRUCT", "MAP", "ENUM"))
            casts.append(f"#{i}::{'DOUBLE' if plain else 'VARCHAR'} AS c{i}")
    columns = rows.select(", ".join(casts)).fetchnumpy().values()
    return Table(source, tuple(headers or rows.columns), tuple(map(np.asanyarray, columns)))

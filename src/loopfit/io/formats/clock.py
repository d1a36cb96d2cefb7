"""Columns of dates and clock times, as seconds from their first row."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import product

import duckdb
import numpy as np

from loopfit.io.database import connect
from loopfit.log import Table

_LOOKS = re.compile(r"\s*(\d{1,4}:\d\d|\d{1,4}([-/.])\w{1,3}\2\d{2,4})")
_DATES = ["%Y-%m-%d", "%Y/%m/%d", "%d-%b-%Y"]
_DATES += [
    f"{first}{mark}{second}{mark}{year}"
    for year, mark, (first, second) in product(("%y", "%Y"), "/.-", (("%d", "%m"), ("%m", "%d")))
]
_TIMES = ("%H:%M:%S.%f", "%H:%M:%S", "%H:%M", "%I:%M:%S.%f %p", "%I:%M:%S %p", "%I:%M %p")
_ZONED = ("%H:%M:%S.%f%z", "%H:%M:%S%z")
# Without ISO's T and Z, with a decimal point, and to the microsecond.
_TIDY = r"""regexp_replace(
    regexp_replace(replace(trim(cell, ' Z'), ',', '.'), '(\d)T(\d)', '\1 \2'), '(\.\d{6})\d+', '\1'
)"""
_PARTS = [f"try_cast(split_part({_TIDY}, ':', {i}) AS DOUBLE)" for i in (1, 2, 3)]


def _by_formats(formats: Iterable[str]) -> str:
    return f"epoch_us(try_strptime({_TIDY}, {list(formats)}))"


# Each way of writing: its microseconds in SQL, and the seconds after which it may start again.
_WAYS = [
    *((_by_formats([*(f"{date} {time}" for time in _TIMES + _ZONED), date]), 0) for date in _DATES),
    (_by_formats(_TIMES), 86_400),
    # A stopwatch goes on past 24 hours, or 60 minutes.
    ("1e6 * ({} * 3600 + {} * 60 + {})".format(*_PARTS), 86_400),
    ("if(cell LIKE '%:%:%', NULL, 1e6 * ({} * 60 + {}))".format(*_PARTS), 3_600),
]


def with_seconds(table: Table) -> Table:
    columns, clocks, notes = list(table.columns), [], list(table.notes)
    for i, (name, cells) in enumerate(zip(table.names, table.columns, strict=True)):
        if cells.dtype.kind in "mM":
            columns[i] = np.ma.masked_invalid((cells - cells[:1]) / np.timedelta64(1, "s"))
        elif cells.dtype.kind in "OU" and (seconds := _seconds(cells)) is not None:
            columns[i] = seconds
            if re.fullmatch(r"\d+:\d\d", _first(cells)) and np.ma.ptp(seconds % 60) == 0:
                notes.append(
                    f"In {table.source}, '{name}' is read as hours and minutes. If it is minutes "
                    "and seconds, the true period is 60 times shorter."
                )
        else:
            continue
        clocks.append(name)
    return replace(table, columns=tuple(columns), clocks=tuple(clocks), notes=tuple(notes))


def _first(cells: np.ndarray) -> str:
    return str(next(iter(np.ma.compressed(cells[:100])), ""))


def _seconds(cells: np.ndarray) -> np.ndarray | None:
    if not _LOOKS.match(_first(cells)):
        return None
    texts, empty = np.ma.filled(cells, "").astype(object), np.ma.getmaskarray(cells)
    with connect() as database:
        sample = texts[np.linspace(0, len(texts) - 1, 200).astype(int)]

        def misfit(way: tuple[str, int]) -> tuple[int, float]:
            """Day first or month first: a log that reads both ways is shorter in the right one."""
            read = _parse(database, sample, way[0]).compressed()
            return -len(read), np.ptp(read) if len(read) and not way[1] else 0

        expression, turn = min(_WAYS, key=misfit)
        micros = _parse(database, texts, expression)
    if micros.count() <= np.sum(~empty) / 2:
        return None
    known = (micros.compressed() - micros.compressed()[0]) / 1e6
    seconds = np.ma.masked_array(np.zeros(len(cells)), np.ma.getmaskarray(micros))
    seconds[~seconds.mask] = known + turn * np.cumsum(np.diff(known, prepend=0) < -turn / 2)
    return seconds


def _parse(
    database: duckdb.DuckDBPyConnection, texts: np.ndarray, expression: str
) -> np.ma.MaskedArray:
    database.register("cells", {"cell": texts})
    return np.ma.asarray(database.sql(f"SELECT {expression} AS us FROM cells").fetchnumpy()["us"])

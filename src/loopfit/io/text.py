"""CSV and other delimited text. The layout is found here, and DuckDB parses the cells.

DuckDB's own sniffer is never used: it misreads decimal commas, titles and late decimals in silence.
"""

import csv
import glob
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np
from bs4 import UnicodeDammit

from loopfit.errors import InputError
from loopfit.files import PathLike, read_bytes, replacing
from loopfit.log.table import Table, is_number

# The first that fits is taken: a comma beside a tab or a semicolon is a decimal comma.
SEPARATORS = ("\t", ";", "|", ",", " ")
HEAD_LINES = 200


class Layout(NamedTuple):
    separator: str
    headers: list[str]
    skip: int  # lines before the first row of numbers


def read_text(path: PathLike) -> Table:
    source = f"'{path}'"
    text = UnicodeDammit(read_bytes(path), user_encodings=["utf-8", "cp1252"]).unicode_markup
    if text is None or "\0" in text:
        raise InputError(f"{source} is not a text file. Save the log as CSV.")
    lines = [line for line in text.splitlines() if line.strip(" \t,;")]
    layout = _layout(lines[:HEAD_LINES], source)
    rows, notes = [line for line in lines[layout.skip :] if line[0] != "#"], []
    if layout.separator == " ":
        rows = [" ".join(row.split()) for row in rows]
    if len(_fields(rows[-1], layout.separator)) < len(layout.headers):
        notes.append(f"The last row of {source} is cut short, and was left out.")
        rows.pop()
    return Table(source, tuple(layout.headers), _parse(rows, layout, source), tuple(notes))


def write_text(path: PathLike, columns: dict[str, np.ndarray]) -> None:
    with replacing(path) as scratch, _connect() as database:
        database.register("log", columns)
        database.table("log").write_csv(str(scratch), header=True)


def _connect() -> duckdb.DuckDBPyConnection:
    offline = {"autoinstall_known_extensions": "false", "autoload_known_extensions": "false"}
    return duckdb.connect(config={**offline})


def _fields(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line
    return [
        cell.strip()
        for cell in next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True))
    ]


def _layout(lines: list[str], source: str) -> Layout:
    for separator in SEPARATORS:
        rows = [_fields(line, separator) for line in lines]
        counts = [sum(is_number(cell.replace(",", ".")) for cell in row) for row in rows]
        numeric = [i for i, count in enumerate(counts) if count and len(rows[i]) > 1]
        if len(numeric) >= max(1, len(rows) // 4):
            break
    else:
        # A table of starts may have one column.
        separator, rows = ";", [[line.strip()] for line in lines]
        counts = [int(is_number(row[0].replace(",", "."))) for row in rows]
        numeric = list(np.flatnonzero(counts))
    if not numeric:
        raise InputError(
            f"{source} has no rows of numbers. A log has a line of column names, then a line for "
            "each sample."
        )
    width = int(np.median([len(rows[i]) for i in numeric[:-1] or numeric]))
    usual = np.median([counts[i] for i in numeric])
    first = next(i for i in numeric if len(rows[i]) >= width and 2 * counts[i] >= usual)
    # Titles are narrower than the header, and units come after it.
    names = [row for row in rows[:first] if len(row) >= width]
    header = max(names, key=lambda row: len(set(row) - {""}), default=[""] * width)
    if first and not names:
        raise InputError(
            f"In {source}, rows have {width} cells but no line above them has as many names. "
            "Name every column, and use semicolons if the numbers have decimal commas."
        )
    return Layout(separator, (header + [""] * width)[: max(width, len(header))], first)


def _parse(rows: list[str], layout: Layout, source: str) -> tuple[np.ndarray, ...]:
    names = [f"c{i}" for i in range(len(layout.headers))]
    cells = [f"nullif(trim({name}), '')" for name in names]
    numbers = cells if layout.separator == "," else [f"replace({c}, ',', '.')" for c in cells]
    with tempfile.TemporaryDirectory() as folder, _connect() as database:
        clean = Path(folder) / "rows.csv"
        clean.write_text("\n".join(rows) + "\n", encoding="utf-8")
        try:
            table = database.read_csv(
                glob.escape(str(clean)),
                auto_detect=False,
                header=False,
                sep=layout.separator,
                quotechar='"',
                escapechar='"',
                columns=dict.fromkeys(names, "VARCHAR"),
            )
            casts = (f"try_cast({n} AS DOUBLE) AS n{i}" for i, n in enumerate(numbers))
            columns = list(table.select(", ".join(casts)).fetchnumpy().values())
            for i in (i for i, column in enumerate(columns) if np.ma.is_masked(column)):
                # Text is kept, so that an error can show it and an episode can be named by it.
                kept = f"coalesce(try_cast({numbers[i]} AS DOUBLE)::VARCHAR, {cells[i]}) AS cell"
                columns[i] = table.select(kept).fetchnumpy()["cell"]
        except duckdb.Error as error:
            row = re.search(r"Line: (\d+)", str(error))
            raise InputError(
                f"In {source}, {f'row {row[1]}' if row else 'a row'} does not have "
                f"{len(names)} cells like the others, or has a stray quote. Mend it."
            ) from error
    return tuple(columns)

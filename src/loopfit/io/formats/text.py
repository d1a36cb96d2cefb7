"""CSV and other delimited text. Given the layout, DuckDB parses the cells."""

import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

import duckdb
import numpy as np
from bs4 import UnicodeDammit

from loopfit.errors import InputError, listing
from loopfit.formula import identifier
from loopfit.io.database import connect, literal
from loopfit.io.formats.layout import COMMENTS, Layout, find_layout
from loopfit.log import Table

# More rows than this share with cells to spare are no glitch: the layout has changed.
MOST_OVERLONG = 0.01
PIECE = 2**16
_STRAY = "has a stray quote, or a cell that runs over several lines. Mend it."


def read_text(path: Path, wanted: Collection[str]) -> list[Table]:
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup
    text = text and text.rstrip("\0\x1a")  # what a power cut, or DOS, leaves at the end
    if text is None or "\0" in text:
        raise InputError(
            f"'{path}' is not a text file. Save the log as CSV, or give it its usual suffix: "
            ".xlsx, .parquet, .mat or .npz."
        )
    return [parse_text(text, f"'{path}'", wanted)]


def parse_text(text: str, source: str, wanted: Collection[str]) -> Table:
    layout = find_layout(text, source, wanted)
    with tempfile.TemporaryDirectory() as folder, connect() as database:
        rows = Path(folder) / "rows.csv"
        with rows.open("w", encoding="utf-8", newline="") as file:
            file.writelines(_body(text, layout))
        try:
            cells = _cells(database, rows, layout)
            if text.find('"', layout.start) >= 0:
                _check_quotes(cells, source)
            return _table(cells, layout, source, _ends_mid_number(text, layout))
        except duckdb.Error as error:
            raise InputError(f"In {source}, a row {_STRAY}") from error


def _body(text: str, layout: Layout) -> Iterator[str]:
    """The rows, in pieces: copying a large text whole takes as long as parsing it."""
    if layout.separator == " ":
        lines = text[layout.start :].splitlines()
        return (" ".join(line.split()) + "\n" for line in lines)
    return (text[i : i + PIECE] for i in range(layout.start, len(text), PIECE))


def _cells(
    database: duckdb.DuckDBPyConnection, path: Path, layout: Layout
) -> duckdb.DuckDBPyRelation:
    """As text, with one column to spare. An empty cell is '', and one that is absent is NULL."""
    return database.read_csv(
        literal(path),
        auto_detect=False,
        header=False,
        sep=layout.separator,
        quotechar='"',
        escapechar='"',
        columns={f"c{i}": "VARCHAR" for i in range(len(layout.headers) + 1)},
        na_values=["\x01"],
        null_padding=True,
        strict_mode=False,
    )


def _table(cells: duckdb.DuckDBPyRelation, layout: Layout, source: str, cut: bool) -> Table:
    count = len(layout.headers)
    texts = [f"replace(c{i}, ',', '.')" if layout.decimal_comma else f"c{i}" for i in range(count)]
    numbers = [f"try_cast({text} AS DOUBLE)" for text in texts]
    remarks = [f"starts_with(c0, '{mark}')" for mark in COMMENTS]
    spaces = "(c1 IS NULL AND trim(c0, ' \t') = '')"
    flags = [
        f"c{layout.least - 1} IS NULL",
        f"coalesce(trim(c{count}) != '', false)",
        " OR ".join([*remarks, spaces]),
    ]
    short, overlong, remark, *columns = _fetch(cells, flags + numbers)
    short[-1] |= cut
    blank = np.all([np.ma.getmaskarray(column) for column in columns], axis=0)
    if blank.any():
        _check_repeated_headers(cells, numbers, layout, source)
    blank |= _footer(columns[0])
    # A comment is no row. A row that was commented out is, so that its neighbours are not joined.
    comment = remark & (blank | short | overlong)
    broken = (short | overlong | remark | blank)[~comment]
    _check_overlong(overlong[~comment] & ~blank[~comment], count, source)

    for i, column in enumerate(columns):
        if np.ma.getmaskarray(column)[~comment][~broken].any():
            # Text is kept, so that an error can show it and an episode can be named by it.
            word = f"nullif(trim(c{i}), '')"
            truth = f"CASE lower({word}) WHEN 'true' THEN '1' WHEN 'false' THEN '0' END"
            (words,) = _fetch(
                cells, [f"coalesce({truth}, CASE WHEN {numbers[i]} IS NULL THEN {word} END)"]
            )
            if np.ma.count(words[~comment][~broken]):
                columns[i] = np.ma.where(
                    np.ma.getmaskarray(column), words, np.asarray(column).astype(object)
                )
    if comment.any():
        columns = [column[~comment] for column in columns]
    while count > 1 and not layout.headers[count - 1] and not np.ma.count(columns[count - 1]):
        count -= 1  # a separator at the end of every line
    return _without(broken, Table(source, tuple(layout.headers[:count]), tuple(columns[:count])))


def _footer(first: np.ndarray) -> np.ndarray:
    """The last few rows, if only they begin with no number, as 'Mean' and 'Max' do."""
    words = np.ma.getmaskarray(first)
    return words & (
        words.sum() <= min(10, len(words) / 10) and words[len(words) - words.sum() :].all()
    )


def _check_repeated_headers(
    cells: duckdb.DuckDBPyRelation, numbers: list[str], layout: Layout, source: str
) -> None:
    """Logs that were joined into one file must have their columns in one order."""
    names = [identifier(header) for header in layout.headers if header]
    for row in (
        cells.filter(f"coalesce({', '.join(numbers)}) IS NULL").distinct().limit(99).fetchall()
    ):
        again = [identifier(cell) for cell in row if cell]
        if again != names and len(set(again) & set(names)) > 1 and not row[0].startswith(COMMENTS):
            raise InputError(
                f"{source} has a second header, with other columns: {listing(again)}. Split the "
                "file there, and give both parts."
            )


def _fetch(cells: duckdb.DuckDBPyRelation, expressions: list[str]) -> list[np.ndarray]:
    named = ", ".join(f"{expression} AS e{i}" for i, expression in enumerate(expressions))
    return [np.asanyarray(column) for column in cells.select(named).fetchnumpy().values()]


def _ends_mid_number(text: str, layout: Layout) -> bool:
    """With no final line break, a last cell is cut if it is shorter than any just above it."""
    if text.endswith(("\n", "\r")):
        return False
    lines = text[max(layout.start, len(text) - 20_000) :].splitlines()[-50:]
    *others, last = (
        len(line.rpartition(layout.separator)[2].strip(" -")) for line in lines if line
    )
    return len(others) >= 10 and last < min(others)


def _check_quotes(cells: duckdb.DuckDBPyRelation, source: str) -> None:
    """An open quote would swallow the rows after it."""
    (swallows,) = _fetch(cells, [f"contains(concat({', '.join(cells.columns)}), chr(10))"])
    if swallows.any():
        raise InputError(f"In {source}, row {swallows.argmax() + 1} {_STRAY}")


def _check_overlong(overlong: np.ndarray, count: int, source: str) -> None:
    if overlong.sum() > max(1, MOST_OVERLONG * len(overlong)):
        raise InputError(
            f"In {source}, {overlong.sum()} rows have more than {count} cells, from row "
            f"{overlong.argmax() + 1} on. Name every column in the header, and use semicolons if "
            "the numbers have decimal commas."
        )


def _without(broken: np.ndarray, table: Table) -> Table:
    """Broken rows are emptied, which keeps their neighbours apart. Those at the end are dropped."""
    if not broken.any():
        return table
    end = len(broken) - broken[::-1].argmin()
    columns = tuple(np.ma.masked_where(broken, column)[:end] for column in table.columns)
    note = (
        f"{broken.sum()} row(s) of {table.source} were left out, as cut short, overlong, commented "
        f"out or without numbers: {listing([str(row + 1) for row in np.flatnonzero(broken)])}."
    )
    return Table(table.source, table.headers, columns, (note,))

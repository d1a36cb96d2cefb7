"""How a text log is laid out: its separator, its header, and where its numbers begin.

DuckDB's own sniffer is never used: it misreads decimal commas, titles and late decimals in silence.
"""

import csv
import re
from collections.abc import Collection
from itertools import islice
from typing import NamedTuple

import numpy as np

from loopfit.errors import InputError
from loopfit.formula import identifier
from loopfit.io.limits import check_size
from loopfit.log.table import is_number

# The first that fits is taken: a comma beside a tab or a semicolon is a decimal comma.
SEPARATORS = ("\t", ";", "|", ",", " ")
COMMENTS = ("#", "%", "//")
HEAD_LINES, LONGEST_LINE = 400, 100_000
_UNIT = re.compile(
    r"[\[(].*[\])]|.*[°%/].*|-|[kmuµn]?([sVAWNmgKCL]|Hz|Pa|Nm|bar|rad)"
    r"|(?i:(sec|second|min|volt|amp|deg ?[cf]?|degree|count|rpm|percent|pct|celsius|kelvin)s?)"
)
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")


class Layout(NamedTuple):
    separator: str
    decimal_comma: bool
    headers: list[str]
    least: int  # a row with fewer cells is cut short
    start: int  # the character at which the rows of numbers begin


class _Line(NamedTuple):
    text: str
    start: int
    remark: bool
    cells: list[str]
    numbers: set[int]  # their places

    @classmethod
    def of(cls, match: re.Match[str], separator: str) -> "_Line":
        text = match[0][:LONGEST_LINE].strip(" ")
        remark = text.startswith(COMMENTS)
        text = text.lstrip("#%/ ") if remark else text
        spaced = " ".join(text.split()) if separator == " " else text
        cells = next(csv.reader([spaced], delimiter=separator, skipinitialspace=True), [])
        numbers = {i for i, cell in enumerate(cells) if is_number(cell.replace(",", "."))}
        return cls(text, match.start(), remark, [cell.strip() for cell in cells], numbers)

    @property
    def width(self) -> int:
        """Without the empty cells at the end."""
        return max((i + 1 for i, cell in enumerate(self.cells) if cell), default=0)

    def words(self, places: set[int]) -> int:
        return sum(bool(cell) for i, cell in enumerate(self.cells) if i in places - self.numbers)


def find_layout(text: str, source: str, wanted: Collection[str]) -> Layout:
    """The `wanted` columns only help to tell the header from the lines around it."""
    separator, lines, rows = _split(text, source)
    # Numbers in a title must not count, so the later rows say what is usual.
    later = rows[len(rows) // 2 : -1] or rows[-1:]
    usual = sorted(later, key=lambda line: (len(line.numbers), line.width))[len(later) // 2]
    check_size(source, 1, usual.width)
    enough = [line for line in rows if 2 * len(line.numbers) >= len(usual.numbers)]
    clean = next(
        line
        for line in enough
        if 2 * len(line.numbers) > len(usual.numbers) and not line.words(usual.numbers)
    )
    model = min(clean, usual, key=lambda line: line.width)
    above = [line for line in lines if line.start < clean.start]
    header = _header(above, model, separator, source, wanted)
    first = next(line for line in enough if line.start > header.start) if header else clean
    rows = [line for line in enough if line.start >= first.start]
    lengths = [len(line.cells) for line in rows[:-1] or rows]
    headers = header.cells if header else [""] * usual.width
    # In a rectangle, such as a sheet, a note beside the numbers does not make its row overlong.
    if set(lengths) != {len(headers)} and header:
        headers = headers[: header.width]
    least = min(int(np.quantile(lengths, 0.1, method="higher")), len(headers) + 1)
    return Layout(separator, _decimal_comma(rows, separator), headers, least, first.start)


def _decimal_comma(rows: list[_Line], separator: str) -> bool:
    """Where a comma may mark thousands it is left alone, so that its cell is refused by name."""
    numbers = [line.cells[i] for line in rows for i in line.numbers]
    commas = [number for number in numbers if "," in number]
    points = any("." in number for number in numbers)
    return (separator == ";" and not points) or not all(map(_THOUSANDS.fullmatch, commas))


def _split(text: str, source: str) -> tuple[str, list[_Line], list[_Line]]:
    """The separator, the first lines, and those of them that hold numbers."""
    found = islice(re.finditer(r"[^\r\n]+", text[: 20 * LONGEST_LINE]), HEAD_LINES)
    matches = [match for match in found if match[0].strip(" \t,;")]
    # The last resort is one column, as a table of starts may have.
    for separator, least in (*((each, 2) for each in SEPARATORS), (";", 1)):
        lines = [_Line.of(match, separator) for match in matches]
        plain = [line for line in lines if not line.remark]
        rows = [line for line in plain if line.numbers and len(line.cells) >= least]
        if rows and 2 * len(rows) > sum(line.start >= rows[0].start for line in plain):
            return separator, lines, rows
    raise InputError(
        f"{source} has no rows of numbers. A log has a line of column names, then a line for "
        "each sample."
    )


def _header(
    above: list[_Line], row: _Line, separator: str, source: str, wanted: Collection[str]
) -> _Line | None:
    """Among titles, comments and units, the line that names the columns."""
    if separator == " ":  # names with spaces in them stand further apart
        apart = [line._replace(cells=re.split(r"\s{2,}", line.text)) for line in above]
        above += [line for line in apart if line.width == row.width]
    if above and above[-1].width == row.width - 1 and (0 not in row.numbers or row.text[0] == '"'):
        # R's row names have no header, and nor has a date that a space parts from its time.
        above.append(above[-1]._replace(cells=["", *above[-1].cells]))
    wide = [
        line
        for line in above
        if (line.width == row.width if line.remark else line.width >= row.width)
        and 2 * line.words(row.numbers) >= min(len(row.numbers), len(line.numbers) + 2)
    ]
    if not wide and above and above[-1].width > 1 and not (above[-1].remark or above[-1].numbers):
        raise InputError(
            f"In {source}, rows have {row.width} cells but no line above them has as many names. "
            "Name every column, and use semicolons if the numbers have decimal commas."
        )

    def fitness(line: _Line) -> tuple[int, ...]:
        units = 3 * sum(bool(_UNIT.fullmatch(cell)) for cell in line.cells) > 2 * line.width
        different = min(len(set(line.cells) - {""}), row.width - 1)
        return (
            len(set(wanted) & set(map(identifier, line.cells))),
            different,
            not units,
            not line.remark,
            line.width == row.width,
            -len(line.numbers),
            -line.start if units else line.start,
        )

    return max(wide, key=fitness, default=None)

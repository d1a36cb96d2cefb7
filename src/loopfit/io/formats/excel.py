"""Spreadsheets. A sheet has titles and units as a text log does, so it is read as one."""

import csv
import io
from contextlib import suppress
from pathlib import Path

from python_calamine import CalamineWorkbook

from loopfit.errors import InputError
from loopfit.io.formats.text import parse_text
from loopfit.log import Table


def read_excel(path: Path) -> list[Table]:
    """A table for each sheet that holds rows of numbers."""
    tables = []
    with CalamineWorkbook.from_path(path) as book:
        for name in book.sheet_names:
            text = io.StringIO()
            rows = book.get_sheet_by_name(name).to_python()
            lines = ([" ".join(str(cell).split()) for cell in row] for row in rows)
            csv.writer(text, delimiter="\t").writerows(lines)
            with suppress(*[InputError] * (len(book.sheet_names) > 1)):
                tables.append(parse_text(text.getvalue(), f"sheet '{name}' of '{path}'"))
    if not tables:
        raise InputError(f"No sheet of '{path}' has a row of names, then rows of numbers.")
    return tables

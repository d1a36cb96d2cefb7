"""Spreadsheets. A sheet has titles and units as a text log does, so it is read as one."""

import csv
import io
from collections.abc import Collection
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from python_calamine import CalamineWorkbook

from loopfit.errors import InputError
from loopfit.io.formats.text import parse_text
from loopfit.log import Table

# A sheet with fewer rows is taken for a cover or for settings, and passed over unnamed.
FEW_ROWS = 20


def read_excel(path: Path, wanted: Collection[str]) -> list[Table]:
    """Every sheet that has the `wanted` columns, or else the longest."""
    tables, faults = [], []
    with CalamineWorkbook.from_path(path) as book:
        for name in book.sheet_names:
            rows, text = (
                book.get_sheet_by_name(name, load_merged_cells=False).to_python(),
                io.StringIO(),
            )
            csv.writer(text, delimiter="\t").writerows(map(_text, row) for row in rows)
            try:
                tables.append(parse_text(text.getvalue(), f"sheet '{name}' of '{path}'", wanted))
            except InputError as error:
                faults.append((len(rows), str(error)))
    if not tables:
        raise InputError(max(faults)[1])
    used = [table for table in tables if wanted and set(wanted) <= set(table.names)]
    used = used or [max(tables, key=len)]
    notes = [f"A sheet was left out. {fault}" for count, fault in faults if count >= FEW_ROWS]
    notes += [
        f"The {table.source} was left out: only sheets with every named column are read."
        for table in tables
        if len(table) >= FEW_ROWS and not any(table is each for each in used)
    ]
    return [replace(used[0], notes=(*used[0].notes, *notes)), *used[1:]]


def _text(cell: Any) -> str:
    return " ".join(str(cell.total_seconds() if isinstance(cell, timedelta) else cell).split())

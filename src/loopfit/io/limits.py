"""How large a log may be. Each is checked before the work that it bounds."""

import zipfile
from pathlib import Path

from loopfit.errors import InputError

MOST_BYTES = 2**30
MOST_COLUMNS = 2_000
MOST_CELLS = 200_000_000


def check_file(path: Path, zipped: bool) -> None:
    size = path.stat().st_size
    if zipped:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    if size > MOST_BYTES:
        raise InputError(
            f"'{path}' holds {size / 2**30:.1f} GB, and a log may hold {MOST_BYTES / 2**30:g}. "
            "Save a part of it: models are fitted to a few thousand rows."
        )


def check_size(source: str, rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS or rows * columns > MOST_CELLS:
        raise InputError(
            f"{source} has {rows:,} row(s) of {columns:,} columns. A log may have "
            f"{MOST_COLUMNS:,} columns and {MOST_CELLS:,} cells. Save only what is needed, with "
            "a row for each sample."
        )

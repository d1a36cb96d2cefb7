"""Writing files so that nothing is lost."""

import csv
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from loopfit.errors import InputError

PathLike = str | os.PathLike[str]


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse a path that cannot be written or that is an input, before any long work."""
    target = Path(path)
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"Cannot write '{path}': it is a folder or a device. Name a file.")
        if target.exists() and any(Path(i).exists() and target.samefile(i) for i in inputs):
            raise InputError(f"'{path}' is an input and would be overwritten. Name another file.")
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"Cannot write '{path}': it is read-only. Name another file.")
        tempfile.TemporaryFile(dir=target.resolve().parent).close()
    except OSError as error:
        raise _unwritable(path, error) from error


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A scratch path that takes the place of `path`, in one step, if the block succeeds."""
    check_output(path)
    target = Path(path).resolve()
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".loopfit-") as folder:
            scratch = Path(folder) / "new"
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            scratch.replace(target)
    except OSError as error:
        raise _unwritable(path, error) from error


def write_rows(path: PathLike, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """As CSV."""
    with replacing(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])


def make_folder(path: PathLike) -> None:
    try:
        Path(path).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the folder '{path}': {error.strerror}. Name another."
        ) from error


def _unwritable(path: PathLike, error: OSError) -> InputError:
    return InputError(
        f"Cannot write '{path}': {error.strerror}. "
        "Name a file in a folder that exists and that you may write to."
    )

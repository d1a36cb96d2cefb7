"""The error that means a mistake in what loopfit was given."""

import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any


class InputError(ValueError):
    """Bad input. The message gives the cause and the remedy."""


class Stopped(InputError):
    """The user's plant or expert failed in a long job. `controller` is the best so far, or None."""

    def __init__(self, message: str, controller: Any = None) -> None:
        super().__init__(message)
        self.controller = controller


@contextmanager
def blamed(what: str) -> Iterator[None]:
    """Report an exception in the user's own code as bad input, with the line that raised it."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        raise InputError(
            f"{what} raised {type(error).__name__}: {error} "
            f"(at {frame.filename}, line {frame.lineno}). Mend it and run again."
        ) from error


def missing_extra(what: str, extra: str) -> InputError:
    return InputError(f"{what} needs an extra. Install it with: pip install 'loopfit[{extra}]'")


def suggest(name: str, known: Iterable[str]) -> str:
    """Sentences that offer the nearest of the known names, and list them."""
    known = list(known)
    close = get_close_matches(name.lower(), known, n=1)
    guess = f"Did you mean '{close[0]}'? " if close else ""
    return f"{guess}Choose from: {listing(known, 30)}."


def listing(items: list[str], most: int = 5) -> str:
    """The first few items by comma, and a count of the rest."""
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest

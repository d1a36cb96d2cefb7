"""The one error that means a mistake in what loopfit was given."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message gives the cause and the remedy."""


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

"""How long work reports where it is."""

from collections.abc import Callable

# Called with a stage's name and the share of it that is done, possibly from several threads.
Progress = Callable[[str, float], None]


def silent(stage: str, done: float) -> None:
    """Report nothing."""

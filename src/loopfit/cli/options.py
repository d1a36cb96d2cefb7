"""The options that commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from loopfit.errors import InputError


def _option(panel: str | None, metavar: str, text: str) -> object:
    return Option(metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


_COLUMNS, _TASK, _METHOD = "Columns", "Task", "Method"

Logs = Annotated[list[Path], Argument(metavar="LOG...", help="CSV files.", show_default=False)]
State = Annotated[str, _option(_COLUMNS, "A,B", "The readings that the controller sees.")]
Action = Annotated[str, _option(_COLUMNS, "U,V", "What it drives.")]
Episode = Annotated[str | None, _option(_COLUMNS, "COLUMN", "A change here starts an episode.")]
Time = Annotated[str | None, _option(_COLUMNS, "COLUMN", "A gap here starts an episode.")]
Angle = Annotated[list[str] | None, _option(_COLUMNS, "A", "A state in radians that wraps.")]

Reward = Annotated[
    str, _option(_TASK, "FORMULA", "What to maximise: a column, or like '-(level - 12)^2'.")
]
Terminal = Annotated[
    str | None, _option(_TASK, "FORMULA", "A column or formula: the task ends, as at a goal.")
]
Fail = Annotated[str | None, _option(_TASK, "FORMULA", "The same, but a failure, as in a crash.")]
Limits = Annotated[
    list[str] | None, _option(_TASK, "U=LOW:HIGH", "Repeatable. By default, the logged range.")
]
Horizon = Annotated[float | None, _option(_TASK, "N", "The rewards in a return, or inf.")]
Discount = Annotated[
    float | None, _option(_TASK, "G", "Each reward counts G times the last. By default, 1.")
]
Starts = Annotated[Path | None, _option(_TASK, "TABLE", "A CSV file of start states.")]

Method = Annotated[str, _option(_METHOD, "NAME", "auto, nopg, nopg-s, cma-es or backprop.")]
Bandwidth = Annotated[float | None, _option(_METHOD, "B", "NOPG's, in standard deviations.")]
Updates = Annotated[int | None, _option(_METHOD, "N", "How many NOPG updates to make.")]

PLANT_HELP = "A built-in name such as pendulum, a Gymnasium id, or FILE.py:NAME."
Seed = Annotated[int, Option(metavar="N", help="The same seed gives the same result.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]


def parse_limits(texts: list[str] | None) -> dict[str, tuple[float, float]]:
    limits = {}
    for text in texts or []:
        name, _, ends = text.rpartition("=")
        try:
            low, high = map(float, ends.split(":"))
        except ValueError:
            raise InputError(f"Cannot read --limits '{text}'. Write it like pump=0:100.") from None
        if name in limits:
            raise InputError(f"--limits names '{name}' twice. Give it once.")
        limits[name] = (low, high)
    return limits

"""The options that commands share."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

from typer import Argument, Option

from loopfit.errors import InputError


def _option(panel: str | None, metavar: str, text: str) -> object:
    return Option(metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


_COLUMNS, _TASK, _SAFETY, _METHOD = "Columns", "Task", "Safety", "Method"

Logs = Annotated[list[Path], Argument(metavar="LOG...", help="Log files.", show_default=False)]
State = Annotated[str, _option(_COLUMNS, "A,B", "The readings that the controller sees.")]
Action = Annotated[str, _option(_COLUMNS, "U,V", "What it drives.")]
Episode = Annotated[str | None, _option(_COLUMNS, "COLUMN", "A change here starts an episode.")]
Time = Annotated[str | None, _option(_COLUMNS, "COLUMN", "A gap here starts an episode.")]
Disturbance = Annotated[
    list[str] | None, _option(_COLUMNS, "D", "A measured input that the controller cannot move.")
]
Angle = Annotated[list[str] | None, _option(_COLUMNS, "A", "A state in radians that wraps.")]

Reward = Annotated[
    str | None, _option(_TASK, "FORMULA", "What to maximise: a column, or like '-(level - 12)^2'.")
]
Track = Annotated[
    list[str] | None, _option(_TASK, "A,B", "States that follow setpoints given at run time.")
]
Setpoints = Annotated[
    list[str] | None, _option(_TASK, "A=LOW:HIGH", "Repeatable. By default, the logged range.")
]
Terminal = Annotated[
    str | None, _option(_TASK, "FORMULA", "A column or formula: the task ends, as at a goal.")
]
Fail = Annotated[str | None, _option(_TASK, "FORMULA", "The same, but a failure, as in a crash.")]
Horizon = Annotated[float | None, _option(_TASK, "N", "The rewards in a return, or inf.")]
Discount = Annotated[
    float | None, _option(_TASK, "G", "Each reward counts G times the last. By default, 1.")
]
Starts = Annotated[Path | None, _option(_TASK, "TABLE", "A table of start states.")]

Limits = Annotated[
    list[str] | None, _option(_SAFETY, "U=LOW:HIGH", "Repeatable. By default, the logged range.")
]
Discrete = Annotated[list[str] | None, _option(_SAFETY, "U", "Takes only its logged values.")]
Rate = Annotated[list[str] | None, _option(_SAFETY, "U=STEP", "The most change in a step.")]
Safe = Annotated[
    list[str] | None, _option(_SAFETY, "U=VALUE", "The answer to a bad reading. By default, 0.")
]
Keep = Annotated[
    list[str] | None, _option(_SAFETY, "X=LOW:HIGH", "Bounds on a state. One may be left out.")
]

History = Annotated[
    int | None, _option(_METHOD, "N", "Past steps to use. By default, chosen from the log.")
]
Period = Annotated[float | None, _option(_METHOD, "T", "Run slower than the log, in its unit.")]
Method = Annotated[str, _option(_METHOD, "NAME", "auto, nopg, nopg-s, cma-es, backprop or qrc.")]
Bandwidth = Annotated[float | None, _option(_METHOD, "B", "NOPG's, in standard deviations.")]
Updates = Annotated[int | None, _option(_METHOD, "N", "How many NOPG updates to make.")]

Report = Annotated[Path | None, _option(None, "FILE.html", "Also write a page with pictures.")]
Out = Annotated[Path, Option(metavar="FILE", help="Where to save the controller.")]
CONTROLLER_HELP = "A controller file, or your own as FILE.py:NAME."
PLANT_HELP = "A built-in name such as pendulum, a Gymnasium id, or FILE.py:NAME."
Seed = Annotated[int, Option(metavar="N", help="The same seed gives the same result.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]


def names(texts: list[str] | None) -> str:
    """An option may be repeated, or list its names by comma."""
    return ",".join(texts or [])


def ranges(option: str, texts: list[str] | None) -> dict[str, tuple[float, float]]:
    def ends(text: str) -> tuple[float, float]:
        low, high = (end.strip() for end in text.split(":"))
        return float(low or -math.inf), float(high or math.inf)

    return _assignments(option, texts, ends, "pump=0:100")


def numbers(option: str, texts: list[str] | None) -> dict[str, float]:
    return _assignments(option, texts, float, "pump=2.5")


_Value = TypeVar("_Value")


def _assignments(
    option: str, texts: list[str] | None, parse: Callable[[str], _Value], example: str
) -> dict[str, _Value]:
    found = {}
    for text in filter(None, names(texts).split(",")):
        name, _, value = text.rpartition("=")
        if name in found:
            raise InputError(f"{option} names '{name}' twice. Give it once.")
        try:
            found[name] = parse(value if name else "?")
        except ValueError:
            raise InputError(f"Cannot read {option} '{text}'. Write it like {example}.") from None
    return found

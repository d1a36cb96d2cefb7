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
Method = Annotated[
    str,
    _option(_METHOD, "NAME", "auto, nopg, nopg-s, cma-es, backprop, qrc, pwis, dpg, ddpg or td3."),
]
Form = Annotated[
    str | None, _option(_METHOD, "NAME", "network or linear; in learn and train, also pid.")
]
Bandwidth = Annotated[float | None, _option(_METHOD, "B", "NOPG's, in standard deviations.")]
Updates = Annotated[int | None, _option(_METHOD, "N", "How many updates NOPG or a rival makes.")]

_TUNING = "Settings"
TrainMethod = Annotated[
    str,
    _option(
        _METHOD,
        "NAME",
        "auto, model; cma-es, cem, ars, openai-es, finite-differences; reinforce, gpomdp; "
        "td3, ddpg, dpg; qrc, qc, q-learning.",
    ),
]
Init = Annotated[Path | None, _option(_METHOD, "FILE", "A controller to go on from.")]
PlantTrack = Annotated[
    list[str] | None, _option(_TASK, "A=SETPOINT", "Repeatable. A number, or another reading.")
]
PlantHorizon = Annotated[
    float | None, _option(_TASK, "N", "Cut episodes here, not at their limit.")
]
PlantLimits = Annotated[
    list[str] | None, _option(_TASK, "U=LOW:HIGH", "Repeatable. By default, the plant's.")
]
PlantHistory = Annotated[int | None, _option(_METHOD, "N", "Past steps that the controller uses.")]
Hidden = Annotated[str | None, _option(_TUNING, "W,W", "The widths of the hidden layers.")]
Population = Annotated[int | None, _option(_TUNING, "N", "Candidates in a generation.")]
Episodes = Annotated[int | None, _option(_TUNING, "N", "For each candidate, or each gradient.")]
Batch = Annotated[int | None, _option(_TUNING, "N", "Transitions in an actor-critic's update.")]
Noise = Annotated[
    float | None, _option(_TUNING, "S", "Of a search's weights, or of actions in half ranges.")
]
Optimiser = Annotated[
    str | None,
    _option(
        _TUNING,
        "NAME",
        "sgd, momentum, nesterov, rmsprop, adam; natural, gauss-newton, trust-region.",
    ),
]
StepSize = Annotated[float | None, _option(_TUNING, "S", "For a trust region, its bound on KL.")]
TrainDiscount = Annotated[float | None, _option(_TUNING, "G", "Used in training alone.")]
Mellowmax = Annotated[float | None, _option(_TUNING, "TAU", "A soft maximum in QRC's updates.")]
Workers = Annotated[int | None, _option(None, "N", "Processes that run copies of the plant.")]
Resume = Annotated[bool, Option("--resume", help="Go on from the work kept beside --out.")]

Report = Annotated[Path | None, _option(None, "FILE.html", "Also write a page with pictures.")]
Out = Annotated[Path, Option(metavar="FILE", help="Where to save the controller.")]
CONTROLLER_HELP = "A controller file, or your own as FILE.py:NAME."
PLANT_HELP = "A built-in name such as pendulum, a Gymnasium id, or FILE.py:NAME."
Plant = Annotated[str | None, Option("--plant", metavar="PLANT", help=PLANT_HELP)]
Steps = Annotated[
    int | None, _option(None, "N", "The most steps that the plant makes. For motion, 50,000.")
]
Shown = Annotated[
    list[Path] | None,
    Argument(metavar="[LOG...]", help="Demonstrations or recordings.", show_default=False),
]
Expert = Annotated[str | None, _option(None, "FILE.py:NAME", "Or a controller file. It is asked.")]
Explore = Annotated[
    list[Path] | None, _option(None, "LOG", "Your own log with actions, in place of a plant.")
]
Queries = Annotated[int | None, _option(None, "N", "The most questions to the expert.")]
ImitateMethod = Annotated[
    str,
    _option(
        _METHOD,
        "NAME",
        "auto, cloning; dagger, aggrevate; opolo, opolo-x, opolo-paper, bco, gaifo, dacfo, gail, "
        "dac.",
    ),
]
Stabiliser = Annotated[str | None, _option(_METHOD, "NAME", "episode, step, regulariser or none.")]
Strength = Annotated[float | None, _option(_METHOD, "Q", "The stabiliser's, from 0 to below 1.")]
Pick = Annotated[str | None, _option(_METHOD, "last|best", "Which round's policy to keep.")]
STUDY_HELP = (
    "gradient-quality, sample-efficiency, human-demonstrations, search-vs-gradient, "
    "value-objectives, aggregation-stability or observation-imitation."
)
Folder = Annotated[Path, Option(metavar="FOLDER", help="Where the results go.")]
Scheduler = Annotated[str | None, _option(None, "ADDRESS", "A Dask scheduler to run on.")]
Processes = Annotated[int | None, _option(None, "N", "Local processes. By default, one a core.")]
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


def sources(texts: list[str] | None) -> dict[str, str | float]:
    def source(text: str) -> str | float:
        return text.strip() if text.strip().isidentifier() else float(text)

    return _assignments("--track", texts, source, "level=12 or c1=c2")


def widths(text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(width) for width in text.split(",")]
    except ValueError:
        raise InputError(f"Cannot read --hidden '{text}'. Write it like 64,64.") from None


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

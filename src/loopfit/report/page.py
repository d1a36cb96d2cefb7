"""What the page says. Everything in it is escaped, and its pictures are inside it."""

import base64
import io
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from loopfit.files import PathLike, replacing
from loopfit.jobs.evaluate import PlantOutcome
from loopfit.jobs.imitate import Imitated
from loopfit.jobs.inspect import Inspection
from loopfit.jobs.outcome import LogOutcome
from loopfit.jobs.train import Trained
from loopfit.report import figures, words

Result = Imitated | Inspection | LogOutcome | PlantOutcome | Trained

_STYLE: Any = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


class Section(NamedTuple):
    title: str
    caption: str
    figure: Figure


def write_report(result: Result, path: PathLike, about: str = "") -> None:
    """For the result of any command that takes --report. `about` says where it came from."""
    with styled():
        write_page(path, words.summary(result), result.warnings, _sections(result), about)


def styled() -> Any:
    """Figures are made and drawn within this."""
    return matplotlib.rc_context(_STYLE)


def write_page(
    path: PathLike, summary: words.Summary, warnings: list[str], sections: list[Section], about: str
) -> None:
    templates = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    templates.filters["picture"] = _picture
    page = templates.get_template("page.html.jinja").render(
        about=about, summary=summary, warnings=warnings, sections=sections
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")


def _sections(result: Result) -> list[Section]:
    if isinstance(result, Inspection):
        return [Section("The log", "Each column, row by row.", figures.series(result.series))]
    if isinstance(result, Trained):
        caption = "With exploration: of each episode, or else of each generation or batch."
        return [Section("Training returns", caption, figures.curve(result.curve, "return"))]
    if isinstance(result, Imitated):
        return _imitation(result)
    if isinstance(result, PlantOutcome):
        caption = "The first episodes: their median, and the band that holds 90% of them."
        return [
            Section("Returns", "How many episodes gave each.", figures.histogram(result.returns)),
            Section("Runs on the plant", caption, figures.bands(result.traces, None)),
        ]
    judge, log = result.judge, result.log
    runs, columns = judge.task_runs(result.law), [*log.states.T, *log.drives.T]
    named = dict(zip(log.roles.state + log.roles.drives, columns, strict=True))
    return [
        Section(
            "The log", "The states and actions, with episodes end to end.", figures.series(named)
        ),
        Section(
            "Predicted against logged responses",
            "From each dot, the model runs on the logged actions alone. It was fitted to this log.",
            figures.responses(judge.fit),
        ),
        Section(
            "Predicted runs",
            "The median, and the band that holds 90% of runs over all starts and models. One run "
            "is drawn thin. A run that ends, fails or diverges is drawn no further.",
            figures.predicted(judge, runs),
        ),
        Section(
            "Control surface",
            "The first action, over the one or two readings that move it most. Any others "
            "are at their "
            "logged medians.",
            figures.surface(judge, result.law),
        ),
        Section(
            "Where the runs go",
            "Steps of the predicted runs, beside the logged rows. A step is outside if no row is "
            "near it in all columns together.",
            figures.coverage(judge.fit, runs),
        ),
    ]


def _imitation(result: Imitated) -> list[Section]:
    sections, motion = [], result.motion
    if result.rounds:
        caption = (
            "The cost, or minus the return, of the policy that ran; and how far the refit moved "
            "it, in standard deviations of the expert's action."
        )
        costs = [
            np.nan if each.mean_return is None else -each.mean_return for each in result.rounds
        ]
        columns = {"cost": costs, "policy change": [each.change for each in result.rounds]}
        sections.append(Section("Round by round", caption, figures.series(columns, "round")))
    if result.held_out is not None:
        caption = (
            "The clone's action against the demonstrated one, on rows that it was not fitted to."
        )
        figure = figures.agreement(result.controller.roles.action, *result.held_out)
        sections.append(Section("Held-out demonstrations", caption, figure))
    if motion:
        figure = figures.overlaid(result.controller.roles.state, motion.recorded, motion.learned)
        caption = "The learner's runs over the recordings, from the start of each episode."
        sections.append(Section("The motion", caption, figure))
    if motion and len(motion.curve):
        caption = "Of training episodes, with exploration. One that reaches the goal is 3 lower."
        sections.append(Section("Distance", caption, figures.curve(motion.curve, "distance")))
    return sections


def png(figure: Figure) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=110, metadata={"Software": None})
    return image.getvalue()


def _picture(figure: Figure) -> str:
    return f"data:image/png;base64,{base64.b64encode(png(figure)).decode()}"

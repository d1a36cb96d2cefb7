"""`study` itself: run every experiment on every seed, and write down what came of the claims."""

import inspect
from collections.abc import Callable
from concurrent.futures import as_completed
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from loopfit.errors import InputError, suggest
from loopfit.files import PathLike, make_folder, replacing, write_rows
from loopfit.io.cluster import executor
from loopfit.progress import Progress, silent
from loopfit.report import figures, page, words
from loopfit.seed import seeded
from loopfit.studies.design import Curves, Data, Experiment, Finding, Setting, Study

NAMES = (
    "gradient-quality",
    "sample-efficiency",
    "human-demonstrations",
    "search-vs-gradient",
    "value-objectives",
    "aggregation-stability",
    "observation-imitation",
)
LONGEST_CURVE = 100  # points. More are a path, and the median of paths is none
SHARE = 4  # seeds in a task, which then share what is compiled


@dataclass(frozen=True)
class Studied:
    findings: list[Finding]
    page: Path
    warnings: list[str]

    def as_dict(self) -> dict[str, Any]:
        claims = [finding._asdict() for finding in self.findings]
        return {"claims": claims, "page": str(self.page), "warnings": self.warnings}


def study(
    name: str,
    out: PathLike,
    *,
    log: Any = None,
    quick: bool = False,
    scheduler: str | None = None,
    workers: int | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Studied:
    """The arguments are the command line's options of the same names."""
    if name not in NAMES:
        raise InputError(f"There is no study '{name}'. {suggest(name, NAMES)}")
    module = import_module(f"loopfit.studies.{name.replace('-', '_')}")
    if hasattr(module, "read") != (log is not None):
        raise InputError("human-demonstrations needs the path of its log, and no other takes one.")
    design, folder, given = module.STUDY, Path(out), None if log is None else module.read(log)
    seeded(seed)  # refuses a bad one
    make_folder(folder)
    settings = [Setting(seed + i, quick, given) for i in range(design.seeds[not quick])]
    share = SHARE if len(design.experiments) > 1 else 1
    batches = [settings[i : i + share] for i in range(0, len(settings), share)]
    with executor(scheduler, workers) as pool:
        futures = [[pool.submit(_run, e.run, b) for b in batches] for e in design.experiments]
        progress("Running experiments", 0)
        with suppress(KeyboardInterrupt):  # what has finished is still written
            for done, _ in enumerate(as_completed(f for each in futures for f in each), 1):
                progress("Running experiments", done / len(futures) / len(batches))
        results, findings, warnings = {}, [], []
        for experiment, parts in zip(design.experiments, futures, strict=True):
            errors = (part.exception() if part.done() else "Ctrl-C" for part in parts)
            if error := next(filter(None, errors), None):
                warnings.append(f"'{experiment.name}' was stopped by {error!r}.")
                findings += [claim.untested() for claim in experiment.claims]
            else:
                results[experiment] = _stacked([run for part in parts for run in part.result()])
                findings += [claim.tested(results[experiment]) for claim in experiment.claims]
    if quick:
        warnings.append(
            f"A quick study has {len(settings)} seeds and short runs, so its intervals are rough."
        )
    _write(design, results, findings, warnings, seed, folder)
    return Studied(findings, folder / "index.html", warnings)


def _run(run: Callable[[Setting], Curves], settings: list[Setting]) -> list[Curves]:
    with np.errstate(all="ignore"):  # some runs are meant to diverge
        return [run(setting) for setting in settings]


def _stacked(runs: list[Curves]) -> Data:
    curves = {
        measure: {
            name: (np.asarray(xs), np.array([run[measure][name][1] for run in runs], float))
            for name, (xs, _) in series.items()
        }
        for measure, series in runs[0].items()
    }
    return Data(curves, np.arange(len(runs)))


def _write(
    design: Study,
    results: dict[Experiment, Data],
    findings: list[Finding],
    warnings: list[str],
    first_seed: int,
    folder: Path,
) -> None:
    numbers = (
        (experiment.name, measure, name, first_seed + seed, x, y)
        for experiment, data in results.items()
        for measure, series in data.curves.items()
        for name, (xs, ys) in series.items()
        for seed, row in enumerate(ys.tolist())
        for x, y in zip(xs.tolist(), row, strict=True)
    )
    write_rows(
        folder / "numbers.csv", ("experiment", "measure", "series", "seed", "x", "y"), numbers
    )
    seeds = max((len(data.seeds) for data in results.values()), default=0)
    write_rows(folder / "claims.csv", (*Finding._fields, "seeds"), ((*f, seeds) for f in findings))
    verdicts = [finding.verdict for finding in findings]
    counts = ", ".join(
        f"{verdicts.count(v)} {v}"
        for v in ("held", "failed", "unclear", "untested")
        if v in verdicts
    )
    table = [("Claim", "Measure, with its 90% interval over seeds", "Verdict")]
    table += [(finding.claim, finding.measured, finding.verdict) for finding in findings]
    with page.styled():
        sections = []
        for experiment, data in results.items():
            caption = (
                f"{inspect.getdoc(experiment.run)} Lines are medians, and bands hold 90% of seeds."
            )
            sections.append(page.Section(experiment.name, caption, _figure(experiment, data)))
            with replacing(folder / f"{experiment.name}.png") as scratch:
                scratch.write_bytes(page.png(sections[-1].figure))
        summary = words.Summary([design.title, f"Of its claims: {counts}."], None, [[*table]])
        page.write_page(folder / "index.html", summary, warnings, sections, "")


def _figure(experiment: Experiment, data: Data) -> Figure:
    figure, panels = figures.panels_of(len(data.curves), 2, 3.0, experiment.along)
    names = [*dict.fromkeys(name for series in data.curves.values() for name in series)]
    for panel, (measure, series) in zip(panels, data.curves.items(), strict=True):
        for name, (xs, ys) in series.items():
            low, middle, high = np.quantile(ys, [0.05, 0.5, 0.95], axis=0)
            named, colour = xs.dtype.kind == "U", f"C{names.index(name)}"
            if len(xs) > LONGEST_CURVE:
                panel.plot(xs, ys[:SHARE].T, color=colour, linewidth=0.9)[0].set_label(name)
                continue
            style = "o" if named else "o-" if len(xs) < 15 else "-"
            panel.plot(xs, middle, style, color=colour, label=name)
            band = panel.vlines if named or len(xs) == 1 else panel.fill_between
            band(xs, low, high, color=colour, alpha=0.25)
            panel.tick_params("x", labelrotation=30 * (named and len(xs) > 3))
        for axis in experiment.logs:
            panel.set(**{f"{axis}scale": "log"})
            # The page draws no mathematics, since users' names must stay text.
            getattr(panel, f"{axis}axis").set(
                major_formatter="{x:g}", minor_formatter=LogFormatter(minor_thresholds=(0.9, 0.3))
            )
        panel.set_title(measure, loc="left", fontsize=9)
        panel.legend(frameon=False, fontsize=8)
    return figure

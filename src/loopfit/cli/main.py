"""The command line. Each command imports what it needs, so that --help is quick."""

import json
import re
import shlex
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from loopfit.cli import options as o
from loopfit.errors import InputError, Stopped
from loopfit.files import check_output

app = typer.Typer(
    help="From a short log to a working controller, with an honest estimate of its return.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.command()
def inspect(
    context: typer.Context,
    logs: o.Logs,
    state: o.State = "",
    action: o.Action = "",
    disturbance: o.Disturbance = None,
    episode: o.Episode = None,
    time: o.Time = None,
    angle: o.Angle = None,
    reward: o.Reward = None,
    track: o.Track = None,
    terminal: o.Terminal = None,
    fail: o.Fail = None,
    limits: o.Limits = None,
    rate: o.Rate = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a signal to play on the rig, as CSV.")
    ] = None,
    report: o.Report = None,
    seed: o.Seed = 0,
    as_json: o.Json = False,
) -> None:
    """Show what a log holds, and whether it can show the action's effect."""
    _check_outputs([out, report], logs)
    import loopfit
    from loopfit.cli import show

    result = loopfit.inspect(logs, **_columns(context), seed=seed)
    facts, lines = result.as_dict(), show.summarised(result)
    if out:
        signal = result.excitation(o.ranges("--limits", limits), o.numbers("--rate", rate), seed)
        signal.save(out)
        facts, lines = facts | {"out": str(out)}, [*lines, *show.excited(signal, out)]
    _print(as_json, facts, lines + _report(result, report))


@app.command()
def learn(
    context: typer.Context,
    logs: o.Logs,
    state: o.State,
    action: o.Action,
    out: o.Out,
    reward: o.Reward = None,
    track: o.Track = None,
    setpoints: o.Setpoints = None,
    disturbance: o.Disturbance = None,
    episode: o.Episode = None,
    time: o.Time = None,
    angle: o.Angle = None,
    terminal: o.Terminal = None,
    fail: o.Fail = None,
    limits: o.Limits = None,
    rate: o.Rate = None,
    safe: o.Safe = None,
    discrete: o.Discrete = None,
    keep: o.Keep = None,
    horizon: o.Horizon = None,
    discount: o.Discount = None,
    starts: o.Starts = None,
    history: o.History = None,
    period: o.Period = None,
    method: o.Method = "auto",
    form: o.Form = None,
    bandwidth: o.Bandwidth = None,
    updates: o.Updates = None,
    report: o.Report = None,
    seed: o.Seed = 0,
    as_json: o.Json = False,
) -> None:
    """Learn a controller from a log, and estimate how well it will do."""
    _check_outputs([out, report], [*logs, starts])
    envelope: dict[str, Any] = {
        "limits": o.ranges("--limits", limits),
        "rate": o.numbers("--rate", rate),
        "safe": o.numbers("--safe", safe),
        "discrete": o.names(discrete),
        "keep": o.ranges("--keep", keep),
        "setpoints": o.ranges("--setpoints", setpoints),
    }
    import loopfit
    from loopfit.cli import show

    log = loopfit.read_log(logs, **_columns(context))
    with show.progress() as progress:
        result = loopfit.learn(
            log,
            **envelope,
            history=history,
            period=period,
            horizon=horizon,
            discount=1.0 if discount is None else discount,
            starts=starts,
            method=method,
            form=form,
            bandwidth=bandwidth,
            updates=updates,
            seed=seed,
            progress=progress,
        )
    _save(result, out, report, as_json)


@app.command()
def train(
    plant: Annotated[str, typer.Option("--plant", metavar="PLANT", help=o.PLANT_HELP)],
    steps: Annotated[int, typer.Option(metavar="N", help="The most steps that the plant makes.")],
    out: o.Out,
    init: o.Init = None,
    track: o.PlantTrack = None,
    horizon: o.PlantHorizon = None,
    limits: o.PlantLimits = None,
    method: o.TrainMethod = "auto",
    form: o.Form = None,
    history: o.PlantHistory = None,
    hidden: o.Hidden = None,
    population: o.Population = None,
    episodes: o.Episodes = None,
    batch: o.Batch = None,
    noise: o.Noise = None,
    optimiser: o.Optimiser = None,
    step_size: o.StepSize = None,
    discount: o.TrainDiscount = None,
    mellowmax: o.Mellowmax = None,
    workers: o.Workers = None,
    resume: o.Resume = False,
    report: o.Report = None,
    seed: o.Seed = 0,
    as_json: o.Json = False,
) -> None:
    """Train a controller on a simulator."""
    _check_outputs([out, report], [plant, init])
    import loopfit

    job = partial(
        loopfit.train,
        plant,
        steps,
        method=method,
        form=form,
        init=init,
        track=o.sources(track),
        limits=o.ranges("--limits", limits),
        history=history,
        horizon=horizon,
        hidden=o.widths(hidden),
        population=population,
        episodes=episodes,
        batch=batch,
        noise=noise,
        optimiser=optimiser,
        step_size=step_size,
        discount=discount,
        mellowmax=mellowmax,
        workers=workers,
        resume=resume,
        seed=seed,
    )
    _run_kept(job, out, report, as_json)


@app.command()
def imitate(
    context: typer.Context,
    out: o.Out,
    logs: o.Shown = None,
    plant: o.Plant = None,
    expert: o.Expert = None,
    explore: o.Explore = None,
    steps: o.Steps = None,
    queries: o.Queries = None,
    state: o.State = "",
    action: o.Action = "",
    disturbance: o.Disturbance = None,
    episode: o.Episode = None,
    time: o.Time = None,
    angle: o.Angle = None,
    reward: o.Reward = None,
    terminal: o.Terminal = None,
    fail: o.Fail = None,
    horizon: o.PlantHorizon = None,
    limits: o.Limits = None,
    rate: o.Rate = None,
    safe: o.Safe = None,
    discrete: o.Discrete = None,
    method: o.ImitateMethod = "auto",
    form: o.Form = None,
    hidden: o.Hidden = None,
    history: o.History = None,
    stabiliser: o.Stabiliser = None,
    strength: o.Strength = None,
    pick: o.Pick = None,
    workers: o.Workers = None,
    resume: o.Resume = False,
    report: o.Report = None,
    seed: o.Seed = 0,
    as_json: o.Json = False,
) -> None:
    """Learn from demonstrations, an expert to ask, or recorded states alone."""
    labels = out.with_name(f"{out.name}.labels.csv") if expert else None
    _check_outputs([out, report, labels], [plant, expert, *(logs or []), *(explore or [])])
    import loopfit
    from loopfit.jobs.imitate.columns import read_logs

    log, own = read_logs(logs, explore, plant, _columns(context))
    job = partial(
        loopfit.imitate,
        log,
        plant=plant,
        expert=expert,
        explore=own,
        steps=steps,
        queries=queries,
        state=() if logs else state,
        method=method,
        form=form,
        hidden=o.widths(hidden),
        history=history,
        horizon=horizon,
        limits=o.ranges("--limits", limits),
        rate=o.numbers("--rate", rate),
        safe=o.numbers("--safe", safe),
        discrete=o.names(discrete),
        stabiliser=stabiliser,
        strength=strength,
        pick=pick,
        workers=workers,
        labels=labels,
        resume=resume,
        seed=seed,
    )
    _run_kept(job, out, report, as_json)


@app.command(context_settings={"allow_extra_args": True})
def evaluate(
    context: typer.Context,
    file: Annotated[str, typer.Argument(metavar="FILE", help=o.CONTROLLER_HELP)],
    log: Annotated[
        list[Path] | None, typer.Option("--log", metavar="LOG...", help="Estimate from logs.")
    ] = None,
    plant: o.Plant = None,
    episodes: Annotated[
        int | None, typer.Option(metavar="N", help="How many to run on the plant. By default, 100.")
    ] = None,
    against: Annotated[
        str | None, typer.Option(metavar="FILE", help="Another controller to compare it with.")
    ] = None,
    state: o.State = "",
    action: o.Action = "",
    disturbance: o.Disturbance = None,
    episode: o.Episode = None,
    time: o.Time = None,
    angle: o.Angle = None,
    reward: o.Reward = None,
    track: o.Track = None,
    setpoints: o.Setpoints = None,
    terminal: o.Terminal = None,
    fail: o.Fail = None,
    keep: o.Keep = None,
    horizon: o.Horizon = None,
    discount: o.Discount = None,
    starts: o.Starts = None,
    report: o.Report = None,
    seed: o.Seed = 0,
    as_json: o.Json = False,
) -> None:
    """Measure a controller's return on a plant, or estimate it from a log."""
    if context.args and not log:
        raise InputError(f"'{context.args[0]}' is unexpected. If it is a log, put --log before it.")
    _check_outputs([report], [file, against, plant, starts, *(log or []), *context.args])
    import loopfit
    from loopfit.cli import show

    with show.progress() as progress:
        result = loopfit.evaluate(
            file,
            [*log, *context.args] if log else None,
            plant=plant,
            against=against,
            columns=_columns(context),
            setpoints=o.ranges("--setpoints", setpoints),
            keep=o.ranges("--keep", keep),
            episodes=episodes,
            horizon=horizon,
            discount=discount,
            starts=starts,
            seed=seed,
            progress=progress,
        )
    _print(as_json, result.as_dict(), show.summarised(result) + _report(result, report))


@app.command()
def record(
    plant: Annotated[str, typer.Option("--plant", metavar="PLANT", help=o.PLANT_HELP)],
    steps: Annotated[int, typer.Option(metavar="N", help="How many transitions.")],
    out: Annotated[Path, typer.Option(metavar="LOG", help="The CSV file to write.")],
    controller: Annotated[
        str | None, typer.Option(metavar="FILE", help="Run this in place of random actions.")
    ] = None,
    seed: o.Seed = 0,
    as_json: o.Json = False,
) -> None:
    """Write a log from a plant."""
    import loopfit
    from loopfit.cli import show

    _check_outputs([out], [controller, plant])
    with show.progress() as progress:
        result = loopfit.record(plant, steps, controller, seed=seed, progress=progress)
    result.save(out)
    _print(as_json, result.as_dict() | {"out": str(out)}, [*show.recorded(result), f"Saved {out}"])


@app.command()
def export(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A controller file.")],
    to: Annotated[str, typer.Option(metavar="c|onnx", help="The form to write.")],
    out: Annotated[Path, typer.Option(metavar="PATH", help="A folder for C, a file for ONNX.")],
    prefix: Annotated[
        str | None, typer.Option(metavar="NAME", help="Names the C files and their symbols.")
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Write a controller as C or ONNX."""
    import loopfit
    from loopfit.cli import show

    result = loopfit.export(file, to, out, prefix=prefix)
    _print(as_json, result.as_dict(), show.exported(result))


@app.command()
def study(
    name: Annotated[str, typer.Argument(metavar="NAME", help=o.STUDY_HELP)],
    out: o.Folder,
    log: Annotated[
        Path | None, typer.Argument(metavar="[LOG]", help="For human-demonstrations.")
    ] = None,
    named_log: Annotated[Path | None, typer.Option("--log", hidden=True)] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Few seeds and short runs.")] = False,
    scheduler: o.Scheduler = None,
    workers: o.Processes = None,
    seed: o.Seed = 0,
    as_json: o.Json = False,
) -> None:
    """Put a paper's claims to the test, and write the figures, the numbers and a page."""
    import loopfit
    from loopfit.cli import show

    with show.progress() as progress:
        result = loopfit.study(
            name,
            out,
            log=log or named_log,
            quick=quick,
            scheduler=scheduler,
            workers=workers,
            seed=seed,
            progress=progress,
        )
    _print(as_json, result.as_dict(), show.studied(result))


@app.command()
def sweep(
    plan: Annotated[
        Path, typer.Argument(metavar="PLAN.toml", help="A command, options and seeds.")
    ],
    out: o.Folder,
    scheduler: o.Scheduler = None,
    workers: o.Processes = None,
    as_json: o.Json = False,
) -> None:
    """Run a command over a grid of options and seeds, here or on a Dask cluster."""
    import loopfit
    from loopfit.cli import show

    with show.progress() as progress:
        result = loopfit.sweep(plan, out, scheduler=scheduler, workers=workers, progress=progress)
    _print(as_json, result.as_dict(), show.swept(result))


@app.command()
def demo(seed: o.Seed = 0, as_json: o.Json = False) -> None:
    """Learn to balance a simulated pole from a short log, and check the estimate."""
    from loopfit.cli import show
    from loopfit.jobs import demo as job

    with show.progress() as progress:
        learned, truth = job.demo(seed, progress)
    lines = [
        f"Logged {job.STEPS} steps of random voltages on the simulated cart-pole.",
        *show.summarised(learned),
        "\nNow on the plant itself, which learning never saw:",
        *show.summarised(truth),
    ]
    _print(as_json, learned.as_dict() | {"plant": truth.as_dict()}, lines)


def _columns(context: typer.Context) -> dict[str, Any]:
    """The command's column options, as `read_log` takes them."""
    given = context.params
    texts = ("state", "action", "reward", "terminal", "fail", "episode", "time")
    lists = {name: o.names(given.get(name)) for name in ("angle", "disturbance", "track")}
    return {name: given[name] for name in texts} | lists


def _check_outputs(outputs: list[Path | None], inputs: list[Any]) -> None:
    """An input may be FILE.py:NAME."""
    files = [re.sub(r"(?<=\.py):\w+$", "", str(each)) for each in inputs if each]
    paths = [path for path in outputs if path]
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("--out and --report name one file. Give each its own.")
    for path in paths:
        check_output(path, files)


def _run_kept(job: Callable[..., Any], out: Path, report: Path | None, as_json: bool) -> None:
    """Run a long job with a checkpoint beside `out`. A failure never replaces an older file."""
    from loopfit.cli import show

    checkpoint = out.with_name(f"{out.name}.checkpoint")
    try:
        with show.progress() as progress:
            result = job(checkpoint=checkpoint, progress=progress)
    except Stopped as error:
        if error.controller is None:
            raise
        path = out.with_name(f"{out.name}.partial") if out.exists() else out
        error.controller.save(path)
        raise InputError(f"{error} The controller so far is in '{path}'.") from error
    _save(result, out, report, as_json)
    # Cloning and asking an expert keep none, so one that they find is another run's.
    if not result.interrupted and getattr(result, "motion", True) and result.steps:
        checkpoint.unlink(missing_ok=True)


def _save(result: Any, out: Path, report: Path | None, as_json: bool) -> None:
    from loopfit.cli import show

    result.controller.save(out)
    lines = [*show.summarised(result), f"Saved {out}", *_report(result, report)]
    _print(as_json, result.as_dict() | {"out": str(out)}, lines)


def _report(result: Any, path: Path | None) -> list[str]:
    if path is None:
        return []
    from loopfit.report.page import write_report

    write_report(result, path, shlex.join(["loopfit", *sys.argv[1:]]))
    return [f"Saved {path}"]


def _print(as_json: bool, result: dict[str, Any], lines: list[str]) -> None:
    print(json.dumps(result, allow_nan=False) if as_json else "\n".join(lines))


def main() -> None:
    try:
        app(prog_name="loopfit")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)

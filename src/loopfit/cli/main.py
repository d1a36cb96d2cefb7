"""The command line. Each command imports what it needs, so that --help is quick."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from loopfit.cli import options as o
from loopfit.errors import InputError
from loopfit.files import check_output

app = typer.Typer(
    help="From a short log to a working controller, with an honest estimate of its return.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.command()
def inspect(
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
    seed: o.Seed = 0,
    as_json: o.Json = False,
) -> None:
    """Show what a log holds, and whether it can show the action's effect."""
    if out:
        check_output(out, logs)
    import loopfit
    from loopfit.cli import show_log

    result = loopfit.inspect(
        logs,
        state=state,
        action=action,
        reward=reward,
        terminal=terminal,
        fail=fail,
        episode=episode,
        time=time,
        angle=o.names(angle),
        disturbance=o.names(disturbance),
        track=o.names(track),
        seed=seed,
    )
    facts, lines = result.as_dict(), show_log.inspected(result)
    if out:
        signal = result.excitation(o.ranges("--limits", limits), o.numbers("--rate", rate), seed)
        signal.save(out)
        facts, lines = facts | {"out": str(out)}, [*lines, *show_log.excited(signal, out)]
    _print(as_json, facts, lines)


@app.command()
def learn(
    logs: o.Logs,
    state: o.State,
    action: o.Action,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to save the controller.")],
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
    keep: o.Keep = None,
    horizon: o.Horizon = None,
    discount: o.Discount = None,
    starts: o.Starts = None,
    history: o.History = None,
    period: o.Period = None,
    method: o.Method = "auto",
    bandwidth: o.Bandwidth = None,
    updates: o.Updates = None,
    seed: o.Seed = 0,
    as_json: o.Json = False,
) -> None:
    """Learn a controller from a log, and estimate how well it will do."""
    check_output(out, [*logs, *([starts] if starts else [])])
    envelope: dict[str, Any] = {
        "limits": o.ranges("--limits", limits),
        "rate": o.numbers("--rate", rate),
        "safe": o.numbers("--safe", safe),
        "keep": o.ranges("--keep", keep),
        "setpoints": o.ranges("--setpoints", setpoints),
    }
    import loopfit
    from loopfit.cli import show

    log = loopfit.read_log(
        logs,
        state=state,
        action=action,
        reward=reward,
        terminal=terminal,
        fail=fail,
        episode=episode,
        time=time,
        angle=o.names(angle),
        disturbance=o.names(disturbance),
        track=o.names(track),
    )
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
            bandwidth=bandwidth,
            updates=updates,
            seed=seed,
            progress=progress,
        )
    result.controller.save(out)
    _print(as_json, result.as_dict() | {"out": str(out)}, [*show.learned(result), f"Saved {out}"])


@app.command(context_settings={"allow_extra_args": True})
def evaluate(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A controller file.")],
    log: Annotated[
        list[Path] | None, typer.Option("--log", metavar="LOG...", help="Estimate from logs.")
    ] = None,
    plant: Annotated[
        str | None, typer.Option("--plant", metavar="PLANT", help=o.PLANT_HELP)
    ] = None,
    episodes: Annotated[
        int | None, typer.Option(metavar="N", help="How many to run on the plant. By default, 100.")
    ] = None,
    horizon: o.Horizon = None,
    discount: o.Discount = None,
    starts: o.Starts = None,
    seed: o.Seed = 0,
    as_json: o.Json = False,
) -> None:
    """Measure a controller's return on a plant, or estimate it from a log."""
    if context.args and not log:
        raise InputError(f"'{context.args[0]}' is unexpected. If it is a log, put --log before it.")
    import loopfit
    from loopfit.cli import show

    controller = loopfit.load(file)
    with show.progress() as progress:
        result = loopfit.evaluate(
            controller,
            [*log, *context.args] if log else None,
            plant=plant,
            episodes=episodes,
            horizon=horizon,
            discount=discount,
            starts=starts,
            seed=seed,
            progress=progress,
        )
    _print(as_json, result.as_dict(), show.evaluated(result))


@app.command()
def record(
    plant: Annotated[str, typer.Option("--plant", metavar="PLANT", help=o.PLANT_HELP)],
    steps: Annotated[int, typer.Option(metavar="N", help="How many transitions.")],
    out: Annotated[Path, typer.Option(metavar="LOG", help="The CSV file to write.")],
    controller: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Run this in place of random actions.")
    ] = None,
    seed: o.Seed = 0,
    as_json: o.Json = False,
) -> None:
    """Write a log from a plant."""
    import loopfit
    from loopfit.cli import show
    from loopfit.io.plants import plant_file

    check_output(out, [path for path in (controller, plant_file(plant)) if path])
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
def demo(seed: o.Seed = 0, as_json: o.Json = False) -> None:
    """Learn to balance a simulated pole from a short log, and check the estimate."""
    from loopfit.cli import show
    from loopfit.jobs import demo as job

    with show.progress() as progress:
        learned, truth = job.demo(seed, progress)
    lines = [
        f"Logged {job.STEPS} steps of random voltages on the simulated cart-pole.",
        *show.learned(learned),
        "\nNow on the plant itself, which learning never saw:",
        *show.evaluated(truth),
    ]
    _print(as_json, learned.as_dict() | {"plant": truth.as_dict()}, lines)


def _print(as_json: bool, result: dict[str, Any], lines: list[str]) -> None:
    print(json.dumps(result, allow_nan=False) if as_json else "\n".join(lines))


def main() -> None:
    try:
        app(prog_name="loopfit")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)

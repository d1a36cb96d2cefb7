"""Results and progress, as a person reads them."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import Progress as Bars
from rich.progress import TaskID

from loopfit.progress import Progress

if TYPE_CHECKING:
    from loopfit.controller import Controller
    from loopfit.jobs.evaluate import PlantOutcome
    from loopfit.jobs.export import Exported
    from loopfit.jobs.learn import Learned
    from loopfit.jobs.outcome import LogOutcome
    from loopfit.jobs.record import Recording
    from loopfit.log import Log
    from loopfit.methods.value.response import Response
    from loopfit.task import Estimate

_STARTS = {
    "given": "given start(s)",
    "episodes": "logged episode start(s)",
    "rows": "starts sampled from the rows",
}
_HORIZONS = {
    "given": "",
    "discount": "",
    "endings": " (most logged episodes ended early)",
    "episodes": " (a typical episode)",
    "settling": " (from the plant's settling time)",
}


@contextmanager
def progress() -> Iterator[Progress]:
    """Bars on a terminal, and otherwise a line every few seconds. Both go to standard error."""
    console = Console(stderr=True)
    tasks: dict[str, TaskID] = {}
    due: dict[str, float] = {}
    bars = Bars(console=console, transient=True, disable=not console.is_terminal)

    def report(stage: str, done: float) -> None:
        if stage not in tasks:
            tasks[stage] = bars.add_task(stage, total=1)
        bars.update(tasks[stage], completed=done)
        if not console.is_terminal and time.monotonic() >= due.get(stage, 0):
            due[stage] = time.monotonic() + 5
            print(f"{stage}: {done:.0%}", file=sys.stderr)

    # What a user's plant prints must not mix with the result.
    with redirect_stdout(sys.stderr), bars:
        yield report


def learned(result: Learned) -> list[str]:
    width = max(len(each.candidate.name) for each in result.candidates)
    rows = [
        f"  {candidate.name:<{width}}  {score:>10.4g}  {estimate.value:>10.4g}"
        + ("" if estimate.trusted else "  not trusted")
        for candidate, estimate, score, *_ in result.candidates
    ]
    return [
        _read(result),
        "",
        f"  {'Candidate':<{width}}  {'Score':>10}  {'Return':>10}",
        *rows,
        "",
        f"Chose the {result.candidates[0].candidate.name}: {result.reason}.",
        *controller(result.controller),
        *(line for response in result.responses for line in _response(response, result.log)),
        "",
        *_verdict(result),
    ]


def controller(law: Controller) -> list[str]:
    frame, drives = law.parameters.frame, []
    for (name, (low, high)), rate in zip(law.limits.items(), frame.rate, strict=True):
        slowly = f", by at most {rate:.6g} a step" if rate < high - low else ""
        drives.append(f"{name} from {low:.6g} to {high:.6g}{slowly}")
    period = f" every {law.period:.4g}" if law.period else ""
    history = f", and remembers {law.history} step(s)" if law.history else ""
    return [
        f"It reads {', '.join(law.roles.observation)}{period}{history}.",
        f"It drives {'; '.join(drives)}.",
        *(
            f"It was trained on setpoints for {name} from {low:.6g} to {high:.6g}."
            for name, (low, high) in law.origin.get("setpoints", {}).items()
        ),
    ]


def _response(response: Response, log: Log) -> list[str]:
    def span(value: float | None) -> str:
        if value is None:
            return "never"
        steps = f"{value / (log.period or 1):.0f} step(s)"
        return f"{value:.3g}, or {steps}" if log.period else steps

    size = abs(response.end - response.start) or 1.0
    lines = [
        "",
        f"On the model, a step in {response.name} from {response.start:.4g} to {response.end:.4g}:",
        f"  rise time, 10% to 90%  {span(response.rise)}",
        f"  overshoot              {response.overshoot:.2g} ({response.overshoot / size:.0%})",
        f"  settling time, to 5%   {span(response.settling)}",
    ]
    if response.gain:
        low, high = response.gain
        lines.append(f"  gain tolerated         {low:.2g} to {high:.2g} times the log's")
        lines.append(f"  added delay tolerated  {span(response.delay)}")
    return lines


def evaluated(result: LogOutcome | PlantOutcome) -> list[str]:
    from loopfit.jobs.outcome import LogOutcome

    if isinstance(result, LogOutcome):
        return [_read(result), *_verdict(result)]
    return [
        f"Ran {len(result.returns)} episode(s) of {result.lengths.mean():.0f} steps on average. "
        f"The task ended in {result.terminated.sum()} of them.",
        f"Mean return: {_interval(result.estimate)}; the worst episode {result.returns.min():.4g}",
        *_warnings(result.warnings),
    ]


def exported(result: Exported) -> list[str]:
    saved = " and ".join(map(str, result.paths))
    return [*controller(result.controller), *_warnings(result.warnings), f"Saved {saved}"]


def recorded(result: Recording) -> list[str]:
    counts = result.as_dict()
    return [
        f"Recorded {counts['transitions']} steps in {counts['episodes']} episode(s), for "
        f"--state {','.join(result.state)} --action {','.join(result.action)}",
        *_warnings(result.warnings),
    ]


def _read(result: LogOutcome) -> str:
    log = result.log
    period = f", one every {log.period:.4g}" if log.period else ""
    ends = f" The task ends in {log.terminated.sum()}." if log.terminated.any() else ""
    dynamics = result.fit.dynamics
    lags, delay = dynamics.best.lags, result.fit.delay
    hidden = f" of order {lags.order} with {delay} step(s) of dead time" if lags.hidden else ""
    return (
        f"Read {len(log)} transitions in {len(log.lengths)} episode(s){period}.{ends} "
        f"A {dynamics.family} model{hidden} fits best."
    )


def _verdict(result: LogOutcome) -> list[str]:
    task, estimate = result.task, result.estimate
    steps = "all steps" if task.horizon == float("inf") else f"{task.horizon} steps"
    trust = "trusted" if estimate.trusted else "NOT TRUSTED"
    discount = f" discounted by {task.discount:g}" if task.discount < 1 else ""
    return [
        f"A return is the reward of {steps}{_HORIZONS[task.horizon_from]}{discount}, "
        f"averaged over {len(task.starts)} {_STARTS[task.starts_from]}.",
        "",
        f"Estimated return: {_interval(estimate)}, {trust}",
        *([] if result.log_return is None else [f"The log's own:    {result.log_return:.4g}"]),
        *_warnings(result.warnings),
    ]


def _interval(estimate: Estimate) -> str:
    return f"{estimate.value:.4g} (90% interval {estimate.low:.4g} to {estimate.high:.4g})"


def _warnings(warnings: list[str]) -> list[str]:
    return [f"Warning: {warning}" for warning in warnings]

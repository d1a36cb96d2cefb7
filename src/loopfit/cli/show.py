"""Results and progress, as a person reads them."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.progress import Progress as Bars
from rich.progress import TaskID

from loopfit.progress import Progress
from loopfit.report import words

if TYPE_CHECKING:
    from loopfit.jobs.excite import Signal
    from loopfit.jobs.export import Exported
    from loopfit.jobs.record import Recording
    from loopfit.jobs.sweep import Swept
    from loopfit.studies.job import Studied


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


def summarised(result: Any) -> list[str]:
    """The verdict comes last, where a terminal leaves it in view."""
    verdict, _, details = words.summary(result)
    lines = [line for block in details for line in _block(block)]
    lines = [line for line, last in zip(lines, ["", *lines], strict=False) if line or last]
    return [*lines, *([""] if lines[-1] else []), *verdict, *_warnings(result.warnings)]


def excited(signal: Signal, path: Path) -> list[str]:
    (_, times), *actions = signal.columns.items()
    ranges = ", ".join(
        f"{name} from {row.min():.6g} to {row.max():.6g}, first and last at {row[0]:.6g}"
        for name, row in actions
    )
    return [
        f"Saved {path}: {len(times)} rows that move {ranges}.",
        "Play a row each period. If the rig needs its feedback loop, give small --limits around 0, "
        "add the signal to the loop's output, and log the sum.",
    ]


def exported(result: Exported) -> list[str]:
    saved = " and ".join(map(str, result.paths))
    return [*words.controller(result.controller), *_warnings(result.warnings), f"Saved {saved}"]


def recorded(result: Recording) -> list[str]:
    counts = result.as_dict()
    return [
        f"Recorded {counts['transitions']} steps in {counts['episodes']} episode(s), for "
        f"--state {','.join(result.state)} --action {','.join(result.action)}",
        *_warnings(result.warnings),
    ]


def swept(result: Swept) -> list[str]:
    return [
        f"Of {len(result.rows)} run(s), {result.count('done')} are done ({result.skipped} of them "
        f"earlier), and {result.count('failed')} failed.",
        *_warnings(result.warnings),
        f"Saved {result.table}",
    ]


def studied(result: Studied) -> list[str]:
    lines = [
        f"{each.verdict.upper():8}{each.claim}\n{'':8}{each.measured}" for each in result.findings
    ]
    return [*lines, *_warnings(result.warnings), f"Saved {result.page}"]


def _block(block: words.Block) -> list[str]:
    if isinstance(block, str):
        return [block]
    first, *widths = (max(map(len, cells)) for cells in zip(*block, strict=True))
    rows = ["  ".join(["", row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in block]
    return ["", *map(str.rstrip, rows), ""]


def _warnings(warnings: list[str]) -> list[str]:
    return [f"Warning: {warning}" for warning in warnings]

"""What `inspect` found, as a person reads it."""

from pathlib import Path

from loopfit.jobs.excite import Signal
from loopfit.jobs.inspect import Column, Inspection

_HEADINGS = ("Column", "Header", "Least", "Greatest", "At the ends", "Missing", "Text")
_VERDICTS = {
    True: "The log can show the action's effect.",
    False: "The log cannot be relied on to show the action's effect.",
    None: "Give --state and --action to check that the log can show the action's effect.",
}


def inspected(result: Inspection) -> list[str]:
    rows = [_HEADINGS, *map(_row, result.columns)]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    table = [
        "  " + "  ".join(map(format, row, map("{}{}".format, "<<>>>>>", widths))) for row in rows
    ]
    timing = "There is no time column, so rows count as evenly spaced; --time names one."
    if result.period:
        timing = (
            f"By '{result.time}', the period is {result.period:.4g}, with {result.gaps} gap(s)."
        )
    return [
        f"Read {result.rows} rows: {result.transitions} transitions "
        f"in {result.episodes} episode(s).",
        timing,
        "",
        *table,
        "",
        _VERDICTS[result.informative],
        *(f"Warning: {warning}" for warning in result.warnings),
    ]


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


def _row(column: Column) -> tuple[str, ...]:
    numbers = ("", "", "")
    if column.low is not None:
        numbers = (f"{column.low:.6g}", f"{column.high:.6g}", f"{column.at_ends:.0%}")
    header = "".join(filter(str.isprintable, column.header))
    return column.name, header, *numbers, str(column.missing or ""), str(column.text or "")

"""`inspect`: what a log holds, whether it can show the action's effect, and what to record."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from loopfit.envelope import Envelope, Numbers, Ranges
from loopfit.errors import InputError
from loopfit.io.read import Sources, read_tables
from loopfit.jobs.excite import Signal, excite
from loopfit.log import Log, Table
from loopfit.log.columns import ordering, spelled
from loopfit.log.table import MISSING_ABOVE, is_number
from loopfit.log.timeline import timeline
from loopfit.models import checks
from loopfit.models.coordinates import Coordinates
from loopfit.models.excitation import shortfalls
from loopfit.roles import Names, Roles, split_names
from loopfit.seed import seeded


@dataclass(frozen=True)
class Column:
    """The range is None where a column has no numbers."""

    name: str
    header: str
    missing: int  # cells that are empty, NaN or out of range
    text: int
    low: float | None = None
    high: float | None = None
    at_ends: float | None = None  # the share of rows at the least or the greatest value


@dataclass(frozen=True)
class Inspection:
    columns: list[Column]
    rows: int
    transitions: int
    episodes: int
    time: str | None
    period: float | None
    gaps: int
    informative: bool | None  # of the action's effect; None if no state or no action was named
    warnings: list[str]
    log: Log | None
    series: dict[str, np.ndarray]  # the columns that hold numbers; the named ones, if any were

    def as_dict(self) -> dict[str, Any]:
        facts = {name: value for name, value in vars(self).items() if name not in ("log", "series")}
        return facts | {"columns": [asdict(column) for column in self.columns]}

    def excitation(
        self, limits: Ranges | None = None, rate: Numbers | None = None, seed: int = 0
    ) -> Signal:
        """A signal to play on the rig, within the limits: by default, the logged range."""
        if self.log is None:
            raise InputError("To write a signal for the rig, give --state and --action.")
        return excite(self.log, Envelope.of(self.log, limits, rate), seeded(seed))


def inspect(
    source: Sources,
    *,
    state: Names = (),
    action: Names = (),
    reward: str | None = None,
    terminal: str | None = None,
    fail: str | None = None,
    episode: str | None = None,
    time: str | None = None,
    angle: Names = (),
    disturbance: Names = (),
    track: Names = (),
    seed: int = 0,
) -> Inspection:
    """Takes what `read_log` does, but needs no column to be named."""
    states, actions, rng = split_names(state), split_names(action), seeded(seed)
    tables = read_tables(source, states + actions)
    first, log, informative = tables[0], None, None
    if states and actions:
        others = (split_names(angle), split_names(disturbance), split_names(track))
        roles = Roles(states, actions, reward, terminal, fail, episode, time, *others)
        log = Log.from_tables(tables, roles)
        episode, time = log.roles.episode, log.roles.time
    else:
        named = spelled(first, states + actions)
        episode, time = ordering(first, episode, time, [n for n in first.names if n not in named])
    loose = any(f"next_{name}" in first.names for name in first.names)
    lines = [timeline(table, episode, time, loose) for table in tables]
    rows = sum(map(len, tables))
    if log is None:
        episodes = sum(int(line.last.sum()) for line in lines)
        transitions, period = rows - episodes * (not loose), lines[0].period
        warnings = [
            n for t, line in zip(tables, lines, strict=True) for n in (*t.notes, *line.notes)
        ]
    else:
        transitions, episodes, period = len(log), len(log.lengths), log.period
        informative, findings = _findings(log, rng)
        warnings = [*log.warnings, *findings]
    columns, numbers = zip(*(_column(tables, i) for i in range(len(first.names))), strict=True)
    shown = log.roles.state + log.roles.drives if log else set(first.names) - {time}
    series = {
        c.name: n
        for c, n in zip(columns, numbers, strict=True)
        if c.name in shown and c.low is not None
    }
    gaps = sum(len(line.gaps) for line in lines)
    return Inspection(
        list(columns),
        rows,
        transitions,
        episodes,
        time,
        period,
        gaps,
        informative,
        warnings,
        log,
        series,
    )


def _findings(log: Log, rng: np.random.Generator) -> tuple[bool, list[str]]:
    """The checks that `learn` makes before it fits a model."""
    try:
        checks.check_log(log)
    except InputError as error:
        return False, [str(error)]
    found = [message for message, _ in shortfalls(log, rng)]
    return not found, found + checks.saturation(log) + checks.oversampled(log, Coordinates.of(log))


def _column(tables: list[Table], place: int) -> tuple[Column, np.ndarray]:
    """Its facts, and its numbers with NaN in other cells."""
    name, header = tables[0].names[place], tables[0].headers[place]
    others = [table.cells(name) for table in tables[1:] if table.names.count(name) == 1]
    cells = np.ma.concatenate([tables[0].columns[place], *others])
    filled = numeric = ~np.ma.getmaskarray(cells)
    if cells.dtype.kind not in "fiub":
        numeric = filled & np.array(list(map(is_number, np.asarray(cells))), dtype=bool)
    numbers = np.full(len(cells), np.nan)
    numbers[numeric] = np.asarray(cells)[numeric].astype(float)
    numbers[np.abs(numbers) > MISSING_ABOVE] = np.nan
    values, text = numbers[np.isfinite(numbers)], int(np.sum(filled & ~numeric))
    facts = Column(name, header, len(cells) - text - len(values), text)
    if len(values):
        low, high = float(values.min()), float(values.max())
        facts = replace(
            facts, low=low, high=high, at_ends=float(np.isin(values, [low, high]).mean())
        )
    return facts, numbers

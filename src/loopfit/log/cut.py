"""Cutting a table's rows into transitions and episodes."""

from typing import NamedTuple

import numpy as np

from loopfit.errors import InputError, listing, suggest
from loopfit.formula import Formula, wrap
from loopfit.log.glitches import check_thousands, without_spikes
from loopfit.log.table import Table
from loopfit.log.timeline import timeline
from loopfit.roles import Roles


class Transitions(NamedTuple):
    states: np.ndarray
    actions: np.ndarray
    disturbances: np.ndarray
    rewards: np.ndarray
    next_states: np.ndarray
    terminated: np.ndarray
    failed: np.ndarray
    measured: np.ndarray
    first: np.ndarray


def cut(table: Table, roles: Roles) -> tuple[Transitions, float | None, tuple[str, ...]]:
    """A table's transitions, its sample period, and notes on what was left out."""
    if len(table) < 2:
        raise InputError(
            f"{table.source} has {len(table)} row(s) of numbers, which shows no motion. "
            "Record a few hundred rows."
        )
    states, drives = table.stack(roles.state), table.stack(roles.drives)
    loose = set(roles.next_state) <= set(table.names)
    last, period, _, on_time = timeline(table, roles.episode, roles.time, loose)
    notes = [*table.notes, *on_time]
    for name, column in zip(roles.state + roles.drives, [*states.T, *drives.T], strict=True):
        check_thousands(table, name, column)
        if not loose and name in roles.state and name not in roles.angle:
            notes += without_spikes(table, name, column)
    marks = [text for text in (roles.terminal, roles.fail) if text and not roles.formula(text)]
    marked = np.zeros(len(table), dtype=bool)
    for text in marks:
        marked |= _evaluate(table, roles, text, {}) > 0
    if not roles.terminal and not roles.fail and "terminated" in table.names:
        stopped = table.numbers("terminated") > 0
        last |= stopped
        if stopped.any() and roles.action:
            notes.append(
                "The column 'terminated' only separates episodes here. If the task ends there, "
                "add --fail terminated (a crash) or --terminal terminated (a goal)."
            )

    next_states, last, measured = _successors(table, roles, states, last | marked)
    for i in map(roles.state.index, roles.angle):
        middle = angle_middle(states[:, i])
        for array in (states, next_states):
            array[:, i] = middle + wrap(array[:, i] - middle)
    targets = stand_in_targets(states, roles)
    values = roles.values(states, drives, next_states, targets)
    rewards = _evaluate(table, roles, roles.reward, values)
    arrived = roles.values(next_states, drives, next_states, targets)
    ended, failed = (_evaluate(table, roles, t, arrived) for t in (roles.terminal, roles.fail))

    complete = np.all([np.isfinite(column) for column in values.values()], axis=0)
    _check_finite(table, roles, complete, {"reward": rewards, "terminal": ended, "fail": failed})
    complete &= np.isfinite(rewards + ended + failed)
    notes += _missing_note(table, roles, complete)

    over = _already_over(table, roles, roles.values(states, drives, states, targets))
    if np.any(over & ~last):
        notes.append(
            f"{np.sum(over & ~last)} rows of {table.source} were left out, since the task had "
            "already ended there by --terminal or --fail. What follows them starts a new episode."
        )
    terminated = (ended != 0) | (failed != 0)
    keep = complete & ~over & (measured | marked)
    if not keep.any():
        raise InputError(
            f"{table.source} has no transitions: no row is followed by another of its episode "
            "while the task runs. Check --episode, --time, --terminal and --fail."
        )
    episode = np.cumsum(np.append(False, (last | over | terminated & complete)[:-1]))[keep]
    inputs = np.split(drives, [len(roles.action)], axis=1)
    columns = (states, *inputs, rewards, next_states, terminated, failed != 0, measured)
    first = np.diff(episode, prepend=-1) != 0
    # Most logs lose only their last row, and a slice copies nothing.
    rows = slice(len(episode)) if keep[: len(episode)].all() else keep
    kept = (column[rows] for column in columns)
    return Transitions._make([*kept, first]), period, tuple(notes)


def stand_in_targets(states: np.ndarray, roles: Roles) -> np.ndarray:
    """A log has no setpoints. Its own readings, shuffled, give rewards of the right size."""
    tracked = states[:, [roles.state.index(name) for name in roles.track]]
    known = tracked[np.isfinite(tracked).all(axis=1)] if roles.track else tracked
    return np.random.default_rng(0).choice(known, len(states)) if known.size else tracked


def angle_middle(angles: np.ndarray) -> float:
    """The middle of the turn in which an angle is logged: 0 for -pi to pi, pi for 0 to 2 pi."""
    known = angles[np.isfinite(angles)] if np.isfinite(angles).any() else np.zeros(1)
    low, high = known.min(), known.max()
    if max(-low, high) <= np.pi + 0.01 or high - low > 2 * np.pi + 0.1:
        return 0.0
    return float(np.pi * np.round((low + high) / (2 * np.pi)))


def _successors(
    table: Table, roles: Roles, states: np.ndarray, last: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The state after each row, the rows that end an episode, and where that state is known."""
    following = np.roll(states, -1, axis=0)
    next_states = np.where(last[:, None], states, following)
    logged = [i for i, name in enumerate(roles.next_state) if name in table.names]
    for i in logged:
        next_states[:, i] = table.numbers(roles.next_state[i])
        last = last | (np.abs(next_states[:, i] - following[:, i]) > 1e-5 * np.abs(following[:, i]))
    return next_states, last, ~last | (len(logged) == len(roles.state))


def _evaluate(
    table: Table, roles: Roles, text: str | None, values: dict[str, np.ndarray]
) -> np.ndarray:
    """A formula in the variables, or in the table's other columns, on every row."""
    if not text:
        return np.zeros(len(table))
    formula = Formula(text)
    others = formula.unknown(roles.variables)
    for name in others:
        if name not in table.names:
            known = dict.fromkeys([*table.names, *roles.variables])
            raise InputError(f"'{text}' uses '{name}', which is no column. {suggest(name, known)}")
    if others and formula.names & set(roles.variables):
        raise InputError(
            f"'{text}' uses '{others[0]}', which is neither a state nor an action, so its future "
            "is unknown. Add it to --state or --disturbance, or put a number in its place."
        )
    with np.errstate(all="ignore"):
        return formula({name: table.numbers(name) for name in others} or values)


def _already_over(table: Table, roles: Roles, values: dict[str, np.ndarray]) -> np.ndarray:
    """The rows whose own state a formula says is past the end of the task."""
    over = np.zeros(len(table), dtype=bool)
    for text in (roles.terminal, roles.fail):
        formula = roles.formula(text)
        if formula and not formula.names & {*roles.action, *roles.targets}:
            over |= _evaluate(table, roles, text, values) > 0
    return over


def _check_finite(
    table: Table, roles: Roles, complete: np.ndarray, results: dict[str, np.ndarray]
) -> None:
    for role, result in results.items():
        rows = np.flatnonzero(complete & ~np.isfinite(result))
        if rows.size and roles.formula(getattr(roles, role)):
            raise InputError(
                f"--{role} '{getattr(roles, role)}' is not finite in row {rows[0] + 1} of "
                f"{table.source}. Guard against division by zero and roots or logs of negatives."
            )


def _missing_note(table: Table, roles: Roles, complete: np.ndarray) -> list[str]:
    if complete.all():
        return []
    texts = [text for text in (roles.reward, roles.terminal, roles.fail) if text]
    used = set(roles.variables).union(*(Formula(text).names for text in texts))
    cells = [
        f"row {row + 1} of '{name}'"
        for name in table.names
        if name in used
        for row in np.flatnonzero(np.isnan(table.numbers(name)))
    ]
    if not cells:
        return []
    found = f"{table.source} has readings that are empty or out of range: {listing(cells)}."
    if complete.mean() < 0.5:
        raise InputError(f"{found} They touch most transitions. Log every column in every row.")
    return [f"{found} The {np.sum(~complete)} transitions that touch them were left out."]

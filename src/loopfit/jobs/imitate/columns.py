"""Which columns of `imitate`'s logs are the plant's readings, and whether they can be."""

from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from loopfit.errors import InputError, listing
from loopfit.io.gym import GymEpisodes
from loopfit.io.plants import open_plant
from loopfit.io.read import Sources, read_log, read_tables
from loopfit.log import Log, Table
from loopfit.log.columns import ordering
from loopfit.methods.simulator import Rows, Simulator
from loopfit.roles import Roles, split_names

APART = 10.0  # ranges, between two sets of readings that cannot be of one quantity


def read_logs(
    logs: Sources, explore: Sources, plant: Any, columns: dict[str, Any]
) -> tuple[Log | None, Log | None]:
    """What is imitated, and the user's own log. With the latter, `action` names its columns."""
    if not logs:
        for name in (name for name, value in columns.items() if value and name != "state"):
            raise InputError(f"--{name} describes a log, and none was given. Leave it out.")
        return None, None
    if plant and not columns["state"]:
        columns = columns | {"state": _usual_state(logs, plant, columns)}
    if explore and not columns["state"]:
        ours, theirs = (_spare(read_tables(each, ())[0], columns) for each in (logs, explore))
        columns = columns | {"state": tuple(name for name in ours if name in theirs)}
    if not explore:
        return read_log(logs, **columns), None
    unactuated: dict[str, Any] = columns | {"action": ()}
    return read_log(logs, **unactuated), read_log(explore, **columns)


def _usual_state(logs: Sources, plant: Any, columns: dict[str, Any]) -> tuple[str, ...]:
    """The plant's names, a matrix of observations, or else all that has no other role."""
    table, names = read_tables(logs, ())[0], split_names(open_plant(plant).spec.state)
    if "observation" in table.matrices:
        return ("observation",)
    if set(names) <= set(table.names) and (
        names[0] != "c1" or f"c{len(names) + 1}" not in table.names
    ):
        return names
    rest = _spare(table, columns)
    if len(rest) != len(names):
        raise InputError(
            f"The plant has {len(names)} readings, and {table.source} has {listing(rest, 30)}. "
            "Give --state the columns that are those readings, in the plant's order."
        )
    return tuple(rest)


def _spare(table: Table, columns: dict[str, Any]) -> list[str]:
    """The columns that have no other role, given or usual."""
    taken = {
        *ordering(table, columns["episode"], columns["time"], table.names),
        columns["terminal"],
        columns["fail"],
    }
    taken |= {"reward", "terminated", "truncated", *split_names(columns["action"])}
    return [name for name in table.names if name not in taken and not name.startswith("next_")]


def check_columns(roles: Roles, recorded: Rows, simulator: Simulator) -> None:
    """Refuse recordings whose columns seem to be in another order, or in other units."""
    starts, states = simulator.starts(np.arange(32)), recorded.observations
    sizes = np.ptp(starts, axis=0) + 0.01 * np.ptp(states, axis=0)[:, None] + 1e-12
    firsts = np.median(states[recorded.ages == 0], axis=0)[:, None]
    # [recorded column, reading]: how far outside the plant's starts the recordings begin.
    gaps = np.abs(firsts - np.clip(firsts, starts.min(axis=0), starts.max(axis=0))) / sizes
    readings, order = linear_sum_assignment(gaps.T)
    if (
        gaps.diagonal().max() > 1
        and gaps[order, readings].max() < 0.1
        and np.sum(gaps.diagonal() > 1) > 1
    ):
        raise InputError(
            f"The recordings begin as the plant does only in the order "
            f"{','.join(roles.state[i] for i in order)}. Give that as --state."
        )
    check_ranges(roles, states, starts)
    if isinstance(simulator.episodes, GymEpisodes):
        ends = simulator.wiring.observation(simulator.episodes.bounds).clip(-1e30, 1e30)
        beyond = np.abs(states - np.clip(states, *ends)) > np.ptp(ends, axis=0) / 2
        for i in np.flatnonzero(beyond.mean(axis=0) > 0.1):
            raise _unlike(roles.state[i], states[:, i], ends[:, i])


def check_ranges(roles: Roles, recorded: np.ndarray, own: np.ndarray) -> None:
    for name, theirs, ours in zip(roles.state, recorded.T, own.T, strict=True):
        gap = max(theirs.min() - ours.max(), ours.min() - theirs.max())
        if gap > APART * (np.ptp(theirs) + np.ptp(ours)) > 0:
            raise _unlike(name, theirs, ours)


def _unlike(name: str, theirs: np.ndarray, ours: np.ndarray) -> InputError:
    return InputError(
        f"'{name}' is from {theirs.min():.4g} to {theirs.max():.4g} in the recordings, but from "
        f"{ours.min():.4g} to {ours.max():.4g} on the plant. Check the columns' order and units."
    )

"""Reading `imitate`'s logs, where a plant may say which columns are the state."""

from typing import Any

from loopfit.errors import InputError, listing
from loopfit.io.plants import open_plant
from loopfit.io.read import Sources, read_log, read_tables
from loopfit.log import Log
from loopfit.log.columns import ordering
from loopfit.roles import split_names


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
    taken = ordering(table, columns["episode"], columns["time"], table.names)
    rest = [name for name in table.names if name not in (*taken, *split_names(columns["action"]))]
    if len(rest) != len(names):
        raise InputError(
            f"The plant has {len(names)} readings, and {table.source} has {listing(rest, 30)}. "
            "Give --state the columns that are those readings, in the plant's order."
        )
    return tuple(rest)

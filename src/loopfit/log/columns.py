"""Matching what the user named to a table's columns."""

import re
from dataclasses import replace

import numpy as np

from loopfit.errors import InputError
from loopfit.formula import CONSTANTS, Formula, identifier
from loopfit.log.table import Table
from loopfit.log.timeline import usual_time
from loopfit.roles import Roles


def settle_roles(table: Table, roles: Roles) -> Roles:
    """Spell columns by their identifiers, and take up the episode, time and ending columns."""
    roles = replace(
        roles,
        state=spelled(table, roles.state),
        action=spelled(table, roles.action),
        disturbance=spelled(table, roles.disturbance),
        angle=spelled(table, roles.angle),
        track=spelled(table, roles.track),
    )
    spellings = dict(zip((h.strip().lower() for h in table.headers), table.names, strict=True))
    spare = [name for name in table.names if name not in roles.variables]

    def column_or_formula(text: str | None) -> str | None:
        text = spellings.get(text.strip().lower(), text) if text else None
        for name in set(spare) & set(CONSTANTS) & (Formula(text).names if text else set()):
            raise InputError(
                f"In '{text}', '{name}' may be the column or the number {CONSTANTS[name]:.6g}. "
                "Add the column to --state, rename it, or write the number out."
            )
        return text

    episode, time = ordering(table, roles.episode, roles.time, spare)
    roles = replace(
        roles,
        reward=_tracking_reward(table, roles) if roles.track else column_or_formula(roles.reward),
        terminal=column_or_formula(roles.terminal),
        fail=column_or_formula(roles.fail),
        episode=episode,
        time=time,
    )
    # A logged reward and a logged ending belong to one task. With a formula, they may not.
    if roles.reward in spare and "terminated" in spare and not roles.terminal and not roles.fail:
        return replace(roles, terminal="terminated")
    return roles


def ordering(
    table: Table, episode: str | None, time: str | None, spare: list[str]
) -> tuple[str | None, str | None]:
    """The episode column and the time column: those given, or else the usual ones."""
    usual = "episode" if "episode" in spare else None
    episode = spelled(table, (identifier(episode),))[0] if episode else usual
    return episode, spelled(table, (identifier(time),))[0] if time else usual_time(table, spare)


def spelled(table: Table, names: tuple[str, ...]) -> tuple[str, ...]:
    """A matrix's name stands for all its columns, and a number for the column in that place."""
    found = []
    for name in names:
        parts = [other for other in table.names if re.fullmatch(rf"{re.escape(name)}_\d+", other)]
        place = re.fullmatch(r"c_?(\d+)", name)
        if name not in table.names and name in table.matrices:
            found += parts
        elif name not in table.names and place and 1 <= int(place[1]) <= len(table.names):
            found.append(table.names[int(place[1]) - 1])
        else:
            table.cells(name)
            found.append(name)
    return tuple(found)


def _tracking_reward(table: Table, roles: Roles) -> str:
    """The absolute error; of several readings, each in its standard deviations."""
    pairs = list(zip(roles.track, roles.targets, strict=True))
    if roles.reward:
        for name, target in pairs:
            if target not in Formula(roles.reward).names:
                raise InputError(
                    f"With --track {name}, the reward must use '{target}', as in "
                    f"-({name} - {target})^2. Or leave --reward out."
                )
        return roles.reward
    parts = []
    for name, target in pairs:
        error = f"wrap({name} - {target})" if name in roles.angle else f"{name} - {target}"
        size = np.ma.masked_invalid(table.numbers(name)).std()
        parts.append(f"-abs({error})" + (f"/{size:.3g}" if len(pairs) > 1 and size else ""))
    return " ".join(parts)

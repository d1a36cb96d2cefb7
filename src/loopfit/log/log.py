"""Transitions and the episodes that they form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from loopfit.errors import InputError
from loopfit.log.columns import settle_roles
from loopfit.log.cut import Transitions, cut
from loopfit.log.table import Table
from loopfit.roles import Names, Roles, split_names


@dataclass(frozen=True, eq=False)
class Log:
    """One row a transition, in the order logged, in float64 and the user's units."""

    roles: Roles
    states: np.ndarray
    actions: np.ndarray
    disturbances: np.ndarray
    rewards: np.ndarray
    next_states: np.ndarray
    terminated: np.ndarray  # the task ended here, well or badly; a recording's end is not this
    failed: np.ndarray
    measured: np.ndarray  # false where the task ended and its last state was not logged
    first: np.ndarray  # an episode starts here
    period: float | None = None
    warnings: tuple[str, ...] = ()

    @classmethod
    def from_tables(cls, tables: Sequence[Table], roles: Roles) -> "Log":
        """Each table starts a new episode."""
        roles = settle_roles(tables[0], roles)
        parts, periods, notes = zip(*(cut(table, roles) for table in tables), strict=True)
        known = [period for period in periods if period is not None]
        if known and max(known) > 1.1 * min(known):
            raise InputError(
                f"The logs have different sample periods, from {min(known):g} to {max(known):g}. "
                "Give logs of one period."
            )
        columns = Transitions(*(np.concatenate(column) for column in zip(*parts, strict=True)))
        period = float(np.median(known)) if known else None
        return cls(roles, *columns, period=period, warnings=sum(notes, ()))

    @classmethod
    def from_arrays(
        cls,
        observations: Any,
        actions: Any,
        reward: Any = None,
        *,
        next_observations: Any = None,
        terminal: Any = None,
        fail: Any = None,
        episode: Any = None,
        state: Names = (),
        action: Names = (),
        angle: Names = (),
        track: Names = (),
        disturbances: Mapping[str, Any] | None = None,
        time: Any = None,
    ) -> "Log":
        """A log from arrays with a row for each step, and perhaps one observation more.

        `reward`, `terminal` and `fail` are arrays or formulas. Unless `state` and `action` name
        them, the columns are c1, c2, ... and u1, u2, ... `disturbances` maps names to arrays.
        """
        observations, actions = _matrix(observations), _matrix(actions)
        if next_observations is None and len(observations) == len(actions) + 1:
            if episode is not None:
                raise InputError("With `episode`, give as many observations as actions.")
            observations, next_observations = observations[:-1], observations[1:]
        if len(observations) != len(actions):
            raise InputError(
                f"`observations` has {len(observations)} rows but `actions` has {len(actions)}. "
                "Give one observation for each action, or one more."
            )
        roles = Roles(
            split_names(state) or tuple(f"c{i + 1}" for i in range(observations.shape[1])),
            split_names(action) or tuple(f"u{i + 1}" for i in range(actions.shape[1])),
            angle=split_names(angle),
            disturbance=split_names(list(disturbances or {})),
            track=split_names(track),
        )
        columns = _named(roles.state, observations) | _named(roles.action, actions)
        if next_observations is not None:
            columns |= _named(roles.next_state, _matrix(next_observations))
        columns |= disturbances or {}
        others = {"reward": reward, "terminal": terminal, "fail": fail}
        others |= {"episode": episode, "time": time}
        for role, given in others.items():
            if given is not None and not isinstance(given, str):
                columns[role], others[role] = np.ravel(given), role
        return cls.from_tables([Table.from_mapping(columns)], replace(roles, **others))

    def __len__(self) -> int:
        return len(self.states)

    @property
    def drives(self) -> np.ndarray:
        return np.c_[self.actions, self.disturbances]

    @property
    def readings(self) -> np.ndarray:
        """What a controller would have read."""
        return np.c_[self.states, self.disturbances]

    @property
    def episodes(self) -> list[slice]:
        edges = [*np.flatnonzero(self.first), len(self)]
        return [slice(*edges[i : i + 2]) for i in range(len(edges) - 1)]

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(np.flatnonzero(self.first), append=len(self))

    @property
    def linked(self) -> np.ndarray:
        """Where a transition goes on from the row before it, with no gap."""
        same = np.isclose(self.states[1:], self.next_states[:-1], rtol=1e-5).all(axis=1)
        return np.append(False, same) & ~self.first

    def take(self, rows: np.ndarray) -> "Log":
        """The given rows, in rising order; a jump between two of them starts an episode."""
        columns = {name: getattr(self, name)[rows] for name in Transitions._fields}
        columns["first"] |= np.diff(rows, prepend=-2) != 1
        return replace(self, **columns)

    def sample(self, size: int, stretch: int = 100) -> "Log":
        """At most about `size` transitions, in unbroken stretches spread evenly over the log."""
        if len(self) <= size:
            return self
        begins = np.linspace(0, len(self) - stretch, size // stretch).astype(int)
        rows = (begins[:, None] + np.arange(stretch)).ravel()
        # Endings are rare and matter, so some are kept wherever they are.
        return self.take(np.union1d(rows, np.flatnonzero(self.terminated)[:stretch]))


def _matrix(values: Any) -> np.ndarray:
    array = np.asanyarray(values)
    if array.ndim not in (1, 2):
        raise InputError(f"Expected an array with a row for each step, not shape {array.shape}.")
    return array[:, None] if array.ndim == 1 else array


def _named(names: tuple[str, ...], matrix: np.ndarray) -> dict[str, np.ndarray]:
    if len(names) != matrix.shape[1]:
        raise InputError(f"{matrix.shape[1]} columns need as many names, not {', '.join(names)}.")
    return dict(zip(names, matrix.T, strict=True))

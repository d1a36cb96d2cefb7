"""What the user asks a controller to keep within."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from loopfit.errors import InputError, suggest
from loopfit.formula import identifier
from loopfit.log import Log

Ranges = Mapping[str, tuple[float, float]]
Numbers = Mapping[str, float]

MOST_CHOICES = 64


@dataclass(frozen=True, eq=False)
class Envelope:
    """Each range is [2, columns]: the low ends, then the high ones."""

    limits: np.ndarray  # of the actions
    rate: np.ndarray
    safe: np.ndarray
    setpoints: np.ndarray  # of the tracked states
    keep: np.ndarray  # of every state; infinite where nothing is asked
    discrete: np.ndarray  # which actions take only the values in `choices`
    choices: np.ndarray  # [choices, actions]

    @classmethod
    def of(
        cls,
        log: Log,
        limits: Ranges | None = None,
        rate: Numbers | None = None,
        safe: Numbers | None = None,
        setpoints: Ranges | None = None,
        keep: Ranges | None = None,
        discrete: tuple[str, ...] = (),
    ) -> "Envelope":
        """What is not given comes from the log."""
        roles = log.roles
        bounds = given_ranges("--limits", limits, "an action", roles.action, _span(log.actions))
        levels = {
            i: _levels(name, log.actions[:, i], bounds[:, i], rate or {}, safe or {})
            for i, name, _ in _named(
                "--discrete", dict.fromkeys(discrete), "an action", roles.action
            )
        }
        for i, values in levels.items():
            bounds[:, i] = values[[0, -1]]
        steps, resting = rates_and_safe(roles.action, bounds, rate, safe)

        anywhere = np.outer([-np.inf, np.inf], np.ones(len(roles.state)))
        kept = given_ranges("--keep", keep, "a state", roles.state, anywhere)
        for name, ends, (least, most) in zip(roles.state, kept.T, _span(log.states).T, strict=True):
            if ends[0] > most or ends[1] < least:
                raise InputError(
                    f"--keep of '{name}' lies wholly outside the log, where it is {least:g} to "
                    f"{most:g}. Check the bounds, or record within them."
                )
        tracked = [roles.state.index(name) for name in roles.track]
        logged = np.clip(_span(log.states), *kept)[:, tracked]
        targets = given_ranges("--setpoints", setpoints, "in --track", roles.track, logged)
        for name, ends, allowed in zip(roles.track, targets.T, kept.T[tracked], strict=True):
            if ends[0] < allowed[0] or ends[1] > allowed[1]:
                raise InputError(f"--setpoints of '{name}' go beyond its --keep. Narrow them.")
        stepped = np.isin(range(len(steps)), list(levels))
        options = [levels.get(i, resting[i, None]) for i in range(len(steps))]
        if (count := math.prod(map(len, options))) > MOST_CHOICES:
            raise InputError(
                f"--discrete gives {count} choices, and there may be {MOST_CHOICES}. Leave it out "
                "for a continuous action, or round the column."
            )
        choices = np.array(list(product(*options)))[: None if levels else 0]
        return cls(bounds, steps, resting, targets, kept, stepped, choices)

    @property
    def keeps(self) -> bool:
        return bool(np.isfinite(self.keep).any())


def rates_and_safe(
    names: tuple[str, ...], bounds: np.ndarray, rate: Numbers | None, safe: Numbers | None
) -> tuple[np.ndarray, np.ndarray]:
    steps, resting = bounds[1] - bounds[0], np.clip(0.0, *bounds)
    for i, name, step in _named("--rate", rate, "an action", names):
        if not step > 0:
            raise InputError(f"--rate {name}={step} must be above 0: it is a change per step.")
        steps[i] = min(step, steps[i])
    for i, name, value in _named("--safe", safe, "an action", names):
        if not bounds[0, i] <= value <= bounds[1, i]:
            raise InputError(
                f"--safe {name}={value:g} is outside the limits, {bounds[0, i]:g} to "
                f"{bounds[1, i]:g}. Give --limits that include it."
            )
        resting[i] = value
    return steps, resting


def by_name(names: tuple[str, ...], ranges: np.ndarray) -> dict[str, list[float | None]]:
    """Ranges as JSON can hold them: an open end is None, and one with two is left out."""
    return {
        name: [float(end) if np.isfinite(end) else None for end in ends]
        for name, ends in zip(names, ranges.T, strict=True)
        if np.isfinite(ends).any()
    }


def _levels(
    name: str, logged: np.ndarray, limits: np.ndarray, rate: Numbers, safe: Numbers
) -> np.ndarray:
    values = np.unique(logged[(logged >= limits[0]) & (logged <= limits[1])])
    if len(values) < 2:
        raise InputError(f"--discrete {name} needs two logged values within the limits. Log more.")
    if name in map(identifier, rate):
        raise InputError(f"'{name}' is discrete, and moves by whole choices. Leave --rate out.")
    if any(identifier(key) == name and value not in values for key, value in safe.items()):
        raise InputError(f"--safe of '{name}' must be one of its logged values: {values}.")
    return values


def _span(columns: np.ndarray) -> np.ndarray:
    return np.stack([columns.min(axis=0), columns.max(axis=0)])


def _named(
    option: str, given: Mapping[str, Any] | None, kind: str, names: tuple[str, ...]
) -> Iterator[tuple[int, str, Any]]:
    for name, value in (given or {}).items():
        if identifier(name) not in names:
            hint = suggest(name, names) if names else "Add it there."
            raise InputError(f"{option} names '{name}', which is not {kind}. {hint}")
        yield names.index(identifier(name)), name, value


def given_ranges(
    option: str, given: Ranges | None, kind: str, names: tuple[str, ...], ranges: np.ndarray
) -> np.ndarray:
    """`ranges`, with those given in their places. Only an open default may stay open."""
    for i, name, (low, high) in _named(option, given, kind, names):
        low, high = -math.inf if low is None else low, math.inf if high is None else high
        closed = np.isfinite(ranges[:, i]).all()
        if not low < high or (closed and not math.isfinite(high - low)):
            ends = "finite ends" if closed else "two ends"
            raise InputError(f"{option} {name}={low}:{high} needs {ends}, the lower first.")
        ranges[:, i] = low, high
    return ranges

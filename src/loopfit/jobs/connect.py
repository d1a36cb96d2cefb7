"""Joining a controller to a plant: which column is which, and at what period."""

from collections.abc import Callable, Mapping
from itertools import count
from typing import Any

import numpy as np

from loopfit.controller import Controller, load
from loopfit.drive import Policy
from loopfit.errors import InputError
from loopfit.formula import identifier
from loopfit.io.code import UserController, code_file, load_code
from loopfit.plants.base import Spec
from loopfit.plants.wiring import Wiring
from loopfit.roles import Roles

Subject = Controller | UserController

# A log's period that is this many times the plant's is taken to be in another unit.
OTHER_UNIT = 50


def as_subject(given: Any) -> Subject:
    """From a Controller, its file, FILE.py:NAME, a function or a class."""
    if isinstance(given, Controller):
        return given
    if callable(given):
        return UserController(given)
    if str(given).endswith(".py"):
        raise InputError(f"Name the function or class too, as in {given}:NAME.")
    return UserController(load_code(str(given))) if code_file(str(given)) else load(given)


def connect(controller: Subject, spec: Spec) -> tuple[Callable[[int], Policy], list[str]]:
    """A maker of the controller's policy for a batch of the plant's episodes, and any warnings."""
    if isinstance(controller, UserController):
        return controller.driving(spec.action).start, []
    notes: list[str] = []
    wiring = wire(controller.roles, controller.origin.get("sources", {}), spec, notes)
    hold = held_steps(controller, spec, notes)

    def start(batch: int) -> Policy:
        step, ticks, held = controller.start(batch), count(), np.zeros(0)

        def policy(states: np.ndarray) -> np.ndarray:
            nonlocal held
            if next(ticks) % hold == 0:
                held = wiring.action(step(wiring.observation(states)))
            return held

        return policy

    return start, notes


def wire(roles: Roles, sources: Mapping[str, str | float], spec: Spec, notes: list[str]) -> Wiring:
    """Columns are matched by name where the plant has all the names, and otherwise by position.

    `sources` gives, for a column that the plant does not name, a reading or a fixed number.
    """
    given = {identifier(name) for name in spec.state}
    wanted = [name if name in given else sources.get(name, name) for name in roles.observation]
    names = tuple(each for each in wanted if isinstance(each, str))
    fixed = tuple(each for each in wanted if not isinstance(each, str))
    found, extra = iter(_match("state", names, spec.state, notes)), count(len(spec.state))
    reads = tuple(next(found if isinstance(each, str) else extra) for each in wanted)
    drives = np.argsort(_match("action", roles.action, spec.action, notes))
    if len(drives) != len(spec.action):
        raise InputError(f"The controller must drive all of {', '.join(spec.action)}.")
    return Wiring(reads, fixed, tuple(drives.tolist()))


def held_steps(controller: Controller, spec: Spec, notes: list[str]) -> int:
    """The plant's steps in each of the controller's."""
    hold = controller.origin.get("rows", 1)
    if controller.period and spec.period:
        ratio = controller.period / spec.period
        if ratio / hold < OTHER_UNIT:
            hold = max(1, round(ratio))
        if abs(ratio / hold - 1) > 0.05:
            notes.append(
                f"The controller's period is {controller.period:g}, the plant's {spec.period:g}."
            )
    if hold > 1:
        notes.append(f"The controller is slower than the plant: each action lasts {hold} steps.")
    return hold


def _match(
    role: str, ours: tuple[str, ...], theirs: tuple[str, ...], notes: list[str]
) -> list[int]:
    names = [identifier(name) for name in theirs]
    if set(ours) <= set(names):
        return [names.index(name) for name in ours]
    if len(ours) != len(names):
        raise InputError(
            f"The controller has {len(ours)} {role} column(s) ({', '.join(ours)}) but the plant "
            f"has {len(names)} ({', '.join(names)}). Use the plant that the log came from."
        )
    if names[0] not in ("c1", "u1"):
        pairs = ", ".join(f"{a} is {b}" for a, b in zip(ours, names, strict=True))
        notes.append(f"The {role} names differ from the plant's, so by position: {pairs}.")
    return list(range(len(names)))

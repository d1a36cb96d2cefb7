"""Running a controller, or random actions, on any plant's episodes."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from loopfit.controller import Controller, load
from loopfit.errors import InputError, blamed
from loopfit.formula import identifier
from loopfit.io.code import UserController, code_file, load_code
from loopfit.plants.base import Spec
from loopfit.plants.episodes import Episodes

Policy = Callable[[np.ndarray], np.ndarray]
Subject = Controller | UserController

# A log's period that is this many times the plant's is taken to be in another unit.
OTHER_UNIT = 50


class Step(NamedTuple):
    """One step of a batch of episodes."""

    running: np.ndarray
    states: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    next_states: np.ndarray
    terminated: np.ndarray


def drive(episodes: Episodes, policy: Policy, seeds: np.ndarray, horizon: int) -> Iterator[Step]:
    spec = episodes.spec
    with blamed("The plant"):
        states = episodes.reset(seeds)
    if states.shape[1:] != (len(spec.state),):
        raise InputError(
            f"The plant names {len(spec.state)} readings but gives shape {states.shape[1:]}."
        )
    running = np.ones(len(seeds), dtype=bool)
    for t in range(horizon):
        actions = np.clip(policy(states), spec.low, spec.high)
        actions = np.round(actions) if spec.discrete else actions
        with blamed("The plant"):
            after, rewards, ended, cut = episodes.step(actions)
        broken = running & ~np.isfinite(np.c_[after, rewards]).all(axis=1)
        if broken.any():
            raise InputError(
                f"The plant gave a reading or reward that is not finite at step {t + 1}, from "
                f"state {states[broken][0]} and action {actions[broken][0]}. If the run blew up, "
                "let the plant end the episode before it does."
            )
        yield Step(running, states, actions, np.where(running, rewards, 0), after, ended & running)
        states, running = after, running & ~ended & ~cut
        if not running.any():
            return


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
    """A maker of the controller's policy for a batch of the plant's episodes, and any warnings.

    Columns are matched by name where the plant has all the names, and otherwise by position.
    """
    if isinstance(controller, UserController):
        return controller.driving(spec.action).start, []
    notes: list[str] = []
    roles = controller.roles
    reads = _match("state", roles.observation, spec.state, notes)
    drives = np.argsort(_match("action", roles.action, spec.action, notes))
    if len(drives) != len(spec.action):
        raise InputError(f"The controller must drive all of {', '.join(spec.action)}.")
    hold = _hold(controller, spec, notes)

    def start(batch: int) -> Policy:
        step, ticks, held = controller.start(batch), count(), np.zeros(0)

        def policy(states: np.ndarray) -> np.ndarray:
            nonlocal held
            if next(ticks) % hold == 0:
                held = step(states[:, reads])[:, drives]
            return held

        return policy

    return start, notes


def _hold(controller: Controller, spec: Spec, notes: list[str]) -> int:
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

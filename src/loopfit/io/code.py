"""The user's own Python, named as FILE.py:NAME."""

import copy
import importlib.util
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from loopfit.errors import InputError, blamed


def code_file(name: str) -> Path | None:
    """The FILE.py of FILE.py:NAME."""
    path = name.rpartition(":")[0]
    return Path(path) if path.endswith(".py") else None


def load_code(name: str) -> Callable[..., Any]:
    """The file's folder becomes importable."""
    path, wanted = Path(name.rpartition(":")[0]), name.rpartition(":")[2]
    spec = importlib.util.spec_from_file_location(f"loopfit_user_{path.stem}", path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise InputError(f"There is no file '{path}'. Check the path.")
    sys.path.insert(0, str(path.resolve().parent))
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    with blamed(f"'{path}'"):
        spec.loader.exec_module(module)
    if not callable(getattr(module, wanted, None)):
        raise InputError(f"'{path}' has no function or class '{wanted}'. Check the name.")
    return getattr(module, wanted)


@dataclass(frozen=True)
class UserController:
    """A function from one observation to its action, or a class of such, made anew each episode."""

    code: Callable[..., Any]
    actions: tuple[str, ...] = ()

    @property
    def remembers(self) -> bool:
        return bool(getattr(self.code, "remembers", not inspect.isfunction(self.code)))

    def driving(self, actions: tuple[str, ...]) -> "UserController":
        return replace(self, actions=actions)

    def start(self, batch: int) -> Callable[[np.ndarray], np.ndarray]:
        copies, ticks = [self.fresh() for _ in range(batch)], count(1)
        first: list[np.ndarray] = []

        @blamed("The controller")
        def step(observations: np.ndarray) -> np.ndarray:
            given = np.array(observations, dtype=float)  # a copy, which the code may change
            answers = [call(each) for call, each in zip(copies, given, strict=True)]
            actions = self._checked(answers, observations)
            first[:] = first or [np.array(observations[0], dtype=float), actions[0]]
            if next(ticks).bit_count() == 1:  # ever more rarely
                self._check_apart(*first)
            return actions

        return step

    def fresh(self, who: str = "The controller") -> Any:
        code: Any = self.code
        if inspect.isclass(code):
            return blamed(f"{who}, which must be made with no arguments,")(code)()
        with blamed(f"{who} must be a function if it cannot be copied for each episode. Copying"):
            return copy.deepcopy(code) if self.remembers else code

    def _checked(self, answers: list[Any], observations: np.ndarray) -> np.ndarray:
        shape = (len(answers), len(self.actions))
        if np.isfinite(actions := as_numbers(answers, shape)).all():
            return actions
        rows = [as_numbers(answer, shape[1:]) for answer in answers]
        for row, answer, observation in zip(rows, answers, observations, strict=True):
            if not np.isfinite(row).all():
                raise InputError(
                    f"The controller gave {answer!r} for the observation {observation}. It must "
                    f"give a finite number for each of {', '.join(self.actions)}."
                )
        return np.array(rows)

    def _check_apart(self, observation: np.ndarray, action: np.ndarray) -> None:
        """Runs are interleaved, so an integral that they share would mix them up."""
        if not np.allclose(as_numbers(self.fresh()(observation.copy()), action.shape), action):
            raise InputError(
                "The controller gave two first actions for one observation, so it keeps state "
                "between runs or is random. Write it as a class that sets its state in __init__."
            )


def as_numbers(answer: Any, shape: tuple[int, ...]) -> np.ndarray:
    try:
        return np.array(answer, dtype=float).reshape(shape)
    except (TypeError, ValueError):
        return np.full(shape, np.nan)

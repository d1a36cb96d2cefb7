"""An expert to ask. Every query is counted, and every answer is on disk before the next."""

import csv
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from loopfit.errors import InputError, blamed
from loopfit.io.code import as_numbers
from loopfit.plants.base import Spec

Ask = Callable[[np.ndarray], Any]


class Expert:
    """`make` gives the function for one episode. One that `remembers` must hear every step."""

    def __init__(
        self, make: Callable[[], Ask], remembers: bool, spec: Spec, labels: Path | None
    ) -> None:
        self._make, self.remembers, self._spec, self._path = make, remembers, spec, labels
        self._header = ["step", *spec.state, *spec.action]
        self.queries = 0  # the answers used, saved ones included
        self.recalled = 0
        self._saved: dict[bytes, np.ndarray] = {}

    def recall(self) -> None:
        """Take up the answers in the file, so that the same run asks for none of them again."""
        assert self._path
        with self._path.open(newline="", encoding="utf-8") as file:
            lines = file.readlines()
        whole = [line for line in lines if line.endswith("\n")]  # a power cut may tear the last
        header, *rows = [*csv.reader(whole)] or [self._header]
        try:
            table = np.array(rows, float).reshape(len(rows), len(self._header))
        except ValueError:
            header = []
        if header != self._header:
            raise InputError(
                f"'{self._path}' does not hold this plant's labels. Leave --resume out."
            )
        if len(whole) < len(lines):
            self._path.write_text("".join(whole), encoding="utf-8", newline="")
        for row in table:
            reading, action = np.split(row[1:], [len(self._spec.state)])
            self._saved[self._key(int(row[0]), reading)] = action
        for row in table[:1]:
            reading, action = np.split(row[1:], [len(self._spec.state)])
            with blamed("The expert"):
                again = as_numbers(self._make()(reading.copy()), action.shape)
            if not np.allclose(again, action, rtol=1e-3):
                raise InputError(
                    f"The expert gives {again} where '{self._path}' has {action}, so those are "
                    "another's labels. Leave --resume out."
                )

    @cached_property
    def knows_value(self) -> bool:
        return callable(getattr(self._make(), "value", None))

    def episode(self) -> "Episode":
        return Episode(self)

    def _key(self, age: int, reading: np.ndarray) -> bytes:
        return np.append(age * self.remembers, reading).tobytes()

    def _keep(self, age: int, reading: np.ndarray, action: np.ndarray) -> None:
        if self._path:
            with self._path.open("a", newline="", encoding="utf-8") as file:
                row: list[Any] = [age, *reading.tolist(), *action.tolist()]
                csv.writer(file).writerows([self._header, row][file.tell() > 0 :])


class Episode:
    """The expert within one episode."""

    def __init__(self, expert: Expert) -> None:
        self._expert, self._code, self._age = expert, expert._make(), 0
        self._unheard: list[np.ndarray] = []

    def __call__(self, reading: np.ndarray) -> np.ndarray:
        expert, age = self._expert, self._age
        self._age, expert.queries = age + 1, expert.queries + 1
        if (saved := expert._saved.get(expert._key(age, reading))) is not None:
            expert.recalled += 1
            self._unheard += [reading] * expert.remembers
            return saved
        with blamed("The expert"):
            while self._unheard:
                self._code(self._unheard.pop(0).copy())
            answer = self._code(reading.copy())
        action = _checked(answer, reading, expert._spec.action)
        expert._keep(age, reading, action)
        return action

    def value(self, reading: np.ndarray) -> float:
        """The expert's own account of its return from here."""
        self._expert.queries += 1
        with blamed("The expert's value"):
            answer = self._code.value(reading.copy())  # type: ignore[attr-defined]
        return float(_checked(answer, reading, ("its value",))[0])


def _checked(answer: Any, reading: np.ndarray, names: tuple[str, ...]) -> np.ndarray:
    if not np.isfinite(action := as_numbers(answer, (len(names),))).all():
        raise InputError(
            f"The expert gave {answer!r} for the observation {reading}. It must give a finite "
            f"number for each of {', '.join(names)}."
        )
    return action

"""The controller as users hold it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from loopfit.controller import file, pipeline
from loopfit.controller.pipeline import Parameters
from loopfit.errors import InputError
from loopfit.files import PathLike
from loopfit.roles import Roles


@dataclass(frozen=True, eq=False)
class Controller:
    """Immutable and self-contained. `start` gives the function to call once a period."""

    parameters: Parameters
    roles: Roles
    period: float | None = None
    origin: Mapping[str, Any] = field(default_factory=dict)  # how it was made, as plain JSON

    def __post_init__(self) -> None:
        frozen = file.from_tensors(file.to_tensors(self.parameters))
        object.__setattr__(self, "parameters", frozen)

    @property
    def limits(self) -> dict[str, tuple[float, float]]:
        frame = self.parameters.frame
        pairs = zip(frame.low.tolist(), frame.high.tolist(), strict=True)
        return dict(zip(self.roles.action, pairs, strict=True))

    @property
    def history(self) -> int:
        return len(self.parameters.frame.lags)

    def start(self, batch: int | None = None, *, action: Any = None) -> "Running":
        """A step function with fresh memory, for one loop or for `batch` loops side by side.

        Give the `action` that is now applied to take over from it without a bump.
        """
        return Running(self, () if batch is None else (batch,), action)

    def save(self, path: PathLike) -> None:
        file.write(path, file.Contents(self.parameters, self.roles, self.period, self.origin))


class Running:
    """A controller with its memory. `status` is that of the last call, and 0 when all is fine."""

    def __init__(self, controller: Controller, batch: tuple[int, ...], action: Any) -> None:
        self._controller, self._batch = controller, batch
        if action is not None:
            action = self._checked("action", action, controller.roles.action)
            if not np.isfinite(action).all():
                raise InputError(f"Cannot take over from the action {action}. Give finite numbers.")
        self._memory = pipeline.fresh_memory(controller.parameters.frame, batch, action)
        self.status: Any = pipeline.FINE

    def __call__(self, observation: Any) -> np.ndarray:
        reading = self._checked("observation", observation, self._controller.roles.observation)
        with np.errstate(all="ignore"):  # the status reports it
            self._memory, action, status = pipeline.guarded_step(
                self._controller.parameters, self._memory, reading
            )
        self.status = status.tolist()
        return action

    def _checked(self, what: str, values: Any, names: tuple[str, ...]) -> np.ndarray:
        array, shape = np.atleast_1d(np.asarray(values, dtype=float)), (*self._batch, len(names))
        if array.shape != shape:
            raise InputError(
                f"The {what} has shape {array.shape}, but the controller takes {shape}: "
                f"{', '.join(names)}, in that order."
            )
        return array


def load(path: PathLike) -> Controller:
    """Open a controller file."""
    return Controller(*file.read(path))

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

    def start(self, batch: int | None = None) -> "Running":
        """A step function with fresh memory, for one loop or for `batch` loops side by side."""
        return Running(self, () if batch is None else (batch,))

    def save(self, path: PathLike) -> None:
        file.write(path, file.Contents(self.parameters, self.roles, self.period, self.origin))


class Running:
    """A controller with its memory. `status` is that of the last call, and 0 when all is fine."""

    def __init__(self, controller: Controller, batch: tuple[int, ...]) -> None:
        self._controller = controller
        self._shape = (*batch, len(controller.roles.state))
        self._memory = pipeline.fresh_memory(controller.parameters.frame, batch)
        self.status: Any = pipeline.FINE

    def __call__(self, observation: Any) -> np.ndarray:
        reading = np.atleast_1d(np.asarray(observation, dtype=float))
        if reading.shape != self._shape:
            raise InputError(
                f"The observation has shape {reading.shape}, but the controller takes "
                f"{self._shape}: {', '.join(self._controller.roles.state)}, in that order."
            )
        with np.errstate(all="ignore"):  # the status reports it
            self._memory, action, status = pipeline.guarded_step(
                self._controller.parameters, self._memory, reading
            )
        self.status = status.tolist()
        return action


def load(path: PathLike) -> Controller:
    """Open a controller file."""
    return Controller(*file.read(path))

"""Which of a plant's readings and actions are which of a controller's."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from loopfit.plants.base import Spec


@dataclass(frozen=True)
class Wiring:
    """For one step or a batch, in NumPy or JAX."""

    reads: tuple[int, ...]  # into the plant's readings, followed by `fixed`
    fixed: tuple[float, ...]  # setpoints that the plant does not give
    drives: tuple[int, ...]  # for each of the plant's actions, the controller's

    @classmethod
    def straight(cls, spec: Spec) -> "Wiring":
        return cls(tuple(range(len(spec.state))), (), tuple(range(len(spec.action))))

    def observation(self, readings: Any) -> Any:
        if self.fixed:
            xp = readings.__array_namespace__()
            fixed = xp.broadcast_to(xp.asarray(self.fixed), (*readings.shape[:-1], len(self.fixed)))
            readings = xp.concat([readings, fixed], axis=-1)
        return _picked(readings, self.reads)

    def action(self, action: Any) -> Any:
        return _picked(action, self.drives)

    def unwired(self, action: Any) -> Any:
        """The plant's action, in the controller's order."""
        return _picked(action, tuple(np.argsort(self.drives).tolist()))


def _picked(array: Any, columns: tuple[int, ...]) -> Any:
    return array if columns == tuple(range(array.shape[-1])) else array[..., np.array(columns)]

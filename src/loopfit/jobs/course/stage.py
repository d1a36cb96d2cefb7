"""What a method on a plant must offer, and what it is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from loopfit.controller.pipeline import Frame, Parameters
from loopfit.methods.simulator import Rows, Simulator
from loopfit.progress import Progress
from loopfit.roles import Roles
from loopfit.task import Estimate


@dataclass(frozen=True)
class Ground:
    """What is known before any stage begins."""

    simulator: Simulator
    roles: Roles
    frame: Frame  # for a controller made from nothing
    probe: Rows
    progress: Progress
    recordings: Any = None  # the motion to follow, where there is no reward


class Unable(Exception):
    """A stage cannot go on. The message gives the cause and the remedy."""


def check_room(simulator: Simulator, episodes: int, what: str) -> None:
    if (most := episodes * simulator.horizon) > simulator.left:
        raise Unable(
            f"{what} may take {most:,} steps, and {simulator.left:,} are too few. Give many times "
            "more --steps, or a shorter --horizon."
        )


class Round(NamedTuple):
    state: Any
    parameters: Parameters
    returns: Any = ()  # of the round's episodes, with exploration
    estimate: Estimate | None = None  # from models, which have then judged the stage's start too


class Stage(Protocol):
    """Its state is a pytree of arrays and numbers, and holds all that changes. No episode is
    running between two rounds, so a checkpoint needs nothing of the plant.
    """

    def begin(self, rng: np.random.Generator) -> Any:
        """It takes no step of the plant."""

    def advance(self, state: Any, rng: np.random.Generator) -> Round | None:
        """None once it has finished. It raises `Unable` where no round can be made."""


class Leg(NamedTuple):
    method: str
    # From the ground, the controller to go on from, and the leg's steps.
    make: Callable[[Ground, Parameters | None, int], Stage]
    share: float = 1.0  # of the training steps that earlier legs have left
    warm: bool = True  # it goes on from the best controller so far


def seeds(count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.integers(2**31, size=count)

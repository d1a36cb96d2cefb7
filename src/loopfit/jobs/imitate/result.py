"""What `imitate` gives."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from loopfit.controller import Controller
from loopfit.controller.gains import described_gains
from loopfit.jobs.imitate.clone import Error
from loopfit.jobs.imitate.rounds import Lesson
from loopfit.methods.imitation.stability import Stability
from loopfit.task import Estimate


@dataclass(frozen=True)
class Motion:
    """How the learner moves, beside the recordings. Runs are [episodes, steps, readings]."""

    distance: float | None  # in standard deviations; None where no step was left to measure it
    among_recordings: float  # the same, of each recording from the others
    episodes: int  # that the distance is the mean of
    recorded: np.ndarray
    learned: np.ndarray  # NaN once an episode has ended
    curve: np.ndarray  # [points, 2]: the steps so far, and a training episode's distance


@dataclass(frozen=True, kw_only=True)
class Imitated:
    controller: Controller
    methods: list[str]
    reason: str  # why those
    steps: int = 0  # all that the plant made; a fitted model's are not counted
    transitions: int = 0  # of the log
    errors: dict[str, Error] = field(default_factory=dict)  # of the clone, on held-out rows
    held_out: tuple[np.ndarray, np.ndarray] | None = None  # those rows' actions, and the clone's
    estimate: Estimate | None = None
    episodes: int = 0  # fresh ones that the estimate is the mean of; 0 where it comes from models
    queries: int = 0
    expert_return: float | None = None
    rounds: list[Lesson] = field(default_factory=list)
    before: Stability | None = None  # stabilising
    after: Stability | None = None
    theta_basis: str = ""  # what those were measured on, or why they were not
    motion: Motion | None = None
    interrupted: bool = False
    warnings: list[str] = field(default_factory=list)

    def as_dict(self) -> dict[str, Any]:
        before, after, motion = self.before, self.after, self.motion
        return {
            "steps": self.steps,
            "transitions": self.transitions,
            "method": self.controller.origin["method"],
            "methods": self.methods,
            "reason": self.reason,
            **described_gains(self.controller),
            "history": self.controller.history,
            "held_out": {name: error._asdict() for name, error in self.errors.items()},
            "estimate": self.estimate and self.estimate.as_dict(),
            "episodes": self.episodes,
            "queries": self.queries,
            "expert_return": self.expert_return,
            "theta": before and before.radius,
            "theta_offset": before and before.offset_radius,
            "theta_basis": self.theta_basis,
            "stability": {
                "before": before and before._asdict(),
                "after": after and after._asdict(),
            },
            "rounds": [lesson._asdict() for lesson in self.rounds],
            "distance": motion and motion.distance,
            "distance_among_recordings": motion and motion.among_recordings,
            "interrupted": self.interrupted,
            "warnings": self.warnings,
        }

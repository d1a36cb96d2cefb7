"""The settings of `train`'s methods, and which method takes which."""

import math
from dataclasses import asdict, dataclass

import numpy as np

from loopfit.controller.pipeline import Frame, Parameters
from loopfit.errors import InputError, suggest
from loopfit.methods.gradient.actor_critic import ACTOR_CRITICS
from loopfit.methods.gradient.climb import STEP_SIZES
from loopfit.methods.gradient.likelihood import ESTIMATORS
from loopfit.methods.optimisers import OPTIMISERS
from loopfit.methods.value.rules import CONTROL
from loopfit.methods.weights import network

_SEARCH = ("hidden", "episodes", "noise")
TAKES = {
    "auto": ("mellowmax",),
    "model": (),
    **dict.fromkeys(("cma-es", "cem"), (*_SEARCH, "population")),
    **dict.fromkeys(("openai-es", "ars"), (*_SEARCH, "population", "optimiser", "step_size")),
    "finite-differences": (*_SEARCH, "optimiser", "step_size"),
    **dict.fromkeys(ESTIMATORS, (*_SEARCH, "optimiser", "step_size", "discount")),
    **dict.fromkeys(ACTOR_CRITICS, ("hidden", "batch", "noise", "step_size", "discount")),
    **dict.fromkeys(CONTROL, ("mellowmax", "step_size", "discount")),
}
MOST_LAYERS, MOST_WIDTH = 4, 1024
_RANGES = {
    "population": (4, 4096),
    "episodes": (1, 4096),
    "batch": (1, 4096),
    "noise": (0, 100),
    "step_size": (0, 1000),
    "discount": (0, 1),
    "mellowmax": (0, 1e6),
}


@dataclass(frozen=True)
class Tuning:
    """None leaves a setting to the method."""

    form: str | None = None
    hidden: tuple[int, ...] | None = None
    population: int | None = None
    episodes: int | None = None
    batch: int | None = None
    noise: float | None = None
    optimiser: str | None = None
    step_size: float | None = None
    discount: float | None = None
    mellowmax: float | None = None

    def check(self, method: str) -> None:
        if method not in TAKES:
            raise InputError(f"There is no method '{method}'. {suggest(method, TAKES)}")
        given = {k: v for k, v in asdict(self).items() if v is not None and k != "form"}
        for name, value in given.items():
            option, (low, high) = f"--{name.replace('_', '-')}", _RANGES.get(name, (0, math.inf))
            if name not in TAKES[method]:
                takers = ", ".join(each for each in TAKES if name in TAKES[each] and each != "auto")
                raise InputError(f"{option} is a setting of {takers}. Give one as --method.")
            if name in _RANGES and not (low <= value <= high and value > 0):
                least = f"from {low} to" if low else "above 0 and at most"
                raise InputError(f"{option} must be {least} {high:g}, not {value}.")
        rules = STEP_SIZES if method in ESTIMATORS else OPTIMISERS
        if self.optimiser and self.optimiser not in rules:
            hint = suggest(self.optimiser, rules)
            raise InputError(f"{method} has no --optimiser '{self.optimiser}'. {hint}")
        if method in ESTIMATORS and self.episodes == 1:
            raise InputError("A baseline needs other episodes. Give --episodes 2 or more.")
        if self.hidden is not None:
            self._check_hidden(self.hidden, method)

    def _check_hidden(self, widths: tuple[int, ...], method: str) -> None:
        if not 1 <= len(widths) <= MOST_LAYERS or not 1 <= min(widths) <= max(widths) <= MOST_WIDTH:
            raise InputError(
                f"--hidden takes 1 to {MOST_LAYERS} widths from 1 to {MOST_WIDTH}, such as 64,64."
            )
        if self.form in ("linear", "pid") and method not in ACTOR_CRITICS:
            raise InputError(f"--form {self.form} has no hidden layer. Leave --hidden out.")

    def fresh(self, frame: Frame, usual: tuple[int, ...], rng: np.random.Generator) -> Parameters:
        """A controller that holds every action in the middle of its limits."""
        widths = () if self.form == "linear" else self.hidden or usual
        return Parameters(frame, network(frame, widths, rng))

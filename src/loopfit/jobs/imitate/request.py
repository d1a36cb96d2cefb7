"""What `imitate` was asked for, and which of its ways takes which option."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from loopfit.controller.gains import check_form
from loopfit.controller.pipeline import Frame
from loopfit.envelope import Envelope, Numbers, Ranges
from loopfit.errors import InputError, suggest
from loopfit.jobs.course.run import Watch
from loopfit.jobs.imitate.rounds import STABILISERS
from loopfit.jobs.learn.job import check_history
from loopfit.jobs.train.tuning import Tuning
from loopfit.log import Log
from loopfit.progress import Progress

MOST_QUERIES, LEAST_QUERIES = 10**7, 100
ASKING = ("dagger", "aggrevate")
# Those that learn from the states alone, and those that also need the actions.
WATCHING, COPYING = ("opolo", "opolo-x", "opolo-paper", "bco", "gaifo", "dacfo"), ("gail", "dac")
METHODS = ("auto", "cloning", *ASKING, *WATCHING, *COPYING)


@dataclass(frozen=True, kw_only=True)
class Request:
    log: Log | None
    plant: Any
    expert: Any
    explore: Log | None
    steps: int | None
    queries: int | None
    state: tuple[str, ...]
    method: str
    form: str | None
    hidden: tuple[int, ...] | None
    history: int | None
    horizon: float | None
    limits: Ranges | None
    rate: Numbers | None
    safe: Numbers | None
    discrete: tuple[str, ...]
    stabiliser: str | None
    strength: float | None
    pick: str | None
    workers: int | None
    labels: Path | None
    checkpoint: Path | None
    resume: bool
    seed: int
    progress: Progress
    watch: Watch | None

    def __post_init__(self) -> None:
        for name, known in (
            ("method", METHODS),
            ("stabiliser", STABILISERS),
            ("pick", ("last", "best")),
        ):
            if (value := getattr(self, name)) is not None and value not in known:
                raise InputError(f"There is no --{name} '{value}'. {suggest(value, known)}")
        check_form(self.form)
        if self.form == "pid":
            raise InputError("A PID cannot be imitated into. Use `train --form pid`, or `learn`.")
        check_history(self.history)
        Tuning(self.form, self.hidden).check("cma-es")
        if self.queries is not None and not LEAST_QUERIES <= self.queries <= MOST_QUERIES:
            raise InputError(
                f"--queries must be from {LEAST_QUERIES} to {MOST_QUERIES:,}, not {self.queries}."
            )
        if self.strength is not None and (not 0 <= self.strength < 1 or self.stabiliser == "none"):
            raise InputError("--strength is a stabiliser's, from 0 to below 1. Change or drop it.")

    def only(self, way: str, methods: tuple[str, ...], *options: str) -> None:
        """Refuse what this way of imitating would pass over in silence."""
        if self.method not in ("auto", *methods):
            known = ", ".join(("auto", *methods))
            raise InputError(f"--method {self.method} is not for {way}. Choose from: {known}.")
        always = ("log", "method", "form", "hidden", "limits", "rate", "safe", "seed", "progress")
        for name in (each.name for each in fields(self)):
            value = getattr(self, name)
            given = not (
                value is None or value is False or (isinstance(value, tuple | dict) and not value)
            )
            if given and name not in (*always, "labels", "checkpoint", "watch", *options):
                raise InputError(f"--{name} has no use in {way}. Leave it out.")

    def logged_frame(self, log: Log) -> tuple[Frame, Envelope]:
        """With the log's columns and limits, and no units yet."""
        envelope = Envelope.of(log, self.limits, self.rate, self.safe, discrete=self.discrete)
        for name in np.compress(np.ptp(envelope.limits, axis=0) == 0, log.roles.action):
            raise InputError(f"'{name}' never moves in the log. Leave it out, or give --limits.")
        count, (low, high) = len(log.roles.observation), envelope.limits
        angles = [log.roles.state.index(name) for name in log.roles.angle]
        frame = Frame.plain(np.zeros(count), np.ones(count), low, high, angles)
        frame = frame._replace(rate=envelope.rate, safe=envelope.safe)
        return frame.with_choices(envelope.choices, envelope.discrete), envelope


def check_period(log: Log, period: float | None, whose: str = "plant") -> None:
    """A log's time may be in milliseconds, say, where the plant's is in seconds."""
    if log.period and period:
        units = np.array([1, 1e3, 1e6, 1e9, 1 / 60, 1 / 3600])
        if np.abs(log.period / (period * units) - 1).min() > 0.05:
            raise InputError(
                f"The log's period is {log.period:g}, but the {whose}'s is {period:g}, so the same "
                "motion would take unlike steps. Resample the log, or change the period."
            )

"""The loop: probe the plant, run each leg in rounds, keep the best, and measure it."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from loopfit.controller import Controller, file
from loopfit.controller.pipeline import Parameters
from loopfit.errors import InputError, Stopped
from loopfit.files import check_output
from loopfit.jobs.course import checkpoint
from loopfit.jobs.course.checkpoint import Entry, Place
from loopfit.jobs.course.match import Merit, match, trials
from loopfit.jobs.course.probe import repeats
from loopfit.jobs.course.stage import Ground, Leg, Round, Stage, Unable
from loopfit.methods.simulator import Played, Rows, Simulator
from loopfit.methods.weights import zero
from loopfit.progress import Progress

# The shares of the steps that pick among controllers and measure the result.
PICK, MEASURE = 0.1, 0.06
MOST_EPISODES = 24  # of one controller at a time
MOST_MATCHES, RECENT = 10, 3
LEAST_SHARED = 5_000  # steps, for other cores to be worth a check of the plant
CHECKPOINT_SECONDS = 5.0

Watch = Callable[[int, Controller], None]


class Finish(NamedTuple):
    best: Entry
    methods: list[str]  # those that ran
    measured: Played | None  # on fresh episodes
    curve: np.ndarray  # [points, 2]: the steps so far, and a training return
    interrupted: bool
    warnings: list[str]


@dataclass(kw_only=True)
class Course:
    simulator: Simulator
    steps: int
    legs: list[Leg]
    probe: Callable[[np.random.Generator], Rows]
    ground: Callable[[Rows], Ground]
    controller: Callable[[Entry], Controller]
    merit: Merit
    init: Parameters | None
    seed: int
    settings: Mapping[str, Any]  # what a resumed run must share with the first
    path: Path | None  # of the checkpoint
    progress: Progress
    watch: Watch | None = None
    enough: Callable[[Entry], bool] = lambda _: False  # then no later leg is run
    _curve: list[tuple[float, float]] = field(default_factory=list)
    _place: Place | None = None

    def run(self, resume: bool) -> Finish:
        warnings = self._open(resume)
        try:
            self._train()
            measured = self._measure()
        except (KeyboardInterrupt, InputError) as error:
            self._save()
            place, kept = self._place, ""
            best = _best_so_far(place) if place else None
            if place and self.path:
                kept = f" The work so far is in '{self.path}': add --resume to go on."
            if isinstance(error, InputError):
                raise Stopped(f"{error}{kept}", self.controller(best) if best else None) from error
            if not (place and best):
                raise
            how = "checked against the others" if best is place.champion else "by its training"
            warnings.append(
                f"Stopped early by Ctrl-C, with the best controller so far, {how}.{kept}"
            )
            ran = [*place.ran, self.legs[place.leg].method] if place.round else place.ran
            return Finish(best, [*ran], None, self._points(), True, warnings)
        place = self._place
        assert place
        assert place.champion
        return Finish(
            place.champion,
            [*place.ran],
            measured,
            self._points(),
            False,
            [*warnings, *place.excuses],
        )

    def _open(self, resume: bool) -> list[str]:
        if self.path is None:
            if resume:
                raise InputError("`resume` needs the `checkpoint` that the first run was given.")
            return []
        check_output(self.path)
        if resume and self.path.exists():
            self._place, curve = checkpoint.read(self.path, self.settings)
            self._curve, self.simulator.steps = [*map(tuple, curve)], self._place.steps
        elif resume:
            return [f"There was no '{self.path}' to resume from, so the run began anew."]
        elif self.path.exists():
            moved = checkpoint.set_aside(self.path)
            return [f"An unfinished run's checkpoint was moved to '{moved}'."]
        return []

    def _train(self) -> None:
        place = self._place = self._place or self._probed()
        self.simulator.copyable |= place.copyable
        ground, due = self.ground(place.probe), 0.0
        while place.leg < len(self.legs):
            stage, place = self._entered(ground, place)
            try:
                while (after := self._advanced(stage, place)) is not None:
                    place = self._place = after
                    if (now := time.monotonic()) > due:
                        self._save()
                        due = now + max(CHECKPOINT_SECONDS, 20 * (time.monotonic() - now))
                    self.progress("Training", place.steps / self.steps)
                    if self.watch and place.latest:
                        self.watch(place.steps, self.controller(place.latest))
            except Unable as reason:
                spent, method = self.simulator.steps - place.steps, self.legs[place.leg].method
                excuses = [] if place.round else [f"{method} could not run. {reason}"]
                place = place._replace(
                    steps=place.steps + spent,
                    training=place.training - spent,
                    excuses=(*place.excuses, *excuses),
                )
            place = self._place = self._left(place)
        if place.champion is None:
            self._place = None
            raise InputError(
                " ".join(place.excuses) or f"{self.steps} steps are too few. Give more --steps."
            )

    def _left(self, place: Place) -> Place:
        place = self._matched(place, 1 / (len(self.legs) - place.leg))
        done = place.champion is not None and self.enough(place.champion)
        ran = (*place.ran, self.legs[place.leg].method) if place.round else place.ran
        leg = len(self.legs) if done else place.leg + 1
        return place._replace(leg=leg, ran=ran, round=0, state=None, start=None)

    def _probed(self) -> Place:
        simulator, rng, horizon = self.simulator, self._rng(0), self.simulator.horizon
        most = MOST_EPISODES * horizon
        picking = min(int(PICK * self.steps), 3 * MOST_MATCHES * most)
        if self.init is not None and 8 * horizon <= 0.4 * self.steps:
            picking = max(picking, 8 * horizon)
        measuring = min(max(int(MEASURE * self.steps), horizon * (self.steps >= 8 * horizon)), most)
        picking, measuring = picking * (picking >= 2 * horizon), measuring * (measuring >= horizon)
        simulator.limit = self.steps - picking - measuring
        rows = self.probe(rng)
        frame = self.ground(rows).frame
        copyable = bool(simulator.crew) and self.steps >= LEAST_SHARED
        copyable = copyable and repeats(simulator, self.init or Parameters(frame, zero(frame)), rng)
        given = None if self.init is None else Entry(self.init, "init", -1)
        return Place(rows, copyable, simulator.steps, simulator.left, picking, champion=given)

    def _entered(self, ground: Ground, place: Place) -> tuple[Stage, Place]:
        leg = self.legs[place.leg]
        if place.round == 0:
            granted = int(leg.share * place.training)
            start = place.champion if leg.warm else None
            place = place._replace(granted=granted, allowance=granted, start=start)
        stage = leg.make(ground, place.start.parameters if place.start else None, place.granted)
        first = stage.begin(self._rng(1, place.leg))
        state = checkpoint.restored(place.state, first) if place.round else first
        return stage, place._replace(state=state)

    def _advanced(self, stage: Stage, place: Place) -> Place | None:
        simulator = self.simulator
        simulator.limit = simulator.steps + place.allowance
        found = stage.advance(place.state, self._rng(2, place.leg, place.round))
        if found is None:
            return None
        spent = simulator.steps - place.steps
        self._curve += [(simulator.steps, value) for value in found.returns]
        entry = self._entry(found, place.leg)
        place = place._replace(
            steps=simulator.steps,
            training=place.training - spent,
            allowance=place.allowance - spent,
            unmatched=place.unmatched + spent,
            round=place.round + 1,
            points=len(self._curve),
            state=found.state,
            latest=entry,
            peak=entry if place.peak is None or entry.score >= place.peak.score else place.peak,
        )
        # A long run holds matches on the way, so that Ctrl-C finds a controller that was checked.
        share = place.unmatched / (place.unmatched + place.training or 1)
        worth = share * place.picking >= MOST_EPISODES * simulator.horizon
        due = place.unmatched * MOST_MATCHES >= self.steps and place.allowance > place.unmatched
        return self._matched(place, share) if worth and due else place

    def _entry(self, found: Round, leg: int) -> Entry:
        # As a file holds them, so that a resumed run has the very same numbers.
        parameters = file.from_tensors(file.to_tensors(found.parameters))
        recent = [value for _, value in self._curve[-max(RECENT, len(found.returns)) :]]
        score = float(np.mean(recent)) if len(found.returns) else -np.inf
        steps, method = self.simulator.steps, self.legs[leg].method
        return Entry(parameters, method, leg, steps, score, found.estimate)

    def _matched(self, place: Place, share: float) -> Place:
        """`share` is of the steps left for picking."""
        if place.latest is None or place.peak is None:
            return place
        simulator, rng = self.simulator, self._rng(3, place.leg, place.round)
        simulator.limit = simulator.steps + int(share * place.picking)
        challengers = [place.latest, *([place.peak] * (place.peak.steps != place.latest.steps))]
        winner = match(simulator, self.merit, place.champion, challengers, MOST_EPISODES, rng)
        picking = place.picking - (simulator.steps - place.steps)
        return place._replace(
            steps=simulator.steps, picking=picking, unmatched=0, champion=winner, peak=None
        )

    def _measure(self) -> Played | None:
        assert self._place
        assert self._place.champion
        self.simulator.limit = self.steps
        (parts,) = trials(self.simulator, [self._place.champion], MOST_EPISODES, self._rng(4))
        return Played.joined(parts) if parts else None

    def _save(self) -> None:
        if self.path and self._place:
            curve = self._points()[: self._place.points]
            checkpoint.write(self.path, self.settings, self._place, curve)

    def _points(self) -> np.ndarray:
        return np.reshape(self._curve, (-1, 2)).astype(float)

    def _rng(self, *where: int) -> np.random.Generator:
        """Each piece of work has its own stream, so none depends on where a run was resumed."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=where))


def _best_so_far(place: Place) -> Entry | None:
    """With no further step of the plant. The user still has the controller that they gave."""
    champion, peak = place.champion, place.peak
    if champion is None or peak is None:
        return champion or peak
    ahead = champion.leg != peak.leg and peak.score >= champion.score
    return peak if ahead or champion.leg < 0 else champion

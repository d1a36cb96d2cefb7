"""`train` itself."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from loopfit.controller import Controller, load
from loopfit.controller.gains import check_form, described_gains, form_of
from loopfit.controller.pipeline import Parameters
from loopfit.devices import on
from loopfit.envelope import Ranges
from loopfit.errors import InputError, suggest
from loopfit.files import PathLike
from loopfit.formula import identifier
from loopfit.jobs.connect import held_steps, wire
from loopfit.jobs.course.checkpoint import Entry
from loopfit.jobs.course.opening import blank_frame, fingerprint, opened
from loopfit.jobs.course.probe import collect, held, tame, with_units
from loopfit.jobs.course.run import Course, Finish, Watch
from loopfit.jobs.course.stage import Ground
from loopfit.jobs.learn.job import check_history
from loopfit.jobs.train.modelling import STIRRING
from loopfit.jobs.train.plan import plan
from loopfit.jobs.train.searching import SPREADS
from loopfit.jobs.train.tuning import Tuning
from loopfit.methods.simulator import Rows, Simulator
from loopfit.methods.weights import flatten, zero
from loopfit.plants.base import Spec
from loopfit.progress import Progress, silent
from loopfit.roles import Roles, split_names
from loopfit.seed import seeded
from loopfit.task import Estimate, sample_mean

PROBE, LEAST_PROBED, MOST_PROBED = 0.04, 20, 2_000  # a share of the steps; steps
MODEL_PROBED = 400  # steps, at least
GROWING = ("auto", "model", *SPREADS)  # they can add hidden units to a law
FEW = 5  # episodes

Sources = Mapping[str, str | float]


@dataclass(frozen=True)
class Trained:
    controller: Controller
    estimate: Estimate | None  # None where no step was left for it, and no model gave one
    episodes: int  # fresh ones that it is the mean of; 0 where it comes from models
    steps: int  # all that the plant made
    methods: list[str]  # those that ran
    reason: str  # why those
    curve: np.ndarray  # [points, 2]: the steps so far, and a training return
    interrupted: bool
    warnings: list[str]

    @property
    def returns(self) -> list[float]:
        """With exploration: of each episode, or else of each generation or batch."""
        return self.curve[:, 1].tolist()

    def as_dict(self) -> dict[str, Any]:
        return {
            "steps": self.steps,
            "method": self.controller.origin["method"],
            "methods": self.methods,
            "reason": self.reason,
            **described_gains(self.controller),
            "estimate": self.estimate and self.estimate.as_dict(),
            "episodes": self.episodes,
            "returns": self.returns,
            "interrupted": self.interrupted,
            "warnings": self.warnings,
        }


@on()
def train(
    plant: Any,
    steps: int,
    *,
    method: str = "auto",
    form: str | None = None,
    init: Controller | PathLike | None = None,
    track: Sources | None = None,
    limits: Ranges | None = None,
    history: int | None = None,
    horizon: float | None = None,
    hidden: Sequence[int] | None = None,
    population: int | None = None,
    episodes: int | None = None,
    batch: int | None = None,
    noise: float | None = None,
    optimiser: str | None = None,
    step_size: float | None = None,
    discount: float | None = None,
    mellowmax: float | None = None,
    workers: int | None = None,
    checkpoint: PathLike | None = None,
    resume: bool = False,
    seed: int = 0,
    progress: Progress = silent,
    watch: Watch | None = None,
) -> Trained:
    """The arguments are the command line's options of the same names.

    Ctrl-C returns the best so far. `checkpoint` is a file to keep the work in, for `resume`.
    `watch` is called after each round with the steps so far and the latest controller.
    """
    widths = None if hidden is None else tuple(hidden)
    tuning = Tuning(
        form, widths, population, episodes, batch, noise, optimiser, step_size, discount, mellowmax
    )
    check_form(form)
    tuning.check(method)
    check_history(history, form)
    seeded(seed)
    given = init if init is None or isinstance(init, Controller) else load(init)
    with opened(plant, steps, horizon, workers) as simulator:
        spec, notes = simulator.spec, list[str]()
        if given is None:
            blank = _blank(spec, track or {}, form, limits, history)
        else:
            fixed = {"track": track, "limits": limits, "history": history, "hidden": hidden}
            blank = _checked(given, spec, form, fixed, notes)
            if form not in (None, kept := form_of(given.parameters)) and method not in GROWING:
                raise InputError(
                    f"{method} keeps the form of --init. Leave --form or --method out."
                )
            tuning = replace(tuning, form=form or kept)
        sources = blank.origin.get("sources", {})
        simulator.wiring = wire(blank.roles, sources, spec, notes)
        frame = blank.parameters.frame
        legs, reason = plan(method, tuning, simulator, frame, int(steps), given is not None)

        def ground(rows: Rows) -> Ground:
            units = with_units(frame, tame(rows, simulator.horizon).next_observations)
            return Ground(simulator, blank.roles, frame if given else units, rows, progress)

        def controller(entry: Entry) -> Controller:
            origin = {"method": entry.method} | ({"sources": sources} if sources else {})
            own = replace(blank, parameters=entry.parameters, origin=origin)
            return own if entry.leg >= 0 else replace(blank, origin=origin | dict(blank.origin))

        modelled = legs[0].method == "model"
        finish = Course(
            simulator=simulator,
            steps=int(steps),
            legs=legs,
            probe=lambda rng: _probe(
                simulator, blank, given is not None, modelled, int(steps), rng
            ),
            ground=ground,
            controller=controller,
            merit=lambda played: played.returns,
            init=given.parameters if given else None,
            seed=seed,
            settings={
                "plant": [*spec.state, *spec.action, simulator.horizon],
                "start": fingerprint(flatten(blank.parameters.weights), frame.low, frame.high),
                **{"steps": steps, "method": method, "seed": seed, "track": sources},
                **asdict(tuning),
            },
            path=None if checkpoint is None else Path(checkpoint),
            progress=progress,
            watch=watch,
        ).run(resume)
    estimate, count, doubts = _estimated(finish, given)
    return Trained(
        controller(finish.best),
        estimate,
        count,
        simulator.steps,
        finish.methods,
        reason,
        finish.curve,
        finish.interrupted,
        [*notes, *finish.warnings, *doubts],
    )


def _blank(
    spec: Spec, track: Sources, form: str | None, limits: Ranges | None, history: int | None
) -> Controller:
    """The columns and limits of the controller to be. It holds each action in the middle."""
    names = split_names(spec.state)
    sources: dict[str, str | float] = {n: f"target_{n}" for n in names if f"target_{n}" in names}
    for name, source in track.items():
        source = identifier(source) if isinstance(source, str) else float(source)
        for each in (identifier(name), source):
            if each not in names if isinstance(each, str) else not np.isfinite(each):
                hint = suggest(str(each), names)
                raise InputError(f"--track names '{each}', which the plant does not read. {hint}")
        sources[identifier(name)] = source
    state = tuple(name for name in names if name not in sources.values())
    if set(sources) - set(state) or len(sources) > len(spec.action):
        raise InputError(
            f"The plant's {len(spec.action)} action(s) can each hold one reading, and no reading "
            "can be both held and a setpoint. Change --track."
        )
    roles = Roles(state, split_names(spec.action), track=tuple(sources))
    if form == "pid" and not sources:
        raise InputError(
            f"A PID needs a setpoint. Give --track {names[0]}=NUMBER, or --track {names[0]}"
            "=READING where the plant reads one out. For state feedback, give --form linear."
        )
    frame = blank_frame(roles, spec, limits, bool(sources) if history is None else history)
    unnamed = {t: s for t, s in zip(roles.targets, sources.values(), strict=True) if s != t}
    origin = {"sources": unnamed} if unnamed else {}
    return Controller(Parameters(frame, zero(frame)), roles, spec.period, origin)


def _checked(
    given: Controller, spec: Spec, form: str | None, fixed: Mapping[str, Any], notes: list[str]
) -> Controller:
    for name in (name for name, value in fixed.items() if value or value == 0):
        raise InputError(f"The controller in --init has its own. Leave --{name} out.")
    if form not in (None, "network", found := form_of(given.parameters)):
        raise InputError(f"The controller in --init is of the form '{found}'. Leave --form out.")
    if held_steps(given, spec, notes) > 1:
        raise InputError("The controller in --init is slower than the plant. Match their periods.")
    return given


def _probe(
    simulator: Simulator,
    blank: Controller,
    warm: bool,
    modelled: bool,
    steps: int,
    rng: np.random.Generator,
) -> Rows:
    """Random actions, or a little of them added to the controller that the user gave."""
    frame, horizon, limit = blank.parameters.frame, simulator.horizon, simulator.limit
    count, length = int(np.clip(PROBE * steps, LEAST_PROBED, MOST_PROBED)), horizon
    if modelled:  # many short episodes see more starts
        count = min(max(count, MODEL_PROBED, 2 * horizon), int(0.6 * limit))
        length = max(min(horizon, 40), min(horizon // 4, count // 4))
    # Once rounded, the outer choices are then as likely as the others.
    reach = np.max(1 + frame.discrete / (frame.high - frame.low))
    noise = held(STIRRING if warm else float(reach), horizon)
    simulator.limit = count
    rows = collect(simulator, blank.parameters, noise, count, rng, length)
    simulator.limit = limit
    return rows


def _estimated(finish: Finish, given: Controller | None) -> tuple[Estimate | None, int, list[str]]:
    doubts, best = [], finish.best
    count = 0 if finish.measured is None else len(finish.measured.lengths)
    if given and np.array_equal(
        flatten(given.parameters.weights), flatten(best.parameters.weights)
    ):
        doubts.append("Nothing was shown to beat the controller in --init, so it is unchanged.")
    if count < FEW and best.estimate is not None:
        estimate, value = best.estimate, best.estimate.value
        # A few episodes say little of a mean, unless they are far worse than it.
        if finish.measured and (mean := finish.measured.returns.mean()) < min(value / 2, 3 * value):
            doubt = (
                f"{count} episode(s) on the plant gave {mean:.4g}, far less than the models say."
            )
            estimate = replace(estimate, doubts=(*estimate.doubts, doubt))
        return estimate, 0, [*doubts, *estimate.doubts]
    if count < FEW and not finish.interrupted:
        doubts.append("Few steps were left to measure the result. Run `evaluate --plant`.")
    return finish.measured and sample_mean(finish.measured.returns), count, doubts

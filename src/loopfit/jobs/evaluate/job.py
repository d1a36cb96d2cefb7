"""`evaluate` itself: what was asked for, and of which controllers."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from loopfit.controller import Controller
from loopfit.devices import on
from loopfit.envelope import Ranges
from loopfit.errors import InputError
from loopfit.io.read import Sources, read_log
from loopfit.jobs.connect import Subject, as_subject
from loopfit.jobs.evaluate.on_log import on_log
from loopfit.jobs.evaluate.on_plant import PlantOutcome, on_plant
from loopfit.jobs.outcome import LogOutcome
from loopfit.log import Log
from loopfit.progress import Progress, silent
from loopfit.seed import seeded


@on()
def evaluate(
    controller: Any,
    log: Log | Sources | None = None,
    *,
    plant: Any = None,
    against: Any = None,
    columns: Mapping[str, Any] | None = None,
    episodes: int | None = None,
    horizon: float | None = None,
    discount: float | None = None,
    starts: Any = None,
    setpoints: Ranges | None = None,
    keep: Ranges | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> LogOutcome | PlantOutcome:
    """Give a log or a plant. The arguments are the command line's options of the same names.

    A controller is a `Controller`, its file, FILE.py:NAME, a function or a class. `columns` holds
    arguments of `read_log`, in place of those that a controller file remembers.
    """
    if (log is None) == (plant is None):
        raise InputError("Give either --log or --plant to evaluate on.")
    rng = seeded(seed)
    subjects = [as_subject(each) for each in (controller, against) if each is not None]
    asked = {"starts": starts, "setpoints": setpoints or None, "keep": keep or None}
    columns = {name: value for name, value in (columns or {}).items() if value}
    if log is None:
        for name in (name for name, value in (asked | columns).items() if value is not None):
            raise InputError(
                f"A plant has its own starts, readings and reward. Leave --{name} out."
            )
        count, weight = 100 if episodes is None else episodes, 1.0 if discount is None else discount
        return on_plant(subjects, plant, count, horizon, weight, seed, progress)
    if episodes is not None:
        raise InputError("--episodes counts runs on a plant. Use it with --plant.")
    saved = next((each for each in subjects if isinstance(each, Controller)), None)
    # What is not given is what the controller was learned for.
    asked |= {"horizon": horizon, "discount": discount}
    origin = saved.origin if saved else {}
    task = {name: origin.get(name) if value is None else value for name, value in asked.items()}
    progress("Fitting models", 0)
    return on_log(subjects, _read(log, saved, columns), rng, progress, **task)


def _read(source: Log | Sources, saved: Subject | None, columns: dict[str, Any]) -> Log:
    if isinstance(source, Log):
        if columns:
            raise InputError("This Log has its columns already. Leave `columns` out.")
        return source
    if isinstance(saved, Controller):
        columns = asdict(saved.roles) | columns
    elif not (columns.get("state") and columns.get("action")):
        raise InputError(
            "A controller in Python names no columns. Give --state and --action in its order, and "
            "--reward or --track."
        )
    return read_log(source, **columns)

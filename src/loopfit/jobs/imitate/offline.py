"""Imitating recorded motion with no plant, on the model of the user's own log."""

from dataclasses import replace

import numpy as np

from loopfit.controller import Controller
from loopfit.controller.pipeline import Parameters
from loopfit.errors import InputError
from loopfit.jobs.imitate.columns import check_ranges
from loopfit.jobs.imitate.from_motion import (
    PICTURED,
    SHORT,
    compared,
    from_motion,
    motion_doubts,
    motion_of,
)
from loopfit.jobs.imitate.modelled import match_motion, model_of
from loopfit.jobs.imitate.request import Request, check_period
from loopfit.jobs.imitate.result import Imitated
from loopfit.jobs.outcome import check_actions
from loopfit.log import Log
from loopfit.methods.simulator import Played, Rows
from loopfit.methods.simulator.stepped import Order, play_order
from loopfit.plants.episodes import PlantEpisodes
from loopfit.plants.wiring import Wiring

LONGEST, FOLLOWED = 2_000, 15_000  # steps of the model: in an episode, and in all


def from_motion_offline(request: Request, log: Log, own: Log, rng: np.random.Generator) -> Imitated:
    check_actions(own)
    roles = replace(own.roles, reward=None, terminal=None, fail=None)
    if log.roles.state != roles.state or roles.disturbance:
        raise InputError(
            f"The recordings hold {', '.join(log.roles.state)}, and the --explore log "
            f"{', '.join(roles.observation)}. Give both the same state columns, in one order."
        )
    check_period(log, own.period, "--explore log")
    check_ranges(roles, log.states, own.states)
    request.progress("Matching the motion", 0)
    blank = request.logged_frame(own)[0]
    recordings, length = compared(blank, log, Rows.of(own)), int(min(max(log.lengths), LONGEST))
    fit, model = model_of(own, recordings.frame, recordings.rows, rng)
    model = replace(model, starts=np.float32(fit.coordinates.encode(log.states[log.first])))
    seeds, wiring = rng.integers(2**31, size=PICTURED), Wiring.straight(model.spec)

    def play(law: Parameters) -> Played:
        return play_order(PlantEpisodes(model), Order(law, wiring, seeds, length), lambda _: None)

    def distance(law: Parameters) -> float:
        rows = play(law).rows
        return recordings.distances(rows, length).mean() + recordings.falls_short(rows, 2 * length)

    laws = {"matching": match_motion(model, recordings.frame, recordings.rows, request.form, rng)}
    if distance(laws["matching"]) > recordings.fair_distance:
        hidden = None if request.form == "linear" else request.hidden or (64, 64)
        on_model = replace(
            request, plant=model, steps=FOLLOWED, horizon=length, hidden=hidden, checkpoint=None
        )
        followed = from_motion(on_model, replace(log, period=None), rng, blank)
        laws["following"] = followed.controller.parameters
    method = min(laws, key=lambda name: distance(laws[name]))
    rows = (played := play(laws[method])).rows
    motion = motion_of(recordings, played, length, np.zeros((0, 2)))
    warnings = [*fit.doubts, *motion_doubts(motion, "Record the rig more widely")]
    warnings += [SHORT] * recordings.falls_short(rows, 2 * length)
    places = fit.places(fit.coordinates.encode(rows.observations), rows.actions)
    if (outside := fit.region.locate(places)[0].mean()) > 0.2:
        warnings.append(
            f"{outside:.0%} of the motion is where the --explore log never went, so the model "
            "only guesses there. Record there too, and try the controller with care."
        )
    return Imitated(
        controller=Controller(laws[method], roles, own.period, {"method": method}),
        methods=list(laws),
        reason="there is a log to fit a model to. All figures are from that model",
        transitions=len(log),
        motion=motion,
        warnings=warnings,
    )

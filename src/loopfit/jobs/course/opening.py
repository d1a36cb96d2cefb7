"""From the user's plant and options to a simulator, and to the controller's columns and limits."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from loopfit.controller.pipeline import Frame
from loopfit.envelope import MOST_CHOICES, Numbers, Ranges, given_ranges, rates_and_safe
from loopfit.errors import InputError
from loopfit.io.plants import open_plant
from loopfit.io.workers import crew
from loopfit.jobs.connect import wire
from loopfit.methods.simulator import Simulator
from loopfit.plants.base import Spec
from loopfit.plants.wiring import Wiring
from loopfit.roles import Roles
from loopfit.task import check_horizon

LEAST_STEPS, MOST_STEPS = 100, 10**9
MOST_READINGS, MOST_WORKERS = 1000, 256


@contextmanager
def opened(
    plant: Any, steps: int, horizon: float | None, workers: int | None, rewarded: bool = True
) -> Iterator[Simulator]:
    """In the plant's own columns, until it is given another `wiring`."""
    if not LEAST_STEPS <= steps <= MOST_STEPS or steps % 1:
        raise InputError(f"--steps must be from {LEAST_STEPS} to {MOST_STEPS:,}, not {steps}.")
    if workers is not None and not 1 <= workers <= MOST_WORKERS:
        raise InputError(f"--workers must be from 1 to {MOST_WORKERS}, not {workers}.")
    check_horizon(1 if horizon is None else horizon, 1)
    limit = None if horizon is None else int(horizon)
    episodes = open_plant(plant, limit, rewarded)
    spec = episodes.spec
    if len(spec.state) > MOST_READINGS:
        raise InputError(
            f"The plant has {len(spec.state)} readings, and may have {MOST_READINGS}. Give it a "
            "few measured quantities, and not pictures."
        )
    with crew(plant, episodes, limit, rewarded, workers) as shared:
        simulator = Simulator(episodes, Wiring.straight(spec), limit or spec.horizon, shared)
        simulator.copyable = workers is not None
        yield simulator


def blank_frame(
    roles: Roles,
    spec: Spec,
    limits: Ranges | None,
    history: int = 0,
    rate: Numbers | None = None,
    safe: Numbers | None = None,
    reach: Any = np.inf,
) -> Frame:
    """With the plant's limits, or narrower ones, and no units yet. `reach` stands in for none."""
    own = wire(roles, {}, replace(spec, state=roles.observation), []).unwired(
        np.array([spec.low, spec.high], float)
    )
    usual = np.where(np.abs(own) < 1e30, own, np.multiply([[-1], [1]], reach))
    low, high = bounds = given_ranges("--limits", limits, "an action", roles.action, usual)
    for name, ends, allowed in zip(roles.action, bounds.T, own.T, strict=True):
        if not np.isfinite(ends).all():
            raise InputError(f"The plant gives '{name}' no limits. Give --limits {name}=LOW:HIGH.")
        if ends[0] < allowed[0] or ends[1] > allowed[1] or ends[0] >= ends[1]:
            raise InputError(
                f"The plant takes '{name}' from {allowed[0]:g} to {allowed[1]:g}. Its limits must "
                "be a range within that."
            )
    if spec.discrete and rate:
        raise InputError(
            "The plant's action is discrete, and moves by whole choices. Leave --rate out."
        )
    steps, resting = rates_and_safe(roles.action, bounds, rate, safe)
    count = len(roles.state + roles.disturbance)
    angles = [roles.state.index(name) for name in roles.angle]
    frame = Frame.plain(np.zeros(count), np.ones(count), low, high, angles)._replace(
        tracked=np.array([roles.state.index(name) for name in roles.track], dtype=int),
        integral=np.zeros((len(roles.track), len(low))),
        rate=steps,
        safe=resting,
        lags=np.arange(1, history + 1),
    )
    if not spec.discrete:
        return frame
    if np.prod(high - low + 1) > MOST_CHOICES or np.any(np.r_[low, high] % 1):
        raise InputError(
            f"A discrete plant may have {MOST_CHOICES} choices, between whole numbers. Narrow "
            "--limits, or give it a continuous action."
        )
    choices = np.array([*product(*map(np.arange, low, high + 1))])
    return frame.with_choices(choices, np.ones(len(low), bool))


def fingerprint(*arrays: Any) -> str:
    """Tells a resumed run's inputs from others."""
    return hashlib.sha256(b"".join(np.asarray(a).tobytes() for a in arrays)).hexdigest()[:12]

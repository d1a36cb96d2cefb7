"""Comparing and measuring controllers on fresh episodes."""

from collections.abc import Callable

import numpy as np

from loopfit.jobs.course.checkpoint import Entry
from loopfit.jobs.course.stage import seeds
from loopfit.methods.simulator import Played, Simulator
from loopfit.task import sample_mean

Merit = Callable[[Played], np.ndarray]  # of each episode; more is better

BATCH = 8


def trials(
    simulator: Simulator, entries: list[Entry], most: int, rng: np.random.Generator
) -> list[list[Played]]:
    """Each plays the same episodes: as many as are sure to fit, so short ones are not favoured."""
    found: list[list[Played]] = [[] for _ in entries]
    while (fit := min(most, simulator.left // (len(entries) * simulator.horizon))) > 0:
        drawn = seeds(BATCH if fit >= BATCH else 1, rng)  # few sizes, so little to compile
        for entry, played in zip(entries, found, strict=True):
            played.append(simulator.play(entry.parameters, drawn))
        most -= len(drawn)
    return found


def match(
    simulator: Simulator,
    merit: Merit,
    champion: Entry | None,
    challengers: list[Entry],
    most: int,
    rng: np.random.Generator,
) -> Entry:
    """The winner. The first challenger is the latest controller.

    Learning may fall back, so the last controller is not always the best. A champion that another
    method made, or the user gave, keeps its place unless it is clearly beaten.
    """
    latest = challengers[0]
    entries = [*([champion] if champion else []), *challengers]
    entries = entries[: max(2, simulator.left // simulator.horizon)]
    guarded = champion is not None and champion.leg != latest.leg
    played = trials(simulator, entries, most, rng) if len(entries) > 1 else [[]]
    merits = np.array([[value for part in parts for value in merit(part)] for parts in played])
    count = merits.shape[1]
    if count <= guarded:
        # Their training episodes are all there is to go by. The user's own controller has none.
        behind = guarded and (entries[0].leg < 0 or entries[0].score >= latest.score)
        return entries[0] if behind and latest.estimate is None else latest
    best = int(np.argmax(merits.mean(axis=1)))
    return entries[0] if guarded and not clearly(merits[best] - merits[0]) else entries[best]


def clearly(gains: np.ndarray) -> bool:
    """Whether their mean's whole 90% interval is above 0."""
    return len(gains) > 1 and sample_mean(gains).low > 0

"""Whole episodes of any plant, a step at a time, with the controller in NumPy."""

from collections.abc import Callable
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from loopfit.controller import pipeline
from loopfit.controller.pipeline import Parameters
from loopfit.drive import Policy, drive
from loopfit.methods.simulator.played import RUNAWAY, Played
from loopfit.plants.episodes import Episodes
from loopfit.plants.wiring import Wiring


class Order(NamedTuple):
    """Episodes to play, all that a worker process needs to know."""

    parameters: Parameters
    wiring: Wiring
    seeds: np.ndarray
    steps: int
    noise: np.ndarray | None = None  # [episodes, steps, actions], added to the action's level


def play_order(episodes: Episodes, order: Order, count: Callable[[int], None]) -> Played:
    parameters, wiring, seeds, steps, noise = order

    def start(batch: slice) -> Policy:
        return stepping(
            parameters, wiring, len(seeds[batch]), None if noise is None else noise[batch]
        )

    played = play_policy(episodes, start, seeds, steps, count)
    return played._replace(
        observations=wiring.observation(played.observations), actions=wiring.unwired(played.actions)
    )


def stepping(parameters: Parameters, wiring: Wiring, batch: int, noise: Any = None) -> Policy:
    """The controller with fresh memory, in the plant's columns."""
    memory = pipeline.fresh_memory(parameters.frame, (batch,))
    kicks = repeat(0.0) if noise is None else iter(noise.swapaxes(0, 1))

    def policy(readings: np.ndarray) -> np.ndarray:
        nonlocal memory
        memory, action = pipeline.step(
            parameters, memory, wiring.observation(readings), next(kicks)
        )
        return wiring.action(action)

    return policy


def play_policy(
    episodes: Episodes,
    start: Callable[[slice], Policy],
    seeds: np.ndarray,
    steps: int,
    count: Callable[[int], None],
) -> Played:
    """In the plant's own columns. `start` gives a fresh policy for a batch of the episodes."""
    parts = []
    for first in range(0, len(seeds), episodes.most):
        batch, rows = slice(first, first + episodes.most), []
        for row in drive(episodes, start(batch), seeds[batch], steps, RUNAWAY):
            rows.append(row)
            count(int(np.count_nonzero(row.running)))
        running, states, actions, rewards, after, ended = (
            np.array(column).swapaxes(0, 1) for column in zip(*rows, strict=True)
        )
        # Running away must not pay, so the last reward stands for all the steps left.
        left = (steps - np.arange(len(rows))) * (np.abs(after).max(axis=2) > RUNAWAY)
        rewards = np.minimum(rewards, rewards * np.maximum(left, 1))
        observations = np.concatenate([states[:, :1], after], axis=1)
        parts.append(Played(observations, actions, rewards, running.sum(1), ended.max(1)))
    return parts[0] if len(parts) == 1 else Played.joined(parts)

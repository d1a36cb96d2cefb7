"""Copies of a Gymnasium environment on every core.

The workers are loky's: they are spawned, never forked, and need no `__main__` guard in a script.
"""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import gymnasium
from loky import BrokenProcessPool, ProcessPoolExecutor, cpu_count

from loopfit.errors import InputError
from loopfit.io.code import code_file
from loopfit.io.gym import GymEpisodes
from loopfit.io.plants import open_plant
from loopfit.methods.simulator.metered import Crew
from loopfit.methods.simulator.played import Played
from loopfit.methods.simulator.stepped import Order, play_order
from loopfit.plants.episodes import Episodes

# Workers take a second or two to start, so they wait until this much work could have been shared.
PATIENCE = 1.5

_episodes: Any = None  # a worker's own


class _Crew:
    def __init__(self, episodes: Episodes, opening: tuple[Any, ...], workers: int) -> None:
        self._episodes, self._opening, self._workers = episodes, opening, workers
        self._alone = 0.0
        self._sample: tuple[Order, Played] | None = None
        self.pool: ProcessPoolExecutor | None = None

    def __call__(self, orders: Sequence[Order], count: Callable[[int], None]) -> Iterator[Played]:
        if self._alone > PATIENCE and self.pool is None and len(orders) > 1:
            self.pool = ProcessPoolExecutor(self._workers, initializer=_quieten)
        if self.pool is None or len(orders) == 1:
            began = time.monotonic()
            yield from (play_order(self._episodes, order, count) for order in orders)
            self._alone += (time.monotonic() - began) * (len(orders) > 1)
            return
        try:
            for played in self.pool.map(_play, [self._opening] * len(orders), orders):
                count(played.lengths.sum())
                yield played
        except BrokenProcessPool as error:
            raise InputError(
                "The plant crashed a worker process. If it cannot run twice at once, give "
                "--workers 1."
            ) from error


@contextmanager
def crew(
    plant: Any, episodes: Episodes, horizon: int | None, rewarded: bool, workers: int | None
) -> Iterator[Crew | None]:
    """None where the plant stays in this process: only one given by name is made again."""
    workers = workers or cpu_count()
    if workers == 1 or not isinstance(plant, str) or not isinstance(episodes, GymEpisodes):
        yield None
        return
    # An id that the user registered is unknown to a worker, so it is sent what the id stands for.
    spec = None if code_file(plant) else episodes.made_from
    if spec is not None and str(spec.entry_point).startswith("__main__"):
        yield None
        return
    shared = _Crew(episodes, (plant, spec, horizon, rewarded, sys.path, os.getcwd()), workers)
    try:
        yield shared
    finally:
        if shared.pool:
            shared.pool.shutdown(kill_workers=True)


def _quieten() -> None:
    """Ctrl-C is for the parent to handle, and what a plant prints must not mix with the result."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())


def _play(opening: tuple[Any, ...], order: Order) -> Played:
    global _episodes
    if _episodes is None:
        plant, spec, horizon, rewarded, sys.path[:], folder = opening
        os.chdir(folder)
        if spec is not None:
            gymnasium.registry.setdefault(spec.id, spec)
        _episodes = open_plant(plant, horizon, rewarded)
    return play_order(_episodes, order, lambda steps: None)

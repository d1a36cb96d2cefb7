"""The one door through which training reaches a plant."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from loky import cpu_count

from loopfit.controller.pipeline import Parameters
from loopfit.devices import accelerator, on
from loopfit.drive import Policy
from loopfit.errors import blamed
from loopfit.methods.search.forms import member
from loopfit.methods.simulator import compiled
from loopfit.methods.simulator.played import Played
from loopfit.methods.simulator.stepped import Order, play_order, play_policy
from loopfit.plants.episodes import Episodes, PlantEpisodes
from loopfit.plants.wiring import Wiring

# Plays each order, in this process or in others, and counts the steps.
Crew = Callable[[Sequence[Order], Callable[[int], None]], Iterable[Played]]

SHARE = 8  # episodes in an order, whatever the cores, so that results do not depend on them
LEAST_ACCELERATED = 8_192  # runs side by side
LEAST_THREADED = 20_000  # steps for each thread


class Simulator:
    """Callers ask only for episodes that are sure to fit in what is `left`."""

    def __init__(
        self, episodes: Episodes, wiring: Wiring, horizon: int, crew: Crew | None = None
    ) -> None:
        self.episodes, self.spec, self.wiring = episodes, episodes.spec, wiring
        self.horizon, self.steps, self.limit = horizon, 0, 0
        self.plant = episodes.packed if isinstance(episodes, PlantEpisodes) else None
        self.crew, self.copyable = crew, False  # a real rig must never be driven twice at once
        self._cores = cpu_count()
        self._threads = ThreadPoolExecutor(self._cores)

    @property
    def left(self) -> int:
        return self.limit - self.steps

    def count(self, steps: int) -> None:
        self.steps += int(steps)

    def starts(self, seeds: np.ndarray) -> np.ndarray:
        """The first observations, which take no step."""
        batches = np.split(seeds, range(self.episodes.most, len(seeds), self.episodes.most))
        with blamed("The plant"):
            return self.wiring.observation(np.concatenate([*map(self.episodes.reset, batches)]))

    def play(
        self,
        parameters: Parameters,
        seeds: np.ndarray,
        noise: np.ndarray | None = None,
        steps: int | None = None,
    ) -> Played:
        """An episode for each seed. `noise` is [episodes, steps, actions], added to the levels."""
        order = Order(parameters, self.wiring, seeds, steps or self.horizon, noise)
        self._check(len(seeds) * order.steps)
        if self.plant is None:
            return Played.joined([*self._played(_shared_out(order))])
        with blamed("The plant"):
            played = compiled.play(self.plant, order, self.horizon)
        self.count(played.lengths.sum())
        return played

    def play_policy(
        self, start: Callable[[slice], Policy], seeds: np.ndarray, steps: int
    ) -> Played:
        """For policies in Python. They see the plant's own columns, and so does the result."""
        self._check(len(seeds) * steps)
        return play_policy(self.episodes, start, seeds, steps, self.count)

    def score(self, population: Parameters, seeds: np.ndarray) -> np.ndarray:
        """[candidates, seeds]: each one's return from each start."""
        plant, size = self.plant, len(population.frame.integral)
        self._check(most := size * len(seeds) * self.horizon)
        if plant is None:
            each = (
                Order(member(population, i), self.wiring, seeds, self.horizon) for i in range(size)
            )
            orders = [part for order in each for part in _shared_out(order)]
            return np.concatenate([p.returns for p in self._played(orders)]).reshape(size, -1)

        device = accelerator(size * len(seeds), LEAST_ACCELERATED)

        def part(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            with blamed("The plant"), on(device):
                some = member(population, rows)
                return compiled.score(plant, self.wiring, some, seeds, self.horizon)

        # Equal parts share one compiled loop, which runs on one core.
        useful = int(np.clip(most // LEAST_THREADED, 1, 1 if device else self._cores))
        parts = np.split(np.arange(size), max(n for n in range(1, useful + 1) if size % n == 0))
        returns, lengths = map(np.concatenate, zip(*self._threads.map(part, parts), strict=True))
        for candidate, seed in np.argwhere(np.isnan(returns))[:1]:
            self.play(member(population, candidate), seeds[seed, None])  # raises, and says where
        self.count(lengths.sum())
        return returns.astype(float)

    def _played(self, orders: list[Order]) -> Iterable[Played]:
        if self.crew and self.copyable:
            return self.crew(orders, self.count)
        return (play_order(self.episodes, order, self.count) for order in orders)

    def _check(self, steps: int) -> None:
        if steps > self.left:
            raise RuntimeError(f"{steps} steps were asked for, and only {self.left} are left.")


def _shared_out(order: Order) -> list[Order]:
    parts = [slice(first, first + SHARE) for first in range(0, len(order.seeds), SHARE)]
    noise = order.noise
    return [
        order._replace(seeds=order.seeds[part], noise=None if noise is None else noise[part])
        for part in parts
    ]

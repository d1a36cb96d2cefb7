"""A linear plant on which a linear law's return and gradient are exact, for any horizon."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from loopfit.controller.pipeline import Frame, Layer, Parameters, Weights
from loopfit.methods.gradient.climb import Climb
from loopfit.methods.gradient.likelihood import ESTIMATORS
from loopfit.methods.search.forms import Weighted
from loopfit.methods.simulator import Played, Simulator
from loopfit.plants import LinearQuadratic, Plant
from loopfit.plants.episodes import PlantEpisodes
from loopfit.plants.wiring import Wiring

# Far beyond any action of a stable loop. The law has a bias too, which is held at 0.
LIMIT = 10.0
NOISE = 0.5  # on the action, while a policy gradient explores
WORST = 100.0  # times the best cost; an unstable loop counts as this


def unmetered(plant: Plant, horizon: int | None = None) -> Simulator:
    simulator = Simulator(
        PlantEpisodes(plant), Wiring.straight(plant.spec), horizon or plant.spec.horizon
    )
    simulator.limit = 2**62
    return simulator


@dataclass(frozen=True)
class Regulation:
    """u = -gain . x on a pushed mass. A law's weights are its gains, each divided by its `zoom`."""

    pole: float = 0.9
    effort: float = 0.1
    steps: int = 30
    mass: float = 1.0
    kicks: float = 0.0
    zoom: np.ndarray = field(default_factory=lambda: np.ones(2))

    @cached_property
    def plant(self) -> LinearQuadratic:
        a, b = np.array([[0.95, 0.2], [0.0, self.pole]]), np.array([[0.02], [0.2]]) / self.mass
        return LinearQuadratic(a, b, np.eye(2), self.effort * np.eye(1), self.kicks, LIMIT)

    @cached_property
    def simulator(self) -> Simulator:
        return unmetered(self.plant, self.steps)

    def law(self, gain: np.ndarray) -> Parameters:
        frame = Frame.plain(np.zeros(2), LIMIT / self.zoom, np.array([-LIMIT]), np.array([LIMIT]))
        return Parameters(frame, Weights((), Layer(-(gain / self.zoom)[:, None], np.zeros(1))))

    def cost(self, gain: np.ndarray, noise: float = 0.0, steps: int | None = None) -> float:
        a, b, moment, total = self.plant.a, self.plant.b, np.eye(2), 0.0
        loop, added = a - b * gain, noise**2 * b @ b.T + self.kicks**2 * np.eye(2)
        for _ in range(steps or self.steps):
            total += moment.trace() + self.effort * gain @ moment @ gain
            moment = loop @ moment @ loop.T + added
        return float(total)

    @cached_property
    def least(self) -> float:
        return self.cost(self.plant.best_gain(1.0)[0])

    def excess(self, gain: np.ndarray) -> float:
        """The cost as a multiple of the Riccati law's."""
        return float(np.fmin(self.cost(gain) / self.least, WORST))

    def gradient(
        self, gain: np.ndarray, noise: float = NOISE, steps: int | None = None
    ) -> np.ndarray:
        """Of the return."""
        ends = [[self.cost(gain + s * e, noise, steps) for s in (-1e-5, 1e-5)] for e in np.eye(2)]
        return np.subtract(*np.transpose(ends)) / 2e-5

    def explore(
        self, gain: np.ndarray, count: int, rng: np.random.Generator, steps: int | None = None
    ) -> tuple[Played, np.ndarray]:
        """Episodes, and their noise as a level."""
        noise = NOISE / LIMIT * rng.standard_normal((count, steps or self.steps, 1))
        return self.simulator.play(
            self.law(gain), rng.integers(2**31, size=count), noise, steps
        ), noise

    def estimates(
        self,
        played: Played,
        noise: np.ndarray,
        batch: int,
        estimator: str = "gpomdp",
        discount: float = 1.0,
    ) -> np.ndarray:
        """[batches, gains]: the gradient from each `batch` of the episodes."""
        scores = -noise * LIMIT / NOISE**2 * played.observations[:, :-1]
        groups = played.rewards.reshape(-1, batch, played.rewards.shape[1])
        credits = np.array([ESTIMATORS[estimator](each, discount, batch > 1) for each in groups])
        return np.einsum("bet,betg->bg", credits, scores.reshape(*groups.shape, 2)) / batch

    def returns(self, gains: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Of each of the gains, from `count` starts that they share."""
        population = Weighted(self.law(gains[0]))(np.c_[-gains / self.zoom, np.zeros(len(gains))])
        return self.simulator.score(population, rng.integers(2**31, size=count)).mean(axis=1)

    def climbed(
        self, rule: str, size: float, updates: int, rng: np.random.Generator, episodes: int = 16
    ) -> list[float]:
        """The excess before and after each update of G(PO)MDP, from no feedback."""
        climb, gain = Climb("gpomdp", rule, size, NOISE / LIMIT, 1.0), np.zeros(2)
        moments, found = climb.begin(self.law(gain).weights), [self.excess(gain)]
        while len(found) <= updates and found[-1] < WORST:
            played, noise = self.explore(gain, episodes, rng)
            weights, moments = climb.update(
                self.law(gain), moments, climb.steps(self.law(gain), played, noise)
            )
            gain = -weights.output.weight[:, 0] * self.zoom
            found.append(self.excess(gain))
        return found + found[-1:] * (updates + 1 - len(found))

    def searched(
        self, search: Any, spread: float, updates: int, episodes: int, rng: np.random.Generator
    ) -> list[float]:
        """The same, for a search."""
        state, found = search.init(np.zeros(2), spread), [self.excess(np.zeros(2))]
        for _ in range(updates):
            candidates = search.ask(state, rng)
            state = search.tell(
                state, candidates, self.returns(candidates * self.zoom, episodes, rng)
            )
            found.append(self.excess(state.mean * self.zoom))
        return found


def cosines(estimates: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return estimates @ truth / np.linalg.norm(estimates, axis=-1) / np.linalg.norm(truth)

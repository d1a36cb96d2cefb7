"""Direct search on a plant."""

from typing import Any, NamedTuple

import numpy as np

from loopfit.controller import pipeline
from loopfit.controller.gains import pid_frame, pid_gains
from loopfit.controller.pipeline import Layer, Parameters
from loopfit.jobs.course.probe import reward_size, tame
from loopfit.jobs.course.stage import Ground, Round, check_room, seeds
from loopfit.jobs.train.tuning import Tuning
from loopfit.methods.search.base import Search
from loopfit.methods.search.cem import CEM
from loopfit.methods.search.cma import CMAES
from loopfit.methods.search.evolve import averaged
from loopfit.methods.search.forms import Form, Weighted, outputs_only
from loopfit.methods.search.pid import Pid
from loopfit.methods.search.restarts import RestartingCMAES
from loopfit.methods.search.slopes import ARS, FiniteDifferences, OpenAIES
from loopfit.methods.weights import widen

# How far the first candidates lie from the mean. From a controller that works, a tenth of it.
SPREADS = {"cma-es": 0.5, "cem": 0.5, "openai-es": 0.2, "ars": 0.2, "finite-differences": 0.05}
WIDTH = 8
MOST_POPULATION, MOST_EPISODES = 64, 32
ROUND = 500_000  # steps, at least, on a pure plant: a generation may take a millisecond


class _State(NamedTuple):
    search: Any
    average: np.ndarray
    generation: int


class Searching:
    """A generation's candidates share their starts, and each generation has new ones."""

    def __init__(
        self, method: str, tuning: Tuning, ground: Ground, start: Parameters | None, steps: int
    ) -> None:
        self._method, self._tuning, self._ground = method, tuning, ground
        self._start, self._steps, self._simulator = start, steps, ground.simulator
        self._rows = tame(ground.probe, self._simulator.horizon)
        self._unit = reward_size(self._rows) * self._simulator.horizon

    def begin(self, rng: np.random.Generator) -> _State:
        self._form, zoom = self._shaped(rng)
        first, tuning = self._form.first, self._tuning
        # What the budget allows each of the generations that a search of this size needs.
        affordable = self._steps / self._simulator.horizon / min(30 + 6 * len(first), 400)
        episodes = 2 ** int(np.log2(np.clip(affordable / 2, 1, MOST_EPISODES**2)) / 2)
        self._episodes = tuning.episodes or episodes
        least = CMAES(len(first), diagonal=True).population + 1
        population = 2 * int(np.clip(affordable / self._episodes, least, MOST_POPULATION) // 2)
        self._search = _search(self._method, tuning, len(first), population, zoom)
        spread = tuning.noise or zoom * SPREADS[self._method]
        return _State(self._search.init(first, spread), first, 0)

    def advance(self, state: _State, rng: np.random.Generator) -> Round | None:
        simulator, means = self._simulator, list[float]()
        until = simulator.steps + (min(ROUND, self._steps // 100) if simulator.plant else 0)
        while simulator.steps <= until:
            candidates = self._search.ask(state.search, rng)
            if means and len(candidates) * self._episodes * simulator.horizon > simulator.left:
                break
            check_room(simulator, len(candidates) * self._episodes, "A generation")
            returns = simulator.score(self._form(candidates), seeds(self._episodes, rng))
            search = self._search.tell(state.search, candidates, returns.mean(axis=1) / self._unit)
            count = state.generation + 1
            state = _State(search, averaged(state.average, search.mean, count), count)
            means.append(float(np.median(returns.mean(axis=1))))
        return Round(state, self._form(state.average), means)

    def _shaped(self, rng: np.random.Generator) -> tuple[Form, float]:
        """What is searched, and what its steps are multiplied by."""
        start, form = self._start, self._tuning.form
        if start is None and form == "pid":
            return Pid(pid_frame(self._ground.frame)), 2.0
        if start is None:
            return Weighted(self._tuning.fresh(self._ground.frame, (WIDTH,), rng)), 1.0
        if pid_gains(start) and form in (None, "pid"):
            return Pid.at(start), 0.5
        frame, weights = start
        features = pipeline.features(frame, self._rows.signals(frame))
        sizes = np.sqrt(np.mean(features**2, axis=0))
        sizes[sizes == 0] = 1
        if form == "network" and not weights.hidden:
            weights = widen(weights, WIDTH, rng)
            slopes, biases = weights.hidden[0]
            weights = weights._replace(hidden=(Layer(slopes / sizes[:, None], biases),))
        # The hidden layers of a controller that works are kept, which leaves far less to search.
        units = len(weights.output.weight) - len(sizes)
        steps = outputs_only(weights, 1 / sizes, min(1, WIDTH / max(units, 1)) ** 0.5)
        return Weighted(Parameters(frame, weights), steps), 0.1


def _search(method: str, tuning: Tuning, dimension: int, population: int, zoom: float) -> Search:
    population = tuning.population or population
    if method == "cma-es":
        return RestartingCMAES(dimension, population, tolerance=1e-3)
    if method == "cem":
        return CEM(dimension, population)
    rule: dict[str, Any] = {"step_size": tuning.step_size or 0.1 * zoom}
    rule |= {"optimiser": tuning.optimiser} if tuning.optimiser else {}
    if method == "finite-differences":
        return FiniteDifferences(dimension, **rule)
    return (ARS if method == "ars" else OpenAIES)(dimension, population, **rule)

"""Direct policy search on a model: CMA-ES proposes controllers, and rollouts score them."""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax import Array

from loopfit.compiling import NARROW, jit
from loopfit.controller.pipeline import Parameters, Weights
from loopfit.methods.search.cma import CMAES
from loopfit.methods.search.forms import Form
from loopfit.methods.weights import stack
from loopfit.rollout import Objective

POPULATION = 24
STARTS = 32


def evolve(
    objective: Objective, form: Form, rng: np.random.Generator, step: float = 0.7
) -> Iterator[Parameters]:
    """Yields the controller after each generation, without end."""
    placed, starts = objective.placed(), objective.enough(STARTS)
    search, average = CMAES(len(form.first), POPULATION), form.first
    state = search.init(average, step)
    while True:
        candidates = search.ask(state, rng)
        frame, weights = form(candidates)
        returns = _returns(placed, frame.integral, weights, *objective.draw(starts, rng))
        state = search.tell(state, candidates, np.asarray(returns, dtype=float))
        average = averaged(average, state.mean, state.generation)
        yield form(average)


def averaged(average: np.ndarray, mean: np.ndarray, generation: int) -> np.ndarray:
    """Over about the last tenth of the generations. New starts each time make the mean wander."""
    return average + min(1, 10 / generation) * (mean - average)


def best_of(
    objective: Objective, rivals: list[Weights], rng: np.random.Generator, rounds: int = 8
) -> int:
    """Which of a few weights does best on the same starts."""
    placed, starts = objective.placed(), objective.enough(STARTS)
    pairs = [(objective.frame.integral, weights) for weights in rivals]
    population = stack((pairs * POPULATION)[:POPULATION])
    returns = [_returns(placed, *population, *objective.draw(starts, rng)) for _ in range(rounds)]
    return int(np.argmax(np.nan_to_num(np.mean(returns, axis=0)[: len(rivals)], nan=-np.inf)))


@jit(NARROW)
def _returns(
    objective: Objective, integrals: Array, population: Weights, starts: Any, key: Array
) -> Array:
    def one(integral: Array, weights: Weights) -> Array:
        frame = objective.frame._replace(integral=integral)
        return objective._replace(frame=frame)(weights, starts, key)

    return jax.vmap(one)(integrals, population)

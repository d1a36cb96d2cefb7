"""Direct policy search on a plant: CMA-ES proposes weights, and rollouts score them."""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax import Array

from loopfit.compiling import NARROW, jit
from loopfit.controller.pipeline import Weights
from loopfit.methods.search.cma import CMAES
from loopfit.methods.weights import flatten, stack, unflatten
from loopfit.rollout import Objective

POPULATION = 24
STARTS = 32


def evolve(
    objective: Objective,
    weights: Weights,
    rng: np.random.Generator,
    step: float = 0.7,
    free: Weights | None = None,
) -> Iterator[Weights]:
    """Yields the weights after each generation, without end. `free` multiplies each one's step.

    A generation shares its starts and noise. New ones each time make the search's mean wander,
    so what is yielded is its average over about the last tenth of the generations.
    """
    placed, starts = objective.placed(), objective.enough(STARTS)
    average = flatten(weights)
    sizes = np.ones(len(average)) if free is None else flatten(free)
    vectors, moving, sizes = np.tile(average, (POPULATION, 1)), sizes != 0, sizes[sizes != 0]
    search = CMAES(moving.sum(), POPULATION)
    state = search.init(average[moving] / sizes, step)
    while True:
        candidates = search.ask(state, rng)
        vectors[:, moving] = sizes * candidates
        returns = _returns(placed, unflatten(vectors, weights), *objective.draw(starts, rng))
        state = search.tell(state, candidates, np.asarray(returns, dtype=float))
        average = average.copy()
        average[moving] += min(1, 10 / state.generation) * (sizes * state.mean - average[moving])
        yield unflatten(average, weights)


def best_of(
    objective: Objective, rivals: list[Weights], rng: np.random.Generator, rounds: int = 8
) -> int:
    """Which of a few weights does best on the same starts."""
    placed, starts = objective.placed(), objective.enough(STARTS)
    population = stack((rivals * POPULATION)[:POPULATION])
    returns = [_returns(placed, population, *objective.draw(starts, rng)) for _ in range(rounds)]
    return int(np.argmax(np.nan_to_num(np.mean(returns, axis=0)[: len(rivals)], nan=-np.inf)))


@jit(NARROW)
def _returns(objective: Objective, population: Weights, starts: Any, key: Array) -> Array:
    return jax.vmap(lambda weights: objective(weights, starts, key))(population)

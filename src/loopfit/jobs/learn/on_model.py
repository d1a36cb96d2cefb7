"""Trials that train on rollouts of the model."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np

from loopfit.controller.gains import pid_frame
from loopfit.controller.pipeline import Layer, Parameters, Weights
from loopfit.jobs.learn.choice import GRADIENT_WIDTH, Candidate
from loopfit.jobs.learn.training import BOLD, CAUTIOUS, GENTLE, Training
from loopfit.jobs.learn.trials import Trial
from loopfit.methods.gradient.backprop import backpropagate
from loopfit.methods.search.evolve import best_of, evolve
from loopfit.methods.search.forms import Weighted, outputs_only
from loopfit.methods.search.pid import Pid
from loopfit.methods.weights import narrow, widen, zero
from loopfit.models.plant import Prices
from loopfit.rollout import Objective

SEARCH_WIDTH = 8
LINEAR_GENERATIONS, BACKPROP_UPDATES = 60, 200
# The share of a run that each racer sees. Short runs are quick, and have other local optima.
RACERS = (0.25, 0.25, 0.35, 0.35, 0.5, 1.0)
RACE_GENERATIONS, FINAL_GENERATIONS = 40, 220
PLACED_GENERATIONS = 160
# Larger steps from the regulator find laws that chatter, and seldom leave them.
TRACKING_STEP, TRACKING_RATE = 0.1, 0.005
PID_GENERATIONS = 50


def racing(training: Training) -> Trial:
    return Trial(partial(_race, training), len(RACERS) * RACE_GENERATIONS + FINAL_GENERATIONS)


def placing(training: Training) -> Trial:
    return Trial(partial(_placed, training), PLACED_GENERATIONS)


def tuning_pid(training: Training) -> Trial:
    return Trial(partial(_pid, training), PID_GENERATIONS)


def climbing(training: Training, manner: Prices, refine: bool) -> Trial:
    work = LINEAR_GENERATIONS + BACKPROP_UPDATES * refine
    return Trial(partial(_climb, training, manner, refine), work)


def _climb(
    training: Training, manner: Prices, refine: bool, rng: np.random.Generator
) -> Iterator[tuple[int, Candidate]]:
    """A linear law by CMA-ES, which finds a stable loop; then a network from it, by gradient."""
    frame = training.frame
    how = {BOLD: "", CAUTIOUS: ", keeping to the log", GENTLE: ", moving gently"}[manner]
    weights = _with_silent_units(training, rng)
    step, rate = (TRACKING_STEP, TRACKING_RATE) if len(frame.tracked) else (0.7, 0.03)
    form = Weighted(Parameters(frame, weights), outputs_only(weights, of_units=0.0))
    search = evolve(training.shortened(manner, 1), form, rng, step)
    for _, weights in islice(search, LINEAR_GENERATIONS):
        linear = Parameters(frame, narrow(weights))
        yield 1, Candidate("cma-es", f"linear law by CMA-ES{how}", linear)
    if refine:
        wide = widen(narrow(weights), GRADIENT_WIDTH, rng)
        name = f"network by backpropagation{how}"
        smooth = training.objective(manner)._replace(frame=frame.relaxed())
        for weights in backpropagate(smooth, wide, BACKPROP_UPDATES, rng, rate=rate):
            yield 1, Candidate("backprop", name, Parameters(frame, weights))


def _placed(training: Training, rng: np.random.Generator) -> Iterator[tuple[int, Candidate]]:
    """The regulator, plus units that switch where the model says that friction and springs do."""
    frame, (_, count) = training.frame, training.units.shape
    weights = _with_silent_units(training, rng)
    units = np.pad(training.units, ((0, 0), (0, len(weights.hidden[0].bias) - count)))
    weights = weights._replace(hidden=(Layer(units[:-1], units[-1]),))
    free = outputs_only(weights, of_units=0.3 * units.any(axis=0))
    # Where a unit switches may move with the errors and speeds, as a braking curve does.
    free.hidden[0].weight[frame.known.shape[1] :, :count] = 2.0
    form = Weighted(Parameters(frame, weights), free)
    search = evolve(training.shortened(BOLD, 1), form, rng, TRACKING_STEP)
    for parameters in islice(search, PLACED_GENERATIONS):
        yield 1, Candidate("cma-es", "network with placed units by CMA-ES", parameters)


def _pid(training: Training, rng: np.random.Generator) -> Iterator[tuple[int, Candidate]]:
    """Each gain begins with the sign of the regulator's integral."""
    frame = pid_frame(training.frame)
    form, loops = Pid(frame), len(frame.tracked)
    form.first[:loops] = np.sign(np.diag(training.frame.integral))
    objective = training.shortened(BOLD, 1)._replace(frame=frame, echoes=None)
    for parameters in islice(evolve(objective, form, rng, 1.0), PID_GENERATIONS):
        yield 1, Candidate("cma-es", "PID by CMA-ES", parameters)


def _with_silent_units(training: Training, rng: np.random.Generator) -> Weights:
    """The first law, in a shape that shares the other searches' compiled rollouts."""
    return widen(training.first, max(SEARCH_WIDTH, training.units.shape[1]), rng)


def _race(training: Training, rng: np.random.Generator) -> Iterator[tuple[int, Candidate]]:
    """Small networks by CMA-ES. Some starts end in a poor optimum, so only the best goes on."""
    frame = training.frame

    def search(objective: Objective, weights: Weights, step: float) -> Iterator[Candidate]:
        for parameters in evolve(objective, Weighted(Parameters(frame, weights)), rng, step):
            yield Candidate("cma-es", "network by CMA-ES", parameters)

    reached: list[Weights] = []
    for share in RACERS:
        first = widen(zero(frame), SEARCH_WIDTH, rng)
        for candidate in islice(
            search(training.shortened(BOLD, share), first, 0.7), RACE_GENERATIONS
        ):
            yield 1, candidate
        reached.append(candidate.parameters.weights)
    best = best_of(training.shortened(BOLD, 1), reached, rng)
    share = min(1, max(0.5, 1.5 * RACERS[best]))
    objective = training.shortened(BOLD, share, settled=not training.model.roles.terminal)
    for candidate in islice(search(objective, reached[best], 0.6), FINAL_GENERATIONS):
        yield 1, candidate

"""The candidates that `learn` runs. No one method wins on every log."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import jax
import numpy as np

from loopfit.controller.pipeline import Layer, Parameters, Weights, scaled
from loopfit.errors import InputError, suggest
from loopfit.jobs.learn.training import BOLD, BREACH, CAUTIOUS, GENTLE, Training
from loopfit.log import Log
from loopfit.methods.gradient.backprop import backpropagate
from loopfit.methods.nopg import train as nopg
from loopfit.methods.nopg.support import Bandwidths, build_support, usual_bandwidth
from loopfit.methods.search.evolve import best_of, evolve
from loopfit.methods.value.control import Batch, Learner, greedy
from loopfit.methods.value.offline import fit_values
from loopfit.methods.value.rules import CONTROL
from loopfit.methods.weights import narrow, widen, zero
from loopfit.models.plant import Prices
from loopfit.models.resample import resample
from loopfit.roles import Roles
from loopfit.task import Task

MEMORYLESS = ("nopg", "nopg-s", *CONTROL)
METHODS = ("auto", "cma-es", "backprop", *MEMORYLESS)
SEARCH_WIDTH, GRADIENT_WIDTH = 8, 32
LINEAR_GENERATIONS, BACKPROP_UPDATES = 60, 200
# The share of a run that each racer sees. Short runs are quick, and have other local optima.
RACERS = (0.25, 0.25, 0.35, 0.35, 0.5, 1.0)
RACE_GENERATIONS, FINAL_GENERATIONS = 40, 220
PLACED_GENERATIONS = 160
# Larger steps from the regulator find laws that chatter, and seldom leave them.
TRACKING_STEP, TRACKING_RATE = 0.1, 0.005
NOPG_UPDATES, VALUE_UPDATES = 500, 40_000
# Each is tried: the state's as a share of Scott's rule, and the action's in standard deviations.
NOPG_BANDWIDTHS = ((0.25, 1.0), (0.15, 0.5), (0.3, 0.7))
MODEL_BANDWIDTHS = ((0.25, 1.0), (0.15, 1.0))
MOST_PAIRED_ACTIONS = 3
VALUE_SCALE, VALUE_STEP = 0.1, 0.003


class Candidate(NamedTuple):
    method: str
    name: str
    parameters: Parameters


class Kernel(NamedTuple):
    log: Log
    widths: Bandwidths
    where: str  # for the candidate's name


class Trial(NamedTuple):
    """`run` yields, again and again, the units of work just done and a candidate as it stands."""

    run: Callable[[np.random.Generator], Iterator[tuple[int, Candidate]]]
    work: int


def check_method(
    method: str,
    bandwidth: float | None,
    updates: int | None,
    roles: Roles,
    history: int | None,
    discrete: tuple[str, ...],
) -> None:
    if method not in METHODS:
        raise InputError(f"There is no method '{method}'. {suggest(method, METHODS)}")
    if (bandwidth is not None or updates is not None) and not method.startswith("nopg"):
        raise InputError("--bandwidth and --updates are NOPG's. Add --method nopg.")
    if method in CONTROL and set(discrete) != set(roles.action):
        raise InputError(f"--method {method} needs every action to be named in --discrete.")
    if method in MEMORYLESS and (roles.track or roles.disturbance or history):
        raise InputError(
            f"{method} learns from the present state alone, so it takes no --track, --disturbance "
            "or --history. Leave --method out."
        )
    if bandwidth is not None and not 1e-6 <= bandwidth <= 1e6:
        raise InputError(f"--bandwidth is in standard deviations, such as 0.2, not {bandwidth}.")
    if updates is not None and not 1 <= updates < 2**31:
        raise InputError(f"--updates must be 1 or more, not {updates}.")


def plan(
    method: str,
    log: Log,
    task: Task,
    training: Training,
    bandwidth: float | None,
    updates: int | None,
    rng: np.random.Generator,
) -> list[Trial]:
    """The trials of a method, the longest first."""
    race = Trial(partial(_race, training), len(RACERS) * RACE_GENERATIONS + FINAL_GENERATIONS)
    climbs = [_climbing(training, manner, method != "cma-es") for manner in (BOLD, CAUTIOUS)]
    if method == "backprop":
        return climbs
    if log.roles.track:
        placed = Trial(partial(_placed, training), PLACED_GENERATIONS)
        return [climbs[0], placed, _climbing(training.hardened(), GENTLE, False)]
    if method == "cma-es" or len(training.frame.lags) or log.roles.disturbance:
        return [race, *climbs]
    if method in CONTROL:
        return [Trial(partial(_values, task, training, method, {"": log}), VALUE_UPDATES)]
    if method == "auto" and training.frame.discrete.all():
        logs = {"": log, " on the model": resample(training.model, rng, training.frame.choices)}
        by_values = Trial(partial(_values, task, training, "qrc", logs), len(logs) * VALUE_UPDATES)
        return [race, by_values, climbs[0]]
    kernels = _kernels(log, "", NOPG_BANDWIDTHS[: 1 if len(log) > 50_000 else None])
    if bandwidth is not None:
        kernels = [Kernel(log, Bandwidths(bandwidth, bandwidth), "")]
    elif method == "auto":
        kernels = kernels[:2]
        if len(log.roles.action) <= MOST_PAIRED_ACTIONS:
            made = resample(training.model, rng)
            kernels += _kernels(made, " on the model", MODEL_BANDWIDTHS)
    count = updates or NOPG_UPDATES
    run = partial(_nopg, task, training, kernels, count, method == "nopg-s")
    by_nopg = Trial(run, len(kernels) * count)
    return [race, by_nopg, *climbs] if method == "auto" else [by_nopg]


def _kernels(log: Log, where: str, widths: tuple[tuple[float, float], ...]) -> list[Kernel]:
    usual = usual_bandwidth(log)
    return [Kernel(log, Bandwidths(share * usual, action), where) for share, action in widths]


def _climbing(training: Training, manner: Prices, refine: bool) -> Trial:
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
    search = evolve(training.shortened(manner, 1), weights, rng, step, _outputs(weights, 0.0))
    for weights in islice(search, LINEAR_GENERATIONS):
        yield 1, Candidate("cma-es", f"linear law by CMA-ES{how}", Parameters(frame, weights))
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
    free = _outputs(weights, 0.3 * units.any(axis=0))
    # Where a unit switches may move with the errors and speeds, as a braking curve does.
    free.hidden[0].weight[frame.known.shape[1] :, :count] = 2.0
    search = evolve(training.shortened(BOLD, 1), weights, rng, TRACKING_STEP, free)
    for weights in islice(search, PLACED_GENERATIONS):
        yield (
            1,
            Candidate("cma-es", "network with placed units by CMA-ES", Parameters(frame, weights)),
        )


def _with_silent_units(training: Training, rng: np.random.Generator) -> Weights:
    """The first law, in a shape that shares the other searches' compiled rollouts."""
    return widen(training.first, max(SEARCH_WIDTH, training.units.shape[1]), rng)


def _outputs(weights: Weights, of_units: Any) -> Weights:
    """Step sizes that leave the hidden layer alone."""
    sizes = jax.tree.map(np.ones_like, weights)
    sizes.output.weight[len(weights.hidden[0].weight) :] = np.reshape(of_units, (-1, 1))
    return sizes._replace(hidden=jax.tree.map(np.zeros_like, weights.hidden))


def _race(training: Training, rng: np.random.Generator) -> Iterator[tuple[int, Candidate]]:
    """Small networks by CMA-ES. Some starts end in a poor optimum, so only the best goes on."""
    frame = training.frame

    def candidate(weights: Weights) -> Candidate:
        return Candidate("cma-es", "network by CMA-ES", Parameters(frame, weights))

    reached: list[Weights] = []
    for share in RACERS:
        search = evolve(training.shortened(BOLD, share), widen(zero(frame), SEARCH_WIDTH, rng), rng)
        for weights in islice(search, RACE_GENERATIONS):
            yield 1, candidate(weights)
        reached.append(weights)
    best = best_of(training.shortened(BOLD, 1), reached, rng)
    share = min(1, max(0.5, 1.5 * RACERS[best]))
    objective = training.shortened(BOLD, share, settled=not training.model.roles.terminal)
    for weights in islice(evolve(objective, reached[best], rng, step=0.6), FINAL_GENERATIONS):
        yield 1, candidate(weights)


def _nopg(
    task: Task,
    training: Training,
    kernels: list[Kernel],
    updates: int,
    stochastic: bool,
    rng: np.random.Generator,
) -> Iterator[tuple[int, Candidate]]:
    frame = training.frame._replace(smooth=np.array(True))
    discount = _discount(task, training)
    starts = training.model.coordinates.decode(training.model.starts[:256])
    method = "nopg-s" if stochastic else "nopg"
    # Supports of one shape share a compiled update. The widest kernel needs the most neighbours.
    rows, neighbours = max(len(kernel.log) for kernel in kernels), None
    for log, widths, where in sorted(
        kernels, key=lambda each: (-len(each.log), -each.widths.state)
    ):
        rewards = _rewards(task, training, log)
        support = build_support(log, rewards, starts, discount, widths, neighbours, room=rows)
        neighbours = support.rows.neighbours.shape[1]
        first = widen(zero(frame), GRADIENT_WIDTH, rng)
        seed = int(rng.integers(2**31)) if stochastic else None
        name = f"network by {method.upper()}{where}, bandwidths {widths[0]:.2g} and {widths[1]:.2g}"
        unbound = frame.relaxed()._replace(rate=frame.high - frame.low)  # NOPG has no memory
        for done, weights in nopg.train(unbound, first, support, updates, seed):
            yield done, Candidate(method, name, Parameters(frame, weights))


def _values(
    task: Task, training: Training, rule: str, logs: dict[str, Log], rng: np.random.Generator
) -> Iterator[tuple[int, Candidate]]:
    frame, discount = training.frame, _discount(task, training)
    for where, whole in logs.items():
        rows, choices = np.nonzero((whole.actions[:, None] == frame.choices).all(axis=2))
        log = whole.take(rows)
        now, then = (scaled(frame, states) for states in (log.states, log.next_states))
        rewards = _rewards(task, training, log) * VALUE_SCALE
        data = Batch(now, choices, rewards, discount * ~log.terminated, then)
        learner = Learner(CONTROL[rule], step_size=VALUE_STEP)
        for done, critic in fit_values(learner, data, len(frame.choices), VALUE_UPDATES, rng):
            yield done, Candidate(rule, f"network by {rule.upper()}{where}", greedy(frame, critic))


def _discount(task: Task, training: Training) -> float:
    return min(task.discount, float(np.clip(1 - 2 / len(training.step_weights), 0.9, 0.99)))


def _rewards(task: Task, training: Training, log: Log) -> np.ndarray:
    """Each transition's, scaled, with whatever follows an ending."""
    # Taking a constant from every step, those after the end included, changes no ranking.
    usual, discount = np.median(log.rewards), _discount(task, training)
    after_end = log.terminated * (log.failed * task.charge - usual) * discount / (1 - discount)
    rewards = (log.rewards - usual + after_end) / training.reward_scale
    if training.model.keep is not None:
        rewards -= BREACH * training.model.breach(log.next_states)
    return rewards

"""Trials that train on transitions: the log's own, or ones drawn from the model."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from loopfit.controller.pipeline import Parameters, Weights, scaled
from loopfit.jobs.learn.choice import GRADIENT_WIDTH, Candidate
from loopfit.jobs.learn.training import BREACH, Training
from loopfit.jobs.learn.trials import Setup, Trial
from loopfit.log import Log
from loopfit.methods.gradient import pwis
from loopfit.methods.gradient.actor_critic import ACTOR_CRITICS, CHUNK
from loopfit.methods.gradient.replay import Replay
from loopfit.methods.nopg import train as nopg
from loopfit.methods.nopg.support import Bandwidths, build_support, usual_bandwidth
from loopfit.methods.simulator import Rows
from loopfit.methods.value.control import Batch, Learner, greedy
from loopfit.methods.value.offline import fit_values
from loopfit.methods.value.rules import CONTROL
from loopfit.methods.weights import network, widen, zero
from loopfit.task import Task

NOPG_UPDATES, VALUE_UPDATES = 500, 40_000
# Each is tried: the state's as a share of Scott's rule, and the action's in standard deviations.
NOPG_BANDWIDTHS = ((0.25, 1.0), (0.15, 0.5), (0.3, 0.7))
MODEL_BANDWIDTHS = ((0.25, 1.0), (0.15, 1.0))
MOST_PAIRED_ACTIONS = 3
VALUE_SCALE, VALUE_STEP = 0.1, 0.003
# NOPG's rivals each get as many tries as it does: their step sizes.
PWIS_UPDATES, PWIS_STEPS = 500, (0.001, 0.005, 0.025)
CRITIC_UPDATES, CRITIC_STEPS = 10_000, (1e-4, 5e-4, 2e-3)


class Kernel(NamedTuple):
    log: Log
    widths: Bandwidths
    where: str  # for the candidate's name


def by_nopg(
    setup: Setup,
    kernels: list[Kernel],
    updates: int | None = None,
    stochastic: bool = False,
    linear: bool = False,
) -> Trial:
    count, width = updates or NOPG_UPDATES, 0 if linear else GRADIENT_WIDTH
    run = partial(_nopg, setup.task, setup.training, kernels, count, stochastic, width)
    return Trial(run, len(kernels) * count)


def by_values(setup: Setup, rule: str, logs: dict[str, Log]) -> Trial:
    return Trial(
        partial(_values, setup.task, setup.training, rule, logs), len(logs) * VALUE_UPDATES
    )


def by_rival(setup: Setup, method: str, updates: int | None, linear: bool) -> list[Trial]:
    run, count, sizes = (_actor_critic, updates or CRITIC_UPDATES, CRITIC_STEPS)
    if method == "pwis":
        run, count, sizes = (_pwis, updates or PWIS_UPDATES, PWIS_STEPS)
    return [Trial(partial(_rival, run, setup, method, count, linear, s), count) for s in sizes]


def kernels_of(log: Log, where: str, widths: tuple[tuple[float, float], ...]) -> list[Kernel]:
    usual = usual_bandwidth(log)
    return [Kernel(log, Bandwidths(share * usual, action), where) for share, action in widths]


def _rival(
    run: Callable[..., Iterator[tuple[int, Weights]]],
    setup: Setup,
    method: str,
    updates: int,
    linear: bool,
    step_size: float,
    rng: np.random.Generator,
) -> Iterator[tuple[int, Candidate]]:
    log, task, training, _ = setup
    frame = training.frame._replace(smooth=np.array(not linear))
    first = Parameters(frame.relaxed(), network(frame, () if linear else (GRADIENT_WIDTH,), rng))
    rows = Rows.of(log)._replace(rewards=_rewards(task, training, log))
    name = f"{'linear law' if linear else 'network'} by {method.upper()}, step size {step_size:g}"
    for done, weights in run(setup, method, first, rows, updates, step_size, rng):
        yield done, Candidate(method, name, Parameters(frame, weights))


def _pwis(
    setup: Setup, name: str, first: Parameters, rows: Rows, updates: int, size: float, rng: Any
) -> Iterator[tuple[int, Weights]]:
    discount = _discount(setup.task, setup.training)
    logged = pwis.paths(first.frame, rows, len(setup.task.weights), discount)
    return pwis.train(*first, logged, updates, size)


def _actor_critic(
    setup: Setup, name: str, first: Parameters, rows: Rows, updates: int, size: float, rng: Any
) -> Iterator[tuple[int, Weights]]:
    method = replace(ACTOR_CRITICS[name], step_size=size)
    agent, discount = method.begin(first, rng), _discount(setup.task, setup.training)
    replay = Replay.empty(first.frame, rows.size, rows.size).added(first.frame, rows)
    for _ in range(0, updates, CHUNK):
        agent = method.improve(
            first.frame, agent, replay.batches(method.batch, discount, 1, rng), rng
        )
        yield CHUNK, jax.device_get(agent.actor)


def _nopg(
    task: Task,
    training: Training,
    kernels: list[Kernel],
    updates: int,
    stochastic: bool,
    width: int,
    rng: np.random.Generator,
) -> Iterator[tuple[int, Candidate]]:
    frame = training.frame._replace(smooth=np.array(width > 0))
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
        first = widen(zero(frame), width, rng) if width else zero(frame)
        seed = int(rng.integers(2**31)) if stochastic else None
        kind = "network" if width else "linear law"
        name = f"{kind} by {method.upper()}{where}, bandwidths {widths[0]:.2g} and {widths[1]:.2g}"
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

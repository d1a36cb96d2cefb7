"""A return from the logged transitions alone, by Bellman's equation and no model of the motion.

A regression carries values from the logged pairs of state and action to the controller's own. It
is applied once for each step of the horizon, so any horizon and discount come out exactly.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from loopfit.methods.value.laws import Law, first_actions
from loopfit.models.fit import Fit
from loopfit.task import Task

NEIGHBOURS = 24
RIDGE = 0.02
MOST_PAIRED = 12
# Later steps are taken to add what this one does.
MOST_BACKUPS = 1000


class Pairs(NamedTuple):
    """States with actions, in a model's inputs."""

    logged: np.ndarray
    asked: np.ndarray  # each next state with the controller's action, and then each start
    rewards: np.ndarray  # logged
    known: np.ndarray | None  # the reward at `asked`, where a formula gives it
    ended: np.ndarray
    failed: np.ndarray

    @classmethod
    def of(cls, fit: Fit, task: Task, law: Law) -> "Pairs":
        log, coordinates, roles = fit.log, fit.coordinates, fit.log.roles
        rows = np.arange(len(log))
        following = np.where(np.roll(log.linked, -1), rows + 1, rows)
        states = np.r_[log.next_states, task.starts]
        disturbances = log.disturbances[np.r_[following, np.resize(rows[::7], len(task.starts))]]
        drives = np.c_[first_actions(law, np.c_[states, disturbances]), disturbances]
        formula, known = roles.formula(roles.reward), None
        if formula and not formula.names & set(roles.next_state):
            with np.errstate(all="ignore"):
                known = np.nan_to_num(
                    formula(roles.values(states, drives, states)), nan=task.charge
                )
        logged = coordinates.inputs(coordinates.encode(log.states), log.drives)
        asked = coordinates.inputs(coordinates.encode(states), drives)
        return cls(logged, asked, log.rewards, known, log.terminated, log.failed)


def backed_up(pairs: Pairs, task: Task, regress: Callable[[np.ndarray], np.ndarray]) -> float:
    """`regress` goes from a number for each logged pair to one for each pair asked."""
    count, weights = len(pairs.logged), task.weights
    rewards = regress(pairs.rewards) if pairs.known is None else pairs.known
    # No regression may promise what no sum of rewards can give.
    possible = np.r_[pairs.rewards, [] if pairs.known is None else pairs.known]
    possible = np.r_[
        possible, [0.0] * int(pairs.ended.any()), [task.charge] * int(pairs.failed.any())
    ]
    low, high = possible.min(), possible.max()
    rewards = np.clip(rewards, low, high)
    values, left, steps = rewards, 1.0, min(len(weights), MOST_BACKUPS)
    before = 0.0
    for _ in range(steps - 1):
        before = values[count:].mean()
        onward = np.where(pairs.ended, pairs.failed * task.charge * left, values[:count])
        values = rewards + task.discount * np.clip(regress(onward), low * left, high * left)
        left = 1 + task.discount * left
    total = values[count:].mean()
    rest = (weights.sum() - left) / task.discount ** (steps - 1)
    return float(total + (total - before) * rest)


def by_kernel(pairs: Pairs, task: Task) -> float:
    """The nonparametric Bellman equation, over each pair's nearest logged ones.

    A plain kernel mean blurs each state into its neighbours, which on a fast log hides the action.
    So the weights are those of a local linear fit, and work on what a global quadratic leaves.
    """
    count = min(NEIGHBOURS + 2 * pairs.logged.shape[1], len(pairs.logged))
    distances, nearest = KDTree(pairs.logged).query(pairs.asked, range(1, count + 1), eps=0.2)
    width = distances[:, count // 2, None] + 1e-9
    kernel = np.exp(-((distances / width) ** 2))
    kernel /= kernel.sum(axis=1, keepdims=True)
    offsets = (pairs.logged[nearest] - pairs.asked[:, None]) / width[..., None]
    middle = np.einsum("nk,nkd->nd", kernel, offsets)
    offsets -= middle[:, None]
    spread = (kernel[..., None] * offsets).mT @ offsets + RIDGE * np.eye(offsets.shape[2])
    shares = kernel * (1 - (offsets @ np.linalg.solve(spread, middle[..., None]))[..., 0])
    edges = count * np.arange(len(shares) + 1)
    matrix = csr_array((shares.ravel(), nearest.ravel(), edges), (len(shares), len(pairs.logged)))
    logged, asked = quadratics(pairs.logged), quadratics(pairs.asked)
    solver, unmet = least_squares(logged), asked - matrix @ logged
    return backed_up(pairs, task, lambda targets: matrix @ targets + unmet @ (solver @ targets))


def quadratics(inputs: np.ndarray) -> np.ndarray:
    """Near where a loop settles, its value is a quadratic. With many inputs, only their squares."""
    first, second = np.triu_indices(inputs.shape[1])
    kept = (first == second) | (inputs.shape[1] <= MOST_PAIRED)
    return np.c_[np.ones(len(inputs)), inputs, inputs[:, first[kept]] * inputs[:, second[kept]]]


def least_squares(columns: np.ndarray, ridge: float | np.ndarray = 1e-9) -> np.ndarray:
    """From a target for each row to a weight for each column."""
    gram = columns.T @ columns + len(columns) * ridge * np.eye(columns.shape[1])
    return np.linalg.solve(gram, columns.T)

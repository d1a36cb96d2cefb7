"""The part of NOPG's kernel that the policy cannot change: each state's nearest samples."""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from loopfit.devices import accelerator
from loopfit.formula import wrap
from loopfit.log import Log
from loopfit.methods.nopg.neighbours import finder
from loopfit.models.coordinates import spread

NEIGHBOURS = (16, 24, 32)
# The fewest neighbours that drop no more than this share of the kernel's mass are used.
DROPPED = 0.01
# Rows are worked on in blocks that fit the processor's cache, or that fill a GPU.
BLOCK, WIDE_BLOCK = 4096, 2**18
LEAST_ACCELERATED = 50_000  # rows


class Bandwidths(NamedTuple):
    """In standard deviations of each column."""

    state: float
    action: float


class Rows(NamedTuple):
    """The states at which the policy is asked, and their nearest samples."""

    observations: Any  # [blocks, rows, readings]
    neighbours: Any  # [blocks, k, rows]
    closeness: Any  # [blocks, k, rows]: the log of the state kernel
    actions: Any  # [blocks, actions, k, rows]: the neighbours', in bandwidths


class Support(NamedTuple):
    """A row for each sample's next state, then one for each start, then padding.

    A start is a sample with no reward and no discount that is nobody's neighbour. So with E the
    kernel's weights, q = rewards + carries * Eq, mu = origins + E'(carries * mu), J = origins.q.
    """

    rows: Rows
    rewards: Any  # [blocks, rows]
    carries: Any  # the discount, or 0 where the task ended
    origins: Any  # the share of runs that start here
    action_centre: Any
    action_width: Any


def build_support(
    log: Log,
    rewards: np.ndarray,
    starts: np.ndarray,
    discount: float,
    bandwidths: Bandwidths,
    neighbours: int | None = None,
    dtype: type = np.float32,
    room: int = 0,
) -> Support:
    """`neighbours` is chosen from the kernel's mass unless given. `room` pads a shorter log."""
    place = _metric(log, bandwidths.state)
    # In the order of a tree's leaves, neighbours in space are neighbours in memory.
    order = KDTree(place(log.states), balanced_tree=False).indices
    tree = KDTree(place(log.states[order]), balanced_tree=False)
    points = np.r_[log.next_states[order], starts]
    k = min(
        neighbours or _enough_neighbours(tree, place(points[:: 1 + len(points) // 500])), tree.n
    )
    centre, width = log.actions.mean(axis=0), bandwidths.action * spread(log.actions)
    actions = ((log.actions[order] - centre) / width).astype(dtype)

    total = max(len(log), room) + len(starts)
    device = accelerator(total, LEAST_ACCELERATED)
    blocks = -(-total // (WIDE_BLOCK if device else BLOCK))
    size = 16 * -(-total // (16 * blocks))

    def blocked(array: np.ndarray, mode: Any = "constant") -> np.ndarray:
        padding = [(0, blocks * size - len(array))] + [(0, 0)] * (array.ndim - 1)
        return np.pad(array, padding, mode).reshape(blocks, size, *array.shape[1:])

    points = blocked(points, "edge")
    rows = Rows(
        points.astype(dtype),
        np.empty((blocks, k, size), np.int32),
        np.empty((blocks, k, size), dtype),
        np.empty((blocks, actions.shape[1], k, size), dtype),
    )
    find = finder(tree, k, device)
    for i, block in enumerate(points):
        distances, nearest = find(place(block))
        rows.neighbours[i], rows.actions[i] = nearest.T, actions[nearest].T
        rows.closeness[i] = -0.5 * (distances**2 - distances[:, :1] ** 2).T
    carries = np.r_[discount * ~log.terminated[order], np.ones(len(starts))]
    origins = np.r_[np.zeros(len(log)), np.full(len(starts), 1 / len(starts))]
    vectors: list[Any] = [blocked(v).astype(dtype) for v in (rewards[order], carries, origins)]
    return Support._make([rows, *vectors, centre.astype(dtype), width.astype(dtype)])


def usual_bandwidth(log: Log) -> float:
    """Scott's rule, which is for densities: the dynamics need a share of it."""
    return float(len(log) ** (-1 / (len(log.roles.state) + 4)))


def _metric(log: Log, bandwidth: float) -> Any:
    """A map from readings to points, whose distances are in bandwidths. Angles go on circles."""
    wraps = np.isin(log.roles.state, log.roles.angle)
    centre = log.states.mean(axis=0)
    centre[wraps] = np.angle(np.exp(1j * log.states[:, wraps]).mean(axis=0))
    offsets = log.states - centre
    widths = bandwidth * spread(np.where(wraps, wrap(offsets), offsets))

    def place(readings: np.ndarray) -> np.ndarray:
        offsets = readings - centre
        along = np.where(wraps, np.sin(offsets), offsets) / widths
        return np.c_[along, np.cos(offsets[:, wraps]) / widths[wraps]]

    return place


def _enough_neighbours(tree: KDTree, points: np.ndarray) -> int:
    distances = tree.query(points, 4 * NEIGHBOURS[-1])[0]
    mass = np.exp(-0.5 * (distances**2 - distances[:, :1] ** 2))
    kept = np.mean(np.cumsum(mass, axis=1) / mass.sum(axis=1, keepdims=True), axis=0)
    return next((k for k in NEIGHBOURS if kept[k - 1] >= 1 - DROPPED), NEIGHBOURS[-1])

"""Exact nearest neighbours in dense array operations, which suits a GPU as a tree does not.

Samples that lie together are boxed. Each point looks only in its nearest boxes, and the few that
might have a neighbour in a further box are left to the tree.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.spatial import KDTree

from loopfit.devices import on

BOX, OPENED, POINTS = 256, 16, 16_384  # samples in a box; boxes for each point; points at a time

Finder = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def finder(tree: KDTree, count: int, device: Any) -> Finder:
    """It gives distances and rows, nearest first. With no device, the tree does it all."""

    def by_tree(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return tree.query(points, range(1, count + 1), workers=-1)

    if device is None or tree.n <= BOX * OPENED or count > BOX:
        return by_tree
    rows = np.pad(tree.indices, (0, -tree.n % BOX), "edge").reshape(-1, BOX)
    spare = np.arange(rows.size).reshape(rows.shape) >= tree.n
    boxes = jax.device_put((np.float32(tree.data[rows]), rows, spare), device)

    def find(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with on(device):
            parts = [
                _nearest(*boxes, each, count)
                for each in np.array_split(points, -(-len(points) // POINTS))
            ]
        distances, nearest, sure = map(np.concatenate, zip(*parts, strict=True))
        distances[~sure], nearest[~sure] = by_tree(points[~sure])
        return distances, nearest

    return find


@jax.jit(static_argnums=4)
def _nearest(samples: Array, rows: Array, spare: Array, points: Array, count: int) -> Any:
    low, high = samples.min(axis=1), samples.max(axis=1)

    def one(point: Array) -> Any:
        gaps, boxes = jax.lax.top_k(
            -jnp.sum((point - jnp.clip(point, low, high)) ** 2, 1), OPENED + 1
        )
        opened = boxes[:-1]
        squares = jnp.where(spare[opened], jnp.inf, jnp.sum((samples[opened] - point) ** 2, axis=2))
        nearest, places = jax.lax.top_k(-squares.ravel(), count)
        return jnp.sqrt(-nearest), rows[opened].ravel()[places], nearest[-1] >= gaps[-1]

    return jax.vmap(one)(points)

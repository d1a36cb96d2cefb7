"""Where a log has data, in state and action together."""

import numpy as np
from scipy.spatial import KDTree

# A model is taken to hold this share of a column's logged range beyond each end of it,
MARGIN = 0.1
# and this many standard deviations from the nearest logged row, or as far as rows are apart.
REACH = 1.0


class Region:
    """The logged points, in a model's inputs."""

    def __init__(self, inputs: np.ndarray) -> None:
        self._tree = KDTree(inputs)
        low, high = inputs.min(axis=0), inputs.max(axis=0)
        self._low, self._high = low - MARGIN * (high - low), high + MARGIN * (high - low)
        even, odd = inputs[::2], inputs[1::2]
        spacing = np.quantile(KDTree(even).query(odd[:: 1 + len(odd) // 500])[0], 0.95)
        self._reach = max(REACH * np.sqrt(inputs.shape[1] / 2), spacing)

    def locate(
        self, inputs: np.ndarray, reaches: np.ndarray | float = 1.0
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each point: whether it is outside, its nearest row, and the input most to blame.

        `reaches` multiplies how far from a row each point may be.
        """
        distances, rows = self._tree.query(inputs, eps=0.1)
        beyond = np.maximum(inputs - self._high, self._low - inputs)
        out_of_range = np.any(beyond > 1e-6, axis=1)
        apart = np.abs(inputs - self._tree.data[rows])
        blame = np.where(out_of_range, beyond.argmax(axis=1), apart.argmax(axis=1))
        return out_of_range | (distances > reaches * self._reach), rows, blame

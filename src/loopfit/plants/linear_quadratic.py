"""A linear plant with a quadratic cost, whose value and gradient are known exactly."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.linalg import solve_discrete_are, solve_discrete_lyapunov

from loopfit.plants.base import Plant, Spec


class LinearQuadratic(Plant):
    """x' = Ax + Bu + noise * N(0, I), with reward -(x'Qx + u'Ru), from starts N(0, I).

    The exact results are for the law u = -Kx, an endless run and no limit on u. The default is a
    mass pushed every 0.1 s.
    """

    a: np.ndarray = eqx.field(default_factory=lambda: np.array([[1.0, 0.1], [0.0, 0.95]]))
    b: np.ndarray = eqx.field(default_factory=lambda: np.array([[0.005], [0.1]]))
    q: np.ndarray = eqx.field(default_factory=lambda: np.eye(2))
    r: np.ndarray = eqx.field(default_factory=lambda: 0.1 * np.eye(1))
    noise: float = 0.0
    limit: float = 10.0

    @property
    def spec(self) -> Spec:
        states, actions = self.b.shape
        return Spec(
            tuple(f"x{i + 1}" for i in range(states)),
            tuple(f"u{i + 1}" for i in range(actions)),
            (-self.limit,) * actions,
            (self.limit,) * actions,
            horizon=100,
        )

    def reset(self, key: Array) -> Array:
        return jax.random.normal(key, self.a.shape[:1])

    def step(self, state: Array, action: Array, key: Array) -> tuple[Array, Array, Array]:
        reward = -(state @ self.q @ state + action @ self.r @ action)
        noise = self.noise * jax.random.normal(key, state.shape)
        return self.a @ state + self.b @ action + noise, reward, jnp.array(False)

    def value(self, gain: np.ndarray, discount: float, starts: np.ndarray | None = None) -> float:
        """The mean discounted return from `starts`, or from the plant's own; -inf if unstable."""
        loop = np.sqrt(discount) * (self.a - self.b @ gain)
        if np.abs(np.linalg.eigvals(loop)).max() >= 1:
            return -np.inf
        return -float(np.trace(self._cost(gain, loop) @ self._excitation(discount, starts)))

    def gradient(
        self, gain: np.ndarray, discount: float, starts: np.ndarray | None = None
    ) -> np.ndarray:
        """The derivative of `value` by the gain, where the loop is stable."""
        loop = np.sqrt(discount) * (self.a - self.b @ gain)
        visits = solve_discrete_lyapunov(loop, self._excitation(discount, starts))
        onward = np.sqrt(discount) * self.b.T @ self._cost(gain, loop) @ loop
        return 2 * (onward - self.r @ gain) @ visits

    def best_gain(self, discount: float) -> np.ndarray:
        a, b = np.sqrt(discount) * self.a, np.sqrt(discount) * self.b
        cost = solve_discrete_are(a, b, self.q, self.r)
        return np.linalg.solve(self.r + b.T @ cost @ b, b.T @ cost @ a)

    def _cost(self, gain: np.ndarray, loop: np.ndarray) -> np.ndarray:
        """P, such that x'Px is the cost to go from x without noise."""
        return solve_discrete_lyapunov(loop.T, self.q + gain.T @ self.r @ gain)

    def _excitation(self, discount: float, starts: np.ndarray | None) -> np.ndarray:
        """The second moment of the starts, plus that of all later noise, discounted."""
        identity = np.eye(len(self.a))
        moment = identity if starts is None else starts.T @ starts / len(starts)
        if not self.noise:
            return moment
        return moment + self.noise**2 * discount / (1 - discount) * identity

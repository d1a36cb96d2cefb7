import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from scipy.spatial import KDTree

from loopfit import Log
from loopfit.methods.nopg import neighbours
from loopfit.methods.nopg import support as supports
from loopfit.methods.nopg.gradient import Policy, Solution, gradient
from loopfit.methods.nopg.support import Bandwidths, build_support
from loopfit.plants import LinearQuadratic
from tests import dense_nopg
from tests.helpers import linear_law, plain_frame, random_weights

sparse_gradient = jax.jit(gradient)


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64():
        yield


def problem(count, actions=2, widths=(0.5, 0.8), stochastic=False):
    rng = np.random.default_rng(0)
    states, pushes = rng.normal(size=(count, 2)), rng.uniform(-1, 1, (count, actions))
    after, ended = 0.8 * states + 0.3 * pushes, rng.random(count) < 0.1
    log = Log.from_arrays(states, pushes, "-c1^2 - u1*c2", next_observations=after, terminal=ended)
    frame = plain_frame(2, actions, limit=1.0, smooth=True)
    policy = Policy(random_weights(frame, 3, rng), np.full(actions, -1.5))
    draws = rng.normal(size=(4, actions)) if stochastic else None
    return frame, policy, (log, log.rewards, states[:7] / 2, 0.9, Bandwidths(*widths)), draws


def sparse(frame, policy, kernel, draws, neighbours):
    support = build_support(*kernel, neighbours, np.float64)
    first = Solution(support.rewards, support.origins)
    slope, solution = sparse_gradient(frame, policy, support, first, 300, draws)
    return float(np.sum(support.origins * solution.values)), slope


def dense(frame, policy, kernel, draws):
    return dense_nopg.value_and_gradient(dense_nopg.prepare(*kernel), frame, policy, draws)


def cosine(a, b):
    a, b = ravel_pytree(a)[0], ravel_pytree(b)[0]
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


@pytest.mark.parametrize("stochastic", [False, True])
@pytest.mark.parametrize("neighbours", [None, 8], ids=["dense", "sparse"])
def test_the_gradient_by_finite_differences(stochastic, neighbours):
    frame, policy, kernel, draws = problem(60, stochastic=stochastic)
    vector, unflatten = ravel_pytree(policy)

    def run(vector):
        given = (frame, unflatten(vector), kernel, draws)
        return sparse(*given, neighbours) if neighbours else dense(*given)

    nudges = 1e-6 * np.eye(len(vector))
    differences = [(run(vector + e)[0] - run(vector - e)[0]) / 2e-6 for e in nudges]
    assert np.abs(differences).max() > 0.05
    np.testing.assert_allclose(ravel_pytree(run(vector)[1])[0], differences, atol=1e-7)


@pytest.mark.parametrize("stochastic", [False, True])
def test_with_every_neighbour_it_is_the_dense_one(stochastic, monkeypatch):
    monkeypatch.setattr(supports, "BLOCK", 32)  # several blocks, and padding
    given = problem(90, stochastic=stochastic)
    ours, theirs = sparse(*given, neighbours=90), dense(*given)
    np.testing.assert_allclose(ravel_pytree(ours)[0], ravel_pytree(theirs)[0], atol=1e-9)


def test_the_chosen_neighbours_lose_little():
    given = problem(1000, actions=1, widths=(0.08, 1.0))
    (value, slope), (exact, exact_slope) = sparse(*given, neighbours=None), dense(*given)
    assert value == pytest.approx(exact, rel=0.01)
    assert cosine(slope, exact_slope) > 0.99


def test_it_points_along_the_true_gradient():
    rng, plant = np.random.default_rng(0), LinearQuadratic(b=np.array([[0.1], [0.3]]))
    states, pushes = rng.uniform(-1.5, 1.5, (20_000, 2)), rng.uniform(-2, 2, (20_000, 1))
    after = states @ plant.a.T + pushes @ plant.b.T
    log = Log.from_arrays(states, pushes, "-c1^2 - c2^2 - 0.1*u1^2", next_observations=after)
    gain, starts = np.array([[0.2, 0.3]]), rng.uniform(-1, 1, (200, 2))
    frame, weights = linear_law(gain, ("a", "b")).parameters
    errors = []
    for widths in (Bandwidths(0.1, 0.5), Bandwidths(0.03, 0.1)):
        kernel = (log, log.rewards, starts, 0.9, widths)
        value, slope = sparse(frame, Policy(weights, np.zeros(1)), kernel, None, 64)
        errors.append(abs(value / plant.value(gain, 0.9, starts) - 1))
    assert errors[1] < min(0.2, errors[0] / 3)  # the kernel blurs less, and the bias falls
    assert cosine(-slope.weights.output.weight, plant.gradient(gain, 0.9, starts)) > 0.95


def test_tiny_bandwidths_divide_by_no_zero():
    result = sparse(*problem(60, widths=(1e-6, 1e-6)), neighbours=8)
    assert np.isfinite(ravel_pytree(result)[0]).all()


def test_the_gpus_neighbour_search_is_exact_when_run_on_the_cpu(monkeypatch):
    monkeypatch.setattr(neighbours, "OPENED", 3)  # so that some points are left to the tree
    rng = np.random.default_rng(0)
    tree, points = KDTree(rng.normal(size=(5000, 3))), 1.5 * rng.normal(size=(500, 3))
    distances, rows = neighbours.finder(tree, 16, jax.devices()[0])(points)
    np.testing.assert_allclose(distances, tree.query(points, 16)[0], atol=1e-5)
    np.testing.assert_array_equal(np.sort(rows), np.sort(tree.query(points, 16)[1]))

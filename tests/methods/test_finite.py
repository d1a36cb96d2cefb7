import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopfit import FiniteMDP, InputError, value


def close(found, exact, tolerance=1e-6):
    np.testing.assert_allclose(found, exact, atol=tolerance)


def test_the_random_walks_values_and_weightings():
    mdp, _, target, behaviour, _ = value.random_walk()
    close(mdp.values(target), [-0.269173, 0.218045, 0.542857, 0.759398, 0.903759])
    close(mdp.weighting("behaviour", target, behaviour), np.array([1, 2, 3, 2, 1]) / 9)
    close(mdp.weighting("target", target, behaviour), np.array([4, 10, 19, 15, 9]) / 57)
    emphatic = [0.094474, 0.196673, 0.270945, 0.263815, 0.174094]
    close(mdp.weighting("emphatic", target, behaviour), emphatic)


@pytest.mark.parametrize(
    ("problem", "value_error", "bellman", "projected"),
    [
        (value.random_walk("tabular"), 0.335753, 0.057778, 0.057778),
        (value.random_walk("inverted"), 0.335753, 0.057778, 0.057778),
        (value.random_walk("dependent"), 0.335753, 0.057778, 0.029444),
        (value.baird(), 28.285714, 67.591543, 67.591543),
        (value.boyan(), 227.232734, None, 8.568802),
    ],
)
def test_the_objectives_at_the_first_weights(problem, value_error, bellman, projected):
    first = problem.first_weights
    given = (np.zeros(problem.features.shape[1]) if first is None else first, *problem.setting)
    close(problem.mdp.value_error(*given), value_error)
    close(problem.mdp.projected_bellman_error(*given), projected)
    assert bellman is None or problem.mdp.bellman_error(*given) == pytest.approx(bellman, abs=1e-6)


@pytest.mark.parametrize(
    ("weighting", "space", "weights", "error"),
    [
        ("behaviour", "features", [-0.187546, 0.324983, 0.719203], 0.008646),
        ("target", "features", [-0.162502, 0.272016, 0.767234], 0.008311),
        ("emphatic", "features", [-0.163626, 0.310502, 0.787247], 0.005711),
        ("behaviour", "all", [-0.304593, 0.324159, 0.820205], 0.011855),
    ],
)
def test_fixed_points_on_dependent_features(weighting, space, weights, error):
    problem = value.random_walk("dependent")
    found = problem.mdp.fixed_point(*problem.setting, weighting, space)
    close(found, weights)
    close(problem.mdp.value_error(found, *problem.setting), error)


def test_other_fixed_points():
    inverted, boyan, baird = value.random_walk("inverted"), value.boyan(), value.baird()
    exact = [1.615789, 0.641353, -0.008271, -0.441353, -0.730075]
    close(inverted.mdp.fixed_point(*inverted.setting), exact)
    close(boyan.mdp.fixed_point(*boyan.setting), [-24, -16, -8, 0])
    close(baird.mdp.fixed_point(*baird.setting), 0)
    close(baird.mdp.weighting("emphatic", *baird.setting[1:]), np.array([1] * 6 + [694]) / 700)


@pytest.mark.parametrize(
    ("first", "by_behaviour", "by_emphasis", "by_bellman"),
    [
        (0.6, 1.157351, 0.983297, 0.841454),
        (0.68, 7.038282, 0.983947, 0.832270),
        (0.684, 71.335935, 0.983979, 0.831749),
        (0.69, -4.011329, 0.984028, 0.830956),
        (0.8, 0.599606, 0.984932, 0.813133),
    ],
)
def test_kolters_pair(first, by_behaviour, by_emphasis, by_bellman):
    problem = value.kolter(first)
    ways = [("behaviour",), ("emphatic",), ("behaviour", "all"), ("target",)]
    found = [problem.mdp.fixed_point(*problem.setting, *way).item() for way in ways]
    close(found, [by_behaviour, by_emphasis, by_bellman, 0.982492])


def test_the_same_data_with_two_bellman_errors():
    pair = value.non_identifiable()
    close([p.mdp.bellman_error([0, 0], *p.setting) for p in pair], [0, 2 / 3])
    close([p.mdp.identifiable_bellman_error([0, 0], *p.setting) for p in pair], 0)
    mdp, setting = pair[1].mdp, pair[1].setting
    close(best := mdp.fixed_point(*setting, space="all"), [-0.332103, 0.166052])
    close(mdp.bellman_error(best, *setting), 0.517220)


@given(st.integers(0, 10**6))
def test_the_inequalities_on_random_chains(seed):
    rng = np.random.default_rng(seed)
    mdp = FiniteMDP(rng.dirichlet(np.ones(6) / 3, (6, 2)), rng.normal(size=(6, 2)), 0.9)
    features = rng.normal(size=(4, 2))[[0, 1, 2, 3, 0, 1]]
    setting = (features, *rng.dirichlet(np.ones(2), (2, 6)))
    given = (rng.normal(size=2), *setting)
    assert mdp.projected_bellman_error(*given) <= mdp.identifiable_bellman_error(*given) + 1e-12
    assert mdp.identifiable_bellman_error(*given) <= mdp.bellman_error(*given) + 1e-12
    wider = np.c_[features, rng.normal(size=6)]
    for weighting, factor in (("behaviour", np.inf), ("target", 1 / 0.19), ("emphatic", 10)):
        shares = mdp.weighting(weighting, *setting[1:])
        roots = np.sqrt(shares)
        (least,) = np.linalg.lstsq(roots[:, None] * features, roots * mdp.values(setting[1]))[1]
        assert mdp.error_bound(*setting, weighting) <= factor * least * (1 + 1e-9)
        for space in ("features", wider):
            error = mdp.value_error(mdp.fixed_point(*setting, weighting, space), *setting, shares)
            assert error <= mdp.error_bound(*setting, weighting, space) * (1 + 1e-9) < np.inf


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda p: FiniteMDP(np.ones((2, 1, 2)), np.ones((2, 1)), 0.9), "sum to 1 at most"),
        (lambda p: FiniteMDP(np.ones((2, 2)), np.ones((2, 1)), 0.9), r"shape \(2, 1, 2\)"),
        (lambda p: FiniteMDP([[[1]]], [[1]], 1).values([[1]]), "never end"),
        (lambda p: p.mdp.values(p.target / 2), "policy"),
        (lambda p: p.mdp.fixed_point(*p.setting, "behavior"), "Did you mean 'behaviour'"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(InputError, match=cause):
        call(value.random_walk())

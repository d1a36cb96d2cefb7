import jax
import numpy as np
import pytest

from loopfit import value
from loopfit.methods.value.control import Batch, Learner
from loopfit.methods.value.network import Critic
from loopfit.methods.value.rules import CONTROL, PREDICTION, surrogate

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("name", PREDICTION)
def test_each_rule_is_its_published_update(name):
    (x, later, w, u), reward, gamma, rho = RNG.normal(size=(4, 3)), 0.7, 0.9, 1.3
    emphasis = 2.5 if name.startswith("emphatic") else 1.0
    delta, h = reward + gamma * later @ w - x @ w, u @ x
    corrected, second = rho * (delta * x - gamma * h * later), (rho * delta - h) * x
    steps = {
        "td": (rho * delta * x, 0 * u),
        "gtd2": (rho * h * (x - gamma * later), second),
        "tdc": (corrected, second),
        "tdrc": (corrected, second - u / emphasis),
    }[name.removeprefix("emphatic-")]

    def loss(w, u):
        return surrogate(
            PREDICTION[name], x @ w, gamma * later @ w, u @ x, reward, u, rho, emphasis
        )

    np.testing.assert_allclose(jax.grad(loss, (0, 1))(w, u), -emphasis * np.array(steps), 1e-4)


def root_errors(problem, curves):
    return [
        np.sqrt(problem.mdp.projected_bellman_error(weights, *problem.setting))
        for weights in curves.weights.reshape(-1, problem.features.shape[1])
    ]


@pytest.mark.parametrize(
    ("method", "power", "exact"), [("td", 5, 0.0363), ("gtd2", 4, 0.0465), ("tdrc", 5, 0.0379)]
)
def test_learning_curves_on_the_dependent_walk(method, power, exact):
    problem = value.random_walk("dependent")
    curves = value.learn_values(problem, method, steps=2900, step_size=2.0**-power, runs=60)
    assert np.mean(root_errors(problem, curves)) == pytest.approx(exact, rel=0.1)


def test_td_diverges_on_bairds_star_and_tdrc_does_not():
    problem = value.baird()
    td, tdrc = (
        root_errors(
            problem, value.learn_values(problem, m, steps=9000, every=9000, step_size=2**-8)
        )
        for m in ("td", "tdrc")
    )
    assert td[-1] > 100 * td[0]
    assert tdrc[-1] < 0.02 * tdrc[0]


def test_the_emphatic_rule_finds_the_emphatic_fixed_point():
    problem = value.random_walk("dependent")
    options = {"steps": 100_000, "every": 100_000, "step_size": 0.0005, "runs": 50}
    found = value.learn_values(problem, "emphatic-tdrc", **options).weights[:, -1].mean(axis=0)
    exact = problem.mdp.fixed_point(*problem.setting, "emphatic")
    np.testing.assert_allclose(found, exact, atol=0.01)


@pytest.mark.parametrize(("method", "h_hidden"), [("tdrc", ()), ("gtd2", (16,))])
def test_a_network_finds_values_that_the_features_cannot_give(method, h_hidden):
    problem = value.random_walk("dependent")
    options = {"steps": 60_000, "every": 60_000, "step_size": 0.01, "runs": 8, "hidden": (8,)}
    found = value.learn_values(problem, method, h_hidden=h_hidden, **options).values[:, -1]
    errors = found.mean(axis=0) - problem.mdp.values(problem.target)
    assert errors**2 @ [1, 2, 3, 2, 1] / 9 < 0.004867 / 2  # half of the best linear error


def test_h_does_not_train_the_trunk():
    critic = Critic.fresh(2, 3, (4,), (), RNG)._replace(h_head=np.ones((5, 3)))
    slope = jax.grad(lambda critic: critic.with_errors(jax.numpy.ones(2))[1].sum())(critic)
    assert not np.any(slope.trunk[0].weight)
    assert np.all(slope.h_head)


@pytest.mark.parametrize("mellow", [None, 2.0])
def test_qrc_is_tdrc_at_the_best_next_action(mellow):
    (w, u), (x, later) = RNG.normal(size=(2, 3, 2)), RNG.normal(size=(2, 3))
    batch = Batch(x[None], np.array([1]), np.array([0.5]), np.array([0.9]), later[None])
    slope = jax.grad(Learner(CONTROL["qrc"], mellow).loss)(Critic((), w, (), u), batch)
    q = later @ w
    shares = np.exp(mellow * q) / np.exp(mellow * q).sum() if mellow else np.eye(2)[q.argmax()]
    worth = np.log(np.exp(mellow * q).mean()) / mellow if mellow else q.max()
    delta, h, taken = 0.5 + 0.9 * worth - x @ w[:, 1], x @ u[:, 1], np.outer(x, [0, 1])
    np.testing.assert_allclose(-slope.head, delta * taken - 0.9 * h * np.outer(later, shares), 1e-4)
    np.testing.assert_allclose(-slope.h_head, (delta - h) * taken - u, 1e-4)

"""Value aggregation and OPOLO's identities, against closed forms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import gammaln, rel_entr

from loopfit.methods.imitation import cost_to_go, opolo, unsure
from loopfit.methods.imitation.cloning import Labelled, least_squares
from loopfit.methods.imitation.recordings import FURTHEST, Recordings
from loopfit.methods.simulator import Rows
from loopfit.studies.problems import two_masses, two_stage
from tests.helpers import linear_law, plain_frame


@pytest.mark.parametrize("theta", [0.5, 0.9, 1.5])
def test_the_two_stage_example_has_its_closed_form_and_rate(theta):
    found, rounds = two_stage(theta, 200), np.arange(1, 201)
    wanted = np.exp(gammaln(rounds - 1 + theta) - gammaln(theta) - gammaln(rounds))
    np.testing.assert_allclose(found, wanted, rtol=1e-6)
    assert 2 * np.log2(found[199] / found[99]) == pytest.approx(2 * (theta - 1), abs=0.01)


@pytest.mark.parametrize("regularised", [False, True])
@pytest.mark.parametrize(("strength", "last"), [(0.2, 2.73356694), (1 / 3, 1), (0.5, 0.25846187)])
def test_a_stabiliser_scales_theta(regularised, strength, last):
    assert two_stage(1.5, 100, strength, regularised)[-1] == pytest.approx(last, rel=1e-6)


def test_the_two_masses_have_their_known_figures():
    problem = two_masses()
    np.testing.assert_allclose(problem.cloned()[2:], [-0.399435, 0.099260], atol=1e-6)
    assert (problem.cost(problem.cloned()), problem.radius()) == pytest.approx(
        (3.381, 5.457), abs=1e-3
    )


def test_a_saturated_expert_gives_its_own_gain():
    signals = np.random.default_rng(0).normal(size=(500, 2))
    data = Labelled(signals, np.clip(signals @ [[2.0], [-1.0]], -1, 1), np.ones(500))
    np.testing.assert_allclose(
        least_squares(plain_frame(2, 1), data).weight, [[2], [-1]], atol=1e-6
    )


def test_a_cost_to_go_gives_its_peak_and_curvature():
    frame, peak = plain_frame(1, 2), np.array([0.3, 0.8])
    tried = cost_to_go.options(frame, np.array([0.2, 1.0]), np.full(2, 0.25))
    level, weight = cost_to_go.label(frame, tried, 7 - 3 * np.sum((tried - peak) ** 2, axis=1))
    assert np.abs(tried).max() <= 1
    assert (*level, weight) == pytest.approx((*peak, 6))


def test_queries_go_where_no_label_is_near():
    rng, policy = np.random.default_rng(0), linear_law([0.0]).parameters
    known = Labelled(rng.uniform(-1, 0, (200, 1)), np.zeros((200, 1)), np.ones(200))
    signals = rng.uniform(-1, 1, (1000, 1))
    rows, chances = unsure.choose(policy, known, signals, 100, rng)
    assert len(rows) == 100
    assert np.mean(signals[rows] > 0) > 0.6
    assert np.sum(1 / chances) == pytest.approx(1000, rel=0.15)


def finite_problem(seed, discount=0.8):
    """Transitions, starts, three policies, and how often each is in (s, a, s')."""
    rng = np.random.default_rng(seed)
    moves, starts = rng.dirichlet(np.ones(4), (4, 3)), rng.dirichlet(np.ones(4))
    policies = rng.dirichlet(np.ones(3), (3, 4))
    flows = np.einsum("psa,sat->pts", policies, moves)
    visits = np.linalg.solve(np.eye(4) - discount * flows, (1 - discount) * starts[:, None])
    return moves, starts, policies, (visits * policies)[..., None] * moves


@given(st.integers(0, 999))
def test_opolos_bound_is_above_the_divergence_of_state_pairs(seed):
    own, expert, replay = finite_problem(seed)[3]
    ratio = np.log(replay.sum(1) / expert.sum(1))
    bound = np.sum(own.sum(1) * ratio) + rel_entr(own.sum(2), replay.sum(2)).sum()
    # The gap is the disagreement with the replay on which action makes each pair.
    inverses = [each / each.sum(1, keepdims=True) for each in (own, replay)]
    gap = np.sum(own * np.log(inverses[0] / inverses[1]))
    assert gap >= 0
    assert bound - rel_entr(own.sum(1), expert.sum(1)).sum() == pytest.approx(gap)


@given(st.integers(0, 999))
def test_the_objective_telescopes_and_its_least_is_the_regularised_return(seed):
    moves, starts, (policy, _, _), (own, expert, replay) = finite_problem(seed)
    rewards = np.einsum("sat,st->sa", moves, np.log(expert.sum(1) / replay.sum(1))).ravel()
    onward = 0.8 * (moves[..., None] * policy).reshape(12, 12) - np.eye(12)
    own, replay, firsts = (
        own.sum(2).ravel(),
        replay.sum(2).ravel(),
        (starts[:, None] * policy).ravel(),
    )

    def objective(q):
        return opolo.objective(firsts @ q, replay @ (rewards + onward @ q) ** 2, 0.3, 0.8)

    q = np.random.default_rng(seed).normal(size=12)
    assert -own @ onward @ q == pytest.approx(0.2 * firsts @ q)
    best = np.linalg.solve(onward, 0.3 * own / replay - rewards)
    assert objective(best) == pytest.approx(0.6 * own @ rewards - 0.09 * own @ (own / replay))
    assert objective(best + q / 100) - objective(best) == pytest.approx(
        replay @ (onward @ q) ** 2 / 1e4
    )


@given(st.integers(0, 999))
def test_the_forward_divergence_of_actions_is_that_of_moves_plus_the_inverse_models(seed):
    moves, _, (own, expert, _), _ = finite_problem(seed)
    ours, theirs = (policy[..., None] * moves for policy in (own, expert))
    inverses = [each / each.sum(1, keepdims=True) for each in (theirs, ours)]
    rest = np.sum(theirs * np.log(inverses[0] / inverses[1]), axis=(1, 2))
    np.testing.assert_allclose(
        rel_entr(expert, own).sum(1), rel_entr(theirs.sum(1), ours.sum(1)).sum(1) + rest
    )


def circling(steps, radius=1.0, speed=0.2, ends=False, episodes=1):
    ages = np.tile(np.arange(steps), episodes)
    now, then = (radius * np.c_[np.cos(speed * t), np.sin(speed * t)] for t in (ages, ages + 1))
    return Rows(now, now[:, :0], 0.0 * ages, then, ends & (ages == steps - 1), ages)


def test_neither_falling_early_nor_merely_surviving_pays():
    recordings = Recordings(plain_frame(2, 1), circling(300, episodes=4), circling(50))
    runs = (circling(300), circling(30, ends=True), circling(300, speed=0), circling(300, 9.0))
    alike, fallen, still, astray = (recordings.distances(rows, 300)[0] for rows in runs)
    assert alike < 0.1 < 0.8 < min(fallen, still)
    assert astray == FURTHEST > fallen


def test_an_ending_where_the_recordings_end_is_a_goal():
    recordings = Recordings(plain_frame(2, 1), circling(25, episodes=4), circling(50))
    runs = (circling(25, ends=True), circling(25), circling(10, ends=True))
    arrived, stopped, fallen = (recordings.merits(rows, 300)[0] for rows in runs)
    assert arrived > stopped > fallen
    crashes = Recordings(plain_frame(2, 1), circling(25, episodes=4), circling(50), goal=False)
    assert crashes.merits(runs[0], 300) < crashes.merits(runs[1], 300)


def test_recordings_that_were_merely_stopped_have_no_goal():
    recordings = Recordings(
        plain_frame(2, 1), Rows.joined([circling(140), circling(170)]), circling(50)
    )
    assert not recordings.arrived(circling(170, ends=True), 300).any()
    assert recordings.merits(circling(300), 300) > recordings.fair_merit(300)


def test_motion_that_stops_before_the_goal_falls_short():
    recordings = Recordings(plain_frame(2, 1), circling(25, episodes=4), circling(50))
    assert [recordings.falls_short(circling(steps), 300) for steps in (20, 25)] == [True, False]

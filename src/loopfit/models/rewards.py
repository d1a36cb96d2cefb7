"""A reward learned from a column, for logs that give no formula."""

from typing import Any, NamedTuple

import numpy as np

from loopfit.models.coordinates import Coordinates
from loopfit.models.dynamics import SPLITS
from loopfit.models.selection import choose, plain_problems
from loopfit.models.terms import Regression, dictionary


class LearnedReward(NamedTuple):
    regression: Regression
    towards: Any  # the best direction of each angle
    bonuses: Any  # what is added on reaching a good end, and on failing
    most: Any  # a slope that goes on beyond the log must not promise ever more

    def __call__(self, coordinates: Coordinates, state: Any, action: Any) -> Any:
        reward = self.regression(_inputs(coordinates, state, action, self.towards))[..., 0]
        return state.__array_namespace__().minimum(reward, self.most)


def fit_rewards(
    coordinates: Coordinates,
    states: np.ndarray,
    actions: np.ndarray,
    rewards: np.ndarray,
    endings: np.ndarray,
    rng: np.random.Generator,
) -> list[LearnedReward]:
    """The best fit, then its rivals. `endings` is [2, rows]: a good end, and a failure."""
    usual = ~endings.any(axis=0) | endings.any(axis=0).all()
    towards = _best_directions(coordinates, states[usual], rewards[usual])
    inputs = _inputs(coordinates, states, actions, towards)
    # A reward's sharpest corner is usually at its peak.
    peak = inputs[usual][np.argsort(rewards[usual])[-max(5, usual.sum() // 20) :]]
    knots = np.r_[inputs, np.resize(peak, inputs.shape)]
    words = dictionary(inputs, 400, rng, knots)
    centre, scale = rewards[usual].mean(), rewards[usual].std() or 1.0
    targets = (rewards[usual, None] - centre) / scale
    choice = choose(plain_problems(words, inputs[usual], targets)[0], SPLITS)
    fits, most = [], rewards[usual].max() + 0.1 * np.ptp(rewards[usual])
    for weights in (choice.weights, *choice.rivals):
        constant = centre * (words.degrees == 0)[:, None]
        regression = Regression(words.terms, scale * weights + constant).compact()
        extra = rewards - regression(inputs)[:, 0]
        bonuses = endings @ extra / np.maximum(endings.sum(axis=1), 1)
        fits.append(LearnedReward(regression, towards, bonuses, most))
    return fits


def _inputs(coordinates: Coordinates, state: Any, action: Any, towards: Any) -> Any:
    """Rewards often use an angle itself, which no short sum of sines gives."""
    parts = [coordinates.inputs(state, action), coordinates.bearings(state, towards)]
    return state.__array_namespace__().concat(parts, axis=-1)


def _best_directions(
    coordinates: Coordinates, states: np.ndarray, rewards: np.ndarray
) -> np.ndarray:
    """For each angle, the quarter turn nearest to where the reward is highest."""
    angles = coordinates.bearings(states, 0.0)
    columns = np.c_[np.cos(angles), np.sin(angles), np.ones(len(states))]
    along, across = np.linalg.lstsq(columns, rewards)[0][:-1].reshape(2, -1)
    return np.pi / 2 * np.round(np.arctan2(across, along) / (np.pi / 2))

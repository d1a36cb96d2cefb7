"""Which states to ask the expert about."""

import numpy as np
from scipy.spatial import KDTree

from loopfit.controller import pipeline
from loopfit.controller.pipeline import Parameters
from loopfit.methods.imitation.cloning import Labelled, predicted

NEIGHBOURS = 3
MOST_KNOWN = 20_000
EVENLY = 0.2  # the share of the queries that is spread over all states alike


def choose(
    policy: Parameters, known: Labelled, signals: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """`count` of the rows, and the chance that each had.

    The learner is unsure where it is far from any label, and where the nearest labels disagree
    with it. Each of the two gets half of the rest of the queries.
    """
    if count >= len(signals):
        return np.arange(len(signals)), np.ones(len(signals))
    known = known.take(slice(-MOST_KNOWN, None))
    tree = KDTree(pipeline.features(policy.frame, known.signals))
    ranks = range(1, min(NEIGHBOURS, tree.n) + 1)
    distances, nearest = tree.query(pipeline.features(policy.frame, signals), ranks)
    apart = np.abs(known.levels[nearest] - predicted(policy, signals)[:, None]).mean(axis=(1, 2))
    doubts = (np.minimum(distances.mean(axis=1), 1.0) + 1e-12, apart + 1e-12)
    shares = EVENLY / len(signals) + (1 - EVENLY) / 2 * sum(each / each.sum() for each in doubts)
    # No row is asked twice, so what a sure one leaves over goes to the others.
    chances = np.zeros(len(signals))
    while count - chances.sum() > 1e-6:
        open_shares = shares * (chances < 1)
        chances = np.minimum(chances + (count - chances.sum()) * open_shares / open_shares.sum(), 1)
    marks = np.arange(count) + rng.random()
    rows = np.unique(np.searchsorted(chances.cumsum()[:-1], marks))
    return rows, chances[rows]

"""Off-policy value estimation on finite problems: exact tools, classic cases, sampled learners."""

from loopfit.methods.value.finite import FiniteMDP
from loopfit.methods.value.prediction import learn_values
from loopfit.methods.value.problems import (
    Problem,
    baird,
    boyan,
    kolter,
    non_identifiable,
    random_walk,
)

__all__ = [
    "FiniteMDP",
    "Problem",
    "baird",
    "boyan",
    "kolter",
    "learn_values",
    "non_identifiable",
    "random_walk",
]

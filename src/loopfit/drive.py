"""Any policy on a plant's running episodes, a step at a time, with the plant's answers checked."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from loopfit.errors import InputError, blamed
from loopfit.plants.episodes import Episodes

Policy = Callable[[np.ndarray], np.ndarray]


class Step(NamedTuple):
    """One step of a batch of episodes."""

    running: np.ndarray
    states: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    next_states: np.ndarray
    terminated: np.ndarray


def drive(
    episodes: Episodes, policy: Policy, seeds: np.ndarray, horizon: int, bound: float = np.inf
) -> Iterator[Step]:
    """An episode is also cut short once a reading is beyond `bound`."""
    spec = episodes.spec
    low, high = np.array(spec.low), np.array(spec.high)
    with blamed("The plant"):
        states = episodes.reset(seeds)
    if not np.isfinite(states).all():
        raise InputError("The plant's reset gave a reading that is not finite. Mend it.")
    running = np.ones(len(seeds), dtype=bool)
    for t in range(horizon):
        actions = np.minimum(np.maximum(policy(states), low), high)
        actions = np.round(actions) if spec.discrete else actions
        with blamed("The plant"):
            after, rewards, ended, cut = episodes.step(actions, running)
        largest = np.abs(after).max(axis=1)
        broken = running & ~np.isfinite(largest + rewards)
        if broken.any():
            raise not_finite(t, states[broken][0], actions[broken][0])
        yield Step(running, states, actions, np.where(running, rewards, 0), after, ended & running)
        states, running = after, running & ~(ended | cut | (largest > bound))
        if not running.any():
            return


def not_finite(step: int, state: np.ndarray, action: np.ndarray) -> InputError:
    return InputError(
        f"The plant gave a reading or reward that is not finite at step {step + 1}, from state "
        f"{state} and action {action}. If the run blew up, let the plant end the episode before "
        "it does."
    )

"""From what a user calls a plant to running episodes of it."""

from collections.abc import Callable
from typing import Any

import gymnasium

from loopfit.errors import InputError, blamed, missing_extra, suggest
from loopfit.io.code import code_file, load_code
from loopfit.io.gym import GymEpisodes
from loopfit.plants import BUILT_IN, Plant
from loopfit.plants.base import Unrewarded
from loopfit.plants.episodes import Episodes, PlantEpisodes

# Gymnasium environments that run side by side, so that a controller is called once for them all.
GYM_BATCH = 32


def open_plant(plant: Any, horizon: int | None = None, rewarded: bool = True) -> Episodes:
    """A built-in name, a Gymnasium id, FILE.py:NAME, a Plant, an environment, or a maker of one.

    `horizon` replaces the time limit of an environment that is given by its id. Unless `rewarded`,
    every reward is 0.
    """
    make = _maker(plant, horizon) if isinstance(plant, str) else plant
    reusable = isinstance(make, Plant | gymnasium.Env) or not callable(make)
    made = make if reusable else make()
    if isinstance(made, Plant):
        return PlantEpisodes(made if rewarded else Unrewarded(made))
    if isinstance(made, gymnasium.Env):
        # A function may hand out one and the same rig each time, so only an id is made twice.
        copies = isinstance(plant, str) and code_file(plant) is None
        return GymEpisodes(make, made, GYM_BATCH if copies else 1, rewarded)
    raise InputError(
        f"The plant '{plant}' gives a {type(made).__name__}. It must give a loopfit.Plant or a "
        "Gymnasium environment."
    )


def _maker(name: str, horizon: int | None) -> Callable[[], Any]:
    if name in BUILT_IN:
        return BUILT_IN[name]
    if code_file(name):
        return blamed(f"'{name}'")(load_code(name))

    def make() -> gymnasium.Env:
        try:
            return gymnasium.make(name, max_episode_steps=horizon)
        except (gymnasium.error.Error, ImportError) as error:
            if "mujoco" in str(error).lower() and not isinstance(
                error, gymnasium.error.UnregisteredEnv | gymnasium.error.DeprecatedEnv
            ):
                raise missing_extra(f"The plant '{name}'", "mujoco") from error
            raise InputError(
                f"Cannot make the plant '{name}'. Gymnasium says: {error} Give a Gymnasium id, "
                f"FILE.py:NAME, or a built-in plant. {suggest(name, BUILT_IN)}"
            ) from error

    return make

"""Plants: simulators in JAX, and running episodes of any simulator."""

from collections.abc import Callable

from loopfit.plants.base import Plant, Spec
from loopfit.plants.cartpole import CartPole
from loopfit.plants.linear_quadratic import LinearQuadratic
from loopfit.plants.mountain_car import DiscreteMountainCar, MountainCar
from loopfit.plants.pendulum import Pendulum
from loopfit.plants.qube import Qube
from loopfit.plants.throttle import Throttle

__all__ = [
    "BUILT_IN",
    "CartPole",
    "DiscreteMountainCar",
    "LinearQuadratic",
    "MountainCar",
    "Pendulum",
    "Plant",
    "Qube",
    "Spec",
    "Throttle",
]

BUILT_IN: dict[str, Callable[[], Plant]] = {
    "cartpole": CartPole,
    "linear-quadratic": LinearQuadratic,
    "mountain-car": MountainCar,
    "mountain-car-discrete": DiscreteMountainCar,
    "pendulum": Pendulum,
    "qube": Qube,
    "throttle": Throttle,
}

import jax
import numpy as np
import pytest

from loopfit.plants import Throttle
from loopfit.plants.qube import QUBES
from loopfit.plants.throttle import LIMP_HOME

KEY = jax.random.key(0)


def angles_under(volts, angle, steps=40):
    plant = Throttle()
    valve, step, angles = plant.reset(KEY), jax.jit(plant.step), []
    valve = valve._replace(angle=np.float32(angle), pending=np.float32(volts))
    valve = valve._replace(current=np.float32(volts / 1.5))
    for _ in range(steps):
        valve = step(valve, np.array([volts], np.float32), KEY)[0]
        angles.append(float(valve.angle))
    return np.array(angles)


@pytest.mark.parametrize(
    ("volts", "angle", "direction"),
    [(2.6, LIMP_HOME, 0), (2.7, LIMP_HOME, 1), (0.5, 0.14, 0), (0.4, 0.14, -1), (2.6, 0.14, 0)],
)
def test_the_valve_sticks_between_its_break_away_voltages(volts, angle, direction):
    assert np.sign(np.round(angles_under(volts, angle)[-1] - angle, 6)) == direction


def test_the_valves_top_speed():
    angles = angles_under(12.0, 0.14, 15)
    assert (angles[-1] - angles[-2]) / 0.005 == pytest.approx(21, abs=1)


@pytest.mark.parametrize(("name", "pole"), list(zip(QUBES, (12.16, 14.64, 15.61), strict=True)))
def test_each_qubes_unstable_pole(name, pole):
    slopes = jax.jacobian(QUBES[name].rate)(np.zeros(4), 0.0)
    assert np.linalg.eigvals(slopes).real.max() == pytest.approx(pole, abs=0.02)

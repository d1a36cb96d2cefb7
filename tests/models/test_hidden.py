from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from benchmarks import prediction, rigs
from loopfit import read_log
from loopfit.models.fit import fit_log

# Each plant's numerator and denominator in 1/z, and its dead time.
PLANTS = {
    "position alone": ([0, 0.02, 0.018], [1, -1.8, 0.84], 0),
    "dead time": ([0] * 13 + [0.1], [1, -0.9], 12),
    "hidden heat": ([0, 0, 0.004], np.poly([0.98, 0.8]), 1),
}


@pytest.mark.parametrize("name", PLANTS)
def test_the_step_response_is_found_through_noise(name):
    numerator, denominator, delay = PLANTS[name]
    rng = np.random.default_rng(0)
    u = np.repeat(rng.uniform(-1, 1, 300), rng.integers(1, 12, 300))
    y = lfilter(numerator, denominator, u)
    columns = {"y": y + 0.05 * y.std() * rng.normal(size=len(y)), "u": u}
    fit = fit_log(read_log(columns, state="y", action="u", reward="-y^2"), rng)
    assert fit.doubts == ()
    assert fit.delay == pytest.approx(delay, abs=1)

    model, coordinates = fit.dynamics.best, fit.coordinates
    state = model.lags.at_rest(coordinates, coordinates.encode(np.zeros((1, 1))), np.zeros(1))
    for exact in lfilter(numerator, denominator, np.full(100, 0.5))[1:]:
        state = model.advance(coordinates, state, np.full((1, 1), 0.5))
        assert coordinates.decode(state).item() == pytest.approx(exact, abs=0.02)


def test_a_lag_is_found_in_two_thirds_of_a_slow_log(data):
    # A model without the lag is 11 degrees off.
    assert prediction.compare("tclab_mimo_data.txt")[0].max() < 1.2


def test_the_real_qubes_unstable_pole_is_among_the_published_ones(data):
    log = read_log(data / "real/qube_balance.csv", state="theta,alpha", action="plant_input")
    fit = fit_log(log, np.random.default_rng(0))
    assert 9 < np.log(np.abs(np.linalg.eigvals(fit.slopes[0])).max()) / log.period < 17


def test_a_higher_order_does_not_stand_in_for_a_bend():
    rig = replace(rigs.HELD_OUT["double-well"], reward="-x**2", seen=1)
    fit = fit_log(rigs.record(rig, 103), np.random.default_rng(0))
    assert (fit.dynamics.family, fit.dynamics.best.lags.order) == ("nonlinear", 2)

import numpy as np
import pytest

from loopfit import InputError, read_log
from loopfit.envelope import Envelope
from tests.helpers import first_order

LOG = read_log(first_order(), state="x", action="u", track="x")


def test_the_defaults_are_the_logs():
    envelope = Envelope.of(LOG)
    assert envelope.limits.ravel().tolist() == [LOG.actions.min(), LOG.actions.max()]
    assert envelope.setpoints.ravel().tolist() == [LOG.states.min(), LOG.states.max()]
    assert (envelope.safe.tolist(), envelope.keeps) == ([0], False)


def test_one_default_follows_from_another_option():
    envelope = Envelope.of(LOG, limits={"U": (2, 12)}, keep={"x": (-np.inf, 1)})
    assert (envelope.safe.tolist(), envelope.rate.tolist()) == ([2], [10])
    assert envelope.setpoints.ravel().tolist() == [LOG.states.min(), 1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"limits": {"x": (0, 1)}}, "not an action"),
        ({"limits": {"u": (1, 0)}}, "the lower first"),
        ({"limits": {"u": (0, np.inf)}}, "finite ends"),
        ({"rate": {"u": 0}}, "above 0"),
        ({"rate": {"u": np.nan}}, "above 0"),
        ({"safe": {"u": 50}}, "outside the limits"),
        ({"keep": {"x": (50, 60)}}, "wholly outside the log"),
        ({"keep": {"u": (0, 1)}}, "not a state"),
        ({"keep": {"x": (0, 1)}, "setpoints": {"x": (0, 2)}}, "beyond its --keep"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(InputError, match=cause):
        Envelope.of(LOG, **options)

import json
from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.numpy

from loopfit import InputError, load
from tests.helpers import actions_for, random_controller, usual_readings

SAMPLES = Path(__file__).parent / "samples"


@pytest.mark.parametrize(("lags", "width", "track"), [(0, 0, ()), (2, 5, ("turn",))])
def test_saving_changes_nothing(tmp_path, lags, width, track):
    controller = random_controller(lags=lags, width=width, track=track)
    controller.save(tmp_path / "a")
    loaded, readings = load(tmp_path / "a"), usual_readings(controller, 20)
    np.testing.assert_array_equal(actions_for(loaded, readings), actions_for(controller, readings))
    assert (loaded.roles, loaded.period) == (controller.roles, 0.02)
    assert loaded.origin == {"method": "random"}


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*.loopfit")), ids=lambda path: path.stem)
def test_every_format_version_opens_whole(sample):
    saved, controller = json.loads(sample.with_suffix(".json").read_text()), load(sample)
    np.testing.assert_allclose(
        actions_for(controller, saved["readings"]), saved["actions"], atol=1e-12
    )
    assert list(controller.roles.state) == saved["state"]
    assert (controller.roles.reward, controller.period) == (saved["reward"], saved["period"])


def test_the_present_version_has_a_sample():
    from loopfit.controller.file import FORMAT_VERSION

    assert (SAMPLES / f"version-{FORMAT_VERSION}.loopfit").exists()


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.99])
def test_a_file_cut_short(tmp_path, share):
    path = tmp_path / "a"
    random_controller().save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match="cut short"):
        load(path)


@pytest.mark.parametrize(
    ("description", "tensors", "cause"),
    [
        ({"format_version": 999}, {}, "version 999.*Upgrade"),
        ({}, {"output.bias": np.zeros(3)}, "do not fit"),
        ({}, {"output.bias": np.full(2, np.nan)}, "impossible"),
        ({}, {"frame.safe": np.full(2, 50.0)}, "impossible"),
        ({"roles": None}, {}, "damaged"),
    ],
)
def test_altered_files(tmp_path, description, tensors, cause):
    path = tmp_path / "a"
    random_controller().save(path)
    with safetensors.safe_open(path, "numpy") as opened:
        metadata = {"loopfit": json.dumps(json.loads(opened.metadata()["loopfit"]) | description)}
    safetensors.numpy.save_file(
        safetensors.numpy.load_file(path) | tensors, tmp_path / "b", metadata
    )
    with pytest.raises(InputError, match=cause):
        load(tmp_path / "b")

import subprocess
from dataclasses import replace

import numpy as np
import onnx
import pytest

from loopfit import Controller, InputError, export
from loopfit.controller.pipeline import Layer, Parameters
from loopfit.roles import Roles
from tests.helpers import linear_law, random_controller, usual_readings
from tests.runtimes import STRICT, InC, InOnnx


def two_layers():
    controller, rng = random_controller(1, lags=1), np.random.default_rng(0)
    frame, weights = controller.parameters
    deeper = weights._replace(hidden=(*weights.hidden, Layer(rng.normal(size=(5, 5)), np.ones(5))))
    return replace(controller, parameters=Parameters(frame, deeper))


def discrete(scored):
    controller, rng = random_controller(6, lags=1), np.random.default_rng(0)
    frame, weights = controller.parameters
    choices = np.array([[2, -1], [2, 1], [4.1, -1], [4.1, 1], [12, -1], [12, 1]])
    frame = frame.with_choices(choices, np.array([True, scored]))
    if scored:
        output = Layer(rng.normal(size=(len(weights.output.weight), 6)), rng.normal(size=6))
        weights = weights._replace(output=output)
    return replace(controller, parameters=Parameters(frame, weights))


CONTROLLERS = {
    "scores": discrete(True),
    "one discrete action": discrete(False),
    "linear": linear_law([[2.0, -1.0]], ("a", "b"), limit=0.1),
    "no memory": random_controller(3, lags=0),
    "two layers": two_layers(),
    "tracking": random_controller(2, lags=3, track=("pressure", "turn")),
    "tracking, no history": random_controller(4, lags=0, width=0, track=("drift",)),
}


def trying_readings(controller):
    """Usual ones, zeros, ten times the range, and what a broken sensor gives."""
    readings = usual_readings(controller, 300)
    readings[100:105] = 0
    readings[150:160] += 10 * (readings[150:160] - readings[200:].mean(axis=0))
    readings[[0, 20, 21, 22], 0], readings[30, -1], readings[40, 1] = np.nan, np.inf, -3e38
    return readings.astype(np.float32)


@pytest.mark.parametrize("runtime", [InC, InOnnx])
@pytest.mark.parametrize("name", CONTROLLERS)
@pytest.mark.parametrize("take_over", [False, True])
def test_the_same_actions_and_statuses_as_python(tmp_path, runtime, name, take_over):
    controller = CONTROLLERS[name]
    frame = controller.parameters.frame
    last = 0.3 * frame.low + 0.7 * frame.high if take_over else None
    ours, theirs = controller.start(action=last), runtime(controller, tmp_path, last)
    last, statuses = frame.safe if last is None else last, set()
    for reading in trying_readings(controller)[take_over:]:
        action = theirs(reading)
        assert np.all(np.abs(action - ours(reading)) <= 1e-5 * (frame.high - frame.low))
        assert np.all((frame.low <= action) & (action <= frame.high))
        assert np.all(np.abs(action - last) <= frame.rate + 1e-6)
        assert theirs.status == ours.status
        last, statuses = action, statuses | {ours.status}
    assert statuses >= {0, 1}


def test_fast_maths_does_not_remove_the_guard(tmp_path):
    step = InC(CONTROLLERS["no memory"], tmp_path, flags=["-O3", "-ffast-math"])
    assert (step([np.nan, 0, -3]).tolist(), step.status) == ([2, 0], 1)


PROGRAM = r"""
#include <stdio.h>
#include "left.h"
#include "right.h"
int main() {
    const char *names[] = LEFT_OBSERVATION_NAMES;
    left_memory left; right_memory right;
    float observation[LEFT_OBSERVATIONS] = {1}, a[LEFT_ACTIONS], b[RIGHT_ACTIONS];
    left_reset(&left); right_reset(&right);
    int status = left_step(&left, observation, a) + right_step(&right, observation, b);
    printf("%d %g %g %g %s", status, double(a[0]), double(b[0]), double(LEFT_PERIOD), names[0]);
}
"""


@pytest.mark.parametrize("language", ["c", "c++"])
def test_two_link_into_one_c_plus_plus_program_and_names_stay_text(here, language):
    name = 'θ */ "\\\n#error ??/'
    export(
        Controller(linear_law(2.0).parameters, Roles((name,), ("u",)), 0.25),
        "c",
        ".",
        prefix="left",
    )
    export(linear_law(-3.0), "c", ".", prefix="right_")
    (here / "main.cpp").write_text(PROGRAM)
    subprocess.run(["gcc", *STRICT, "-x", language, "-c", "left.c", "right.c"], check=True)
    subprocess.run(["g++", *STRICT, "main.cpp", "left.o", "right.o"], check=True)
    assert subprocess.check_output("./a.out").decode() == f"0 -2 3 0.25 {name}"


def test_the_onnx_model_is_valid_single_precision_and_names_its_columns(here):
    export(CONTROLLERS["tracking"], "onnx", "a.onnx")
    model = onnx.shape_inference.infer_shapes(onnx.load("a.onnx"))
    onnx.checker.check_model(model, full_check=True)
    assert onnx.TensorProto.DOUBLE not in {
        v.type.tensor_type.elem_type for v in model.graph.value_info
    }
    facts = {each.key: each.value for each in model.metadata_props}
    assert facts["observation"].endswith('"target_pressure", "target_turn"]')


def test_only_an_earlier_export_is_overwritten(here):
    for gain in (1.0, 2.0):
        export(linear_law(gain), "c", "out")
    (here / "out/controller.c").write_text("int mine;")
    before = (here / "out/controller.h").read_text()
    with pytest.raises(InputError, match="would be lost"):
        export(random_controller(), "c", "out")
    assert (here / "out/controller.h").read_text() == before


@pytest.mark.parametrize(
    ("to", "out", "prefix", "cause"),
    [
        ("rust", "out", None, "c, onnx"),
        ("c", "out", "../up", "--prefix"),
        ("c", "out", "math", "--prefix"),
        ("c", "a", None, "Cannot make the folder"),
        ("onnx", "out", "left", "Leave it out"),
        ("onnx", "a", None, "is an input"),
    ],
)
def test_refusals(here, to, out, prefix, cause):
    linear_law(1.0).save("a")
    with pytest.raises(InputError, match=cause):
        export("a", to, out, prefix=prefix)
    assert [path.name for path in here.iterdir()] == ["a"]

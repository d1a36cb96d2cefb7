import numpy as np
import pytest

from loopfit import read_log, record
from tests.helpers import linear_law


@pytest.mark.parametrize(
    ("plant", "steps"), [("pendulum", 450), ("cartpole", 20_000), ("CartPole-v1", 77)]
)
def test_exactly_the_steps_asked_for_come_back_as_a_log(tmp_path, plant, steps):
    made = record(plant, steps)
    made.save(tmp_path / "a.csv")
    log = read_log(tmp_path / "a.csv", state=made.state, action=made.action, reward="reward")
    assert (len(log), len(log.lengths)) == (steps, made.as_dict()["episodes"])
    assert log.terminated.any() == (plant != "pendulum")
    assert np.all(log.linked | log.first)


def test_a_controllers_actions_are_recorded():
    controller = linear_law([[1.0, 2.0]], ("x1", "x2"), ("u1",))
    columns = record("linear-quadratic", 150, controller).columns
    np.testing.assert_allclose(columns["u1"], -columns["x1"] - 2 * columns["x2"], atol=1e-12)


def test_discrete_actions_are_equally_likely():
    pushes = record("mountain-car-discrete", 3000).columns["push"]
    assert np.unique(pushes, return_counts=True)[1] == pytest.approx([1000] * 3, rel=0.1)


def test_the_seed_decides():
    a, b, c = (record("Pendulum-v1", 5, seed=seed).columns["c1"].tolist() for seed in (1, 1, 2))
    assert a == b != c


def test_ctrl_c_keeps_the_rows_so_far():
    def progress(stage, done):
        if done >= 0.25:
            raise KeyboardInterrupt

    made = record("pendulum", 1000, progress=progress)
    assert made.as_dict()["transitions"] == 250
    assert "Ctrl-C" in made.warnings[0]

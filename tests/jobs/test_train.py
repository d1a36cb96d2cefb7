import gymnasium
import numpy as np
import pytest

import loopfit
from loopfit import InputError, train


class Line(gymnasium.Env):
    """Walk to 1000, by actions numbered from -1."""

    observation_space = gymnasium.spaces.Box(900, 1100, (1,), float)
    action_space = gymnasium.spaces.Discrete(3, start=-1)
    steps = 0

    def reset(self, seed=None, options=None):
        self.place = np.random.default_rng(seed).uniform(990, 1010, 1)
        return self.place, {}

    def step(self, action):
        self.steps, self.place = self.steps + 1, np.clip(self.place + action, 980, 1020)
        return self.place, -abs(self.place[0] - 1000), False, False, {}


def test_on_an_environment_every_step_is_counted():
    env = Line()
    result = train(env, 4000, horizon=30)
    assert 3600 < result.steps == env.steps <= 4000
    assert [result.controller.start()([x])[0] for x in (992, 1008)] == [1, -1]
    assert result.estimate.value > -60


def test_qrc_climbs_gymnasiums_hill_too():
    controller = train("mountain-car-discrete", 60_000, horizon=1000).controller
    truth = loopfit.evaluate(controller, plant="MountainCar-v0", episodes=20, horizon=1000)
    assert truth.estimate.value > -230


def test_ctrl_c_keeps_the_latest():
    def progress(stage, done):
        raise KeyboardInterrupt

    result = train(Line(), 4000, progress=progress)
    assert (result.steps, result.estimate) == (660, None)


@pytest.mark.parametrize(
    ("plant", "options", "cause"),
    [
        ("pendulum", {}, "discrete action"),
        ("CartPole-v1", {"steps": 5}, "--steps"),
        ("CartPole-v1", {"method": "dqn"}, "qrc"),
        ("CartPole-v1", {"mellowmax": 0}, "--mellowmax"),
    ],
)
def test_refusals(plant, options, cause):
    with pytest.raises(InputError, match=cause):
        train(plant, **{"steps": 1000} | options)

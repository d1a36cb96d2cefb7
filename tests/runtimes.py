"""Exported controllers, compiled and wrapped to look like `controller.start()`."""

import ctypes
import subprocess

import numpy as np
import onnxruntime

import loopfit
from loopfit.plants.episodes import PlantEpisodes

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-Wdouble-promotion", "-Wshadow"]


class InC:
    def __init__(self, controller, folder, action=None, flags=("-O2",)):
        _, source = loopfit.export(controller, "c", folder).paths
        library = folder / "controller.so"
        command = ["gcc", "-std=c99", *STRICT, *flags, "-fPIC", "-c", source]
        subprocess.run([*command, "-o", folder / "controller.o"], check=True)
        subprocess.run(
            ["gcc", "-shared", folder / "controller.o", "-lm", "-o", library], check=True
        )
        self.code, self.actions = ctypes.CDLL(str(library)), len(controller.roles.action)
        self.memory = ctypes.create_string_buffer(b"\xff" * 100_000)
        if action is None:
            self.code.controller_reset(self.memory)
        else:
            self.code.controller_take_over(self.memory, np.array(action, np.float32).ctypes)

    def __call__(self, observation):
        given, action = np.array(observation, np.float32), np.zeros(self.actions, np.float32)
        self.status = self.code.controller_step(self.memory, given.ctypes, action.ctypes)
        return action.astype(float)


class InOnnx:
    def __init__(self, controller, folder, action=None):
        (path,) = loopfit.export(controller, "onnx", folder / "controller.onnx").paths
        self.session = onnxruntime.InferenceSession(path)
        self.memory = np.zeros(self.session.get_inputs()[1].shape, np.float32)
        if action is not None:
            self.memory[: 1 + len(action)] = [1, *action]

    def __call__(self, observation):
        inputs = {"observation": np.array(observation, np.float32), "memory": self.memory}
        action, self.status, self.memory = self.session.run(None, inputs)
        return action.astype(float)


def closed_loop_gap(controller, exported, plant, steps):
    """The most that Python differs, as a share of the range, while `exported` runs the plant."""
    episodes, ours, gaps = PlantEpisodes(plant), controller.start(), []
    (reading,) = episodes.reset(np.array([0]))
    for _ in range(steps):
        action = exported(reading)
        gaps.append(np.abs(action - ours(reading)))
        (reading,) = episodes.step(action[None])[0]
    frame = controller.parameters.frame
    return np.max(gaps / (frame.high - frame.low))

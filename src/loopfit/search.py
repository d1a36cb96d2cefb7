"""Direct search as ask and tell, for a loop of your own: a real machine may do the scoring."""

from dataclasses import replace

import numpy as np

from loopfit.controller import Controller
from loopfit.controller.gains import pid_gains
from loopfit.methods.search.cem import CEM
from loopfit.methods.search.cma import CMAES
from loopfit.methods.search.forms import Form, Weighted
from loopfit.methods.search.pid import Pid
from loopfit.methods.search.restarts import RestartingCMAES
from loopfit.methods.search.slopes import ARS, FiniteDifferences, OpenAIES

__all__ = ["ARS", "CEM", "CMAES", "FiniteDifferences", "OpenAIES", "RestartingCMAES", "Tunable"]


class Tunable:
    """A controller as a vector: a PID by its gains, so that it stays one, any other by weights."""

    def __init__(self, controller: Controller) -> None:
        self._controller, parameters = controller, controller.parameters
        self._form: Form = Pid.at(parameters) if pid_gains(parameters) else Weighted(parameters)
        self.vector = self._form.first

    def controller(self, vector: np.ndarray) -> Controller:
        stale = ("estimate", "flaws")  # those were of other weights
        origin = {k: v for k, v in self._controller.origin.items() if k not in stale}
        parameters = self._form(np.asarray(vector, float))
        return replace(self._controller, parameters=parameters, origin=origin)

"""A plant as training uses it: whole episodes, with every step counted."""

from loopfit.methods.simulator.metered import Simulator
from loopfit.methods.simulator.played import Played, Rows

__all__ = ["Played", "Rows", "Simulator"]

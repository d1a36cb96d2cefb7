"""A controller: what every method returns. It runs, saves and loads with NumPy alone."""

from loopfit.controller.controller import Controller, load

__all__ = ["Controller", "load"]

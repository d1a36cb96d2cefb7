"""One command over a grid of options and seeds."""

from loopfit.jobs.sweep.job import Swept, sweep

__all__ = ["Swept", "sweep"]

"""From demonstrations, an expert or recorded motion to a controller."""

from loopfit.jobs.imitate.job import imitate
from loopfit.jobs.imitate.result import Imitated

__all__ = ["Imitated", "imitate"]

"""From a log to a controller: fit models, run a few candidates, and let a judge pick."""

from loopfit.jobs.learn.job import Learned, learn

__all__ = ["Learned", "learn"]

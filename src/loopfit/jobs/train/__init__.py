"""From a simulator to a controller."""

from loopfit.jobs.train.job import Trained, train

__all__ = ["Trained", "train"]

"""`evaluate`: a controller's return, measured on a plant or estimated from a log."""

from loopfit.jobs.evaluate.job import evaluate
from loopfit.jobs.evaluate.on_plant import PlantOutcome

__all__ = ["PlantOutcome", "evaluate"]

"""`demo`: the whole job on a built-in plant, with the estimate checked against the truth."""

from loopfit.io.read import read_log
from loopfit.jobs.evaluate import PlantOutcome, evaluate
from loopfit.jobs.learn import Learned, learn
from loopfit.jobs.outcome import LogOutcome
from loopfit.jobs.record import record
from loopfit.progress import Progress, silent

PLANT = "cartpole"
STEPS = 500


def demo(seed: int = 0, progress: Progress = silent) -> tuple[Learned, LogOutcome | PlantOutcome]:
    """Learn to balance a pole from ten seconds of random voltages, then try it on the plant."""
    recording = record(PLANT, STEPS, seed=seed)
    log = read_log(
        recording.columns,
        state=recording.state,
        action=recording.action,
        reward="reward",
        fail="terminated",
    )
    learned = learn(log, seed=seed, progress=progress)
    return learned, evaluate(learned.controller, plant=PLANT, seed=seed, progress=progress)

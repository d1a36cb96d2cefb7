"""`train`: a controller from a simulator with discrete actions."""

import math
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from loopfit.controller import Controller
from loopfit.controller.pipeline import Frame
from loopfit.envelope import MOST_CHOICES
from loopfit.errors import InputError, blamed
from loopfit.io.plants import open_plant
from loopfit.jobs.drive import Step, drive
from loopfit.methods.value.control import Learner, greedy
from loopfit.methods.value.online import Setting, explore
from loopfit.methods.value.rules import CONTROL, named
from loopfit.models.coordinates import spread
from loopfit.plants.episodes import Episodes
from loopfit.progress import Progress, silent
from loopfit.roles import Roles, split_names
from loopfit.seed import seeded
from loopfit.task import Estimate, check_horizon, sample_mean

LEAST_STEPS, MOST_STEPS = 100, 10**9
# The shares of the steps that find the readings' units, pick among late controllers, and measure.
PROBE, PICK, MEASURE = 0.04, 0.1, 0.06
MOST_PROBED, MOST_CHECKED = 2_000, 20  # steps; episodes
FINALISTS, RECENT = 4, 3
DISCOUNT = 0.99
REWARD_SIZE = 10  # rewards are divided by this many times their usual size, so values stay near 10


@dataclass(frozen=True)
class Trained:
    controller: Controller
    estimate: Estimate | None  # on fresh episodes; None if no whole one fitted in the steps
    steps: int  # all that the plant made
    learning_steps: int  # those that were followed by an update
    returns: list[float]  # of each training episode, with exploration
    warnings: list[str]

    def as_dict(self) -> dict[str, Any]:
        return {
            "steps": self.steps,
            "method": self.controller.origin["method"],
            "estimate": self.estimate and self.estimate.as_dict(),
            "returns": self.returns,
            "warnings": self.warnings,
        }


def train(
    plant: Any,
    steps: int,
    *,
    method: str = "auto",
    mellowmax: float | None = None,
    horizon: float | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Trained:
    """The arguments are the command line's options of the same names. Ctrl-C keeps the latest."""
    method = "qrc" if method == "auto" else method
    learner, rng = Learner(named(method, CONTROL), mellowmax), seeded(seed)
    if not LEAST_STEPS <= steps <= MOST_STEPS:
        raise InputError(f"--steps must be from {LEAST_STEPS} to {MOST_STEPS:,}, not {steps}.")
    if mellowmax is not None and not 0 < mellowmax < math.inf:
        raise InputError(f"--mellowmax must be above 0, not {mellowmax}.")
    check_horizon(1 if horizon is None else horizon, 1)
    limit = None if horizon is None else int(horizon)
    episodes = open_plant(plant, limit)
    spec = episodes.spec
    if not spec.discrete or len(spec.action) != 1 or spec.high[0] - spec.low[0] >= MOST_CHOICES:
        raise InputError(
            f"`train` needs a plant with one discrete action of up to {MOST_CHOICES} values. For "
            "any other, `record` a log and `learn` from that."
        )
    runner = _Runner(episodes, limit or spec.horizon, rng)
    setting = runner.probe(int(np.clip(PROBE * steps, 20, MOST_PROBED)))
    roles = Roles(split_names(spec.state), split_names(spec.action))
    most = MOST_CHECKED * runner.horizon
    picking, measuring = (min(int(share * steps), most) for share in (PICK, MEASURE))
    picking *= picking >= 2 * runner.horizon
    probed = runner.steps
    learning = steps - probed - picking - measuring

    returns: list[float] = []
    total, warnings = 0.0, []
    snapshots: deque[tuple[float, Controller]] = deque(maxlen=200)
    try:
        with blamed("The plant"):
            for critic, rewards, last in explore(learner, episodes, setting, learning, rng):
                if not np.isfinite(rewards.sum() + np.sum(critic.head)):
                    raise InputError("The plant's readings or rewards blew up. End such episodes.")
                *whole, total = np.add.reduceat(
                    np.r_[total, rewards, 0], np.r_[0, np.flatnonzero(last) + 2]
                )
                returns += map(float, whole)
                runner.steps += len(rewards)
                controller = Controller(
                    greedy(setting.frame, critic), roles, spec.period, {"method": method}
                )
                snapshots.append((float(np.mean(returns[-RECENT:] or -np.inf)), controller))
                progress("Training", runner.steps / (steps - picking - measuring))
    except KeyboardInterrupt:
        if not snapshots:
            raise
        return Trained(
            controller,
            None,
            runner.steps,
            runner.steps - probed,
            returns,
            ["Stopped early by Ctrl-C."],
        )

    # Learning may fall back, so the last controller is not always the best.
    finalists = [controller, *(each for _, each in sorted(snapshots, key=lambda s: -s[0]))]
    until, share = runner.steps + picking, max(picking // FINALISTS, runner.horizon)
    tried = [
        (runner.returns(c, min(share, until - runner.steps)), c) for c in finalists[:FINALISTS]
    ]
    _, controller = max(tried, key=lambda each: np.mean(each[0] or -np.inf))
    measured = runner.returns(controller, min(steps - runner.steps, most))
    estimate = sample_mean(np.array(measured)) if measured else None
    if len(measured) < 5:
        warnings.append("Few steps were left to measure the result. Run `evaluate --plant`.")
    return Trained(controller, estimate, runner.steps, learning, returns, warnings)


class _Runner:
    """Runs episodes one at a time, and counts every step."""

    def __init__(self, episodes: Episodes, horizon: int, rng: np.random.Generator) -> None:
        self.episodes, self.horizon, self.rng, self.steps = episodes, horizon, rng, 0

    def probe(self, steps: int) -> Setting:
        """Units from random choices, each held a while so that the plant really moves."""
        spec = self.episodes.spec
        choices = np.arange(spec.low[0], spec.high[0] + 1)[:, None]
        held = iter(np.repeat(self.rng.choice(choices, steps), self.rng.integers(1, 30, steps), 0))
        rows: list[Step] = []
        while len(rows) < steps:
            rows += self._episode(lambda _: next(held)[None], steps - len(rows))
        readings = np.concatenate([row.next_states for row in rows])
        frame = Frame.plain(
            np.float32(readings.mean(axis=0)), spread(readings), choices[0], choices[-1]
        )
        size = REWARD_SIZE * (np.mean([abs(row.rewards) for row in rows]) or 1.0)
        return Setting(frame.with_choices(choices, np.ones(1, bool)), DISCOUNT, size, self.horizon)

    def returns(self, controller: Controller, steps: int) -> list[float]:
        """Of as many episodes as are sure to fit, so that short ones are not favoured."""
        found: list[float] = []
        until = self.steps + steps
        while until - self.steps >= self.horizon and len(found) < MOST_CHECKED:
            rows = self._episode(controller.start(1), self.horizon)
            found.append(float(sum(row.rewards[0] for row in rows)))
        return found

    def _episode(self, policy: Any, most: int) -> list[Step]:
        seeds = self.rng.integers(2**31, size=1)
        rows = list(drive(self.episodes, policy, seeds, min(most, self.horizon)))
        self.steps += len(rows)
        return rows

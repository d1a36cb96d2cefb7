"""DAgger and AggreVaTe on a plant: how the steps and queries are spent."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from loopfit.controller.pipeline import Parameters
from loopfit.jobs.course.stage import seeds
from loopfit.jobs.imitate.clone import Clone, covering
from loopfit.jobs.imitate.lessons import REPLAYED, Lessons
from loopfit.methods.imitation import stability, unsure
from loopfit.methods.imitation.aggregation import STRENGTHS, Aggregate
from loopfit.methods.imitation.cloning import Labelled, predicted, refit
from loopfit.methods.imitation.stability import Stability
from loopfit.methods.simulator import Played, Rows
from loopfit.progress import Progress

STABILISERS = ("episode", "step", "regulariser", "none")
ROUNDS, MOST_EPISODES = 10, 16  # in a round
# Theta takes this many episodes, or else this share of the steps and of the queries.
THETA_EPISODES, THETA_SHARE = 40, 0.25
LEAST_LABELS = 10  # for each weight that theta is measured along
# Where the clone's squared error is below this share of the variance, theta is small too.
CLOSE = 0.01
SAFE_THETA = 0.9
UPDATES, LAST_UPDATES = 1_500, 4_000


class Lesson(NamedTuple):
    """One round."""

    mean_return: float | None  # of the policy that ran
    change: float  # of the policy, as a share of the spread of the expert's action
    strength: float
    queries: int  # so far


@dataclass
class Aggregation:
    lessons: Lessons
    clone: Clone
    method: str
    stabiliser: str
    strength: float | None  # None leaves it to the guard
    queries: int  # the most, in all
    rng: np.random.Generator
    progress: Progress
    history: list[Lesson] = field(default_factory=list)
    before: Stability | None = None
    after: Stability | None = None
    basis: str = ""  # what theta was measured on, or why it was not

    def __post_init__(self) -> None:
        first, fitted, held, _ = self.clone
        shown = Labelled.joined([fitted, held])
        if not first.weights.hidden:
            first, fitted, held = self.clone.whole(self.rng), shown, shown
        self.policies = [first]
        self._data = Aggregate(first, fitted, held, self.stabiliser == "regulariser")
        self._shown, self._spread = shown, shown.levels.std(axis=0) + 1e-9
        self._mixing = self.strength or 0.0
        misses = (
            predicted(self.clone.parameters, self.clone.held.signals) - self.clone.held.levels
        ) / self._spread
        self._close = np.mean(misses**2) < CLOSE
        self._seen: list[np.ndarray] = []

    @property
    def _left(self) -> int:
        return self.queries - self.lessons.expert.queries

    def run(self) -> None:
        """It spends what the simulator has left. `policies` is whole at any moment."""
        simulator = self.lessons.simulator
        response = self._respond(0.0)
        self.before = response.stability() if response else None
        if self.stabiliser == "step":
            radius = self.before.theta if self.before else 2.0
            usual = float(np.clip(1 - SAFE_THETA / max(radius, 1e-9), 0.3, 0.9))
            self._mixing = usual if self.strength is None else self.strength
            mixed = self._respond(self._mixing)
            self.after = mixed.stability() if mixed else None
        for left in range(ROUNDS, 0, -1):
            self.progress("Asking the expert", 1 - left / ROUNDS)
            steps = max(simulator.left // left, min(simulator.horizon, simulator.left))
            queries = self._left * steps // max(simulator.left, 1)
            gather = self._appraised if self.method == "aggrevate" else self._labelled
            data, mean = gather(steps, queries) if queries > 0 else (None, None)
            if data is not None and data.weights.sum() > 0:
                self._data.rounds.append(data)
                self._refit(mean, LAST_UPDATES if left == 1 or not simulator.left else UPDATES)
        if response and self.history and self.stabiliser in ("episode", "regulariser"):
            strength = self.history[-1].strength
            self.after = response.stability(lambda data: self._data.mixed(strength, [data]))

    def covering(self, policy: Parameters) -> Parameters:
        """It knows the readings of the last rounds too."""
        if not self._seen:
            return policy
        more, known = (
            covering(policy.frame, np.concatenate(self._seen[-3:])).known,
            policy.frame.known,
        )
        wider = np.stack([np.minimum(known[0], more[0]), np.maximum(known[1], more[1])])
        return policy._replace(frame=policy.frame._replace(known=wider))

    def _refit(self, mean: float | None, updates: int) -> None:
        def fit(last: Parameters, data: Labelled) -> Parameters:
            return last._replace(weights=refit(last, data, updates, self.rng))

        last = self.policies[-1]
        if self.stabiliser in ("step", "none"):
            policy, strength = fit(last, self._data.mixed(0.0)), self._mixing
        elif self.strength is not None:
            policy, strength = fit(last, self._data.mixed(self.strength)), self.strength
        else:
            # A network takes long to fit, so its search begins just below the last strength.
            before = self.history[-1].strength if self.history and last.weights.hidden else 0.0
            least = STRENGTHS[max(STRENGTHS.index(before) - 1, 0)]
            policy, strength = self._data.guarded_fit(last, fit, least)
        moves = predicted(policy, self._shown.signals) - predicted(last, self._shown.signals)
        change = float(np.sqrt(np.mean((moves / self._spread) ** 2)))
        self.history.append(Lesson(mean, change, strength, self.lessons.expert.queries))
        self.policies.append(policy)

    def _labelled(self, steps: int, queries: int) -> tuple[Labelled | None, float | None]:
        """DAgger's round."""
        lessons, policy, horizon = self.lessons, self.policies[-1], self.lessons.simulator.horizon
        every = lessons.expert.remembers or self.stabiliser == "step"
        steps = min(steps, queries) if every else steps
        drawn, length = (
            seeds(int(np.clip(steps // horizon, 1, MOST_EPISODES)), self.rng),
            min(horizon, steps),
        )
        if every:
            played, data = self._all_labelled(policy, drawn, length, self._mixing, self.rng)
        else:
            rows = (played := lessons.run(policy, drawn, length)).rows
            known = Labelled.joined([self._shown, *self._data.rounds])
            signals = lessons.seen(rows).signals(policy.frame)
            chosen, chances = unsure.choose(policy, known, signals, queries, self.rng)
            data = lessons.labelled(policy.frame, rows, chosen, lessons.ask(rows, chosen))
            # A law that cannot fit everything must weigh states as they occur. A network can.
            data = data if policy.weights.hidden else data._replace(weights=1 / chances)
        self._seen.append(lessons.seen(played.rows).observations)
        return data, float(played.returns.mean()) if length == horizon else None

    def _all_labelled(
        self,
        policy: Parameters,
        drawn: np.ndarray,
        length: int,
        mixing: float,
        rng: np.random.Generator,
    ) -> tuple[Played, Labelled]:
        mixing *= self.stabiliser == "step"
        runs = [
            self.lessons.run_mixed(policy, seed[None], rng.random(length) < mixing)
            for seed in drawn
        ]
        played, answers = Played.joined([r[0] for r in runs]), np.concatenate([r[1] for r in runs])
        return played, self.lessons.labelled(policy.frame, played.rows, slice(None), answers)

    def _appraised(self, steps: int, queries: int) -> tuple[Labelled | None, float | None]:
        """AggreVaTe's round."""
        lessons, policy, simulator = self.lessons, self.policies[-1], self.lessons.simulator
        until, asked = simulator.steps + steps, lessons.expert.queries + queries
        rows = (
            played := lessons.run(policy, seeds(1, self.rng), min(steps, simulator.horizon))
        ).rows
        self._seen.append(lessons.seen(rows).observations)
        found, (most_steps, most_queries) = [], lessons.appraisal_cost(policy.frame)
        while (
            simulator.steps + most_steps <= until and lessons.expert.queries + most_queries <= asked
        ):
            age, reach = int(self.rng.integers(rows.size)), np.minimum(self._spread / 2, 0.5)
            found.append(lessons.appraise(policy, seeds(1, self.rng), age, reach))
        parts = [each for each in found if each is not None]
        return Labelled.joined(parts) if parts else None, float(played.returns[0])

    def _respond(self, mixing: float) -> stability.Response | None:
        lessons, clone, simulator = self.lessons, self.policies[0], self.lessons.simulator
        sets, every = sum(stability.directions(clone)) + 1, lessons.expert.remembers or mixing > 0
        share = THETA_SHARE / (1 + (self.stabiliser == "step"))
        steps, queries = int(share * simulator.limit) // sets, int(share * self.queries) // sets
        steps = min(steps, (simulator.left - 2 * REPLAYED) // sets, queries if every else steps)
        least = LEAST_LABELS * (clone.frame.feature_count + 1)
        queries = min(
            queries, (self._left - 2 * REPLAYED) // sets, least if self._close else queries
        )
        if clone.frame.choices.size:
            return self._unmeasured("a discrete action has no slope")
        if min(steps, queries) < least:
            return self._unmeasured("the budget is too small")
        if not lessons.repeats(clone, seeds(1, self.rng)):
            return self._unmeasured("the plant or the expert does not repeat itself from a seed")
        length = min(steps, simulator.horizon)
        drawn = seeds(min(THETA_EPISODES // sets, steps // length), self.rng)
        seed, asked = self.rng.integers(2**31), np.zeros(len(drawn) * length, bool)
        asked[self.rng.permutation(len(asked))[:queries]] = True

        def run(policy: Parameters) -> Labelled:
            self.progress("Measuring stability", 1 - self._left / self.queries)
            if every:
                return self._all_labelled(
                    policy, drawn, length, mixing, np.random.default_rng(seed)
                )[1]
            rows: Rows = lessons.run(policy, drawn, length).rows
            # The same moments of each set, so that their differences are the nudge's alone.
            chosen = np.flatnonzero(
                asked[rows.episode * length + rows.ages] | (rows.size <= queries)
            )
            chosen = chosen if len(chosen) else np.zeros(1, int)
            return lessons.labelled(policy.frame, rows, chosen, lessons.ask(rows, chosen))

        response = stability.respond(clone, float(self._spread.mean()), run, self.rng)
        if self.method == "dagger" and not mixing:
            self._data.rounds.append(response.runs[0])
        if all(np.array_equal(each.signals, response.runs[0].signals) for each in response.runs):
            return self._unmeasured("small changes of the clone do not move the plant")
        self.basis = (
            f"{sets * len(drawn)} episodes and {sum(len(r.weights) for r in response.runs)} queries"
        )
        return response

    def _unmeasured(self, reason: str) -> Any:
        self.basis = self.basis if self.before else reason

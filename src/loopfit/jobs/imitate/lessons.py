"""Runs of the learner or the expert on a plant, and the expert's labels for them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from loopfit.controller import pipeline
from loopfit.controller.pipeline import Frame, Parameters
from loopfit.drive import Policy
from loopfit.errors import InputError
from loopfit.io.expert import Expert
from loopfit.methods.imitation import cost_to_go
from loopfit.methods.imitation.cloning import Labelled
from loopfit.methods.simulator import Played, Rows, Simulator
from loopfit.methods.simulator.stepped import play_policy, stepping
from loopfit.plants.episodes import PlantEpisodes
from loopfit.plants.wiring import Wiring

CHECKED, REPLAYED = 15, 4  # rows of a log; steps
LEAST_ROLLOUT = 20  # steps of the expert after an action that is tried, or half an episode


@dataclass(frozen=True)
class Lessons:
    """The simulator is in the plant's own columns, which the expert sees."""

    simulator: Simulator
    expert: Expert
    wiring: Wiring  # to the learner's columns

    def demonstrate(self, seed: np.ndarray, steps: int) -> Played:
        """One episode: the expert must not be asked about one that has ended."""
        ask = self.expert.episode()
        return self.simulator.play_policy(lambda _: lambda seen: ask(seen[0])[None], seed, steps)

    def run(self, policy: Parameters, seeds: np.ndarray, steps: int) -> Played:
        return self.simulator.play_policy(
            lambda at: self._learner(policy, len(seeds[at])), seeds, steps
        )

    def run_mixed(
        self, policy: Parameters, seed: np.ndarray, turns: np.ndarray
    ) -> tuple[Played, np.ndarray]:
        """One episode, in which the expert acts where `turns` says. Also its every answer."""
        ask, learner = self.expert.episode(), self._learner(policy, 1)
        answers: list[np.ndarray] = []

        def act(readings: np.ndarray) -> np.ndarray:
            answers.append(ask(readings[0]))
            own = learner(readings)
            return answers[-1][None] if turns[len(answers) - 1] else own

        return self.simulator.play_policy(lambda _: act, seed, len(turns)), np.array(answers)

    def seen(self, rows: Rows) -> Rows:
        """In the learner's columns."""
        before, after = map(self.wiring.observation, (rows.observations, rows.next_observations))
        actions = self.wiring.unwired(rows.actions)
        return rows._replace(observations=before, actions=actions, next_observations=after)

    def ask(self, rows: Rows, chosen: np.ndarray) -> np.ndarray:
        """The expert's actions. One that remembers must be asked about every row."""
        answers, ask = [], self.expert.episode()
        for row in chosen:
            ask = self.expert.episode() if rows.ages[row] == 0 else ask
            answers.append(ask(rows.observations[row]))
        return np.array(answers)

    def agrees(self, shown: Rows, rng: np.random.Generator) -> bool:
        """Whether a log's actions are the expert's, as far as a few questions can tell."""
        if sorted(self.wiring.reads) != [*range(len(self.simulator.spec.state))]:
            return True  # it lacks readings that the expert needs
        count = min(CHECKED, shown.size)
        chosen = np.arange(count) if self.expert.remembers else rng.choice(shown.size, count, False)
        whole = shown._replace(observations=shown.observations[:, np.argsort(self.wiring.reads)])
        spec = self.simulator.spec
        answers = self.wiring.unwired(np.clip(self.ask(whole, chosen), spec.low, spec.high))
        return bool(
            np.all(
                np.median(np.abs(answers - shown.actions[chosen]), axis=0)
                <= shown.actions.std(axis=0) / 4
            )
        )

    def repeats(self, policy: Parameters, seed: np.ndarray) -> bool:
        """Whether a seed gives the same readings twice, and those the same answers."""
        steps = min(REPLAYED, self.simulator.horizon)
        runs = [self.run_mixed(policy, seed, np.zeros(steps, bool)) for _ in range(2)]
        first, second = (np.append(played.observations, answers) for played, answers in runs)
        return first.shape == second.shape and np.allclose(first, second, rtol=1e-4)

    def labelled(self, frame: Frame, rows: Rows, chosen: Any, answers: np.ndarray) -> Labelled:
        signals = self.seen(rows).signals(frame)[chosen]
        return Labelled(signals, self._levels(frame, answers), np.ones(len(answers)))

    def appraisal_cost(self, frame: Frame) -> tuple[int, int]:
        """The most steps and queries that `appraise` takes."""
        count, horizon = cost_to_go.option_count(frame), self.simulator.horizon
        replay = horizon if self.simulator.plant is None else 0
        heard = horizon * self.expert.remembers
        steps = horizon + count * min(replay + self._rollout(), horizon)
        return steps, 1 + heard + count * min(heard + self._rollout() + 1, horizon + 1)

    def appraise(
        self, policy: Parameters, seed: np.ndarray, age: int, reach: np.ndarray
    ) -> Labelled | None:
        """AggreVaTe's label for the state that the policy reaches after `age` steps, if it does."""
        frame, episodes = policy.frame, self.simulator.episodes
        learner, snapshot = self._learner(policy, 1), None

        def watched(readings: np.ndarray) -> np.ndarray:
            nonlocal snapshot
            snapshot = episodes.snapshot() if isinstance(episodes, PlantEpisodes) else None
            return learner(readings)

        rows = self.simulator.play_policy(lambda _: watched, seed, age + 1).rows
        if rows.size <= age:
            return None
        advised = self.ask(rows, np.arange(0 if self.expert.remembers else age, age + 1))[-1:]
        tried = cost_to_go.options(frame, self._levels(frame, advised)[0], reach)
        actions = self.wiring.action(pipeline.actions_at(frame, tried))
        returns = [self._after(rows, seed, snapshot, action) for action in actions]
        level, weight = cost_to_go.label(frame, tried, np.array(returns))
        return Labelled(self.seen(rows).signals(frame)[-1:], level[None], np.array([weight]))

    def _after(self, rows: Rows, seed: np.ndarray, snapshot: Any, action: np.ndarray) -> float:
        """The return of `action` in the last row's state, and of the expert from then on.

        A plant that cannot restart from that state is taken there again by its seed and actions.
        """
        simulator, ask, age = self.simulator, self.expert.episode(), rows.size - 1
        planned = np.r_[rows.actions[:age], [action]]
        first = now = 0 if snapshot is None else age
        if self.expert.remembers:
            for reading in rows.observations[:first]:
                ask(reading)

        def act(readings: np.ndarray) -> np.ndarray:
            nonlocal now
            t, now = now, now + 1
            if t == age and not np.allclose(readings[0], rows.observations[age], rtol=1e-4):
                raise InputError(
                    "AggreVaTe must reach one state several times, but the same seed and actions "
                    "gave another. Let the plant draw from its seed, or use --method dagger."
                )
            advice = ask(readings[0]) if t > age or self.expert.remembers else action
            return (planned[t] if t <= age else advice)[None]

        episodes: Any = simulator.episodes
        episodes = episodes if snapshot is None else episodes.resumed(snapshot)
        steps = min(age + self._rollout(), simulator.horizon) - first
        played = play_policy(episodes, lambda _: act, seed, steps, simulator.count)
        onward = self.expert.knows_value and not played.terminated[0] and now < simulator.horizon
        value = ask.value(played.observations[0, -1]) if onward else 0.0
        return float(played.rewards[0, age - first :].sum()) + value

    def _rollout(self) -> int:
        if self.expert.knows_value:
            return 1
        return max(LEAST_ROLLOUT, self.simulator.horizon // 2)

    def _levels(self, frame: Frame, answers: np.ndarray) -> np.ndarray:
        return np.clip(pipeline.levels(frame, self.wiring.unwired(answers)), -1, 1)

    def _learner(self, policy: Parameters, batch: int) -> Policy:
        return stepping(policy, self.wiring, batch)

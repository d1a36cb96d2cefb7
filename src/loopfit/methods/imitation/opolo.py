"""OPOLO's actor and critics, from Zhu, Lin, Dai and Zhou (2020).

With r = log(recorded density / replay's density) of a pair of states, and the residual
d = r + discount Q(s', pi(s')) - Q(s, a), the policy maximises and Q minimises

    J = 2 alpha (1 - discount) mean over starts of Q(s, pi(s))  +  mean over the replay of d^2.

The least J is 2 alpha times the policy's mean r, less alpha^2 times the mean square of its density
over the replay's. Neither term needs a run of the present policy. docs/motion.md lists how the
authors' code departs from this, and how ours does from theirs.
"""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from jax import Array

from loopfit.controller.pipeline import Frame
from loopfit.methods.gradient.actor_critic import ActorCritic, Agent, Batch, act

DISCOUNT, ALPHA = 0.99, 0.1
REGULARISER = 0.1  # the weight of the actions that the inverse model infers


def objective(
    start_value: Any, mean_square: Any, alpha: float = ALPHA, discount: float = DISCOUNT
) -> Any:
    return 2 * alpha * (1 - discount) * start_value + mean_square


@dataclass(frozen=True)
class Opolo(ActorCritic):
    """As released: d has slow critics in it and no gradient, and every state is a start."""

    hidden: tuple[int, ...] = (400, 300)
    batch: int = 100
    step_size: float = 3e-4
    following: float = 0.005
    smoothing: float = 0.0
    normalised: bool = False

    def worth(self, agent: Agent, critics: Any, frame: Frame, signals: Array) -> Array:
        return self.least(critics, frame, signals, act(frame, agent.actor, signals)[0])

    def mean_square(self, agent: Agent, frame: Frame, batch: Batch, onward: Array) -> Array:
        targets = batch.rewards + batch.discounts * onward
        values = [self.value(each, frame, batch.signals, batch.levels) for each in agent.critics]
        return jnp.mean((targets - jnp.stack(values)) ** 2)

    def critic_loss(self, agent: Agent, frame: Frame, batch: Batch, noise: Array) -> Array:
        onward = self.worth(agent, agent.slow_critics, frame, batch.next_signals)
        start = self.worth(agent, agent.critics, frame, batch.signals).mean()
        return objective(start, self.mean_square(agent, frame, batch, onward))

    def actor_loss(self, agent: Agent, frame: Frame, batch: Batch) -> Array:
        return -objective(self.worth(agent, agent.critics, frame, batch.signals).mean(), 0.0)


@dataclass(frozen=True)
class PaperOpolo(Opolo):
    """J itself, from true starts, with its whole gradient for both players."""

    def critic_loss(self, agent: Agent, frame: Frame, batch: Batch, noise: Any = None) -> Array:
        onward = self.worth(agent, agent.critics, frame, batch.next_signals)
        start = self.worth(agent, agent.critics, frame, batch.starts).mean()
        return objective(start, self.mean_square(agent, frame, batch, onward))

    def actor_loss(self, agent: Agent, frame: Frame, batch: Batch) -> Array:
        return -self.critic_loss(agent, frame, batch)

"""The deterministic actor-critic, of which DPG, DDPG and TD3 are settings.

Each critic regresses on  r + discount * min_i T_i(s', pi'(s') + noise),  where T and pi' slowly
follow the critics and the actor. After every few such updates, the actor climbs the first critic.
TD3 is from Fujimoto, van Hoof and Meger (2018). The actor is a controller's own law.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from loopfit.compiling import NARROW, jit
from loopfit.controller import pipeline
from loopfit.controller.pipeline import Frame, Parameters, Weights
from loopfit.methods import mlp
from loopfit.methods.weights import fresh_moments, single

CHUNK = 50  # critic updates in a call
# A level that is pressed far into its limit has no gradient left, so that is charged a little.
PRESSING = 1e-3

_ADAM = optax.scale_by_adam()


class Batch(NamedTuple):
    signals: Any
    levels: Any
    rewards: Any
    discounts: Any  # 0 where the task ended
    next_signals: Any
    starts: Any = None  # signals at which episodes begin, for an objective that needs them


class Guide(NamedTuple):
    """Levels that the actor is also drawn towards."""

    signals: Any
    levels: Any
    pulls: Any  # on each one's squared error


class Agent(NamedTuple):
    actor: Weights
    critics: tuple[mlp.Network, ...]
    slow_actor: Weights
    slow_critics: tuple[mlp.Network, ...]
    actor_moments: Any
    critic_moments: Any


@dataclass(frozen=True)
class ActorCritic:
    hidden: tuple[int, ...] = (64, 64)  # of each critic
    batch: int = 128
    step_size: float = 1e-3
    critics: int = 2
    delay: int = 2  # critic updates for each of the actor; it divides CHUNK
    following: float = 0.01  # the share of the way that the slow copies move each time
    smoothing: float = 0.2  # the noise on the next level
    normalised: bool = True

    def begin(self, parameters: Parameters, rng: np.random.Generator) -> Agent:
        frame, actor = parameters.frame, single(parameters.weights)
        sizes = (frame.feature_count + len(frame.low), *self.hidden, 1)
        critics = tuple(mlp.fresh(sizes, rng) for _ in range(self.critics))
        moments = (fresh_moments(_ADAM, each) for each in (actor, critics))
        return Agent(actor, critics, actor, critics, *moments)

    def improve(
        self,
        frame: Frame,
        agent: Agent,
        batches: Batch,
        rng: np.random.Generator,
        guides: Guide | None = None,
        pace: float = 1.0,
    ) -> Agent:
        """From CHUNK batches. It returns at once, and the work goes on beside the caller's.

        `pace` multiplies the actor's step size.
        """
        noise = self.smoothing * rng.standard_normal(batches.levels.shape, np.float32)
        return _improve(self, frame, agent, batches, noise, guides, pace)

    def value(self, critic: mlp.Network, frame: Frame, signals: Array, levels: Array) -> Array:
        inputs = jnp.concatenate([pipeline.features(frame, signals), levels], axis=-1)
        return mlp.apply(critic, inputs, normalised=self.normalised)[..., 0]

    def least(self, critics: Any, frame: Frame, signals: Array, levels: Array) -> Array:
        return jnp.min(jnp.stack([self.value(c, frame, signals, levels) for c in critics]), axis=0)

    def critic_loss(self, agent: Agent, frame: Frame, batch: Batch, noise: Array) -> Array:
        later = act(frame, agent.slow_actor, batch.next_signals)[0] + jnp.clip(noise, -0.5, 0.5)
        onward = self.least(agent.slow_critics, frame, batch.next_signals, jnp.clip(later, -1, 1))
        targets = batch.rewards + batch.discounts * onward
        values = (self.value(each, frame, batch.signals, batch.levels) for each in agent.critics)
        return 0.5 * jnp.stack([jnp.mean((value - targets) ** 2) for value in values]).sum()

    def actor_loss(self, agent: Agent, frame: Frame, batch: Batch) -> Array:
        levels, pressed = act(frame, agent.actor, batch.signals)
        return (
            PRESSING * pressed - self.value(agent.critics[0], frame, batch.signals, levels).mean()
        )


TD3 = ActorCritic()
DDPG = ActorCritic(critics=1, delay=1, smoothing=0.0)
# The semi-gradient of Silver and others (2014): no slow copies, and a critic that is kept fitted.
DPG = ActorCritic(critics=1, delay=10, following=1.0, smoothing=0.0)
ACTOR_CRITICS = {"td3": TD3, "ddpg": DDPG, "dpg": DPG}


def act(frame: Frame, weights: Weights, signals: Array) -> tuple[Array, Array]:
    """The levels within their limits, and the mean square of how far they are pressed past them."""
    raw = pipeline.outputs(Parameters(frame, weights), signals)
    levels = jnp.where(frame.smooth, jnp.tanh(raw), jnp.clip(raw, -1, 1))
    return levels, jnp.mean(jnp.maximum(jnp.abs(raw) - 1 - frame.smooth, 0) ** 2)


@jit(NARROW, static_argnums=0)
def _improve(
    method: ActorCritic,
    frame: Frame,
    agent: Agent,
    batches: Batch,
    noise: Array,
    guides: Guide | None,
    pace: float,
) -> Agent:
    def criticise(agent: Agent, draw: tuple[Batch, Array]) -> tuple[Agent, None]:
        def loss(critics: Any) -> Array:
            return method.critic_loss(agent._replace(critics=critics), frame, *draw)

        moves, moments = _ADAM.update(jax.grad(loss)(agent.critics), agent.critic_moments)
        critics = optax.tree.add_scale(agent.critics, -method.step_size, moves)
        return agent._replace(critics=critics, critic_moments=moments), None

    def cycle(agent: Agent, draws: Any) -> tuple[Agent, None]:
        agent = jax.lax.scan(criticise, agent, draws[:2], unroll=2)[0]
        batch, _, guide = jax.tree.map(lambda array: array[-1], draws)

        def loss(actor: Weights) -> Array:
            own = method.actor_loss(agent._replace(actor=actor), frame, batch)
            if guide is None:
                return own
            misses = act(frame, actor, guide.signals)[0] - guide.levels
            return own + jnp.mean(guide.pulls[:, None] * misses**2)

        moves, moments = _ADAM.update(jax.grad(loss)(agent.actor), agent.actor_moments)
        actor = optax.tree.add_scale(agent.actor, -pace * method.step_size, moves)
        slow_actor, slow_critics = optax.incremental_update(
            (actor, agent.critics), (agent.slow_actor, agent.slow_critics), method.following
        )
        return Agent(
            actor, agent.critics, slow_actor, slow_critics, moments, agent.critic_moments
        ), None

    cycles = jax.tree.map(
        lambda array: array.reshape(-1, method.delay, *array.shape[1:]), (batches, noise, guides)
    )
    return jax.lax.scan(cycle, agent, cycles)[0]

"""Small plants with known truth, and how each is logged. All logs here are scripted.

Defaults were fixed on TUNING. HELD_OUT has shown one fault, in the order of a hidden state, and is
otherwise only reported. FRESH is only reported.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import equinox as eqx
import gymnasium
import jax
import jax.numpy as jnp
import numpy as np

import loopfit
from loopfit.plants import Plant, Spec
from loopfit.plants.integrate import runge_kutta
from loopfit.roles import Roles


@dataclass(frozen=True, eq=False)
class Rig:
    state: dict[str, tuple[float, float]]  # the range of the starts
    action: dict[str, tuple[float, float]]
    rate: Callable  # of the state, from the state and the action
    period: float
    reward: str
    horizon: int
    episodes: int
    steps: int  # in each logged episode
    noise: tuple[float, ...] | float = 0.0  # of the sensors
    kicks: tuple[float, ...] | float = 0.0  # added to the state at each step
    hold: int = 1  # steps for which the random signal is held
    rough: Callable | None = None  # the controller that an unstable plant is logged under
    excitation: float = 1.0  # as a share of the action's range
    angle: tuple[str, ...] = field(default=())
    seen: int | None = None  # only so many of the states are read

    @property
    def roles(self):
        return Roles(tuple(self.state)[: self.seen], tuple(self.action), self.reward)

    def starts(self, count, rng):
        return rng.uniform(*np.transpose(list(self.state.values())), (count, len(self.state)))


class RigPlant(Plant):
    rig: Rig = eqx.field(static=True)

    @property
    def spec(self):
        low, high = zip(*self.rig.action.values(), strict=True)
        roles = self.rig.roles
        return Spec(roles.state, roles.action, low, high, self.rig.horizon, self.rig.period)

    def reset(self, key):
        low, high = jnp.array(list(self.rig.state.values()), dtype=float).T
        return jax.random.uniform(key, low.shape, minval=low, maxval=high)

    def observe(self, state, key):
        return self.sense(state, key)[: self.rig.seen]

    def sense(self, state, key):
        return state + jnp.array(self.rig.noise) * jax.random.normal(key, state.shape)

    def step(self, state, action, key):
        rig = self.rig
        after = runge_kutta(lambda x: jnp.stack(rig.rate(*x, *action)), state, rig.period, 1)
        after += jnp.array(rig.kicks) * jax.random.normal(key, state.shape)
        reward = rig.roles.formula(rig.reward)(
            rig.roles.values(state[: rig.seen], action, after[: rig.seen])
        )
        return after, reward, jnp.array(False)


class RigEnv(gymnasium.Env):
    """As a user would wrap a rig. Its states stop far outside their starts, and never overflow."""

    def __init__(self, rig):
        plant, self.rig = RigPlant(rig), rig
        self.observation_space = gymnasium.spaces.Box(
            -np.inf, np.inf, (len(plant.spec.state),), float
        )
        self.action_space = gymnasium.spaces.Box(
            *np.array([plant.spec.low, plant.spec.high]), dtype=float
        )
        low, high = np.transpose(list(rig.state.values()))
        self.stops, self.dt = (low - 30 * (high - low), high + 30 * (high - low)), rig.period
        self.quiet = jax.jit(
            lambda state, action: RigPlant(replace(rig, kicks=0.0)).step(
                state, action, jax.random.key(0)
            )[:2]
        )

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.rig.starts(1, self.np_random)[0]
        return self.noisy(self.rig.noise)[: self.rig.seen], {}

    def step(self, action):
        after, reward = self.quiet(self.state, action)
        self.state = np.clip(
            np.where(np.isnan(after := np.asarray(after)), self.state, after), *self.stops
        )
        self.state = self.noisy(self.rig.kicks)
        return self.noisy(self.rig.noise)[: self.rig.seen], float(reward), False, False, {}

    def noisy(self, spread):
        return self.state + np.multiply(spread, self.np_random.standard_normal(len(self.state)))


def as_environment(rig):
    return gymnasium.wrappers.TimeLimit(RigEnv(rig), rig.horizon)


def record(rig, seed):
    """A log of held random actions, around the rough controller where the rig has one."""
    rng, plant = np.random.default_rng(seed), RigPlant(rig)
    low, high = np.array(plant.spec.low), np.array(plant.spec.high)
    observe, step = jax.jit(plant.sense), jax.jit(plant.step)
    keys = iter(jax.random.split(jax.random.key(seed), 2 * rig.episodes * rig.steps))
    rows = []
    for episode, state in enumerate(rig.starts(rig.episodes, rng)):
        for t in range(rig.steps):
            reading = np.array(observe(state, next(keys)), dtype=float)
            if t % rig.hold == 0:
                signal = rig.excitation * (high - low) * rng.uniform(-0.5, 0.5, len(low))
            base = np.array(rig.rough(*reading)) if rig.rough else (low + high) / 2
            action = np.clip(base + signal, low, high)
            rows.append([episode, *reading, *action])
            state = step(state, action, next(keys))[0]
    names = ["episode", *rig.state, *rig.action]
    columns = dict(zip(names, np.transpose(rows), strict=True))
    return loopfit.read_log(
        columns, state=rig.roles.state, action=rig.roles.action, reward=rig.reward, angle=rig.angle
    )


def _root(x):
    return jnp.sign(x) * jnp.sqrt(jnp.abs(x) + 1e-6)


def _reactor(concentration, kelvin, coolant):
    reaction = 7.2e10 * jnp.exp(-8750 / kelvin) * concentration
    heating = 350 - kelvin + 209 * reaction + 2.09 * (coolant - kelvin)
    return [1 - concentration - reaction, heating]


def _growth(sugar):
    return 0.53 * sugar / (0.12 + jnp.abs(sugar) + 0.2 * sugar**2)


TUNING = {
    # Slow, noisy, far from zero.
    "oven": Rig(
        {"kelvin": (520, 680)},
        {"watts": (0, 3000)},
        lambda t, w: [(w - 2 * (t - 295) - 6e-9 * (t**4 - 295.0**4)) / 900],
        period=2.0,
        reward="-(kelvin - 620)**2 - 1e-5*(watts - 1500)**2",
        horizon=150,
        episodes=1,
        steps=600,
        noise=1.5,
        hold=30,
    ),
    # Two inputs, and square roots.
    "two-tanks": Rig(
        {"left": (5, 25), "right": (5, 25)},
        {"pump_1": (0, 10), "pump_2": (0, 10)},
        lambda a, b, p, q: [
            0.12 * p - 0.15 * _root(a) - 0.04 * jnp.tanh(a - b) * _root(jnp.abs(a - b)),
            0.1 * q - 0.13 * _root(b) + 0.04 * jnp.tanh(a - b) * _root(jnp.abs(a - b)),
        ],
        period=1.0,
        reward="-(left - 17)**2 - (right - 13)**2 - 0.02*(pump_1**2 + pump_2**2)",
        horizon=100,
        episodes=4,
        steps=150,
        noise=0.1,
        hold=15,
    ),
    # Fast, unstable, in millimetres and amperes.
    "maglev": Rig(
        {"gap": (0.009, 0.011), "speed": (-0.02, 0.02)},
        {"amps": (0, 2)},
        lambda z, v, i: [v, 9.81 - 9.81e-4 * i**2 / z**2],
        period=0.002,
        reward="-1e6*(gap - 0.01)**2 - 10*speed**2 - 0.1*(amps - 1)**2",
        horizon=100,
        episodes=6,
        steps=100,
        noise=(2e-5, 1e-3),
        hold=4,
        rough=lambda z, v: [1 + 250 * (z - 0.01) + 3 * v],
        excitation=0.4,
    ),
    # Four states, unstable, noisy.
    "ball-beam": Rig(
        {"ball": (-0.3, 0.3), "roll": (-0.1, 0.1), "tilt": (-0.05, 0.05), "turn": (-0.1, 0.1)},
        {"torque": (-3, 3)},
        lambda x, v, a, w, u: [v, 5 / 7 * (x * w**2 - 9.81 * jnp.sin(a)), w, 4 * u - 2 * w - 2 * x],
        period=0.04,
        reward="-10*ball**2 - tilt**2 - 0.02*torque**2",
        horizon=150,
        episodes=6,
        steps=120,
        noise=(0.003, 0.01, 0.003, 0.02),
        hold=3,
        rough=lambda x, v, a, w: [1.3 * x + 1.0 * v - 5 * a - w],
        excitation=0.6,
    ),
    # Friction and a dead band.
    "servo": Rig(
        {"shaft": (-1.5, 1.5), "rpm": (-50, 50)},
        {"volts": (-12, 12)},
        lambda a, n, u: [
            n * np.pi / 30,
            250 * (u - jnp.clip(u, -1, 1)) - 12 * n - 200 * jnp.tanh(n / 10),
        ],
        period=0.01,
        reward="-abs(shaft) - 0.001*volts**2",
        horizon=80,
        episodes=8,
        steps=80,
        noise=(0.002, 1.0),
        hold=4,
    ),
    # A limit cycle, pushed about at random.
    "van-der-pol": Rig(
        {"x": (-2, 2), "v": (-2, 2)},
        {"force": (-1.5, 1.5)},
        lambda x, v, u: [v, (1 - x**2) * v - x + u],
        period=0.1,
        reward="-x**2 - v**2 - 0.1*force**2",
        horizon=100,
        episodes=10,
        steps=50,
        noise=0.02,
        kicks=(0.0, 0.03),
        hold=3,
    ),
}

HELD_OUT = {
    # Held at its unstable steady state.
    "reactor": Rig(
        {"concentration": (0.45, 0.55), "kelvin": (346, 354)},
        {"coolant": (270, 330)},
        _reactor,
        period=0.02,
        reward="-(kelvin - 350)**2 - 400*(concentration - 0.5)**2 - 0.01*(coolant - 300)**2",
        horizon=100,
        episodes=6,
        steps=100,
        noise=(0.002, 0.1),
        hold=5,
        rough=lambda c, t: [300 - 5 * (t - 350)],
        excitation=0.6,
    ),
    # Microseconds, and a product of state and action.
    "boost-converter": Rig(
        {"amps": (1, 4), "volts": (20, 28)},
        {"duty": (0.3, 0.7)},
        lambda i, v, d: [(12 - (1 - d) * v - 0.1 * i) / 3e-4, ((1 - d) * i - v / 20) / 1e-4],
        period=4e-5,
        reward="-(volts - 24)**2 - 0.3*(amps - 2.5)**2 - 10*(duty - 0.5)**2",
        horizon=80,
        episodes=1,
        steps=500,
        noise=(0.03, 0.05),
        hold=3,
    ),
    # Pascals beside kilograms a second.
    "air-receiver": Rig(
        {"pascals": (4.2e5, 5.8e5), "flow": (0.004, 0.016)},
        {"percent": (0, 100)},
        lambda p, q, u: [2e6 * (q - 0.01 * _root((p - 1e5) / 4e5)), (2e-4 * u - q) / 2],
        period=0.5,
        reward="-((pascals - 5.2e5)/1e4)**2 - 2e-4*(percent - 50)**2",
        horizon=100,
        episodes=3,
        steps=200,
        noise=(1000, 2e-4),
        hold=20,
    ),
    # Two inputs, slow, three states.
    "greenhouse": Rig(
        {"air": (16, 26), "soil": (17, 23), "humidity": (50, 80)},
        {"heat": (0, 1), "vent": (0, 1)},
        lambda a, s, h, q, v: [
            (14 * q - (0.3 + 0.7 * v) * (a - 10) + 0.4 * (s - a)) / 900,
            (a - s) / 3000,
            (14 + 0.8 * (a - 20) - (0.2 + 0.8 * v) * (h - 40)) / 1200,
        ],
        period=60.0,
        reward="-(air - 22)**2 - 0.1*(humidity - 65)**2 - 0.5*heat**2",
        horizon=120,
        episodes=4,
        steps=200,
        noise=(0.1, 0.05, 0.5),
        kicks=(0.03, 0.0, 0.1),
        hold=15,
    ),
    # Unstable, with an angle logged around pi.
    "reaction-wheel": Rig(
        {"lean": (3.02, 3.26), "fall": (-0.3, 0.3), "wheel": (-30, 30)},
        {"amps": (-4, 4)},
        lambda a, w, n, i: [w, -40 * jnp.sin(a) - 3 * i + 0.004 * n, 150 * i - 0.2 * n],
        period=0.01,
        reward="-100*(lean - pi)**2 - 1e-4*wheel**2 - 0.02*amps**2",
        horizon=200,
        episodes=6,
        steps=120,
        noise=(0.002, 0.02, 0.5),
        hold=4,
        rough=lambda a, w, n: [35 * (a - np.pi) + 5 * w + 0.02 * n],
        excitation=0.7,
        angle=("lean",),
    ),
    # The goal is in the other well, over a hump.
    "double-well": Rig(
        {"x": (-1.3, 1.3), "v": (-0.5, 0.5)},
        {"force": (-0.5, 0.5)},
        lambda x, v, u: [v, x - x**3 - 0.2 * v + u],
        period=0.2,
        reward="-(x - 1)**2 - 0.1*v**2 - 0.1*force**2",
        horizon=80,
        episodes=10,
        steps=50,
        noise=0.02,
        hold=4,
    ),
}

FRESH = {
    "cruise": Rig(
        {"speed": (15, 30)},
        {"newtons": (-500, 2500)},
        lambda v, f: [(f - 0.9 * v * jnp.abs(v) - 200) / 1200],
        period=0.5,
        reward="-(speed - 27)**2 - 1e-6*(newtons - 850)**2",
        horizon=80,
        episodes=3,
        steps=200,
        noise=0.1,
        kicks=0.03,
        hold=12,
    ),
    "fermenter": Rig(
        {"cells": (0.8, 1.6), "sugar": (0.1, 0.8)},
        {"dilution": (0.05, 0.4)},
        lambda x, s, d: [(_growth(s) - d) * x, d * (4 - s) - 2.5 * _growth(s) * x],
        period=0.2,
        reward="-(cells - 1.45)**2 - 0.3*(dilution - 0.3)**2",
        horizon=100,
        episodes=6,
        steps=100,
        noise=0.005,
        hold=8,
    ),
    "fan-and-plate": Rig(
        {"tilt": (0.1, 0.9), "turn": (-0.3, 0.3)},
        {"duty": (0.1, 0.9)},
        lambda a, w, u: [w, 25 * u**2 * jnp.cos(a) - 14 * jnp.sin(a) - 1.2 * w],
        period=0.04,
        reward="-(tilt - 0.55)**2 - 0.01*turn**2 - 0.02*(duty - 0.6)**2",
        horizon=100,
        episodes=6,
        steps=120,
        noise=(0.003, 0.02),
        hold=6,
    ),
    "ship": Rig(
        {"heading": (-30, 30), "yaw": (-0.5, 0.5)},
        {"rudder": (-25, 25)},
        lambda h, r, d: [r, (0.1 * d + 0.3 * r - 0.4 * r**3) / 12],
        period=1.0,
        reward="-heading**2 - 0.05*rudder**2",
        horizon=120,
        episodes=5,
        steps=150,
        noise=(0.1, 0.01),
        kicks=(0.0, 0.005),
        hold=8,
        rough=lambda h, r: [-0.5 * h - 8 * r],
        excitation=0.7,
    ),
    "crane": Rig(
        {"trolley": (-1, 1), "sway": (-0.1, 0.1), "swing": (-0.1, 0.1)},
        {"pull": (-1, 1)},
        lambda x, a, w, u: [0.6 * u - 0.1 * x, w, -4.9 * jnp.sin(a) - 0.1 * w - 0.5 * u],
        period=0.1,
        reward="-trolley**2 - 20*sway**2 - 0.05*pull**2",
        horizon=100,
        episodes=6,
        steps=100,
        noise=(0.005, 0.002, 0.01),
        hold=5,
    ),
    "stiff-spring": Rig(
        {"mm": (-3, 3), "mm_s": (-20, 20)},
        {"volts": (-5, 5)},
        lambda x, v, u: [v, -400 * x - 30 * x**3 - 4 * v + 250 * u],
        period=0.01,
        reward="-(mm - 1.5)**2 - 1e-4*mm_s**2 - 0.01*volts**2",
        horizon=80,
        episodes=6,
        steps=100,
        noise=(0.02, 0.5),
        hold=3,
    ),
}

GROUPS = {"tuning": TUNING, "held-out": HELD_OUT, "fresh": FRESH}
ALL = TUNING | HELD_OUT | FRESH

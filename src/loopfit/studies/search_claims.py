"""What direct search can do that a gradient cannot, and at what price."""

from dataclasses import replace
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from loopfit.controller.pipeline import Parameters
from loopfit.jobs.train import train
from loopfit.methods.search.base import mirrored
from loopfit.methods.search.cem import CEM
from loopfit.methods.search.cma import CMAES
from loopfit.methods.search.forms import Weighted
from loopfit.plants import LinearQuadratic, MountainCar, Pendulum
from loopfit.plants.base import Wrapped
from loopfit.studies.design import Claim, Curves, Experiment, Setting
from loopfit.studies.regulation import Regulation, unmetered

MASS, FRESH = Regulation(), np.arange(10_000, 10_032)


class _Blind(Wrapped):
    """The speed reads 0, unless it is `seen`."""

    seen: Any

    def observe(self, state: Any, key: Array) -> Array:
        return state * jnp.array([1.0, self.seen])


def samples(setting: Setting) -> Curves:
    """On the pendulum. A run that never reaches -200 counts as its whole budget, a lower bound."""
    quick = {"td3": 15_000, "cma-es": 2_000_000, "reinforce": 200_000}
    full = {"td3": 30_000, "reinforce": 10**7} | dict.fromkeys(
        ("cma-es", "ars", "openai-es"), 3 * 10**7
    )
    judge, found, solved_at_all = unmetered(Pendulum()), {}, {}
    for method, steps in setting.size(quick, full).items():
        marks: list[Any] = []
        train(
            "pendulum",
            steps,
            method=method,
            seed=setting.seed,
            watch=lambda *mark, kept=marks: kept.append(mark),
        )
        solved = (
            n
            for n, c in marks[:: 1 + len(marks) // 40]
            if judge.play(c.parameters, FRESH).returns.mean() >= -200
        )
        found[method] = ([method], [next(solved, steps)])
        solved_at_all[method] = ([method], [found[method][1][0] < steps])
    return {"steps to a return of -200": found, "whether it got there": solved_at_all}


def fragility(setting: Setting) -> Curves:
    """The share of 10 updates that raise the true cost by a tenth, as the moves grow."""
    sizes, rng = np.array([0.1, 1.0, 10.0]), setting.rng

    def share(curve: list[float]) -> float:
        # A loop that has become unstable stays lost.
        return float(
            np.mean((np.diff(np.log(curve)) > 0.1) | (np.array(curve[1:]) > 10 * curve[0]))
        )

    found = {
        f"CEM, {n} episode(s)": [share(MASS.searched(CEM(2, 16), s, 10, n, rng)) for s in sizes]
        for n in (1, 16)
    }
    found["unbounded PG"] = [share(MASS.climbed("natural", 10 * size, 10, rng)) for size in sizes]
    return {"share of harmful updates": {name: (sizes, ys) for name, ys in found.items()}}


def plateau(setting: Setting) -> Curves:
    """The mountain car pays only at the flag. Both have a linear law and the same steps."""
    judge, found, steps = unmetered(MountainCar()), {}, setting.size(200_000, 2_000_000)
    for method in ("cma-es", "gpomdp"):
        law = train(
            "mountain-car", steps, method=method, form="linear", seed=setting.seed
        ).controller
        found[method] = ([method], [judge.play(law.parameters, FRESH).terminated.mean()])
    return {"share of episodes that reach the flag": found}


def population(setting: Setting) -> Curves:
    """CMA-ES with 4,096 evaluations, begun on the lower of two peaks."""
    sizes, rng = (8, 32, 128, 512), setting.rng

    def finds(size: int) -> bool:
        search = CMAES(2, size)
        state = search.init(np.zeros(2), 1.5)
        while state.generation * size < 4096 and state.step * state.lengths.max() > 0.02:
            x = search.ask(state, rng)
            heights = np.exp(-np.sum(x**2, axis=1)) + 2 * np.exp(
                -np.sum((x - [2.5, 0]) ** 2, axis=1) / 0.7
            )
            state = search.tell(state, x, heights)
        return bool(state.mean[0] > 1.25)

    shares = [np.mean([finds(size) for _ in range(setting.size(15, 50))]) for size in sizes]
    return {"share that reach the higher peak": {"CMA-ES": (sizes, shares)}}


def robustness(setting: Setting) -> Curves:
    """Linear laws from 200,000 steps each: their mean log cost over the best, as the gains are
    shaken, and as the mass changes.
    """
    noises, masses, rng = (0.0, 0.5, 1.0), (0.25, 1.0, 4.0), setting.rng
    found: Curves = {"against the noise on the gains": {}, "against the mass": {}}
    for name, options in {
        "openai-es": {"noise": 0.3},
        "finite-differences": {"noise": 0.01},
        "gpomdp": {},
    }.items():
        given: dict[str, Any] = {"method": name, "form": "linear", "horizon": MASS.steps, **options}
        gains = train(MASS.plant, 200_000, seed=setting.seed, **given).as_dict()["gains"]["u1"][
            "gain"
        ]
        gain, draws = -np.array([*gains.values()]), rng.standard_normal((40, 2))
        shaken = [np.mean([np.log(MASS.excess(gain + n * draw)) for draw in draws]) for n in noises]
        heavier = [np.log(replace(MASS, mass=mass).excess(gain)) for mass in masses]
        for curves, points in zip(
            found.values(), ((noises, shaken), (masses, heavier)), strict=True
        ):
            curves[name] = points
    return found


def markov(setting: Setting) -> Curves:
    """A linear law on a mass, with its speed seen and hidden."""
    budgets, found = (
        {"cma-es": 100_000, "reinforce": 100_000, "td3": setting.size(2_500, 20_000)},
        {},
    )
    for method, steps in budgets.items():
        costs = []
        for seen in (1.0, 0.0):
            plant = _Blind(LinearQuadratic(limit=3.0), np.array(seen))
            law = train(
                plant, steps, method=method, form="linear", horizon=50, seed=setting.seed
            ).controller
            costs.append(-unmetered(plant, 50).play(law.parameters, FRESH).returns.mean())
        found[method] = (["seen", "hidden"], costs)
    return {"cost": found}


def relay(setting: Setting) -> Curves:
    """A relay has no derivative anywhere. Each way has 240 candidates."""
    frame, weights = MASS.law(np.zeros(2))
    frame = frame._replace(scale=np.ones(2), low=np.array([-1.0]), high=np.array([1.0]))
    form = Weighted(
        Parameters(frame.with_choices(np.array([[-1.0], [1.0]]), np.ones(1, bool)), weights)
    )
    search, rng, seeds = CMAES(3, 12), setting.rng, setting.rng.integers(2**31, size=32)
    state, blind = search.init(form.first, 1.0), rng.standard_normal((20, 12, 3))
    for _ in blind:
        candidates = search.ask(state, rng)
        state = search.tell(
            state, candidates, MASS.simulator.score(form(candidates), seeds).mean(axis=1)
        )
    scores = [MASS.simulator.score(form(each), seeds).mean(axis=1) for each in blind]
    best = {"CMA-ES": state.mean, "random sampling": blind.reshape(-1, 3)[np.argmax(scores)]}
    costs = {
        k: -MASS.simulator.play(form(v), np.arange(4096)).returns.mean() for k, v in best.items()
    }
    return {"cost": {name: ([name], [cost]) for name, cost in costs.items()}}


def dimension(setting: Setting) -> Curves:
    """One random direction a step, at its best step size, until a quadratic falls to a thousandth.
    The exact gradient takes one step.
    """
    sizes, rng, counts = (2, 8, 32, 128, 512), setting.rng, []
    for size in sizes:
        x, count = np.ones(size), 0
        while x @ x > size / 1000:
            way = rng.standard_normal(size)
            up, down = np.sum(mirrored(x, 1e-4 * way[None]) ** 2, axis=1) / 2
            x, count = x - (up - down) / 2e-4 * way / (size + 2), count + 1
        counts.append(count)
    return {"steps": {"random directions": (sizes, counts)}}


def _saving(data: Any) -> float:
    """0 unless TD3 itself mostly got there."""
    others = min(data.median("cma-es")[0], data.median("reinforce")[0])
    return float(others / data.median("td3")[0] * (data.mean("td3", 1)[0] > 0.5))


def _loss(data: Any, method: str) -> float:
    return float(np.diff(np.log(data.mean(method)))[0])


EXPERIMENTS = (
    Experiment(
        samples,
        "method",
        "y",
        (
            Claim(
                "Deep RL needs fewer samples.",
                "The steps of the better of CMA-ES and REINFORCE, over TD3's",
                _saving,
                1,
            ),
        ),
    ),
    Experiment(
        markov,
        "the speed",
        "",
        (
            Claim(
                "Search needs no Markov property.",
                "TD3's rise in log cost, less CMA-ES's",
                lambda d: _loss(d, "td3") - _loss(d, "cma-es"),
                0,
            ),
        ),
    ),
    Experiment(
        plateau,
        "method",
        "",
        (
            Claim(
                "Search jumps across plateaus.",
                "CMA-ES's share less G(PO)MDP's",
                lambda d: d.mean("cma-es")[0] - d.mean("gpomdp")[0],
                0,
            ),
        ),
    ),
    Experiment(
        robustness,
        "",
        "",
        (
            Claim(
                "ES's solutions are more robust to noise on the gains.",
                "The better rival's log cost less ES's, at the most noise",
                lambda d: (
                    min(d.mean("finite-differences")[-1], d.mean("gpomdp")[-1])
                    - d.mean("openai-es")[-1]
                ),
                0,
            ),
            Claim(
                "They are more robust to a changed mass.",
                "The same, over the masses",
                lambda d: (
                    min(d.mean("finite-differences", 1).mean(), d.mean("gpomdp", 1).mean())
                    - d.mean("openai-es", 1).mean()
                ),
                0,
            ),
        ),
    ),
    Experiment(
        fragility,
        "size of the moves",
        "x",
        (
            Claim(
                "Search tests before it chooses, so it needs no trust region.",
                "PG's share of harmful updates less CEM's",
                lambda d: np.mean(d.mean("unbounded PG") - d.mean("CEM, 16 episode(s)")),
                0,
            ),
        ),
    ),
    Experiment(
        population,
        "candidates in a generation",
        "x",
        (
            Claim(
                "More candidates a step help.",
                "The share with 512 less that with 8",
                lambda d: d.mean("CMA-ES")[-1] - d.mean("CMA-ES")[0],
                0,
            ),
        ),
    ),
    Experiment(
        relay,
        "method",
        "",
        (
            Claim(
                "Search needs no derivatives.",
                "Random sampling's cost over CMA-ES's",
                lambda d: d.mean("random sampling")[0] / d.mean("CMA-ES")[0],
                1,
            ),
        ),
    ),
    Experiment(
        dimension,
        "dimension",
        "xy",
        (
            Claim(
                "Without derivatives, the steps grow as the dimension does.",
                "Their slope",
                lambda d: d.slope("random directions"),
                0.75,
                1.25,
            ),
        ),
    ),
)

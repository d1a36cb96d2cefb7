"""How good a sampled policy gradient is, and how best to step along it."""

from itertools import product

import jax
import numpy as np

from loopfit.controller.pipeline import Layer, Parameters
from loopfit.methods.gradient import likelihood
from loopfit.methods.gradient.climb import STEP_SIZES, Climb
from loopfit.methods.optimisers import OPTIMISERS
from loopfit.methods.search.forms import Weighted
from loopfit.methods.search.slopes import OpenAIES
from loopfit.methods.weights import flatten, widen
from loopfit.rollout import Objective
from loopfit.studies.design import Claim, Curves, Data, Experiment, Setting
from loopfit.studies.regulation import LIMIT, NOISE, Regulation, cosines

MASS, GAIN = Regulation(), np.array([0.3, 0.5])
TASKS = {
    "mass": MASS,
    "unstable": Regulation(pole=1.02),
    "dear action": Regulation(effort=2.0),
    "ill-scaled": Regulation(zoom=np.array([1.0, 10.0])),
}
CURVED = {"sgd": 0.003, "adam": 0.002, "natural": 0.5, "gauss-newton": 0.5}  # step sizes
RULES = (*OPTIMISERS, "natural")


def sampling(setting: Setting) -> Curves:
    """G(PO)MDP's estimate from m episodes of a linear plant, beside the exact gradient."""
    sizes, truth = [4**k for k in range(7)], MASS.gradient(GAIN)
    batches = [
        MASS.explore(GAIN, 4096, np.random.default_rng([setting.seed, i]))
        for i in range(setting.size(3, 16))
    ]
    found = [np.concatenate([MASS.estimates(*each, m) for each in batches]) for m in sizes]
    errors = [np.mean((each - truth) ** 2) / np.mean(truth**2) for each in found]
    return {"squared error, relative": {"G(PO)MDP": (sizes, errors)}}


def reliability(setting: Setting) -> Curves:
    """Single batches: their direction, a step of the length that suits the true gradient, and
    the step size that a line search would pick for each.
    """
    sizes, truth, alphas = (2, 4, 16, 64), MASS.gradient(GAIN, 0.0), np.geomspace(1e-4, 1, 17)
    played, now = MASS.explore(GAIN, 4096, setting.rng), MASS.cost(GAIN)
    suited = np.argmin([MASS.cost(GAIN + alpha * truth) for alpha in alphas])
    rows = []
    for m in sizes:
        found = MASS.estimates(*played, m)[: setting.size(12, 64)]
        costs = np.nan_to_num(
            [[MASS.cost(GAIN + a * g) for a in alphas] for g in found], nan=np.inf
        )
        spread = np.log10(alphas[costs.argmin(axis=1)]).std()
        rows.append((cosines(found, truth).mean(), np.mean(costs[:, suited] > now), spread))
    names = (
        "cosine",
        "share of steps that lower the return",
        "spread of the best step size, decades",
    )
    return {n: {"G(PO)MDP": (sizes, ys)} for n, ys in zip(names, np.transpose(rows), strict=True)}


def optimisers(setting: Setting) -> Curves:
    """Each rule at its best of a few step sizes, by the area under its curve of log cost."""
    updates, shares = setting.size((8, (1.0, 8.0)), (40, (0.1, 0.3, 1, 3, 10, 30)))
    areas: dict[str, list[float]] = {rule: [] for rule in RULES}
    cases = [*product(TASKS, ("PG", "ES"))]
    for (name, family), rule in product(cases, RULES):

        def curve(
            size: float, task: Regulation = TASKS[name], family: str = family, rule: str = rule
        ) -> list[float]:
            if family == "PG" or rule == "natural":
                return task.climbed(rule, size * STEP_SIZES[rule], updates, setting.rng)
            search = OpenAIES(2, 16, optimiser=rule, step_size=0.03 * size)
            return task.searched(search, 0.1, updates, 1, setting.rng)

        # ES already steps along the natural gradient of its own Gaussian, so that is plain SGD.
        same = family == "ES" and rule == "natural"
        areas[rule].append(
            areas["sgd"][-1] if same else min(np.log(curve(s)).mean() for s in shares)
        )
    labels = [f"{name}, {family}" for name, family in cases]
    return {"mean log of cost over the best": {rule: (labels, areas[rule]) for rule in RULES}}


def adams_share(data: Data) -> float:
    return float(np.mean(np.argmin([data.mean(r) for r in RULES], axis=0) == RULES.index("adam")))


def curvature(setting: Setting) -> Curves:
    """One reading is scaled up. Each rule has its best of a few step sizes; runs are cut short."""
    zooms, most, near = setting.size(((1, 1000), 25, 1.15), ((1, 10, 100, 1000), 300, 1.01))
    found: dict[str, list[float]] = {rule: [] for rule in CURVED}
    for zoom, rule in product(zooms, found):
        task = Regulation(zoom=LIMIT * np.array([1.0, zoom]))
        # A first-order rule may suit its step to either reading, or to neither.
        suited = np.unique([1, 1 / zoom, 1 / zoom**2]) if rule in OPTIMISERS else [1]
        sizes = np.outer(setting.size((3, 12), (1, 3, 10, 30)), suited) * CURVED[rule]
        curves = [task.climbed(rule, size, most, setting.rng, 64) for size in sizes.ravel()]
        found[rule].append(min(int(np.argmax(np.append(c, 0) < near)) for c in curves))
    return {"updates to come near the best cost": {rule: (zooms, ys) for rule, ys in found.items()}}


def trust_region(setting: Setting) -> Curves:
    """Left: one step along the true gradient, of a given KL. Right: natural steps of growing
    size, and steps bounded at a KL of 0.05.
    """
    sizes, truth, runs = np.array([1.0, 10, 100]), MASS.gradient(GAIN, 0.0), setting.size(3, 10)
    states = MASS.explore(GAIN, 16, setting.rng)[0].rows.observations
    bounds, unit = np.geomspace(1e-3, 10, 5), np.mean((states @ truth) ** 2) / (2 * NOISE**2)
    steps = np.sqrt(bounds / unit)
    real = [(MASS.cost(GAIN) - MASS.cost(GAIN + s * truth)) / (s * truth @ truth) for s in steps]

    def collapses(rule: str, size: float) -> float:
        curves = [
            MASS.climbed(rule, size, 10, np.random.default_rng([setting.seed, i]))
            for i in range(runs)
        ]
        return float(np.mean([max(curve) > 2 * curve[0] for curve in curves]))

    # The bound sets the step's length, so a step size makes no difference to it.
    bounded = np.full(len(sizes), collapses("trust-region", 0.05))
    return {
        "real gain over predicted, against KL": {"one step": (bounds, real)},
        "share of runs that collapse, against step size": {
            "unbounded": (sizes, [collapses("natural", size) for size in sizes]),
            "bounded": (sizes, bounded),
        },
    }


def horizon(setting: Setting) -> Curves:
    """On a noisy plant, with two episodes for an estimate. ES's two share their start and noise."""
    lengths, count = setting.size(((10, 50, 250), 256), ((10, 30, 100, 300, 1000), 2048))
    found: dict[str, list[float]] = {name: [] for name in ("reinforce", "gpomdp", "ES")}
    long, rng = Regulation(steps=lengths[-1], kicks=0.3), setting.rng
    moves = 0.05 * rng.standard_normal((count // 8, 2))
    pairs = [
        [long.simulator.play(long.law(GAIN + s * m), rng_seed[None]).rewards[0] for s in (1, -1)]
        for m, rng_seed in zip(moves, rng.integers(2**31, size=len(moves)), strict=True)
    ]
    for steps in lengths:
        played, truth = long.explore(GAIN, count, rng, steps), long.gradient(GAIN, NOISE, steps)
        for name in ("reinforce", "gpomdp"):
            found[name].append(long.estimates(*played, 2, name).var(axis=0).sum() / (truth @ truth))
        slopes = np.subtract(*np.array(pairs)[..., :steps].sum(axis=2).T)[:, None] * moves
        found["ES"].append(slopes.var(axis=0).sum() / np.sum(slopes.mean(axis=0) ** 2))
    return {"variance over the squared gradient": {k: (lengths, ys) for k, ys in found.items()}}


def discount(setting: Setting) -> Curves:
    """Batches of 4 episodes, against the undiscounted gradient."""
    discounts, truth = (0.8, 0.9, 0.95, 0.99, 1.0), MASS.gradient(GAIN)
    played = MASS.explore(GAIN, 4096, setting.rng)
    found = [
        MASS.estimates(*played, 4, discount=each) / np.linalg.norm(truth) for each in discounts
    ]
    biases = [np.sum((each.mean(axis=0) - truth / np.linalg.norm(truth)) ** 2) for each in found]
    variances = [each.var(axis=0).sum() for each in found]
    return {"relative": {"variance": (discounts, variances), "squared bias": (discounts, biases)}}


def structure(setting: Setting) -> Curves:
    """A network of growing width, with 64 episodes for each estimate. The truth is by
    backpropagation through the plant.
    """
    widths, rng = setting.size((4, 128), (2, 8, 32, 128, 512)), setting.rng
    found: dict[str, list[float]] = {name: [] for name in ("reinforce", "gpomdp", "ES")}
    for width in widths:
        frame, weights = MASS.law(GAIN)
        frame = frame._replace(scale=np.ones(2))
        weights = widen(
            weights._replace(output=Layer(-GAIN[:, None] / LIMIT, np.zeros(1))), width, rng
        )
        law, objective = (
            Parameters(frame, weights),
            Objective(MASS.plant, frame, np.ones(MASS.steps), None),
        )
        truth = flatten(
            _true_gradient(objective, weights, rng.standard_normal((2048, 2)), jax.random.key(0))
        )
        form, search, rows = Weighted(law), OpenAIES(len(truth), 64), []
        for _ in range(setting.size(4, 20)):
            seeds, noise = (
                rng.integers(2**31, size=64),
                NOISE / LIMIT * rng.standard_normal((64, MASS.steps, 1)),
            )
            played = MASS.simulator.play(law, seeds, noise)
            steps = [
                Climb(name, "sgd", 1, NOISE / LIMIT, 1).steps(law, played, noise)
                for name in likelihood.ESTIMATORS
            ]
            row = [flatten(_sampled_gradient(*law, each, NOISE / LIMIT)) for each in steps]
            state = search.init(form.first, NOISE / LIMIT / np.sqrt(width))
            candidates = search.ask(state, rng)
            returns = MASS.simulator.score(form(candidates), seeds[:1])[:, 0]
            rows.append([*row, search.slope(candidates - state.mean, returns, state.step)])
        for name, mean in zip(found, cosines(np.array(rows), truth).mean(axis=0), strict=True):
            found[name].append(mean)
    return {"cosine with the gradient": {name: (widths, ys) for name, ys in found.items()}}


_true_gradient = jax.jit(jax.grad(Objective.__call__, 1))
_sampled_gradient = jax.jit(likelihood.gradient)

EXPERIMENTS = (
    Experiment(
        optimisers,
        "task and family",
        "",
        (
            Claim(
                "Adam often wins, but not always.",
                "Its share of the 8 cases",
                adams_share,
                0.2,
                0.99,
            ),
        ),
    ),
    Experiment(
        structure,
        "hidden units",
        "x",
        (
            Claim(
                "A policy gradient gains from the policy's structure.",
                "G(PO)MDP's cosine less ES's, at the widest",
                lambda d: d.mean("gpomdp")[-1] - d.mean("ES")[-1],
                0,
            ),
            Claim(
                "It gains from each step's own data.",
                "G(PO)MDP's cosine less REINFORCE's",
                lambda d: np.mean(d.mean("gpomdp") - d.mean("reinforce")),
                0,
            ),
        ),
    ),
    Experiment(
        sampling,
        "episodes",
        "xy",
        (
            Claim(
                "The gradient needs sampling.",
                "The error's slope",
                lambda d: d.slope("G(PO)MDP"),
                -1.25,
                -0.75,
            ),
        ),
    ),
    Experiment(
        reliability,
        "episodes",
        "x",
        (
            Claim(
                "Its direction is unreliable.",
                "The cosine from 4 episodes",
                lambda d: d.mean("G(PO)MDP")[1],
                below=0.9,
            ),
            Claim(
                "So is its length.",
                "Decades of spread in the best step size",
                lambda d: d.mean("G(PO)MDP", 2)[1],
                0.25,
            ),
        ),
    ),
    Experiment(
        curvature,
        "scaling of one reading",
        "xy",
        (
            Claim(
                "Curvature may save samples.",
                "SGD's updates over the natural gradient's, at the worst scaling over at none",
                lambda d: np.divide(*(d.mean("sgd") / d.mean("natural"))[[-1, 0]]),
                1,
            ),
        ),
    ),
    Experiment(
        trust_region,
        "",
        "x",
        (
            Claim(
                "Gradient steps are local, and need a trust region.",
                "Collapses without the bound, less those with it",
                lambda d: np.mean(d.mean("unbounded", 1) - d.mean("bounded", 1)),
                0,
            ),
        ),
    ),
    Experiment(
        horizon,
        "steps in an episode",
        "xy",
        (
            Claim(
                "A policy gradient's variance grows with the horizon, and a search's does not.",
                "G(PO)MDP's slope less ES's",
                lambda d: d.slope("gpomdp") - d.slope("ES"),
                0.25,
            ),
        ),
    ),
    Experiment(
        discount,
        "discount",
        "y",
        (
            Claim(
                "A lower discount helps.",
                "The variance at 0.8 over that at 1",
                lambda d: d.mean("variance")[0] / d.mean("variance")[-1],
                below=1,
            ),
        ),
    ),
)

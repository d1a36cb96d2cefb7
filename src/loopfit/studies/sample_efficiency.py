"""Return against samples, after Tosatto and others (2020)."""

from typing import Any

from loopfit.io.read import read_log
from loopfit.jobs.evaluate import evaluate
from loopfit.jobs.learn import learn
from loopfit.jobs.record import record
from loopfit.jobs.train import train
from loopfit.studies.design import Claim, Curves, Experiment, Setting, Study

RIVALS = ("PWIS", "DDPG offline", "DDPG online")
HORIZON = 200


def _returns(plant: str, columns: dict[str, Any], setting: Setting) -> Curves:
    sizes, updates = setting.size(((400,), 400), ((200, 400, 1000, 2000, 5000), None))
    offline: dict[str, Any] = {
        "default": {},
        "NOPG": {"method": "nopg", "updates": updates},
        "PWIS": {"method": "pwis", "updates": updates},
        "DDPG offline": {"method": "ddpg", "updates": updates},
    }
    found: dict[str, list[float]] = {}
    for size in sizes:
        made = record(plant, size, seed=setting.seed)
        log = read_log(made.columns, state=made.state, action=made.action, **columns)
        laws = {
            k: learn(log, horizon=HORIZON, seed=setting.seed, **v).controller
            for k, v in offline.items()
        }
        laws["DDPG online"] = train(
            plant, size, method="ddpg", horizon=HORIZON, seed=setting.seed
        ).controller
        for name, law in laws.items():
            truth = evaluate(law, plant=plant, horizon=HORIZON, seed=10_000)
            found.setdefault(name, []).append(truth.estimate.value)
    return {"return on the plant": {name: (sizes, ys) for name, ys in found.items()}}


def pendulum(setting: Setting) -> Curves:
    """Swing-up, from logs of random torque. Each offline method has three tries, and one judge."""
    return _returns(
        "pendulum",
        {"reward": "-wrap(atan2(sin, cos))^2 - 0.1*velocity^2 - 0.001*torque^2"},
        setting,
    )


def cartpole(setting: Setting) -> Curves:
    """Balancing for 200 steps, from logs of random voltage."""
    return _returns("cartpole", {"reward": "reward", "fail": "terminated"}, setting)


def _claims(plant: str) -> tuple[Claim, ...]:
    measure = "Its mean return less the best other's"
    return (
        Claim(
            f"On the {plant}, NOPG gets more from the same samples than PWIS and DDPG.",
            measure,
            lambda d: d.lead("NOPG", RIVALS),
            0,
        ),
        Claim(
            f"On the {plant}, the default gets more than all those.",
            measure,
            lambda d: d.lead("default", ("NOPG", *RIVALS)),
            0,
        ),
    )


STUDY = Study(
    "Return against samples",
    tuple(Experiment(run, "steps", "x", _claims(run.__name__)) for run in (pendulum, cartpole)),
    (2, 10),
)

"""The gradient TD family, stated once, for any value function v and any estimate h of its error.

From Ghiassian and others, "Gradient Temporal-Difference Learning with Regularized Corrections"
(2020). With the TD error d = r + gamma v' - v, the ratio rho and the emphasis F, a rule climbs

    for v:  F rho (c dv - gamma g dv')        for h:  F (rho d - h) dh - beta u

    TD: c = d, g = 0        GTD2: c = g = h        TDC and TDRC: c = d, g = h

where u is h's last layer. Q-learning, QC and QRC are TD, TDC and TDRC with v' a maximum.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.lax import stop_gradient

from loopfit.errors import InputError, suggest


class Rule(NamedTuple):
    corrects: bool = True
    saddlepoint: bool = False
    beta: float = 0.0
    emphatic: bool = False


_PLAIN = {
    "td": Rule(corrects=False),
    "gtd2": Rule(saddlepoint=True),
    "tdc": Rule(),
    "tdrc": Rule(beta=1.0),
}
PREDICTION = _PLAIN | {f"emphatic-{k}": rule._replace(emphatic=True) for k, rule in _PLAIN.items()}
CONTROL = {"q-learning": _PLAIN["td"], "qc": _PLAIN["tdc"], "qrc": _PLAIN["tdrc"]}


def named(name: str, rules: dict[str, Rule]) -> Rule:
    if name not in rules:
        raise InputError(f"There is no method '{name}'. {suggest(name, rules)}")
    return rules[name]


def surrogate(
    rule: Rule,
    value: Array,
    onward: Array,
    h: Array,
    reward: Array,
    u: Array,
    ratio: Array | float = 1.0,
    emphasis: Array | float = 1.0,
) -> Array:
    """Its gradient is minus the rule's step, averaged over samples. `onward` is gamma v'.

    Its size is no measure of progress.
    """
    error, guess = stop_gradient(reward + onward - value), stop_gradient(h)
    climbed = ratio * (guess if rule.saddlepoint else error) * value
    if not rule.corrects:
        return -jnp.mean(emphasis * climbed)
    climbed += (ratio * error - guess) * h - ratio * guess * onward
    return rule.beta * jnp.sum(u**2) / 2 - jnp.mean(emphasis * climbed)

"""What a study is made of: experiments that give curves, and claims about those curves."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

RESAMPLES = 1000

# By what is measured and then by series: the x values, and a y for each.
Curves = dict[str, dict[str, tuple[Any, Any]]]


class Setting(NamedTuple):
    seed: int
    quick: bool
    log: Any = None

    @property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def size(self, quick: Any, full: Any) -> Any:
        return quick if self.quick else full


class Data(NamedTuple):
    """One experiment's curves over its seeds: each y is [seeds, xs]."""

    curves: Mapping[str, Mapping[str, tuple[np.ndarray, np.ndarray]]]
    seeds: np.ndarray  # the rows that count, perhaps drawn again for a bootstrap

    def mean(self, series: str, measure: int = 0) -> np.ndarray:
        return self._curve(series, measure)[1][self.seeds].mean(axis=0)

    def median(self, series: str, measure: int = 0) -> np.ndarray:
        return np.median(self._curve(series, measure)[1][self.seeds], axis=0)

    def slope(self, series: str, measure: int = 0) -> float:
        """Of the mean, on logarithmic axes."""
        xs = self._curve(series, measure)[0]
        return float(np.polyfit(np.log(xs), np.log(self.mean(series, measure)), 1)[0])

    def lead(self, ours: str, others: tuple[str, ...]) -> float:
        """Of one series' mean over the best other's."""
        return float(self.mean(ours).mean() - max(self.mean(name).mean() for name in others))

    def _curve(self, series: str, measure: int) -> tuple[np.ndarray, np.ndarray]:
        return [*self.curves.values()][measure][series]


class Finding(NamedTuple):
    claim: str
    measure: str
    value: float | None
    low: float | None  # of the 90% bootstrap interval over the seeds
    high: float | None
    needed: str
    verdict: str  # held, failed, unclear where the interval lies on both sides, or untested

    @property
    def measured(self) -> str:
        if self.value is None:
            return f"{self.measure}: not measured."
        interval = f"{self.low:.3g} to {self.high:.3g}"
        return f"{self.measure}: {self.value:.3g} ({interval}); it needs {self.needed}."


class Claim(NamedTuple):
    text: str
    measure: str
    of: Callable[..., Any]  # from the Data
    above: float = -np.inf
    below: float = np.inf

    def untested(self) -> Finding:
        return Finding(self.text, self.measure, None, None, None, "", "untested")

    def tested(self, data: Data) -> Finding:
        draws = np.random.default_rng(0).choice(data.seeds, (RESAMPLES, len(data.seeds)))
        values = [self.of(data._replace(seeds=seeds)) for seeds in draws]
        low, high = np.quantile(values, [0.05, 0.95], method="nearest").tolist()
        inside, outside = (
            self.above < low and high < self.below,
            high <= self.above or low >= self.below,
        )
        bounds = {"above": self.above, "below": self.below}
        needed = " and ".join(f"{word} {end:g}" for word, end in bounds.items() if np.isfinite(end))
        verdict = "held" if inside else "failed" if outside else "unclear"
        return Finding(
            self.text, self.measure, float(self.of(data)), low, high, f"to be {needed}", verdict
        )


class Experiment(NamedTuple):
    run: Callable[[Setting], Curves]  # its docstring is the caption
    along: str  # what x is
    logs: str  # which axes are logarithmic: "x", "y", both or neither
    claims: tuple[Claim, ...] = ()

    @property
    def name(self) -> str:
        return self.run.__name__.replace("_", "-")


class Study(NamedTuple):
    title: str
    experiments: tuple[Experiment, ...]
    seeds: tuple[int, int] = (3, 20)  # with --quick, and without

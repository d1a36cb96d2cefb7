"""The machinery, and the quickest experiments. A whole study takes too long for a test."""

import csv
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from loopfit import InputError, study
from loopfit.studies import aggregation_stability as aggregation
from loopfit.studies import gradient_claims, job
from loopfit.studies.design import Claim, Data, Experiment, Setting, Study
from loopfit.studies.regulation import Regulation


def test_a_study_writes_every_verdict_as_it_fell(here, monkeypatch):
    def coin(setting):
        """<b>Noise</b>"""
        return {"toss": {"a": ([1], [(-1) ** setting.seed])}}

    def broken(setting):
        raise RuntimeError("no")

    claims = [Claim(f"Above {x}.", "The mean", lambda d: d.mean("a")[0], x) for x in (-2, 0, 2)]
    parts = (Experiment(coin, "x", "", tuple(claims)), Experiment(broken, "", ""))
    monkeypatch.setattr(
        aggregation, "STUDY", Study("Title", (*parts, aggregation.STUDY.experiments[2]), (6, 6))
    )
    result = study("aggregation-stability", "out", workers=1)
    assert [f.verdict for f in result.findings] == [
        "held",
        "unclear",
        "failed",
        "held",
        "held",
        "held",
    ]
    assert "'broken' was stopped by RuntimeError" in result.warnings[0]
    page = Path("out/index.html").read_text()
    assert "4 held, 1 failed, 1 unclear" in page
    assert "&lt;b&gt;Noise" in page
    with Path("out/numbers.csv").open() as file:
        assert [float(r["y"]) for r in csv.DictReader(file) if r["experiment"] == "coin"] == [
            1,
            -1,
        ] * 3
    assert Path("out/rate.png").read_bytes().startswith(b"\x89PNG")


def test_an_interval_is_as_wide_as_the_seeds_make_it():
    ys = np.random.default_rng(0).normal(size=(100, 1))
    found = Claim("", "", lambda d: d.mean("a")[0], 0).tested(
        Data({"": {"a": ([0], ys)}}, np.arange(100))
    )
    assert found.high - found.low == pytest.approx(2 * 1.645 * ys.std() / 10, rel=0.1)


def test_the_studies_exact_gradient_is_the_plants_and_sampling_finds_it():
    long, gain = Regulation(steps=300), np.array([0.3, 0.5])
    np.testing.assert_allclose(
        long.gradient(gain, 0.0), long.plant.gradient(gain[None], 1.0)[0], rtol=1e-5
    )
    errors = gradient_claims.sampling(Setting(0, True)).popitem()[1]["G(PO)MDP"][1]
    assert errors[-1] < 0.03 < 10 < errors[0]


@pytest.mark.parametrize("name", job.NAMES)
def test_every_study_has_claims_and_captions(name):
    experiments = import_module(f"loopfit.studies.{name.replace('-', '_')}").STUDY.experiments
    assert all(each.claims and each.run.__doc__ for each in experiments)


@pytest.mark.parametrize(
    ("name", "cause"), [("value", "value-objectives"), ("human-demonstrations", "path of its log")]
)
def test_refusals(here, name, cause):
    with pytest.raises(InputError, match=cause):
        study(name, "out")

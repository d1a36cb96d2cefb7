"""Picking one candidate, and saying why."""

from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np

from loopfit.controller.gains import FORMS, form_of
from loopfit.controller.pipeline import Parameters
from loopfit.jobs.learn.training import BOLD, Training
from loopfit.methods.value.judge import RUNS, Judge
from loopfit.methods.value.response import Response, step_responses
from loopfit.methods.value.soundness import flaws
from loopfit.methods.weights import narrow, widen
from loopfit.task import Estimate

GRADIENT_WIDTH = 32
# What share of the best score may go for fewer flaws, a trusted estimate, and a simpler form.
FOR_SOUNDNESS, FOR_TRUST, FOR_SIMPLICITY = 0.25, 0.03, 0.005


class Candidate(NamedTuple):
    method: str
    name: str
    parameters: Parameters


class Judged(NamedTuple):
    candidate: Candidate
    estimate: Estimate
    score: float  # what the pick goes by
    responses: list[Response]  # to a step in each setpoint
    flaws: list[str]


def judge_candidate(judge: Judge, training: Training, candidate: Candidate) -> Judged:
    """The score is the rivals' lower quartile, over the training's wider starts and longer runs."""
    frame, weights = candidate.parameters
    # One width for all, so that they share one compiled function.
    deep, rng = len(weights.hidden) > 1, np.random.default_rng(0)
    padded = Parameters(frame, weights if deep else widen(weights, GRADIENT_WIDTH, rng))
    starts = jax.tree.map(lambda array: array[: 2 * RUNS], training.pool)
    runs = judge.runs(padded, starts, training.prices(BOLD))
    step_weights = training.step_weights * training.reward_scale
    returns = runs.rewards[..., : len(step_weights)] @ step_weights
    score = np.quantile(_tempered(np.nan_to_num(returns, nan=-1e30, neginf=-1e30)).mean(1), 0.25)
    bare = candidate._replace(parameters=Parameters(frame, weights if deep else narrow(weights)))
    estimate, middle = judge.estimate(padded), judge.fit.states.mean(axis=0)
    responses = step_responses(training.model, padded, middle)
    found = flaws(training.model, bare.parameters, middle, responses)
    if any(response.settling is None for response in responses):
        doubt = "A loop that does not settle on the model gives no estimate to rely on."
        estimate = replace(estimate, doubts=(*estimate.doubts, doubt))
    return Judged(bare, estimate, float(score), responses, found)


def _tempered(returns: np.ndarray) -> np.ndarray:
    """[rivals, starts]. A few rivals that blow up at the log's edge must not decide the pick."""
    usual = np.quantile(returns, 0.6, axis=0)
    return np.maximum(returns, usual - np.maximum(np.abs(usual), np.median(np.abs(usual))))


def pick(judge: Judge, judged: list[Judged]) -> tuple[list[Judged], str]:
    """The candidates with the winner first, and the reason that it won."""
    ranked = sorted(judged, key=lambda each: -each.score)
    winner, stake = ranked[0], judge.stake(ranked[0].score)
    reason = f"it did best of {len(ranked)} on models that none was trained on"
    if len(ranked) == 1:
        return ranked, "it was the only candidate"

    def near(among: list[Judged], share: float) -> list[Judged]:
        return [each for each in among if each.score >= winner.score - share * stake]

    fewest = min(len(each.flaws) for each in near(ranked, FOR_SOUNDNESS))
    sound = [each for each in ranked if len(each.flaws) <= fewest]
    if sound[0] is not winner:
        winner, reason = sound[0], "those that scored higher are more fragile"
    trusted = [each for each in near(sound, FOR_TRUST) if each.estimate.trusted]
    if trusted and not winner.estimate.trusted:
        winner, reason = trusted[0], "it did nearly as well as the best, and the log supports it"
    alike = [
        e for e in near(sound, FOR_SIMPLICITY) if e.estimate.trusted >= winner.estimate.trusted
    ]
    simplest = min([winner, *alike], key=lambda e: FORMS.index(form_of(e.candidate.parameters)))
    if simplest is not winner:
        winner, reason = simplest, "it did as well as any, and is simpler"
    return [winner, *(each for each in ranked if each is not winner)], reason

"""A result in words and tables, for the terminal and the page alike."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from loopfit.controller.gains import described_gains, form_of

if TYPE_CHECKING:
    from loopfit.controller import Controller
    from loopfit.jobs.evaluate import PlantOutcome
    from loopfit.jobs.imitate import Imitated
    from loopfit.jobs.inspect import Column, Inspection
    from loopfit.jobs.learn import Learned
    from loopfit.jobs.outcome import Comparison, LogOutcome
    from loopfit.jobs.train import Trained
    from loopfit.methods.imitation.stability import Stability
    from loopfit.methods.value.response import Response
    from loopfit.task import Estimate

# A block is a line of text, or a table whose first row is its heading.
Block = str | list[tuple[str, ...]]

_STARTS = {
    "given": "given start(s)",
    "episodes": "logged episode start(s)",
    "rows": "starts sampled from the rows",
}
_HORIZONS = {
    "given": "",
    "discount": "",
    "endings": " (most logged episodes ended early)",
    "episodes": " (a typical episode)",
    "settling": " (from the plant's settling time)",
}
_FORMS = {"pid": "PID", "linear": "linear law", "network": "network"}
_EXCITATION = {
    True: "The log can show the action's effect.",
    False: "The log cannot be relied on to show the action's effect.",
    None: "Give --state and --action to check that the log can show the action's effect.",
}


class Summary(NamedTuple):
    verdict: list[str]  # the headline first
    good: bool | None
    details: list[Block]


def summary(result: Any) -> Summary:
    """By the kind's name, so that printing one kind imports no other."""
    kinds = {
        "Imitated": _imitated,
        "Inspection": _inspected,
        "Learned": _learned,
        "LogOutcome": _from_log,
        "PlantOutcome": _on_plant,
        "Trained": _trained,
    }
    return kinds[type(result).__name__](result)  # type: ignore[operator]


def controller(law: Controller) -> list[str]:
    frame, drives = law.parameters.frame, []
    for i, (name, (low, high)) in enumerate(law.limits.items()):
        slowly = f", by at most {frame.rate[i]:.6g} a step" if frame.rate[i] < high - low else ""
        values = ", ".join(f"{value:.6g}" for value in sorted(set(frame.choices[:, i])))
        drives.append(
            f"{name} at {values}"
            if frame.discrete[i]
            else f"{name} from {low:.6g} to {high:.6g}{slowly}"
        )
    period = f" every {law.period:.4g}" if law.period else ""
    history = f", and remembers {law.history} step(s)" if law.history else ""
    return [
        f"It reads {', '.join(law.roles.observation)}{period}{history}.",
        f"It drives {'; '.join(drives)}.",
        *(
            f"It was trained on setpoints for {name} from {low:.6g} to {high:.6g}."
            for name, (low, high) in law.origin.get("setpoints", {}).items()
        ),
        *(_equation(name, terms) for name, terms in (described_gains(law)["gains"] or {}).items()),
    ]


def _equation(action: str, terms: dict[str, Any]) -> str:
    factors, rest = terms.get("gain", {}), ""
    if name := terms.get("tracks"):
        factors = {"e": terms["kp"], "integral(e)": terms["ki"], f"d({name})/dt": -terms["kd"]}
        rest = f", with e = target_{name} - {name}"
    sums = "".join(f" {'-' if v < 0 else '+'} {abs(v):.6g}*{k}" for k, v in factors.items())
    return f"Before its limits, {action} = {terms['bias']:.6g}{sums}{rest}."


def _inspected(result: Inspection) -> Summary:
    timing = "There is no time column, so rows count as evenly spaced; --time names one."
    if result.period:
        timing = (
            f"By '{result.time}', the period is {result.period:.4g}, with {result.gaps} gap(s)."
        )
    heading = ("Column", "Header", "Least", "Greatest", "At the ends", "Missing", "Text")
    counts = f"{result.transitions} transitions in {result.episodes} episode(s)"
    details: list[Block] = [
        f"Read {result.rows} rows: {counts}.",
        timing,
        [heading, *map(_column, result.columns)],
    ]
    return Summary([_EXCITATION[result.informative]], result.informative, details)


def _column(column: Column) -> tuple[str, ...]:
    numbers = ("", "", "")
    if column.low is not None:
        numbers = (f"{column.low:.6g}", f"{column.high:.6g}", f"{column.at_ends:.0%}")
    header = "".join(filter(str.isprintable, column.header))
    return column.name, header, *numbers, str(column.missing or ""), str(column.text or "")


def _learned(result: Learned) -> Summary:
    verdict, good, (read, *rest) = _from_log(result)
    rows: list[tuple[str, ...]] = [
        (each.name, f"{score:.4g}", f"{estimate.value:.4g}", "yes" if estimate.trusted else "no")
        for each, estimate, score, *_ in result.candidates
    ]
    details: list[Block] = [
        f"{read} {result.narrowing}".strip(),
        [("Candidate", "Score", "Return", "Trusted"), *rows],
        f"Chose the {result.candidates[0].candidate.name}: {result.reason}.",
        *controller(result.controller),
        *(_response(response, result.log.period) for response in result.responses),
    ]
    return Summary(verdict, good, details + rest)


def _response(response: Response, period: float | None) -> Block:
    def span(value: float | None) -> str:
        if value is None:
            return "never"
        steps = f"{value / (period or 1):.0f} step(s)"
        return f"{value:.3g}, or {steps}" if period else steps

    size = abs(response.end - response.start) or 1.0
    rows: list[tuple[str, ...]] = [
        (
            f"A step in {response.name} from {response.start:.4g} to {response.end:.4g}",
            "On the model",
        ),
        ("rise time, 10% to 90%", span(response.rise)),
        ("overshoot", f"{response.overshoot:.2g} ({response.overshoot / size:.0%})"),
        ("settling time, to 5%", span(response.settling)),
    ]
    if response.gain:
        rows.append(("gain tolerated", "{:.2g} to {:.2g} times the log's".format(*response.gain)))
        rows.append(("added delay tolerated", span(response.delay)))
    return rows


def _from_log(result: LogOutcome) -> Summary:
    log, task, estimate, dynamics = result.log, result.task, result.estimate, result.fit.dynamics
    period = f", one every {log.period:.4g}" if log.period else ""
    ends = f" The task ends in {log.terminated.sum()}." if log.terminated.any() else ""
    lags, delay = dynamics.best.lags, result.fit.delay
    hidden = f" of order {lags.order} with {delay} step(s) of dead time" if lags.hidden else ""
    steps = "all steps" if task.horizon == float("inf") else f"{task.horizon} steps"
    discount = f" discounted by {task.discount:g}" if task.discount < 1 else ""
    three = {
        "rollouts on the models": estimate.value,
        "nonparametric Bellman equation": result.verdict.bellman,
        "neural critic": result.verdict.critic,
    }
    details: list[Block] = [
        f"Read {len(log)} transitions in {len(log.lengths)} episode(s){period}.{ends} "
        f"A {dynamics.family} model{hidden} fits best.",
        [
            ("Estimator", "Return"),
            *((k, "n/a" if v is None else f"{v:.4g}") for k, v in three.items()),
        ],
        *([result.verdict.remark] if result.verdict.remark else []),
        f"A return is '{log.roles.reward}' summed over {steps}{_HORIZONS[task.horizon_from]}"
        f"{discount}, and averaged over {len(task.starts)} {_STARTS[task.starts_from]}.",
    ]
    verdict = [f"Estimated return: {_judged(estimate)}"]
    if result.log_return is not None:
        verdict.append(f"The log's own: {result.log_return:.4g}")
    return Summary(verdict + _compared(result.comparison), estimate.trusted, details)


def _on_plant(result: PlantOutcome) -> Summary:
    ran = (
        f"Ran {len(result.returns)} episode(s) of {result.lengths.mean():.0f} steps on average. "
        f"The task ended in {result.terminated.sum()} of them."
    )
    mean = (
        f"Mean return: {_interval(result.estimate)}; the worst episode {result.returns.min():.4g}"
    )
    return Summary([mean, *_compared(result.comparison)], None, [ran])


def _trained(result: Trained) -> Summary:
    verdict, good = _measured(result)
    return Summary(verdict or ["Mean return: not measured"], good, _course(result))


def _imitated(result: Imitated) -> Summary:
    (verdict, good), details, motion = _measured(result), _course(result), result.motion
    if result.expert_return is not None:
        verdict.append(f"The expert's own, on other episodes: {result.expert_return:.4g}")
    misses = [
        f"{name} is wrong in {share:.1%} of rows"
        if discrete
        else f"{name} is off by {rms:.3g}, or {share:.1%} of its standard deviation"
        for name, (rms, share, discrete) in result.errors.items()
    ]
    lines: list[Any] = verdict if result.methods == ["cloning"] else details
    lines += [f"On held-out demonstrations, the clone's {'; '.join(misses)}."] * bool(misses)
    if result.queries:
        details.append(f"The expert was asked {result.queries} times.")
    if result.rounds:
        rows: list[tuple[str, ...]] = [
            (str(i), "n/a" if mean is None else f"{mean:.4g}", f"{change:.1%}", f"{q:.6g}", str(n))
            for i, (mean, change, q, n) in enumerate(result.rounds, 1)
        ]
        details.append([("Round", "Return", "Policy change", "Strength", "Queries"), *rows])
    if result.theta_basis:
        verdict += _stability(result.before, result.after, result.theta_basis)
    if motion and motion.distance is not None:
        verdict.append(
            f"Distance from the recorded motion: {motion.distance:.2g} standard deviations, over "
            f"{motion.episodes} episode(s). Among the recordings: {motion.among_recordings:.2g}."
        )
    return Summary(verdict or ["Mean return: not measured"], good, details)


def _stability(before: Stability | None, after: Stability | None, basis: str) -> list[str]:
    def figure(found: Stability) -> str:
        return f"{found.radius:.2g} for the gains and {found.offset_radius:.2g} for the offset"

    if before is None:
        return [f"The stability constant theta was not measured, since {basis}."]
    meaning = (
        "Below 1, the rounds settle on one policy without a stabiliser."
        if before.theta < 1
        else "Above 1, an unstabilised round can make the policy worse. That is usual where the "
        "learner sees less than the expert."
    )
    lines = [f"Stability constant theta, from {basis}: about {figure(before)}. {meaning}"]
    if after and after != before:
        ending = (
            "The rounds converge."
            if after.theta < 1
            else "Early rounds may overshoot, and later ones settle."
            if after.real_part < 1
            else "The rounds may still drift, so check the result, or give --pick best."
        )
        lines.append(f"Stabilised: {figure(after)}. {ending}")
    return lines


def _measured(result: Trained | Imitated) -> tuple[list[str], bool | None]:
    if (estimate := result.estimate) is None:
        return [], None
    if result.episodes:
        return [
            f"Mean return: {_interval(estimate)}, over {result.episodes} fresh episode(s)"
        ], None
    return [f"Estimated return, from models: {_judged(estimate)}"], estimate.trusted


def _course(result: Trained | Imitated) -> list[Block]:
    form, method = form_of(result.controller.parameters), result.controller.origin["method"]
    spent = f"The plant made {result.steps} steps, checks included. " * bool(result.steps)
    return [
        f"Ran {', then '.join(result.methods)}, since {result.reason}.",
        f"{spent}The result is the {_FORMS[form]} from {method}.",
        *controller(result.controller),
    ]


def _compared(comparison: Comparison | None) -> list[str]:
    if comparison is None:
        return []
    unclear = (
        "Neither is clearly better" if comparison.difference.trusted else "Cannot compare them"
    )
    outcome = {True: "The first is better", False: "The first is worse", None: unclear}
    return [
        f"The one in --against: {_judged(comparison.other)}",
        f"{outcome[comparison.better]}. The difference: {_judged(comparison.difference)}",
    ]


def _judged(estimate: Estimate) -> str:
    return f"{_interval(estimate)}, {'trusted' if estimate.trusted else 'NOT TRUSTED'}"


def _interval(estimate: Estimate) -> str:
    return f"{estimate.value:.4g} (90% interval {estimate.low:.4g} to {estimate.high:.4g})"

"""The page's pictures."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from loopfit.methods.value.judge import Judge
from loopfit.methods.value.laws import Law, first_actions
from loopfit.methods.value.survey import Runs
from loopfit.models.fit import Fit
from loopfit.models.forecast import forecasts

LOGGED, PREDICTED, OUTSIDE = "#8a94a3", "#1f66c1", "#d9480f"
MOST_PANELS, MOST_POINTS, GRID = 12, 4000, 60


def series(columns: Mapping[str, Any], along: str = "row") -> Figure:
    figure, panels = panels_of(len(columns), 1, 1.3, along)
    for panel, (name, values) in zip(panels, columns.items(), strict=False):
        # The least and greatest of each block, so that no spike is lost in a long log.
        block = 1 + len(values) // MOST_POINTS
        edges = np.arange(0, len(values), block)
        ends = [f.reduceat(np.append(values, np.nan), edges) for f in (np.fmin, np.fmax)]
        panel.plot(edges.repeat(2) + 1, np.ravel(ends, "F"), color="#3b4656", linewidth=0.8)
        panel.set_title(name, loc="left", fontsize=9)
    return figure


def curve(points: np.ndarray, name: str) -> Figure:
    """[points, 2]: the plant's steps so far, and a value. The worst few may fall off the scale."""
    figure, (panel,) = panels_of(1, 1, 2.6, "steps of the plant")
    panel.plot(*points[:: 1 + len(points) // MOST_POINTS].T, ".", color=PREDICTED, markersize=3)
    if len(points) and np.ptp(ends := np.quantile(points[:, 1], [0.1, 1])) > 0:
        panel.set_ylim(
            max(panel.get_ylim()[0], ends[0] - np.ptp(ends)), ends[1] + np.ptp(ends) / 20
        )
    panel.set_ylabel(name)
    return figure


def agreement(names: tuple[str, ...], shown: np.ndarray, cloned: np.ndarray) -> Figure:
    figure, panels = panels_of(len(names), 3, 2.8, "demonstrated")
    rows = slice(None, None, 1 + len(shown) // MOST_POINTS)
    for panel, name, theirs, ours in zip(
        panels, names, shown[rows].T, cloned[rows].T, strict=False
    ):
        panel.axline((theirs[0], theirs[0]), slope=1, color=LOGGED, linewidth=1)
        panel.scatter(theirs, ours, 5, PREDICTED, linewidths=0, alpha=0.6)
        panel.set_title(name, loc="left", fontsize=9)
    return figure


def overlaid(names: tuple[str, ...], recorded: np.ndarray, learned: np.ndarray) -> Figure:
    """Each is [runs, steps, readings]. A gait shows only in a stretch of a few hundred steps."""
    figure, panels = panels_of(len(names), 2, 1.7, "step")
    groups, keys = {"recorded": (recorded, LOGGED, 1.8), "learner": (learned, PREDICTED, 0.8)}, {}
    for i, panel in enumerate(panels):
        for label, (runs, colour, width) in groups.items():
            for run in runs[:4, :500, i]:
                (keys[label],) = panel.plot(run, color=colour, linewidth=width, alpha=0.8)
        panel.set_title(names[i], loc="left", fontsize=9)
    figure.legend(keys.values(), keys, loc="outside upper right", ncols=2, frameon=False)
    return figure


def histogram(returns: np.ndarray) -> Figure:
    figure, (panel,) = panels_of(1, 1, 2.2, "return")
    panel.hist(np.round(returns, 9), 30, color=PREDICTED)
    return figure


def bands(traces: Mapping[str, np.ndarray], period: float | None) -> Figure:
    """Each trace is [runs, steps], with NaN once a run has ended."""
    figure, panels = panels_of(len(traces), 2, 1.8, "time" if period else "step")
    for panel, (name, runs) in zip(panels, traces.items(), strict=False):
        steps = np.flatnonzero(np.isfinite(runs).any(axis=0))[:: 1 + runs.shape[1] // 600]
        low, middle, high = np.nanquantile(runs[:, steps], [0.05, 0.5, 0.95], axis=0)
        times = steps * (period or 1)
        panel.fill_between(times, low, high, color=PREDICTED, alpha=0.2, linewidth=0)
        panel.plot(times, runs[0, steps], color="#1c2430", linewidth=0.5)
        panel.plot(times, middle, color=PREDICTED)
        panel.set_title(name, loc="left", fontsize=9)
    return figure


def responses(fit: Fit) -> Figure:
    log, stretches = fit.log, forecasts(fit)
    figure, panels = panels_of(len(log.roles.state), 1, 1.5, "row")
    for i, panel in enumerate(panels):
        for rows, readings in stretches:
            logged, modelled = (
                np.r_[log.states[rows[0], i], a[:, i]] for a in (log.next_states[rows], readings)
            )
            at = np.r_[rows, rows[-1] + 1] + 1
            lines = panel.plot(at, logged, color=LOGGED, linewidth=2.2)
            lines += panel.plot(
                at, modelled, color=PREDICTED, linewidth=1, marker=".", markevery=[0]
            )
        low, high = np.min(log.states[:, i]), np.max(log.states[:, i])
        panel.set_ylim(*np.clip(panel.get_ylim(), 2 * low - high - 1e-9, 2 * high - low + 1e-9))
        panel.set_title(log.roles.state[i], loc="left", fontsize=9)
    figure.legend(lines, ["logged", "predicted"], loc="outside upper right", ncols=2, frameon=False)
    return figure


def predicted(judge: Judge, runs: Runs) -> Figure:
    roles = judge.fit.log.roles
    columns = np.concatenate([judge.fit.coordinates.decode(runs.states), runs.drives], axis=-1)
    names = list(roles.state + roles.action)
    for name, targets in zip(roles.track, judge.targets.T, strict=True):
        columns[..., names.index(name)] -= targets[:, None]
        names[names.index(name)] = f"{name}, less its setpoint"
    columns = np.where((runs.running & ~runs.stopped)[..., None], columns, np.nan).reshape(
        -1, *columns.shape[2:]
    )
    return bands({name: columns[..., i] for i, name in enumerate(names)}, judge.fit.log.period)


def surface(judge: Judge, law: Law) -> Figure:
    log, coordinates, setpoints = judge.fit.log, judge.fit.coordinates, judge.envelope.setpoints
    # Axes are the model's, in the user's units, so that a cosine and a sine stay on their circle.
    count, state = len(coordinates.centre), log.roles.state
    points = coordinates.centre + coordinates.scale * coordinates.encode(log.states)
    points = np.c_[points, log.disturbances]
    ends = np.c_[np.quantile(points, [0, 1], axis=0), setpoints]
    usual = np.r_[np.median(points, axis=0), setpoints.mean(axis=0)]
    lines = np.linspace(ends[0], ends[1], GRID)
    labels = [state[i] for i in coordinates.plain]
    labels += [
        "angle of " * (len(a) - 1) + ", ".join(state[i] for i in a) for a in coordinates.angles
    ]
    labels += log.roles.observation[len(state) :]

    def actions(axes: list[int]) -> np.ndarray:
        grids = np.meshgrid(*lines.T[axes])
        swept = np.tile(usual, (grids[0].size, 1))
        swept[:, axes] = np.transpose([grid.ravel() for grid in grids])
        states = coordinates.decode((swept[:, :count] - coordinates.centre) / coordinates.scale)
        return first_actions(law, np.c_[states, swept[:, count:]]).reshape(*grids[0].shape, -1)

    effects = np.array([actions([i]).std(axis=0) for i in range(len(usual))])
    figure, panels = panels_of(len(log.roles.action), 2, 3.4, "")
    for a, panel in enumerate(panels):
        axes = sorted(np.argsort(-effects[:, a], kind="stable")[:2].tolist())
        names, values = [labels[i] for i in axes], actions(axes)[..., a]
        if len(axes) == 1:
            panel.plot(lines[:, 0], values, color=PREDICTED)
            names.append(log.roles.action[a])
        else:
            mesh = panel.pcolormesh(*lines.T[axes], values, cmap="coolwarm")
            figure.colorbar(mesh, ax=panel, label=log.roles.action[a])
        panel.set(xlabel=names[0], ylabel=names[1])
    return figure


def coverage(fit: Fit, runs: Runs) -> Figure:
    log, live = fit.log, np.flatnonzero(runs.running)
    at = np.unravel_index(np.random.default_rng(0).choice(live, 1500), runs.running.shape)
    states, drives = runs.states[at], np.nan_to_num(runs.drives[at])
    outside, _, blame = fit.region.locate(fit.places(states, drives))
    visited, names = (
        np.c_[fit.coordinates.decode(states), drives],
        log.roles.state + log.roles.drives,
    )
    # With many columns, the pairs that hold those most to blame.
    columns = np.array(fit.coordinates.input_columns())
    faults = np.bincount(columns[blame[outside & (blame < len(columns))]], minlength=len(names))
    pairs = sorted(combinations(range(len(names)), 2), key=lambda pair: -faults[list(pair)].sum())[
        :6
    ]
    figure, panels = panels_of(len(pairs), 3, 2.8, "")
    groups = {
        "logged": (np.c_[log.states, log.drives], LOGGED),
        "runs, inside the log": (visited[~outside], PREDICTED),
        "runs, outside it": (visited[outside], OUTSIDE),
    }
    for panel, (i, j) in zip(panels, pairs, strict=True):
        dots = [
            panel.scatter(p[:, i], p[:, j], 5, c, linewidths=0, alpha=0.6)
            for p, c in groups.values()
        ]
        panel.set(xlabel=names[i], ylabel=names[j])
    figure.legend(dots, groups, loc="outside upper right", ncols=3, frameon=False, markerscale=3)
    return figure


def panels_of(count: int, across: int, height: float, along: str) -> tuple[Figure, list[Any]]:
    shown = min(max(count, 1), MOST_PANELS)
    across = min(across, shown)
    down = -(-shown // across)
    width = 8.5 if along or across > 1 else 5.0
    figure = Figure(figsize=(width, height * down + 0.5), layout="constrained")
    note = f" (the first {shown} of {count} columns)" if count > shown else ""
    figure.supxlabel(along + note, fontsize=9)
    return figure, [figure.add_subplot(down, across, i + 1) for i in range(shown)]

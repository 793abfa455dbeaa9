"""The paper's findings: at its tiny sizes the quadratic embedding works, and operator inference does not."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import quadlift as ql
from benchmarks.markdown import duration, percent, table
from benchmarks.measuring import fresh, timed

FIGURE = "paper-findings.png"
METHODS = {
    "paper": "the paper's training",
    "opinf": "POD with operator inference",
    "default": "the default fit",
}
STYLES = {
    "truth": {"color": "0.75", "linewidth": 4},
    METHODS["paper"]: {"color": "C0"},
    METHODS["opinf"]: {"color": "C1", "linewidth": 1},
}


class Finding(NamedTuple):
    simulate: Callable  # gives the times and the fields, and the rows that are fitted
    size: int
    steps: int
    axes: tuple[str, str]
    line: Callable  # of the times and the fields


def reactor():
    run = ql.problems.reactor(np.linspace(0, 120, 2401))[0]
    fields = dict(zip(("concentration", "temperature"), np.split(run.states, 2, axis=1), strict=True))
    return run.times, fields, np.arange(1201)


def burgers():
    run = ql.problems.burgers(64)[0]
    return run.times, {"u": run.states}, np.arange(0, len(run), 2)


FINDINGS = {
    "Reactor, 1,201 snapshots to t = 60; unseen: on to t = 120": Finding(
        reactor, 2, 15_000, ("time", "outlet temperature"), lambda t, x: (t, x["temperature"][:, -1])
    ),
    "Burgers, 64 × 64, 51 snapshots; unseen: those between": Finding(
        burgers,
        1,
        3000,
        ("cell along the diagonal", "u at the last time"),
        lambda t, x: (range(64), x["u"][-1].diagonal()),
    ),
}


def measure(out, quick):
    rows, curves = [], {}
    for title, finding in FINDINGS.items():
        curves[title] = {}
        for training, method in METHODS.items():
            steps = (300 if quick else finding.steps) if training == "paper" else None
            replay, unseen, seconds, lines = fresh(run, title, training, steps)
            curves[title] |= lines
            label = f"{method}, {steps:,} steps, polished" if steps else method
            rows.append([title, label, finding.size, percent(replay), percent(unseen), duration(seconds)])
    fresh(plot, curves, out / FIGURE)
    header = ["problem", "method", "size", "replaying the fitted snapshots", "on unseen snapshots", "fit"]
    return f"## The paper's findings\n\n{table(header, rows)}\n\n![Both methods beside the truth]({FIGURE})"


def run(title, training, steps):
    """One free run from the first snapshot: its two errors, the time of the fit, and lines to plot."""
    warnings.simplefilter("ignore")
    finding = FINDINGS[title]
    times, fields, fitted = finding.simulate()
    data = ql.Dataset({name: values[fitted] for name, values in fields.items()}, times[fitted])
    seconds, model = timed(
        lambda: ql.fit(data, finding.size, training=training, steps=steps, checkpoint=False, progress=False)
    )
    lines, errors = {"truth": finding.line(times, fields)}, []
    for rows in fitted, np.setdiff1d(np.arange(len(times)), fitted):
        try:
            states = model.predict({name: x[0] for name, x in fields.items()}, times[: rows[-1] + 2]).states
        except ql.BlowUpError:
            errors.append(np.inf)
            continue
        lines[METHODS[training]] = finding.line(times[: rows[-1] + 2], states)
        predicted, true = (np.hstack([x[name][rows] for name in fields]) for x in (states, fields))
        errors.append(float(np.linalg.norm(predicted - true) / np.linalg.norm(true - true.mean(axis=0))))
    return *errors, seconds, lines


def plot(curves, path):
    from matplotlib.figure import Figure

    figure = Figure((11, 3.4), layout="constrained")
    panels = figure.subplots(1, len(curves), width_ratios=(3, 2))
    for axes, (title, lines) in zip(panels, curves.items(), strict=True):
        for label in filter(lines.get, STYLES):
            axes.plot(*lines[label], label=label, **STYLES[label])
        xlabel, ylabel = FINDINGS[title].axes
        axes.set(title=title.split(";")[0], xlabel=xlabel, ylabel=ylabel)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(path, dpi=110)

"""The paper's findings: at its tiny sizes the quadratic embedding works, and operator inference does not."""

from functools import partial
from math import isfinite

from benchmarks import cases
from benchmarks.markdown import duration, percent, table
from benchmarks.measuring import fresh

FIGURE = "paper-findings.png"
# The case, its resolution, the latent size, and the steps that two cores manage in about a minute.
FINDINGS = {
    "Reactor, 201 snapshots, forecast from t = 60 to 120": ("reactor", 201, 2, 15_000),
    "Burgers, 64 × 64, between the training snapshots": ("burgers", 64, 1, 6000),
}
METHODS = {"paper": "the paper's training", "opinf": "POD with operator inference"}
STYLES = {
    "truth": {"color": "0.75", "linewidth": 4},
    METHODS["paper"]: {"color": "C0"},
    METHODS["opinf"]: {"color": "C1"},
}


def measure(out, quick):
    rows, curves = [], {}
    for title, (name, resolution, size, steps) in FINDINGS.items():
        steps, curves[title] = 200 if quick else steps, {}
        for training, method in METHODS.items():
            options = {"latent_dim": size, "training": training} | (
                {"steps": steps} if training == "paper" else {}
            )
            result, replay, lines = fresh(run, name, resolution, options)
            curves[title] |= {method if label == "model" else label: line for label, line in lines.items()}
            label = f"{method}, {steps:,} steps" if training == "paper" else method
            rows.append(
                [title, label, size, percent(result.error), percent(replay), duration(result.fit_seconds)]
            )
    fresh(plot, curves, out / FIGURE)
    header = ["problem", "method", "size", "held-out error", "replaying the training run", "fit"]
    return f"## The paper's findings\n\n{table(header, rows)}\n\n![Both methods beside the truth]({FIGURE})"


def run(name, resolution, options):
    """Also gives, to plot, the reactor's outlet temperature or Burgers' last diagonal."""
    case = getattr(cases, name)(resolution)
    result, predict = cases.assess(case, partial(cases.fit_quadlift, **options))
    truth = case.test[0]

    def line(states):
        if name == "reactor":
            return "time", "outlet temperature", truth.times, states[:, -1]
        return "cell along the diagonal", "u at the last time", range(resolution), states[-1].diagonal()

    lines = {"truth": line(truth.states)}
    if isfinite(result.error):
        lines["model"] = line(case.forecast(predict)[0])
    replay = cases.Case(case.train, case.train).error(predict) if predict else result.error
    return result, replay, lines


def plot(curves, path):
    from matplotlib.figure import Figure

    figure = Figure((10, 3.4), layout="constrained")
    for axes, (title, lines) in zip(figure.subplots(1, len(curves)), curves.items(), strict=True):
        for label, (xlabel, ylabel, x, y) in lines.items():
            axes.plot(x, y, label=label, **STYLES[label])
            axes.set(title=title, xlabel=xlabel, ylabel=ylabel)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(path, dpi=110)

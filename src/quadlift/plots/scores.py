"""How large the errors are: over time, against the latent size, and for any linear basis."""

import numpy as np
from matplotlib.ticker import MaxNLocator

from quadlift.evaluation import Evaluation
from quadlift.model import Model
from quadlift.plots import style

_MOST_PANELS, _MOST_RUNS, _MOST_POINTS = 6, 40, 400
_RUN_COLOURS = (style.BLUE, style.ORANGE, "#2a9d6f", "#8a5fbf")


def errors(evaluation: Evaluation) -> style.Figure:
    """The error over time: a panel for each field and a line for each run, or for the worst of them."""
    fields, runs = evaluation.fields, evaluation.worst_runs(_MOST_RUNS)
    worst = sorted(fields, key=lambda name: -fields[name])[:_MOST_PANELS]
    names, clock = [name for name in fields if name in worst], evaluation.model.layout.clock
    coloured = dict(zip(evaluation.worst_runs(len(_RUN_COLOURS)), _RUN_COLOURS, strict=False))
    figure = style.new_figure(1.2 + 1.4 * len(names))
    panels = figure.subplots(len(names), 1, sharex=True, squeeze=False)[:, 0]
    for axes, name in zip(panels, names, strict=True):
        for run in runs:
            places = style.along_time(clock, run.times)
            label = f"run {run.number}" if run in coloured else "other runs"
            axes.plot(
                _block_means(places),
                np.sqrt(_block_means(run.field_errors[name] ** 2)),
                color=coloured.get(run, style.RULE),
                linewidth=1.2,
                zorder=2 + (run in coloured),
                label=label if len(runs) > 1 else None,
            )
            if run.blow_up is not None:
                place = float(style.along_time(clock, run.blow_up))
                axes.axvline(place, color=style.RED, linestyle=":", label="blow-up")
            if len(runs) == 1:
                style.shade_trained(axes, places, run.trained)
        style.dress(axes, name, y="error")
        style.time_axis(axes, clock, labelled=axes is panels[-1])
        style.log_percent(axes)
        axes.margins(x=0)
    style.legend(panels[0])
    return figure


def horizon(model: Model) -> style.Figure:
    """The held-out error against lead time, beside that of repeating the start."""
    figure = style.new_figure(3.0)
    axes, unit = figure.subplots(), model.layout.clock.unit
    leads, forecast, persistence = np.reshape(model.summary.by_horizon, (-1, 3)).T
    axes.plot(leads, forecast, ".-", color=style.BLUE, label="this model")
    axes.plot(leads, persistence, ".-", color=style.MUTED, linewidth=0.8, label="repeating the start")
    style.dress(axes, x=style.with_unit("lead time", unit), y="held-out error")
    style.log_percent(axes)
    style.legend(axes)
    return figure


def singular_values(model: Model) -> style.Figure:
    """The singular values of the scaled training data, relative to the first."""
    values, figure = model.summary.singular_values, style.new_figure(3.0, style.WIDTH / 2)
    axes, size = figure.subplots(), model.latent_dim
    axes.plot(np.arange(len(values)) + 1, values / values[0], ".-", color=style.BLUE, linewidth=0.8)
    axes.axvline(size, color=style.MUTED, linestyle=":", linewidth=1, label=f"latent size {size}")
    style.dress(axes, x="mode", y="relative to the first")
    axes.set_yscale("log", nonpositive="mask")
    axes.minorticks_off()
    axes.grid(axis="y", color=style.SHADE)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    style.legend(axes)
    return figure


def sizes(model: Model) -> style.Figure:
    """The held-out error of the best candidate of each latent size that was tried, and the baseline's."""
    summary, figure = model.summary, style.new_figure(3.0, style.WIDTH / 2)
    axes, size, trials = figure.subplots(), model.latent_dim, sorted(summary.sizes)
    tried = [trial.size for trial in trials]
    if trials:
        scores = [trial.error for trial in trials]
        axes.plot(tried, scores, ".-", color=style.MUTED, linewidth=0.8, label="tried")
    axes.plot(size, summary.error, "o", color=style.BLUE, label="this model")
    if np.isfinite(summary.baseline_error):
        axes.plot(size, summary.baseline_error, "s", color=style.ORANGE, label="POD with operator inference")
    style.dress(axes, x="latent size", y="held-out error")
    style.log_percent(axes)
    axes.set_xlim(min([size, *tried]) - 0.5, max([size, *tried]) + 0.5)
    axes.xaxis.set_major_locator(MaxNLocator(10, integer=True, min_n_ticks=1))
    style.legend(axes)
    return figure


def _block_means(values: np.ndarray) -> np.ndarray:
    """Averaging, unlike thinning, cannot skip a burst of error."""
    firsts = np.arange(0, len(values), -(-len(values) // _MOST_POINTS))
    return np.add.reduceat(values, firsts) / np.diff(firsts, append=len(values))

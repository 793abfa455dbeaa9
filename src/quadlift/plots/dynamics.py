"""The latent dynamics: paths, the phase portrait, long runs and the diagram of a sweep."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from quadlift.analysis import Sweep
from quadlift.analysis.flow import Flow
from quadlift.evaluation import RunScore
from quadlift.model import Model
from quadlift.model.summary import percent
from quadlift.plots import fields, style
from quadlift.plots.comparison import Comparison, close_up, compare
from quadlift.work.threads import one_blas_thread

_MOST_COORDINATES, _MOST_PATHS, _MOST_POINTS = 5, 30, 3000
_LONGEST_CHORD = 1.0  # in the model's time unit, like _LONGEST below
_ENCODED_VALUES = 2**23
_LONG_RUNS, _SPANS, _LONGEST, _NUDGE = 6, 5, 1000, 0.1
_TRAINING: dict[str, Any] = {"color": style.RULE, "linewidth": 0.9, "label": "training data"}
_PROVENANCE = {"yes": " (replaying training data)", "partly": " (in part on training data)", "no": ""}
_ENCODED = style.TRUTH | {"label": "encoded truth"}


def latent(source: Comparison | Model, run: int | None = None) -> style.Figure:
    """The first latent coordinates over time, and the phase portrait. A model shows its training data."""
    model = source if isinstance(source, Model) else source.model
    clock, count = model.layout.clock, min(model.base_dim, _MOST_COORDINATES)
    figure = style.new_figure(max(3.6, 0.8 + 0.9 * count))
    left, right = figure.subfigures(1, 2, width_ratios=[3, 2], squeeze=False).flat
    if isinstance(source, Model):
        paths = [(path.times, path.latent, style.FORECAST | {"label": None}) for path in _training(model)]
    else:
        paths = _paths(source, source.pick(run)[0])
    panels = left.subplots(count, 1, sharex=True, squeeze=False)[:, 0]
    for index, axes in enumerate(panels):
        for times, values, look in paths:
            axes.plot(style.along_time(clock, times), values[:, index], **look)
        style.dress(axes, y=f"z{index + 1}")
        style.time_axis(axes, clock, labelled=axes is panels[-1])
        axes.margins(x=0)
        _keep_near(axes, "y", model, index)
    style.legend(panels[0])
    _draw_phase(right.subplots(), model, paths)
    return figure


def overview(
    comparison: Comparison, baseline: Model | None = None, run: int | None = None, baseline_name: str = ""
) -> style.Figure:
    """Truth, forecast and latent path in one figure, with a `baseline` model's forecast beside them."""
    score, sample = comparison.pick(run)
    model, rival = comparison.model, None
    title = f"Latent size {model.latent_dim}: error {percent(score.error)}{_PROVENANCE[score.trained_on]}"
    if baseline is not None:
        rival_score, kept = compare(baseline, comparison.data, [score.number]).pick(score.number)
        rival = kept.forecast_at(rival_score.times[kept.rows], score.times[sample.rows])
        name = f"Baseline, {style.plain(baseline_name)}" if baseline_name else "Baseline"
        title += f". {name}, size {baseline.latent_dim}: {percent(rival_score.error)}"
    figure = style.new_figure(max(fields.height_of(sample), 3.6), 1.3 * style.WIDTH)
    left, right = figure.subfigures(1, 2, width_ratios=[5, 2], squeeze=False).flat
    fields.draw_states(left, score, sample, rival)
    axes = right.subplots()
    _draw_phase(axes, model, _paths(comparison, score))
    axes.set_box_aspect(1)
    figure.suptitle(title, fontsize=12, color=style.INK, x=0.01, horizontalalignment="left")
    return figure


def long_run(model: Model) -> style.Figure:
    """Runs from nudged training starts, well past the training span, with inputs held at their mean."""
    paths, random = model.summary.paths, np.random.default_rng(0)
    span = max(path.times[-1] - path.times[0] for path in paths)
    times = np.linspace(0, min(_SPANS * span, _LONGEST * model.dynamics.time_unit), _MOST_POINTS)
    low, high = model.ranges.latent[:, : model.base_dim]
    figure, at_mean = style.new_figure(3.8), Flow.of(model, None, None)
    first, distance = figure.subplots(2, 1, sharex=True)
    for number, index in enumerate(np.linspace(0, len(paths) - 1, _LONG_RUNS).round().astype(int)):
        path = paths[index]
        flow = replace(at_mean, drive=np.append(path.inputs.mean(axis=0), path.parameters))
        start = path.latent[0, : len(low)]
        if number:
            nudged = start + _NUDGE * (high - low) * random.uniform(-1, 1, (1, len(low)))
            (start,) = flow.manifold.nearest(nudged, flow.standard_drive)
        look: dict[str, Any] = {"color": "#9dbbe6", "label": "from nudged starts", "zorder": 2}
        look |= {} if number else {"color": style.BLUE, "label": "from a training start", "zorder": 3}
        values = flow.run(start, times / flow.time_unit)
        look |= {"color": style.RED, "label": "blows up"} if len(values) < len(times) else {}
        reach = (abs(2 * values - low - high) / np.where(high > low, high - low, 1)).max(axis=1)
        first.plot(times[: len(values)], values[:, 0], linewidth=0.9, **look)
        distance.plot(times[: len(values)], reach, linewidth=0.9, **look)
    first.axhspan(low[0], high[0], color=style.SHADE, zorder=0, label="trained range")
    distance.axhspan(0, 1, color=style.SHADE, zorder=0)
    style.dress(first, y="z1")
    style.dress(distance, x=style.with_unit("time from the start", model.layout.clock.unit), y="reach")
    _keep_near(first, "y", model, 0)
    distance.set(xlim=times[[0, -1]], ylim=(0, min(distance.get_ylim()[1], 5)))
    style.legend(first)
    return figure


def sweep(result: Sweep) -> style.Figure:
    """The bifurcation diagram of `quadlift.sweep`, above the growth rate of its equilibrium."""
    figure = style.new_figure(4.8)
    diagram, growth = figure.subplots(2, 1, sharex=True, height_ratios=[2, 1])
    for stable, line, label in ((True, "-", "stable equilibrium"), (False, "--", "unstable")):
        shown = result.stable == stable
        shown[1:] |= shown[:-1].copy()  # the two stretches meet
        if shown.any():
            diagram.plot(result.values, np.where(shown, result.latent[:, 0], np.nan), line, color=style.INK)
            diagram.lines[-1].set(label=label, linewidth=1.3)
    for cycle in result.cycles:
        look: dict[str, Any] = {"color": style.BLUE, "markersize": 3.5, "label": "limit cycle"}
        look |= {} if cycle.stable else {"markerfacecolor": "white", "label": "unstable cycle"}
        diagram.plot([cycle.value] * 2, [cycle.low[0], cycle.high[0]], "o", **look)
    growth.plot(result.values, result.growth, color=style.INK, linewidth=1.3)
    growth.axhline(0, color=style.MUTED, linewidth=0.7)
    for axes in (diagram, growth):
        axes.axvspan(*result.trained, color=style.SHADE, zorder=0, label="trained range")
        for point in result.bifurcations:
            axes.axvline(point.value, color=style.ORANGE, linewidth=1)
    for point in result.bifurcations:
        text, place = f" {point.kind} at {point.value:.6g}", diagram.get_xaxis_transform()
        diagram.text(point.value, 0.98, text, transform=place, va="top", fontsize=9, color=style.ORANGE)
    style.dress(diagram, y="z1")
    style.dress(growth, x=result.name, y="growth rate")
    style.legend(diagram)
    return figure


def _training(model: Model) -> list[Any]:
    return [model.summary.paths[i] for i in style.spread(len(model.summary.paths), _MOST_PATHS)]


def _paths(comparison: Comparison, score: RunScore) -> list[Any]:
    """The encoded truth and the forecast as (times, latent, look); of a very long run, the end."""
    model, run, forecast = comparison.model, comparison.data[score.number], score.forecast
    first = close_up(run.times, model.dynamics.time_unit) if score.blow_up is None else None
    begin = run.times[0 if first is None else max(0, 4 * first - 3 * len(run))]
    run = run[max(0, run.times.searchsorted(begin - model.history_span) - 1) :]
    if not model.needs_history:
        run = run[style.spread(len(run), int(np.clip(_ENCODED_VALUES // model.layout.size, 5, _MOST_POINTS)))]
    with one_blas_thread():  # on a busy machine, waiting for BLAS threads takes far longer than the work
        encoded = model.encode_run(run)
    shown = forecast.times >= begin
    return [
        (run.times[len(run) - len(encoded) :], encoded, _ENCODED),
        (forecast.times[shown], forecast.latent[shown], style.FORECAST),
    ]


def _draw_phase(axes: Axes, model: Model, paths: list[Any]) -> None:
    """z2 against z1; with one coordinate, its rate against it at the mean inputs and parameters."""
    if model.base_dim == 1:
        low, high = model.ranges.latent[:, 0]
        z = low + (high - low) * np.linspace(-0.25, 1.25, 60)
        axes.plot(
            z, Flow.of(model, None, None).expand(z[:, None])[0] / model.dynamics.time_unit, color=style.BLUE
        )
        axes.axhline(0, color=style.MUTED, linewidth=0.7)
        axes.axvspan(low, high, color=style.SHADE, zorder=0, label="trained range")
        style.dress(axes, "Phase line", "z1", "dz1/dt")
    else:
        for path in _training(model):
            # Joining the points of a heavily thinned path would draw chords that it never took.
            is_thinned = np.ptp(path.times) > _LONGEST_CHORD * model.dynamics.time_unit * len(path.times)
            axes.plot(*path.latent.T[:2], "." if is_thinned else "-", markersize=2, **_TRAINING)
        for _, values, look in paths:
            axes.plot(*values.T[:2], **look | {"label": None})
        axes.plot(*paths[-1][1][:1].T[:2], "o", color=style.INK, markersize=4, label="start")
        style.dress(axes, "Phase portrait", "z1", "z2")
        _keep_near(axes, "x", model, 0)
        _keep_near(axes, "y", model, 1)
    style.legend(axes)


def _keep_near(axes: Axes, direction: str, model: Model, index: int) -> None:
    """Stop a path that runs away from flattening all the others."""
    low, high = model.ranges.latent[:, index]
    begin, end = axes.get_xlim() if direction == "x" else axes.get_ylim()
    limits = max(begin, low - 3 * (high - low)), min(end, high + 3 * (high - low))
    if limits[0] < limits[1]:
        axes.set(**{f"{direction}lim": limits})

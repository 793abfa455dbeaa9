"""Truth against forecast, in the form that fits the data."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import FigureBase
from PIL import Image

from quadlift.atomic import PathLike, replacing
from quadlift.errors import FileError, OptionError
from quadlift.evaluation import RunScore
from quadlift.plots import raster, style
from quadlift.plots.comparison import Comparison, Sample, close_up
from quadlift.plots.views import View

_TIMES_SHOWN = 5
_FRAME_MILLISECONDS = 100


class Panel(NamedTuple):
    """Values by row and pixel, with the colours and the limits that they are drawn in."""

    title: str
    values: np.ndarray
    colours: str
    low: float
    high: float


def states(comparison: Comparison, run: int | None = None, view: int | str = 0) -> style.Figure:
    """Lines for a few channels, space-time images in 1D, and otherwise frames at five times."""
    score, sample = comparison.pick(run, view)
    figure = style.new_figure(height_of(sample))
    draw_states(figure, score, sample)
    return figure


def animate(comparison: Comparison, path: PathLike, run: int | None = None, view: int | str = 0) -> None:
    """Write a GIF of the truth, the forecast and the error of a field in two or more dimensions."""
    score, sample = comparison.pick(run, view)
    if sample.view.kind != "frames":
        raise OptionError(f"{sample.view.name!r} has no frames to animate. Draw it with plots.states.")
    if Path(path).suffix.lower() != ".gif":
        raise FileError(f"Cannot write an animation to {path}. End the name in .gif.")
    figure, panels = style.new_figure(0.9 + 2.6 * aspect_of(sample.view)), panels_of(sample)
    row, canvas = figure.subplots(1, 3, sharey=True), FigureCanvasAgg(figure)
    images = [_frame(axes, panel, 0, sample.view) for axes, panel in zip(row, panels, strict=True)]
    for axes, panel in zip(row, panels, strict=True):
        style.dress(axes, panel.title, sample.view.labels[0], sample.view.labels[1] if axes is row[0] else "")
    style.colour_bar(images[1], row[1])
    style.colour_bar(images[2], row[2])
    caption = figure.suptitle("time", fontsize=10, color=style.INK)
    pictures = []
    for index, time in enumerate(time_labels(score, sample)):
        caption.set_text(style.plain(f"{sample.view.name} at {time}", 90))
        for image, panel in zip(images, panels, strict=True):
            image.set_data(panel.values[index])
        canvas.draw()
        figure.set_layout_engine("none")  # the first frame's layout serves all
        pictures.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    with replacing(path) as scratch:
        pictures[0].save(
            scratch, "GIF", save_all=True, append_images=pictures[1:], duration=_FRAME_MILLISECONDS, loop=0
        )


def panels_of(sample: Sample, baseline: np.ndarray | None = None) -> list[Panel]:
    """The truth and the forecast on one scale, then their difference or the baseline's forecast."""
    truth, forecast = sample.truth, sample.forecast
    low, high = _limits(truth)
    panels = [Panel("Truth", truth, style.VALUE_COLOURS, low, high)]
    panels += [Panel("Forecast", forecast, style.VALUE_COLOURS, low, high)]
    if baseline is not None:
        return [*panels, Panel("Baseline", baseline, style.VALUE_COLOURS, low, high)]
    error = forecast - truth
    # One bad moment, or a forecast that runs away, would wash out the errors at all other times.
    peaks = np.fmax.reduce(abs(error).reshape(len(error), -1), axis=1, initial=0)
    largest = float(min(peaks.max(), 2 * np.quantile(peaks, 0.75), high - low)) or high - low
    return [*panels, Panel("Error", error, style.ERROR_COLOURS, -largest, largest)]


def time_labels(score: RunScore, sample: Sample) -> list[str]:
    clock = score.forecast.model.layout.clock
    return [("" if clock.epoch else "t = ") + clock.label(time) for time in score.times[sample.rows]]


def aspect_of(view: View, flattest: float = 0.3) -> float:
    """Height over width: true to scale, but for a long, thin domain."""
    left, right, bottom, top = view.extent
    return float(np.clip((top - bottom) / (right - left), flattest, 1.5))


def height_of(sample: Sample) -> float:
    if sample.view.kind == "frames":
        return 0.8 + 3 * (0.1 + 1.65 * aspect_of(sample.view))
    return 5.4 if sample.view.kind == "profile" else 1.0 + 1.3 * len(sample.view.cells)


def draw_states(
    figure: FigureBase, score: RunScore, sample: Sample, baseline: np.ndarray | None = None
) -> None:
    if sample.view.kind == "lines":
        _draw_lines(figure, score, sample, baseline, dict(enumerate(sample.view.labels)))
    elif sample.view.kind == "frames":
        _draw_frames(figure, score, sample, baseline)
    else:
        above, below = figure.subfigures(2, 1, squeeze=False).flat
        _draw_space_time(above, score, sample, baseline)
        _draw_lines(below, score, sample, baseline, _probes(sample))


def _limits(values: np.ndarray) -> tuple[float, float]:
    low, high = (float(extreme.reduce(values, axis=None)) for extreme in (np.fmin, np.fmax))
    return (low, high) if low < high else (np.nan_to_num(low) - 1, np.nan_to_num(high) + 1)


def _probes(sample: Sample) -> dict[int, str]:
    """Two pixels of a profile that swing most, a fair way apart, with their labels."""
    view, swing = sample.view, np.nan_to_num(sample.truth.std(axis=0), nan=-1)
    edges = np.linspace(view.extent[0], view.extent[1], len(swing) + 1)
    centres = (edges[1:] + edges[:-1]) / 2
    first = int(swing.argmax())
    second = int(np.where(abs(np.arange(len(swing)) - first) > len(swing) / 3, swing, -1).argmax())
    return {pixel: f"{view.labels[0]} = {centres[pixel]:.3g}" for pixel in sorted({first, second})}


def _half_widths(score: RunScore, sample: Sample, columns: list[int]) -> dict[int, np.ndarray]:
    """Of the band at the sample's rows, by column; NaN past a blow-up."""
    forecast, rows = score.forecast, sample.rows + bool(score.history)
    if forecast.model.bands is None or not len(forecast.times):
        return {}
    widths, halves = forecast.widths(style.BAND_LEVEL), np.full((len(rows), len(columns)), np.nan)
    for block in forecast.model.row_blocks(int((rows < len(forecast.times)).sum())):
        halves[block] = widths.flat(rows[block])[:, sample.view.cells[columns]]
    return dict(zip(columns, halves.T, strict=True))


def _draw_lines(
    figure: FigureBase, score: RunScore, sample: Sample, baseline: np.ndarray | None, labels: dict[int, str]
) -> None:
    model, times = score.forecast.model, score.times[sample.rows]
    places = style.along_time(model.layout.clock, times)
    first = close_up(score.times, model.dynamics.time_unit)
    stretches = [slice(None)]
    if first is not None and sample.view.kind == "lines":
        stretches += [slice(sample.rows.searchsorted(first), None)]
    ratios = [3, 2][: len(stretches)]
    grid = figure.subplots(len(labels), len(ratios), sharex="col", squeeze=False, width_ratios=ratios)
    curves = [(sample.truth, style.TRUTH), (sample.forecast, style.FORECAST)]
    curves[1:1] = [] if baseline is None else [(baseline, style.BASELINE)]
    widths = _half_widths(score, sample, list(labels))
    for row, (column, label) in zip(grid, labels.items(), strict=True):
        low, high = _limits(curves[0][0][:, column])
        for axes, rows in zip(row, stretches, strict=True):
            for values, look in curves:
                axes.plot(places[rows], values[rows, column], **look)
            if widths:
                middle, half = sample.forecast[rows, column], widths[column][rows]
                axes.fill_between(places[rows], middle - half, middle + half, **style.BAND)
            style.dress(axes, y=label if axes is row[0] else "")
            style.time_axis(axes, model.layout.clock, labelled=axes in grid[-1])
            axes.margins(x=0)
            bottom, top = axes.get_ylim()
            axes.set_ylim(max(bottom, 2 * low - high), min(top, 2 * high - low))
        style.shade_trained(row[0], places, score.trained[sample.rows])
    style.legend(grid[0, 0])
    if len(stretches) > 1:
        grid[0, 1].set_title("The end of the run, close up", loc="left", fontsize=9, color=style.MUTED)


def _draw_space_time(
    figure: FigureBase, score: RunScore, sample: Sample, baseline: np.ndarray | None
) -> None:
    clock, view = score.forecast.model.layout.clock, sample.view
    rows, span = raster.nearest(style.along_time(clock, score.times[sample.rows]), 600)
    row = figure.subplots(1, 3, sharey=True)
    for axes, panel in zip(row, panels_of(sample, baseline), strict=True):
        image = _image(axes, panel, panel.values[rows].T, (*span, *view.extent))
        style.dress(axes, panel.title, y=view.labels[0] if axes is row[0] else "")
        style.time_axis(axes, clock)
        if axes is row[2] or (axes is row[1] and baseline is None):
            style.colour_bar(image, axes)


def _draw_frames(figure: FigureBase, score: RunScore, sample: Sample, baseline: np.ndarray | None) -> None:
    view, times = sample.view, time_labels(score, sample)
    shown = style.spread(len(times), _TIMES_SHOWN)
    grid = figure.subplots(3, len(shown), squeeze=False)
    for number, (row, panel) in enumerate(zip(grid, panels_of(sample, baseline), strict=True)):
        for axes, index in zip(row, shown, strict=True):
            image = _frame(axes, panel, index, view)
            style.dress(axes, "" if number else times[index], y=panel.title if axes is row[0] else "")
            axes.set(xticks=[], yticks=[])
            axes.spines[:].set_visible(True)
        style.colour_bar(image, row, aspect=14 * aspect_of(view))
    figure.supxlabel(style.plain(caption_of(view), 150), fontsize=8, color=style.MUTED)


def caption_of(view: View) -> str:
    """What a frame shows, in place of its axes."""
    (across, up), (left, right, bottom, top) = view.labels, view.extent
    axes = f"{across} across, {left:.4g} to {right:.4g}; {up} up, {bottom:.4g} to {top:.4g}"
    return f"{view.name}: {axes}" + (f"; {view.note}" if view.note else "")


def _frame(axes: Axes, panel: Panel, index: int, view: View) -> Any:
    axes.set_box_aspect(aspect_of(view))
    return _image(axes, panel, panel.values[index], view.extent)


def _image(axes: Axes, panel: Panel, values: np.ndarray, extent: Any) -> Any:
    colours = colormaps[panel.colours].with_extremes(bad=style.RULE)
    look: dict[str, Any] = {"origin": "lower", "aspect": "auto", "interpolation": "nearest"}
    return axes.imshow(values, colours, vmin=panel.low, vmax=panel.high, extent=extent, **look)

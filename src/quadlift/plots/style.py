"""The look that all figures share. It is set on each artist, as Matplotlib's settings are the user's."""

from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib.figure
import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from quadlift.atomic import PathLike, replacing
from quadlift.data import Clock
from quadlift.errors import FileError

INK, MUTED, RULE, SHADE = "#1c2430", "#5b6675", "#d5dae1", "#eef1f4"
BLUE, ORANGE, RED = "#1f62c4", "#d9822b", "#c0392b"
TRUTH: dict[str, Any] = {"color": "#bcc3cc", "linewidth": 3.6, "label": "truth"}
FORECAST: dict[str, Any] = {"color": BLUE, "linewidth": 1.0, "label": "forecast"}
BASELINE: dict[str, Any] = {"color": ORANGE, "linewidth": 1.0, "label": "baseline"}
BAND_LEVEL = 0.9
BAND: dict[str, Any] = {"color": BLUE, "alpha": 0.2, "linewidth": 0, "label": f"{BAND_LEVEL:.0%} band"}
VALUE_COLOURS, ERROR_COLOURS = "viridis", "RdBu_r"
WIDTH, DPI = 10.0, 150
_FONT_SIZE = 9
_FORMATS = (".png", ".svg", ".pdf")


class Figure(matplotlib.figure.Figure):
    """A figure that a notebook shows even where pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        buffer = BytesIO()
        self.savefig(buffer, format="png", dpi=DPI)
        return buffer.getvalue()


def new_figure(height: float, width: float = WIDTH) -> Figure:
    return Figure((width, height), facecolor="white", layout="constrained")


def save(figure: matplotlib.figure.Figure, path: PathLike) -> None:
    """Write a .png, .svg or .pdf file; a failure leaves what was there."""
    suffix = Path(path).suffix.lower()
    if suffix not in _FORMATS:
        raise FileError(f"Cannot write a figure to {path}. End the name in one of {', '.join(_FORMATS)}.")
    with replacing(path) as scratch:
        figure.savefig(scratch, format=suffix[1:], dpi=DPI)


def plain(text: str, longest: int = 48) -> str:
    """Text that Matplotlib will not read as a formula, short enough to leave room for the plot."""
    return (text if len(text) <= longest else text[: longest - 1] + "…").replace("$", r"\$")


def dress(axes: Axes, title: str = "", x: str = "", y: str = "") -> None:
    axes.set_title(plain(title), loc="left", fontsize=_FONT_SIZE + 1, color=INK, y=1)
    axes.set_xlabel(plain(x), fontsize=_FONT_SIZE, color=MUTED)
    axes.set_ylabel(plain(y, 24), fontsize=_FONT_SIZE, color=MUTED)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_color(RULE)
    axes.tick_params(which="both", color=RULE, labelcolor=MUTED, labelsize=_FONT_SIZE - 1)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], min_n_ticks=3))
        axis.get_offset_text().set(fontsize=_FONT_SIZE - 1, color=MUTED)


def legend(axes: Axes) -> None:
    """One row above the axes, with each label once."""
    handles, labels = axes.get_legend_handles_labels()
    entries = dict(zip(labels, handles, strict=True))
    options: dict[str, Any] = {"frameon": False, "fontsize": _FONT_SIZE - 1, "labelcolor": MUTED}
    spacing: dict[str, Any] = {"borderaxespad": 0, "columnspacing": 1.2, "handlelength": 1.4}
    if entries:
        place: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "ncols": len(entries)}
        axes.legend(entries.values(), entries, **place, **options, **spacing)


def colour_bar(image: Any, axes: Any, **options: Any) -> None:
    bar = image.axes.figure.colorbar(image, ax=axes, pad=0.015, extend="both", **options)
    bar.outline.set_visible(False)
    bar.ax.tick_params(color=RULE, labelcolor=MUTED, labelsize=_FONT_SIZE - 1)
    bar.ax.yaxis.get_offset_text().set(fontsize=_FONT_SIZE - 1, color=MUTED)


def log_percent(axes: Axes) -> None:
    """Make the vertical axis one of relative errors, from a power of ten to a power of ten."""
    axes.set_yscale("log")
    lowest, highest = max(axes.dataLim.minposy, 1e-16), axes.dataLim.y1
    top = np.ceil(np.log10(1.05 * highest)) if 0 < highest < np.inf else 0
    axes.set_ylim(10.0 ** np.clip(np.floor(np.log10(0.95 * lowest)), top - 5, top - 1), 10.0**top)
    axes.yaxis.set_major_locator(LogLocator(numticks=8))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(FuncFormatter(lambda error, _: f"{100 * error:g}%"))
    axes.grid(axis="y", color=SHADE)


def along_time(clock: Clock, times: Any) -> np.ndarray:
    """Where these times lie on a `time_axis`."""
    return dates.date2num(clock.dates(times)) if _has_dates(clock) else np.asarray(times)


def time_axis(axes: Axes, clock: Clock, labelled: bool = True) -> None:
    if _has_dates(clock):
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    elif labelled:
        since = f"{clock.unit} since {clock.label(0)}, {clock.calendar}" if clock.epoch else clock.unit
        axes.xaxis.label.set_text(plain(with_unit("time", since), 64))


def shade_trained(axes: Axes, places: np.ndarray, trained: np.ndarray) -> None:
    """Mark the stretch that was trained on, where it is only a part of the run."""
    if trained.any() and not trained.all():
        first, last = np.flatnonzero(trained)[[0, -1]]
        label = "trained on" if trained[first:last].all() else "trained on some snapshots"
        axes.axvspan(places[first], places[last], color=SHADE, zorder=0, label=label)


def with_unit(name: str, unit: str | None) -> str:
    return f"{name} ({unit})" if unit else name


def spread(count: int, most: int) -> np.ndarray:
    """Up to `most` evenly spaced indices, with the first and the last."""
    return np.rint(np.linspace(0, count - 1, min(count, most))).astype(int)


def _has_dates(clock: Clock) -> bool:
    return clock.epoch is not None and clock.dates([0.0]).dtype.kind == "M"

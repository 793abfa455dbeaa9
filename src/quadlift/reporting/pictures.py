"""Figures and frames as data URIs, so that the page needs no other file."""

from base64 import b64encode
from io import BytesIO
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps, colors
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from quadlift.evaluation import RunScore
from quadlift.plots import fields, style
from quadlift.plots.comparison import Sample

_LEVELS = 127  # of a colour scale; odd, so that zero error has a colour of its own


class Reel(NamedTuple):
    """One panel's frames, with the CSS colour stops and the ends of its scale."""

    title: str
    images: list[str]
    gradient: str
    low: str
    high: str


class Film(NamedTuple):
    """The truth, the forecast and the error as frames for a time slider."""

    caption: str
    aspect: float
    times: list[str]
    reels: list[Reel]


def figure_uri(figure: Figure) -> str:
    figure.set_dpi(style.DPI)
    # Unlike `savefig`, this draws only once.
    FigureCanvasAgg(figure).print_png(buffer := BytesIO(), pil_kwargs={"compress_level": 3})
    return _uri(buffer)


def film_of(score: RunScore, sample: Sample) -> Film:
    """Pixels are coloured directly: drawing each frame as a figure would take twenty times as long."""
    view, reels = sample.view, [_reel(panel) for panel in fields.panels_of(sample)]
    aspect = fields.aspect_of(view, flattest=0.12)
    return Film(fields.caption_of(view), aspect, fields.time_labels(score, sample), reels)


def _reel(panel: fields.Panel) -> Reel:
    stops = ",".join(map(colors.to_hex, colormaps[panel.colours](np.linspace(0, 1, 11))))
    # Enough digits to tell the ends apart, whatever the offset.
    digits = 3 + int(np.log10(max(abs(panel.low), abs(panel.high)) / (panel.high - panel.low) + 1))
    return Reel(panel.title, _frame_uris(panel), stops, f"{panel.low:.{digits}g}", f"{panel.high:.{digits}g}")


def _frame_uris(panel: fields.Panel) -> list[str]:
    shades = np.vstack([colormaps[panel.colours](np.linspace(0, 1, _LEVELS)), colors.to_rgba(style.RULE)])
    palette, uris = np.rint(255 * shades[:, :3]).astype(np.uint8).tobytes(), []
    for values in panel.values:
        levels = np.clip((values[::-1] - panel.low) / (panel.high - panel.low), 0, 1) * (_LEVELS - 1)
        image = Image.fromarray(np.nan_to_num(levels.round(), nan=_LEVELS).astype(np.uint8))
        image.putpalette(palette)
        image.save(buffer := BytesIO(), "PNG", compress_level=4)
        uris.append(_uri(buffer))
    return uris


def _uri(png: BytesIO) -> str:
    return "data:image/png;base64," + b64encode(png.getvalue()).decode()

"""Figures and frames as data URIs, so that the page needs no other file."""

from base64 import b64encode
from io import BytesIO
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps, colors
from matplotlib.figure import Figure
from PIL import Image

from quadlift.evaluation import RunScore
from quadlift.plots import fields, style
from quadlift.plots.comparison import Sample

_LEVELS = 127  # of a colour scale; odd, so that zero error has a colour of its own


class Scale(NamedTuple):
    title: str
    gradient: str
    low: str
    high: str


class Frame(NamedTuple):
    time: str
    error: float
    trained: bool
    images: list[str]


class Film(NamedTuple):
    """The truth, the forecast and the error as frames for a time slider."""

    caption: str
    aspect: float
    scales: list[Scale]
    frames: list[Frame]


def figure_uri(figure: Figure) -> str:
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=style.DPI, pil_kwargs={"compress_level": 3})
    return _uri(buffer)


def film_of(score: RunScore, sample: Sample) -> Film:
    """Pixels are coloured directly: drawing each frame as a figure would take twenty times as long."""
    panels = fields.panels_of(sample)
    times, images = fields.time_labels(score, sample), zip(*map(_frame_uris, panels), strict=True)
    frames = [
        Frame(time, score.errors[row], score.trained[row], list(uris))
        for time, row, uris in zip(times, sample.rows, images, strict=True)
    ]
    return Film(fields.caption_of(sample.view), fields.aspect_of(sample.view), [*map(_scale, panels)], frames)


def _scale(panel: fields.Panel) -> Scale:
    stops = ",".join(map(colors.to_hex, colormaps[panel.colours](np.linspace(0, 1, 11))))
    # Enough digits to tell the ends apart, whatever the offset.
    digits = 3 + int(np.log10(max(abs(panel.low), abs(panel.high)) / (panel.high - panel.low) + 1))
    return Scale(panel.title, stops, f"{panel.low:.{digits}g}", f"{panel.high:.{digits}g}")


def _frame_uris(panel: fields.Panel) -> list[str]:
    shades = np.vstack([colormaps[panel.colours](np.linspace(0, 1, _LEVELS)), colors.to_rgba(style.RULE)])
    palette, uris = np.rint(255 * shades[:, :3]).astype(np.uint8).tobytes(), []
    for values in panel.values:
        levels = np.clip((values[::-1] - panel.low) / (panel.high - panel.low), 0, 1) * (_LEVELS - 1)
        image, buffer = (
            Image.fromarray(np.nan_to_num(levels.round(), nan=_LEVELS).astype(np.uint8)),
            BytesIO(),
        )
        image.putpalette(palette)
        image.save(buffer, "PNG", compress_level=4)
        uris.append(_uri(buffer))
    return uris


def _uri(png: BytesIO) -> str:
    return "data:image/png;base64," + b64encode(png.getvalue()).decode()

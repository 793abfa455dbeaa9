"""Matplotlib figures of a model and its forecasts. None of them touches pyplot or its settings."""

from quadlift.plots.comparison import Comparison, compare
from quadlift.plots.dynamics import latent, long_run, overview, sweep
from quadlift.plots.fields import animate, states
from quadlift.plots.scores import errors, horizon, singular_values, sizes
from quadlift.plots.style import save

__all__ = [
    "Comparison",
    "animate",
    "compare",
    "errors",
    "horizon",
    "latent",
    "long_run",
    "overview",
    "save",
    "singular_values",
    "sizes",
    "states",
    "sweep",
]

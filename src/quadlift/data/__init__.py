"""Snapshots as the user holds them, checked once and presented as flat float64 rows."""

from quadlift.data.clock import Clock
from quadlift.data.dataset import Dataset
from quadlift.data.description import Description, Mesh
from quadlift.data.field import Field
from quadlift.data.gaps import split_at_gaps
from quadlift.data.layout import Layout
from quadlift.data.limits import MAX_ROWS, MAX_STATE_SIZE
from quadlift.data.run import Run

__all__ = [
    "MAX_ROWS",
    "MAX_STATE_SIZE",
    "Clock",
    "Dataset",
    "Description",
    "Field",
    "Layout",
    "Mesh",
    "Run",
    "split_at_gaps",
]

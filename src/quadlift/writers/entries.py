"""The named arrays that make up a forecast in .npz, .mat, HDF5 and NetCDF files."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from quadlift.data import Field
from quadlift.names import unused
from quadlift.readers.contents import NOTE
from quadlift.writers.results import Results, date_texts, time_attributes


@dataclass(frozen=True, eq=False)
class Entry:
    """An array to write: `values`, or the field that `Results.blocks` will bring."""

    name: str
    dims: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: np.dtype
    attributes: dict[str, str]
    values: np.ndarray | None = None
    field: str | None = None


def entries_of(
    results: Results, legal: Callable[[str], str], times: str = "times", lone: str | None = None
) -> list[Entry]:
    """`legal` makes a name acceptable to the format, and `lone` replaces that of an unnamed model's field."""
    forecast, layout = results.forecast, results.layout
    plan = _Plan(legal, {NOTE, times, "latent", "inputs", "parameters", "dates"}, layout.axis_units)
    plan.add(times, (times,), forecast.times, time_attributes(layout.clock), role="times")
    if layout.clock.epoch:
        plan.add("dates", (times,), date_texts(layout.clock, forecast.times))

    keys = [plan.name(field.name if layout.named else lone or field.name) for field in layout.fields]
    for key, field in zip(keys, layout.fields, strict=True):
        dims = plan.field_dims(field)
        note = {"role": "field" if layout.named else "states", "label": field.name, "dims": (times, *dims)}
        attributes = _attributes(
            {"units": field.unit} if field.unit else {},
            note | {"channels": field.channel_names, "coordinates": plan.positions(field, dims)},
        )
        shape, dtype = (len(forecast.times), *field.shape), np.dtype(complex if field.is_complex else float)
        plan.entries.append(Entry(key, (times, *dims), shape, dtype, attributes, field=field.name))

    plan.add("latent", (times, plan.name("latent_dim")), forecast.latent)
    if forecast.inputs is not None:
        dim = plan.dim("input", len(layout.input_names), np.array(layout.input_names))
        plan.add("inputs", (times, dim), forecast.inputs, role="inputs", channels=layout.input_names)
    if forecast.parameters is not None:
        dim = plan.dim("parameter", len(layout.parameter_names), np.array(layout.parameter_names))
        plan.add(
            "parameters", (dim,), forecast.parameters, role="parameters", channels=layout.parameter_names
        )
    return plan.entries


def as_note(entries: list[Entry]) -> str:
    """All attributes as one text, for formats that have none."""
    return json.dumps({entry.name: entry.attributes for entry in entries})


class _Plan:
    """Collects entries, and keeps the names of arrays and dimensions apart."""

    def __init__(self, legal: Callable[[str], str], taken: set[str], units: dict[str, str]) -> None:
        self.entries: list[Entry] = []
        self._legal, self._taken, self._units = legal, taken, units
        self._shared: dict[Any, str] = {}

    def name(self, wish: str) -> str:
        name = unused(self._legal(wish), self._taken)
        self._taken.add(name)
        return name

    def add(
        self, name: str, dims: tuple[str, ...], values: np.ndarray, known: Any = None, **note: Any
    ) -> None:
        attributes = _attributes(known or {}, {"role": "auxiliary", "dims": dims} | note)
        self.entries.append(Entry(name, dims, values.shape, values.dtype, attributes, values))

    def dim(self, wish: str, length: int, values: np.ndarray | None = None, repeat: int = 0) -> str:
        """Fields share a dimension that has one name, length and set of values."""
        key = (wish, length, repeat, None if values is None else values.tobytes())
        if key not in self._shared:
            name = self._shared[key] = self.name(wish)
            if values is not None:
                self.add(name, (name,), values, {"units": self._units[wish]} if wish in self._units else None)
        return self._shared[key]

    def field_dims(self, field: Field) -> tuple[str, ...]:
        wishes = field.dims or tuple(f"dim_{axis}" for axis in range(len(field.shape)))
        axes = list(field.axes or (None,) * len(field.shape))
        if field.channel_names and axes and axes[-1] is None:
            wishes, axes[-1] = field.dims or (*wishes[:-1], "channel"), np.array(field.channel_names)
        return tuple(
            self.dim(wish, length, axes[axis], wishes[:axis].count(wish))
            for axis, (wish, length) in enumerate(zip(wishes, field.shape, strict=True))
        )

    def positions(self, field: Field, dims: tuple[str, ...]) -> tuple[str, ...]:
        """The entries from which the field's place in space can be read back."""
        grid = tuple(dims[axis] for axis in field.grid_axes or ())
        if field.coordinates is None:
            return grid
        key = (grid, field.coordinates.tobytes())
        if key not in self._shared:
            name = self._shared[key] = self.name("coordinates")
            self.add(name, (*grid, self.dim("direction", field.coordinates.shape[-1])), field.coordinates)
        return (self._shared[key],)


def _attributes(known: dict[str, str], note: dict[str, Any]) -> dict[str, str]:
    return known | {NOTE: json.dumps({key: value for key, value in note.items() if value})}

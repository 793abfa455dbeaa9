"""A forecast as the writers see it: a layout, and states that arrive once, a few rows at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from quadlift.data import Clock, Field, Layout
from quadlift.errors import OptionError

if TYPE_CHECKING:
    from quadlift.model import Forecast


@dataclass(frozen=True, eq=False)
class Results:
    forecast: "Forecast"
    layout: Layout  # the model's, or that of the probes
    blocks: Iterator[tuple[slice, dict[str, np.ndarray]]]

    @classmethod
    def of(cls, forecast: "Forecast", chunks: Iterator[tuple[slice, Any]]) -> "Results":
        """`chunks` are the forecast's states, or a bound on them."""
        layout = forecast.model.layout
        if not len(forecast.times):
            raise OptionError("The forecast has no times, so there is nothing to write.")
        blocks = ((rows, layout.by_field(states)) for rows, states in chunks)
        if forecast.at is None:
            return cls(forecast, layout, blocks)
        first = next(blocks)
        shapes = {name: values.shape[1:] for name, values in first[1].items()}
        return cls(forecast, at_probes(layout, forecast.at, shapes), chain([first], blocks))


def at_probes(layout: Layout, positions: np.ndarray, shapes: dict[str, tuple[int, ...]]) -> Layout:
    """The layout of values at `positions`; `shapes` has each field's (probes, *components)."""
    place: dict[str, Any] = {"coordinates": np.reshape(positions, (len(positions), -1)), "grid_axes": (0,)}
    fields = []
    for field in layout.fields:
        if shape := shapes.get(field.name):
            dims = ("probe", *["component"] * (len(shape) - 1))
            fields.append(Field(field.name, shape, field.is_complex, unit=field.unit, dims=dims, **place))
    return replace(layout, fields=tuple(fields), mesh=None)


def time_attributes(clock: Clock) -> dict[str, str]:
    """As the CF conventions write a clock."""
    if clock.epoch:
        return {"units": f"{clock.unit} since {clock.epoch.replace('T', ' ')}", "calendar": clock.calendar}
    return {"units": clock.unit} if clock.unit else {}


def date_texts(clock: Clock, times: np.ndarray) -> np.ndarray:
    """ISO dates, with fractions of a second only if some have them."""
    dates = clock.dates(times)
    if dates.dtype.kind != "M":
        return np.array([date.isoformat() for date in dates])
    whole = dates.astype("M8[s]")
    return np.array(np.datetime_as_string(whole if (whole == dates).all() else dates).tolist())

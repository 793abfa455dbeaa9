"""Forecasts as CSV: a column of times, then one for each value of a snapshot."""

import csv
from collections.abc import Iterator
from itertools import chain, islice
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from quadlift.data import Field, Layout
from quadlift.errors import OptionError
from quadlift.writers.results import Results, date_texts, time_attributes

MAX_COLUMNS = 16_384  # as many as a spreadsheet has


def check_csv(layout: Layout) -> None:
    columns = 1 + sum(prod(field.shape) for field in layout.fields)
    if columns > MAX_COLUMNS:
        raise OptionError(
            f"This forecast would take {columns:,} CSV columns, and the limit is {MAX_COLUMNS:,}. "
            "Write .nc, .h5 or .npz, or ask for a few probes."
        )


def write_csv(results: Results, path: Path) -> None:
    layout, times, clock = results.layout, results.forecast.times, results.layout.clock
    attributes = time_attributes(clock)
    if clock.epoch and clock.dates(times[:1]).dtype.kind == "M":
        heading, stamps = "time", date_texts(clock, times).tolist()
    else:  # few programs read the 30th of February, so other calendars keep their numbers
        heading, stamps = _heading("time", " calendar ".join(attributes.values())), times.tolist()
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(
            [heading, *(_heading(name, f.unit) for f in layout.fields for name in _names(f, layout))]
        )
        lines = _lines(results, stamps)
        writer.writerows(islice(lines, len(times) - 1))
        # A table has no room for a note, so a last line without its CR marks it as a forecast.
        csv.writer(file, lineterminator="\n").writerows(lines)


def _lines(results: Results, stamps: list[Any]) -> Iterator[list[Any]]:
    for rows, states in results.blocks:
        cells = [_cells(states[field.name]) for field in results.layout.fields]
        for time, *parts in zip(stamps[rows], *cells, strict=True):
            yield [time, *chain(*parts)]


def _names(field: Field, layout: Layout) -> list[str]:
    if field.channel_names and len(field.shape) <= 1 and not layout.named:
        return list(field.channel_names)
    if not field.shape:
        return [field.name]
    return [f"{field.name}[{','.join(map(str, index))}]" for index in np.ndindex(field.shape)]


def _heading(name: str, unit: str | None) -> str:
    name = " ".join((f"{name} [{unit}]" if unit else name).splitlines()).strip()
    return f"'{name}" if name.startswith(("=", "+", "-", "@")) else name  # a spreadsheet would compute it


def _cells(values: np.ndarray) -> list[list[float]] | list[list[str]]:
    rows = values.reshape(len(values), -1).tolist()
    return (
        [[f"{z.real}{z.imag:+}j" if z == z else "nan" for z in row] for row in rows]
        if values.dtype.kind == "c"
        else rows
    )

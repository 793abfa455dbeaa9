"""Inputs and parameters that come with labels: a mapping, or a pandas or xarray object."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from quadlift.data.alignment import places_of
from quadlift.data.arrays import numeric
from quadlift.data.clock import Clock
from quadlift.data.labelled import is_text, library_of, time_index
from quadlift.errors import DataError

_SAME_TIME = 0.01  # of the shortest step


def column_names(table: Any) -> tuple[str, ...]:
    """The labels of the columns, or of the entries of one row; none for plain numbers."""
    if isinstance(table, Mapping):
        return tuple(map(str, table))
    if library_of(table) == "pandas" and (table.ndim == 2 or is_text(table.index)):
        return tuple(map(str, table.axes[-1]))
    if library_of(table) == "xarray" and (dim := _named_dimension(table)) is not None:
        return tuple(map(str, table[dim].values))
    return (table.name,) if library_of(table) and table.ndim < 2 and isinstance(table.name, str) else ()


def in_order(table: Any, names: tuple[str, ...], what: str, spare: bool = False) -> Any:
    """An array with the columns `names` on its last axis, if `table` has labels; else `table` itself."""
    if not isinstance(table, Mapping) and library_of(table) is None:
        return table
    places = places_of(names, column_names(table), what, spare)
    if isinstance(table, Mapping):
        values = list(table.values())
        columns = [numeric(values[place], what) for place in places]
        if len(shapes := {column.shape for column in columns} - {()}) > 1:
            raise DataError(f"The {what} have different shapes: {sorted(shapes)}. Give each at every time.")
        return np.stack(np.broadcast_arrays(*columns), axis=-1) if columns else np.empty(0)
    if library_of(table) == "pandas":
        has_columns = table.ndim == 2 or is_text(table.index)
        return numeric(table.take(places, axis=table.ndim - 1) if has_columns else table, what)
    if (dim := _named_dimension(table)) is not None:
        return numeric(table.isel({dim: places}).transpose(..., dim), what)
    index = time_index(table)
    return numeric(table if index is None else table.transpose(*index.dims, ...), what)


def sampled(function: Callable[[float], Any], times: np.ndarray) -> Any:
    """A function's values, as a mapping of columns if it names them."""
    rows = [function(time) for time in times]
    if not (names := column_names(rows[0])):
        # A function of one input may give a number in one branch and an array in another.
        return rows if all(isinstance(row, float) for row in rows) else [np.ravel(row) for row in rows]
    columns = numeric([in_order(row, names, "inputs") for row in rows], "inputs").reshape(len(rows), -1)
    return dict(zip(names, columns.T, strict=True))


def check_index(inputs: Any, times: np.ndarray, clock: Clock, what: str, states: Any = None) -> None:
    """Refuse samples that are labelled with other times than `times`, and than the `states` beside them."""
    if isinstance(inputs, Mapping):
        for column in inputs.values():
            check_index(column, times, clock, what, states)
    elif (index := time_index(inputs)) is not None and not np.array_equal(index, time_index(states)):
        units = getattr(index, "attrs", {}).get("units")
        try:
            own = Clock.from_cf(str(units), index.attrs.get("calendar", "standard")) if units else None
            labels = clock.numbers(index, own)
        except DataError:
            labels = np.empty(0)
        slack = _SAME_TIME * np.diff(times).min() if len(times) > 1 else 0.0
        if labels.shape != times.shape or not np.allclose(labels, times, 1e-14, slack):
            ends = " to ".join(map(str, np.asarray(index)[[0, -1]])) if len(index) else "nowhere"
            raise DataError(
                f"{what} has an index of {len(index)} times from {ends}, but there are {len(times)} times "
                f"from {clock.label(times[0])} to {clock.label(times[-1])}. Resample the inputs, or give "
                "plain arrays if their rows do belong to these times. A forecast also takes "
                "Inputs(index, values)."
            )


def _named_dimension(array: Any) -> Any:
    return next((dim for dim in array.dims if dim in array.coords and is_text(array[dim].values)), None)

"""The two-way map between states in the user's form and flat float64 vectors."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from quadlift.data.alignment import arrangement, find_names, namesakes
from quadlift.data.arrays import Arrangement
from quadlift.data.clock import Clock
from quadlift.data.columns import column_names, in_order
from quadlift.data.description import Mesh
from quadlift.data.field import Field
from quadlift.data.labelled import aligned, library_of
from quadlift.data.units import check_same_unit, split_unit, unit_in
from quadlift.errors import DataError


@dataclass(frozen=True, eq=False)
class Layout:
    """The flat vector is the fields in order, each as its unmasked cells in C order.

    A complex field is its real parts, then its imaginary parts. `named` says that the user gave a
    mapping of fields, and so gets one back.
    """

    fields: tuple[Field, ...]
    named: bool = False
    clock: Clock = Clock()  # noqa: RUF009 (frozen)
    mesh: Mesh | None = None
    input_names: tuple[str, ...] = ()
    parameter_names: tuple[str, ...] = ()
    axis_units: dict[str, str] = dataclasses.field(default_factory=dict)
    column_units: dict[str, str] = dataclasses.field(default_factory=dict)  # of inputs, parameters, channels

    @cached_property
    def slices(self) -> dict[str, slice]:
        ends = np.cumsum([field.size for field in self.fields]).tolist()
        return {f.name: slice(end - f.size, end) for f, end in zip(self.fields, ends, strict=True)}

    @cached_property
    def size(self) -> int:
        return sum(field.size for field in self.fields)

    @cached_property
    def entry_names(self) -> list[str]:
        """A name for each entry of the flat vector."""
        return [
            part + name
            for field in self.fields
            for part in (("Re ", "Im ") if field.is_complex else ("",))
            for name in field.cell_names()
        ]

    def flatten(self, states: Any, what: str = "states", rows: Any = None, gaps: bool = False) -> np.ndarray:
        """(..., size) from states with any leading axes. Errors name `what`, and rows by `rows` if given.

        With `gaps`, the values are not checked, so any may be NaN.
        """
        arrays = self._arrays(states, what)
        leading = {a.shape[: a.ndim - len(f.shape)] for a, f in zip(arrays, self.fields, strict=True)}
        if len(leading) > 1:
            raise DataError(f"The fields of {what} hold different numbers of snapshots: {sorted(leading)}.")
        (batch,) = leading

        def row_name(row: int) -> str:
            if not batch:
                return what
            return f"{what}, row {_index(row, batch) if rows is None else rows[row]}"

        flat = np.empty((math.prod(batch), self.size))
        for field, array in zip(self.fields, arrays, strict=True):
            values = array.reshape(len(flat), math.prod(field.shape))
            if not gaps:
                self.check_values(field, values, row_name)
            if field.mask is not None:
                values = values[:, ~field.mask.ravel()]
            target = flat[:, self.slices[field.name]]
            target[:, : field.cells] = values.real
            if field.is_complex:
                target[:, field.cells :] = values.imag
        return flat.reshape(*batch, self.size)

    def unflatten(self, flat: np.ndarray) -> Any:
        """States in the user's form from (..., size), with NaN on the mask."""
        flat = np.asarray(flat)
        if flat.shape[-1:] != (self.size,):
            raise DataError(f"Expected flat states of shape (..., {self.size}), but got {flat.shape}.")
        states = {}
        for field in self.fields:
            values = flat[..., self.slices[field.name]]
            if field.is_complex:
                values = values[..., : field.cells] + 1j * values[..., field.cells :]
            if field.mask is not None:
                present, values = values, np.full((*flat.shape[:-1], field.mask.size), np.nan, values.dtype)
                values[..., ~field.mask.ravel()] = present
            states[field.name] = values.reshape((*flat.shape[:-1], *field.shape))
        return states if self.named else states[self.fields[0].name]

    def unit_of(self, name: str) -> str | None:
        """Of an input, a parameter or a channel: as its file gave it, or from a name like "speed [m/s]"."""
        return unit_in(self.column_units, name) or split_unit(name)[1]

    def check_units(self, names: Sequence[str], headings: Sequence[str]) -> None:
        """Refuse a heading, such as "speed [km/h]", that gives one of these names another unit."""
        for name, heading in namesakes(names, headings) if headings else ():
            shared = (f.unit for f in self.fields if name == f.name or name in f.channel_names)
            check_same_unit(name, self.unit_of(name) or next(shared, None), split_unit(heading)[1])

    def columns(self, table: Any, names: tuple[str, ...], what: str) -> Any:
        """The columns `names` of whatever carries names, in that order and in our units; else `table`."""
        self.check_units(names, column_names(table))
        return in_order(table, names, what, spare=True)

    def drive_names(self, what: str) -> tuple[str, ...]:
        """Of the "inputs" or the "parameters"."""
        return self.input_names if what == "inputs" else self.parameter_names

    def by_field(self, states: Any) -> dict[str, Any]:
        """States in the user's form, as a mapping even if that is one array."""
        return states if self.named else {self.fields[0].name: states}

    def match(self, other: "Layout") -> dict[str, tuple[str, Arrangement]]:
        """For each field, its name in `other` and the way from there to here. Refuses what does not fit."""
        if len(self.fields) == len(other.fields) == 1 and not (self.named and other.named):
            counterparts = list(other.fields)  # a lone field matches whatever its name
        else:
            counterparts = [
                other.fields[place] for place in self._field_places(list(other.slices), "the data")
            ]
            for ours, theirs in zip(self.fields, counterparts, strict=True):
                check_same_unit(ours.name, self.unit_of(ours.name), theirs.unit)
        matches = {}
        for ours, theirs in zip(self.fields, counterparts, strict=True):
            matches[ours.name] = theirs.name, (arrange := arrangement(ours, theirs))
            _check_same_cells(ours, theirs, arrange)
            for name, own in namesakes(ours.channel_names, theirs.channel_names):
                check_same_unit(name, ours.unit or self.unit_of(name), theirs.unit or other.unit_of(own))
        for what, expected, came in (
            ("inputs", self.input_names, other.input_names),
            ("parameters", self.parameter_names, other.parameter_names),
        ):
            if len(expected) != len(came):
                raise DataError(
                    f"Expected {len(expected)} {what} {list(expected)}, but the data has {len(came)}. "
                    f"Give the same {what} as in training."
                )
            for name, own in namesakes(expected, came):
                check_same_unit(name, self.unit_of(name), other.unit_of(own))
        return matches

    def check_values(
        self, field: Field, values: np.ndarray, row_name: Callable[[int], str], first_cell: int = 0
    ) -> None:
        """Refuse (rows, cells) values unless they are NaN on the mask and finite elsewhere."""
        if values.dtype.kind == "c" and not field.is_complex and np.nan_to_num(values.imag).any():
            raise DataError(f"{row_name(0)} is complex, but {field.name!r} is real. Give the real part.")
        good = np.isfinite(values)
        if field.mask is not None:
            good ^= field.mask.ravel()[first_cell : first_cell + values.shape[1]]
        if good.all():
            return
        row, cell = divmod(int(good.argmin()), values.shape[1])
        value, place = values[row, cell], f" of {field.name!r}" if self.named else ""
        place = f"cell {_index(first_cell + cell, field.shape or (1,))}{place}"
        if np.isfinite(value):
            raise DataError(
                f"{row_name(row)} has a value at {place}, which is missing (NaN) from run 0, row 0 on in "
                "the training data. A cell must be missing in every snapshot or in none: fill the gaps, "
                "drop those rows, or set the cell to NaN throughout."
            )
        raise DataError(
            f"{row_name(row)} holds {'NaN' if np.isnan(value) else 'infinity'} at {place}. Values must be "
            "finite, except at cells that are NaN in every snapshot. Drop that row or fill in the value."
        )

    def _arrays(self, states: Any, what: str) -> list[np.ndarray]:
        first = self.fields[0]
        if len(self.fields) > 1 and library_of(states) == "pandas":
            states = dict(states.items())
        if not isinstance(states, Mapping):
            if len(self.fields) > 1:
                raise DataError(f"{what} must be a mapping of the fields {list(self.slices)}, not one array.")
            given = [states]
        elif first.channel_names and not self.named and first.name not in states:
            given = [self.columns(states, first.channel_names, f"channels of {first.name!r}")]
        else:
            names, values = list(map(str, states)), list(states.values())
            given = [values[place] for place in self._field_places(names, what, bool(library_of(states)))]
        for values, field in zip(given, self.fields, strict=True):
            if field.channel_names:
                self.check_units(field.channel_names, column_names(values))
        arrays = [aligned(values, field, what) for values, field in zip(given, self.fields, strict=True)]
        for field, array in zip(self.fields, arrays, strict=True):
            if array.shape[max(array.ndim - len(field.shape), 0) :] != field.shape:
                raise DataError(
                    f"{what}{f' of {field.name!r}' if self.named else ''} has shape {array.shape}, but a "
                    f"snapshot has shape {field.shape}. Give snapshots of that shape, with time first."
                )
        return arrays

    def _field_places(self, given: list[str], what: str, spare: bool = False) -> list[int]:
        places = find_names(list(self.slices), given)
        if places is None or (len(given) > len(places) and not spare):
            raise DataError(f"Expected the fields {list(self.slices)}, but {what} has {given}.")
        self.check_units(list(self.slices), given)
        return places


def _index(flat_index: int, shape: tuple[int, ...]) -> str:
    index = tuple(map(int, np.unravel_index(flat_index, shape)))
    return str(index[0] if len(index) == 1 else index)


def _check_same_cells(ours: Field, theirs: Field, arrange: Arrangement) -> None:
    name = repr(ours.name)
    if theirs.is_complex and not ours.is_complex:
        raise DataError(f"Expected real values of {name}, but the data's are complex. Give the real part.")
    masks = [np.zeros(f.shape, bool) if f.mask is None else f.mask for f in (ours, theirs)]
    masks[1] = arrange(masks[1])
    if (differing := masks[0] != masks[1]).any():
        raise DataError(
            f"Expected {masks[0].sum()} missing (NaN) cells in {name}, but row 0 of the data has "
            f"{masks[1].sum()}, and differs first at cell {_index(int(differing.argmax()), ours.shape)}. "
            "Give data with the same mask."
        )

"""One trajectory: its states, which may stay on disk, with their times, inputs and parameters."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from quadlift.data import arrays
from quadlift.data.layout import Layout
from quadlift.errors import DataError
from quadlift.names import counted


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """Made by `Dataset`. `fields` holds a (time, ...) array by field name; `number` names it in errors.

    `source` identifies the stored values, where that is possible without reading them.
    """

    fields: dict[str, Any]
    times: np.ndarray
    inputs: np.ndarray | None
    parameters: np.ndarray | None
    layout: Layout
    number: int = 0
    source: str | None = None

    @property
    def states(self) -> Any:
        """The states in the form given: one array or a mapping of them."""
        return dict(self.fields) if self.layout.named else self.fields[self.layout.fields[0].name]

    @property
    def is_lazy(self) -> bool:
        return any(map(arrays.is_lazy, self.fields.values()))

    def flat(self, rows: Any = slice(None)) -> np.ndarray:
        """The rows picked by a slice or an index array, as checked (rows, n) float64 vectors."""
        rows = rows if isinstance(rows, slice) else np.atleast_1d(rows)
        numbers = range(len(self))[rows] if isinstance(rows, slice) else rows
        states = {name: arrays.read(array, rows) for name, array in self.fields.items()}
        return self.layout.flatten(states, f"run {self.number}", numbers)

    def check(self, rows: slice) -> None:
        """Refuse these rows if they hold a stray NaN or infinity, or a value on the mask."""
        numbers = range(len(self))[rows]
        for field in self.layout.fields:
            values = arrays.read(self.fields[field.name], rows).reshape(len(numbers), -1)
            self.layout.check_values(field, values, lambda row: f"run {self.number}, row {numbers[row]}")

    @cached_property
    def fingerprint(self) -> str:
        """A digest of a few rows, the inputs and the parameters: it recognises a run, not an edit to it."""
        digest = hashlib.sha256(str(len(self)).encode())
        rows = np.unique(np.linspace(0, len(self) - 1, 3).astype(int))
        for values in (self.flat(rows), self.inputs, self.parameters):
            if values is not None:
                digest.update(np.ascontiguousarray(values).data)
        return digest.hexdigest()[:32]

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: Any) -> "Run":
        """The run cut down to a slice, a rising index array, a boolean mask or one row."""
        rows = rows if isinstance(rows, slice) else np.atleast_1d(rows)
        times = self.times[rows]
        if not len(times) or (np.diff(times) <= 0).any():
            raise DataError(
                f"Select at least one of the {len(self)} rows of run {self.number}, in time order."
            )
        return replace(
            self,
            fields={name: arrays.select(array, rows) for name, array in self.fields.items()},
            times=times,
            inputs=None if self.inputs is None else self.inputs[rows],
            source=self.source and f"{self.source} {hashlib.sha256(times.tobytes()).hexdigest()}",
        )

    def __repr__(self) -> str:
        first, last = (self.layout.clock.label(time) for time in self.times[[0, -1]])
        return f"Run({counted(len(self), 'snapshot')} from {first} to {last})"

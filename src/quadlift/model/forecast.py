"""A forecast: a latent path, whose states are decoded when they are asked for."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from quadlift.model.drive import Inputs
from quadlift.model.intervals import Widths
from quadlift.model.memory import within_memory
from quadlift.model.space import LatentSpace


@dataclass(frozen=True, eq=False)
class Forecast:
    """`inputs` (time, m) and `parameters` (p,) are None for a model that has none."""

    model: LatentSpace = field(repr=False)
    times: np.ndarray
    latent: np.ndarray
    inputs: np.ndarray | None
    parameters: np.ndarray | None
    at: np.ndarray | None = None  # positions that stand in for the training grid
    input_record: Inputs | None = field(default=None, repr=False)  # where they stray, even between the times
    start_misfit: float = field(default=0.0, repr=False)
    start_totals: np.ndarray | None = field(default=None, repr=False)  # if it began at a snapshot
    bridge: "Forecast | None" = field(default=None, repr=False)  # from the last reading to the first time

    @cached_property
    def states(self) -> Any:
        """The states at `times`, in the form, shape and units of the training data."""
        return self._decoded(slice(None))

    def chunks(self) -> Iterator[tuple[slice, Any]]:
        """The same states, a few rows at a time, for results that do not fit in memory."""
        for rows in self.model.row_blocks(len(self.times), self.at):
            yield rows, self._decoded(rows)

    def interval(self, level: float = 0.9) -> tuple[Any, Any]:
        """(low, high), each like `states`: a measured value lies between them with this probability."""
        with within_memory(4 * len(self.times), self.model.values_per_row(self.at)):
            return self._bounds(self.widths(level), slice(None))

    def interval_chunks(self, level: float = 0.9) -> Iterator[tuple[slice, Any, Any]]:
        """The same bounds as (rows, low, high), a few rows at a time."""
        widths = self.widths(level)
        return (
            (rows, *self._bounds(widths, rows)) for rows in self.model.row_blocks(len(self.times), self.at)
        )

    def widths(self, level: float) -> Widths:
        legs = [(leg.times, leg.latent, leg._drive(slice(None))) for leg in (self.bridge, self) if leg]
        times, latent, drive = map(np.concatenate, zip(*legs, strict=True))
        return Widths(self.model, times, latent, drive, level, len(times) - len(self.times))

    def flat(self, rows: slice) -> np.ndarray:
        """The flat states at these rows, moved as little as it takes to keep what the data conserves."""
        model, flat = self.model, self._unconserved(rows)
        if model.totals is not None:
            wanted = self.start_totals
            if wanted is None:
                wanted = model.scaling.apply(self._unconserved(slice(1))) @ model.totals.T
            strayed = model.scaling.apply(flat) @ model.totals.T - wanted
            flat -= strayed @ np.linalg.solve(
                model.totals @ model.totals.T, model.totals * model.scaling.scale
            )
        return flat

    def _unconserved(self, rows: slice) -> np.ndarray:
        return self.model.decode_flat(self.latent[rows], self.model.dynamics.standardise(self._drive(rows)))

    def _drive(self, rows: slice) -> np.ndarray:
        inputs = None if self.inputs is None else self.inputs[rows]
        return self.model.drive(len(self.times[rows]), inputs, self.parameters)

    def _decoded(self, rows: slice) -> Any:
        model, inputs = self.model, None if self.inputs is None else self.inputs[rows]
        if self.at is not None or model.totals is None:
            return model.decode(self.latent[rows], inputs, self.parameters, at=self.at)
        with within_memory(2 * len(self.times[rows]), model.layout.size):
            return model.layout.unflatten(self.flat(rows))

    def _bounds(self, widths: Widths, rows: slice) -> tuple[Any, Any]:
        layout = self.model.layout
        if self.at is None:
            middle, half = self.flat(rows), widths.flat(rows)
            return layout.unflatten(middle - half), layout.unflatten(middle + half)
        probes, first = self._decoded(rows), layout.fields[0].name
        probes = probes if layout.named else {first: probes}
        low, high = (
            {name: values + side * widths.at_probes(rows, name, values) for name, values in probes.items()}
            for side in (-1, 1)
        )
        return (low, high) if layout.named else (low[first], high[first])

    @property
    def warnings(self) -> tuple[str, ...]:
        """Why not to trust it: a model that failed its test, and the `excursions`."""
        return self.model.doubts + self.excursions

    @cached_property
    def excursions(self) -> tuple[str, ...]:
        """What left the range that the model was trained on, and from what time."""
        model = self.model
        notes = model.ranges.latent_excursions(model.layout, self.times, self.latent)
        if model.ranges.drive.size:
            record = self.input_record
            times = self.times[:1] if record is None else np.asarray(record.times)
            drive = model.drive(len(times), record and record.values, self.parameters)
            notes += model.ranges.drive_excursions(model.layout, times, drive)
            drive = model.drive(len(self.times), self.inputs, self.parameters)
            notes += model.ranges.broken_ties(model.layout, self.times, self.latent, drive)
        if self.start_misfit > model.ranges.misfit:
            unlike = (
                f"The start, at time {model.layout.clock.label(self.times[0])}, lies outside the trained "
                f"range: the model reproduces it {100 * self.start_misfit:.3g}% off."
            )
            notes = [unlike, *(note for note in notes if not note.startswith("The start"))]
        if len(self.times) and self.times[-1] > (end := (self.bridge or self).times[0] + model.horizon):
            last = model.layout.clock.label(end)
            notes += [f"The model did not prove usable this far ahead: do not rely on it past time {last}."]
        return tuple(notes)

"""A forecast: a latent path, whose states are decoded when they are asked for."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from quadlift.model.drive import Inputs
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

    @cached_property
    def states(self) -> Any:
        """The states at `times`, in the form, shape and units of the training data."""
        return self.model.decode(self.latent, self.inputs, self.parameters, at=self.at)

    def chunks(self) -> Iterator[tuple[slice, Any]]:
        """The same states, a few rows at a time, for results that do not fit in memory."""
        for rows in self.model.row_blocks(len(self.times), self.at):
            inputs = None if self.inputs is None else self.inputs[rows]
            yield rows, self.model.decode(self.latent[rows], inputs, self.parameters, at=self.at)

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
        return tuple(notes)

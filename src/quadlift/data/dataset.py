"""Runs of snapshots that share one layout."""

import copy
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from quadlift.data import splitting, survey
from quadlift.data.alignment import default_names, find_names, places_of
from quadlift.data.arrays import rearranged
from quadlift.data.clock import Clock
from quadlift.data.columns import check_index, column_names, in_order, sampled
from quadlift.data.description import Description
from quadlift.data.labelled import unlabel
from quadlift.data.layout import Layout
from quadlift.data.run import Run
from quadlift.data.series import checked_inputs, checked_parameters, checked_times
from quadlift.errors import DataError
from quadlift.names import counted

_CELLS_CHECKED_AT_ONCE = 2**20


class Dataset:
    """One run or several, to fit a model to, to test it on or to start a forecast from.

    Args:
        states: an array of shape (time, ...), a mapping of such fields, or an xarray or pandas object;
            or a list of these, one for each run. Arrays are not copied, and lazy ones (Dask, h5py,
            Zarr, memmap) are read and checked piece by piece when they are used.
        times: rising numbers or dates, for all runs or as a list. Labelled states bring their own,
            or `times` names their column or coordinate.
        inputs: (time, m) values at `times`, or a function of time; a list for several runs.
        parameters: a number or a vector for each run.
        coordinates: positions of shape (*grid, d) or (points, d), a tuple of 1D axes, or a mapping
            of these by field.
        description: names and units, as files know them.
    """

    layout: Layout
    _runs: tuple[Run, ...]

    def __init__(
        self,
        states: Any,
        times: Any = None,
        inputs: Any = None,
        parameters: Any = None,
        coordinates: Any = None,
        *,
        description: Description | None = None,
    ) -> None:
        listed = splitting.split_states(states, times)
        given = [states] if listed is None else listed
        if not given:
            raise DataError("states is an empty list. Give at least one run.")
        count = len(given)
        times = [times] if listed is None else splitting.split_times(times, count)
        inputs = [inputs] if listed is None else splitting.split_inputs(inputs, count)
        parameters = splitting.split_parameters(parameters, count)

        description = description or Description()
        plain, times, labels = zip(*map(unlabel, given, times, [description] * count), strict=True)
        fields = [survey.named_arrays(run, labels[0].name, number) for number, run in enumerate(plain)]
        named = isinstance(plain[0], Mapping)
        for number in range(1, count):
            if labels[number] is not description:
                fields[number] = _like_run_0(fields, labels, number, named)
        survey.check_shapes(fields)
        clock, times = _on_one_clock(times, labels)
        for number in range(count):
            survey.check_length(fields[number], len(times[number]), number, count)
            check_index(inputs[number], times[number], clock, f"inputs of run {number}", given[number])
        input_names, inputs = _columns("inputs", inputs, description.input_names, times)
        parameter_names, parameters = _columns("parameters", parameters, description.parameter_names)

        self.layout = Layout(
            survey.survey_fields(fields, coordinates, labels[0]),
            named,
            clock,
            copy.deepcopy(description.mesh),
            input_names,
            parameter_names,
            dict(labels[0].axis_units),
            dict(description.column_units),
        )
        sources = description.sources or [_source(run) for run in fields]
        self._runs = tuple(
            Run(fields[i], times[i], inputs[i], parameters[i], self.layout, i, sources[i])
            for i in range(count)
        )
        for run in self._runs:
            if not run.is_lazy:
                _check_values(run)

    @classmethod
    def of(cls, runs: Iterable[Run], layout: Layout | None = None) -> "Dataset":
        """Gather runs under `layout`, by default the first one's, with their times put on its clock."""
        runs = tuple(runs)
        if not runs:
            raise DataError("A Dataset needs at least one run.")
        data = cls.__new__(cls)
        data.layout = layout or runs[0].layout
        data._runs = tuple(_under(data.layout, run, number) for number, run in enumerate(runs))
        return data

    def __len__(self) -> int:
        return len(self._runs)

    def __iter__(self) -> Iterator[Run]:
        return iter(self._runs)

    def __getitem__(self, index: Any) -> Any:
        """One run, or for a slice a Dataset of those runs."""
        return Dataset.of(self._runs[index]) if isinstance(index, slice) else self._runs[index]

    def __repr__(self) -> str:
        layout = self.layout
        facts = [counted(len(self), "run"), counted(sum(map(len, self)), "snapshot")]
        facts += [f"{field.name} {field.shape}" for field in layout.fields]
        facts += [f"input {name}" for name in layout.input_names]
        facts += [f"parameter {name}" for name in layout.parameter_names]
        return f"Dataset({', '.join(facts)})"


def _on_one_clock(times: tuple[Any, ...], labels: tuple[Description, ...]) -> tuple[Clock, list[np.ndarray]]:
    if any(run is None or isinstance(run, str) for run in times):
        raise DataError(
            "times is missing, and quadlift assumes no time step. "
            "Give one time for each snapshot, such as times=dt * np.arange(len(states))."
        )
    clock = labels[0].clock or Clock.suited_to(times[0])
    return clock, [
        clock.numbers(checked_times(run, own.clock or clock, f"times of run {number}"), own.clock)
        for number, (run, own) in enumerate(zip(times, labels, strict=True))
    ]


def _columns(
    what: str, given: list[Any], names: tuple[str, ...], times: list[np.ndarray] | None = None
) -> tuple[tuple[str, ...], list[Any]]:
    """The names and the checked values by run of the inputs (which have `times`) or the parameters."""
    if all(values is None for values in given):
        return (), given
    if times:
        given = [
            sampled(each, own) if callable(each) else each for each, own in zip(given, times, strict=True)
        ]
    own_names, checked = next(filter(None, map(column_names, given)), ()), list[np.ndarray]()
    if len(names) == len(own_names) and find_names(names, own_names):
        own_names = tuple(names)
    for number, values in enumerate(given):
        label = f"{what} of run {number}"
        if values is None:
            raise DataError(f"{label} is missing. Give {what} for every run or for none.")
        values = in_order(values, own_names, label)
        values = checked_inputs(values, times[number], label) if times else checked_parameters(values, label)
        checked.append(values)
        if values.shape[-1] != checked[0].shape[-1]:
            raise DataError(
                f"Run {number} has {values.shape[-1]} {what}, but run 0 has {checked[0].shape[-1]}. "
                f"Give the same {what} for every run."
            )
    width = checked[0].shape[-1]
    names = tuple(names) or own_names or default_names(what, width)
    if len(names) != width:
        raise DataError(f"There are {width} {what}, but {len(names)} names for them: {list(names)}.")
    return names, checked


def _like_run_0(
    runs: list[dict[str, Any]], labels: tuple[Description, ...], number: int, named: bool
) -> dict[str, Any]:
    """A labelled run's arrays, with their columns and axes in the order of the first run's."""

    def layout_of(run: dict[str, Any], own: Description) -> Layout:
        fields = (survey.labelled_field(name if named else own.name, a, own) for name, a in run.items())
        return Layout(tuple(fields), named)

    first, own = layout_of(runs[0], labels[0]), layout_of(runs[number], labels[number])
    try:
        matches = first.match(own)
    except DataError as failure:
        raise DataError(f"Run {number} does not match run 0. {failure}") from None
    arrays = dict(zip(own.slices, runs[number].values(), strict=True))
    return {name: rearranged(arrays[theirs], arrange) for name, (theirs, arrange) in matches.items()}


def _check_values(run: Run) -> None:
    step = max(_CELLS_CHECKED_AT_ONCE // run.layout.size, 1)
    for start in range(0, len(run), step):
        run.check(slice(start, start + step))


def _under(layout: Layout, run: Run, number: int) -> Run:
    if run.layout is layout:
        return run if run.number == number else replace(run, number=number)
    fields = {name: rearranged(run.fields[own], way) for name, (own, way) in layout.match(run.layout).items()}
    inputs = places_of(layout.input_names, run.layout.input_names, "inputs")
    parameters = places_of(layout.parameter_names, run.layout.parameter_names, "parameters")
    return replace(
        run,
        fields=fields,
        inputs=None if run.inputs is None else run.inputs.take(inputs, axis=1),
        parameters=None if run.parameters is None else run.parameters[parameters],
        times=layout.clock.numbers(run.times, run.layout.clock),
        layout=layout,
        number=number,
    )


def _source(fields: dict[str, Any]) -> str | None:
    """Identify h5py datasets of a read-only file, whose values cannot change without the file showing it."""
    marks = []
    for array in fields.values():
        file: Any = getattr(array, "file", None)
        if getattr(file, "mode", None) != "r" or file.driver != "sec2" or array.is_virtual or array.external:
            return None
        status = os.fstat(file.id.get_vfd_handle())
        marks.append((file.filename, array.name, status.st_ino, status.st_size, status.st_ctime_ns))
    return repr(marks)

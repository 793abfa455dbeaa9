"""Runs of snapshots that share one layout."""

import copy
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from quadlift.data import splitting, survey
from quadlift.data.clock import Clock
from quadlift.data.description import Description
from quadlift.data.labelled import column_names, unlabel
from quadlift.data.layout import Layout
from quadlift.data.run import Run
from quadlift.data.series import checked_inputs, checked_parameters, checked_times
from quadlift.errors import DataError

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
        given, times, labels = zip(*map(unlabel, given, times, [description] * count), strict=True)
        fields = [survey.named_arrays(run, labels[0].name, number) for number, run in enumerate(given)]
        survey.check_shapes(fields)
        clock, times = _on_one_clock(times, labels)
        for number in range(count):
            survey.check_length(fields[number], len(times[number]), number, count)
        input_names, inputs = _columns("inputs", inputs, description.input_names, times)
        parameter_names, parameters = _columns("parameters", parameters, description.parameter_names)

        self.layout = Layout(
            survey.survey_fields(fields, coordinates, labels[0]),
            isinstance(given[0], Mapping),
            clock,
            copy.deepcopy(description.mesh),
            input_names,
            parameter_names,
            dict(labels[0].axis_units),
        )
        sources = description.sources or [_source(run) for run in fields]
        self._runs = tuple(
            Run(fields[i], times[i], inputs[i], parameters[i], self.layout, i, sources[i])
            for i in range(count)
        )
        for run, own in zip(self._runs, labels, strict=True):
            if run.number and own is not description:
                _check_labels(run, labels[0], own)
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
        facts = [f"{len(self)} run{'s' * (len(self) > 1)}", f"{sum(map(len, self))} snapshots"]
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
    own_names, checked = column_names(given[0]), list[np.ndarray]()
    for number, values in enumerate(given):
        label = f"{what} of run {number}"
        if values is None:
            raise DataError(f"{label} is missing. Give {what} for every run or for none.")
        if own_names and column_names(values) not in ((), own_names):
            raise DataError(f"{label} has the names {column_names(values)}, but run 0 has {own_names}.")
        values = checked_inputs(values, times[number], label) if times else checked_parameters(values, label)
        checked.append(values)
        if values.shape[-1] != checked[0].shape[-1]:
            raise DataError(
                f"Run {number} has {values.shape[-1]} {what}, but run 0 has {checked[0].shape[-1]}. "
                f"Give the same {what} for every run."
            )
    width = checked[0].shape[-1]
    names = tuple(names) or own_names or tuple(f"{'u' if times else 'p'}{i + 1}" for i in range(width))
    if len(names) != width:
        raise DataError(f"There are {width} {what}, but {len(names)} names for them: {list(names)}.")
    return names, checked


def _check_labels(run: Run, first: Description, own: Description) -> None:
    """Refuse a labelled run whose columns or axes are not those of run 0."""
    layouts = [
        Layout(
            tuple(
                survey.labelled_field(name if run.layout.named else labels.name, array, labels)
                for name, array in run.fields.items()
            )
        )
        for labels in (first, own)
    ]
    try:
        layouts[0].check_matches(layouts[1])
    except DataError as failure:
        raise DataError(f"Run {run.number} does not match run 0. {failure}") from None


def _check_values(run: Run) -> None:
    step = max(_CELLS_CHECKED_AT_ONCE // run.layout.size, 1)
    for start in range(0, len(run), step):
        run.check(slice(start, start + step))


def _under(layout: Layout, run: Run, number: int) -> Run:
    if run.layout is layout:
        return run if run.number == number else replace(run, number=number)
    layout.check_matches(run.layout)
    pairs = zip(layout.fields, layout.counterparts(run.layout), strict=True)
    return replace(
        run,
        fields={ours.name: run.fields[theirs.name] for ours, theirs in pairs},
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

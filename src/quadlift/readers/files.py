"""Read files into a Dataset, a start or a schedule of inputs, or say how they would be read."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from quadlift.data import Dataset, Field, Layout
from quadlift.data.alignment import places_of, standing_in
from quadlift.data.series import checked_inputs, checked_times
from quadlift.data.units import check_same_unit, unit_in
from quadlift.errors import DataError, OptionError
from quadlift.readers import timing, values
from quadlift.readers.assembly import assemble
from quadlift.readers.choice import Choice, choose
from quadlift.readers.contents import Contents
from quadlift.readers.failures import blaming
from quadlift.readers.guessing import known_drive
from quadlift.readers.opening import Paths, open_files
from quadlift.readers.options import Names, Options, option

_STEP_WIDTH = 1e-6  # of the shortest interval


@dataclass(frozen=True, eq=False)
class Start:
    """The first snapshot of a file. What the file does not say is None."""

    snapshot: Any
    time: float | None
    parameters: np.ndarray | None
    history: Dataset | None  # all of the file, if it has times


def read(
    paths: Paths,
    *,
    states: Names = None,
    times: str | int | None = None,
    dt: float | None = None,
    time_axis: int | None = None,
    run_axis: int | None = None,
    inputs: Names = None,
    parameters: Any = None,
    coordinates: Names = None,
    runs: str | None = None,
    sheet: str | None = None,
    like: Layout | None = None,
) -> Dataset:
    """Read one file, a list of files or a pattern. Options are needed only where a file has several readings.

    Args:
        states: the variable or columns that hold the states; several as a list or with commas between.
            Columns may be given by number, from 0.
        times: the variable or column that holds the times; a number picks a column of a lone matrix too.
        dt: the time step, in place of `times`.
        time_axis: the axis of the states along which time runs, from 0.
        run_axis: the axis along which an array stacks several runs.
        inputs: the variables or columns that drive the system.
        parameters: the variables that hold each run's parameters, or the values themselves.
        coordinates: the variable that holds the cells' positions, or one for each direction.
        runs: the column of a table that tells its runs apart.
        sheet: the sheet of a workbook; several, with commas between, are runs.
        like: a model's `layout`, whose names and shapes settle what the options leave open.
    """
    options = Options(
        states, times, dt, time_axis, run_axis, inputs, parameters, coordinates, runs, sheet, like
    )
    return dataset_of([choose_timed(contents, options) for contents in open_files(paths, sheet)], options)


def read_start(paths: Paths, layout: Layout, **options: Any) -> Start:
    """A start for a model of this layout, from a run or a lone snapshot. Takes the options of `read`."""
    chosen = Options(**options, like=layout)
    choices = [_choose(contents, chosen) for contents in open_files(paths, chosen.sheet)]
    data = assemble(choices, chosen)
    # The inputs or the parameters may come from elsewhere. Those that are here go in the model's order.
    own = data.layout
    inputs = layout.input_names if own.input_names else ()
    parameters = layout.parameter_names if own.parameter_names else ()
    with blaming(choices[0].contents.path):
        data = Dataset.of(data, replace(layout, input_names=inputs, parameter_names=parameters))
    run, is_timed = data[0], all(choice.is_timed for choice in choices)
    snapshot = layout.unflatten(run.flat(slice(0, 1))[0])
    return Start(
        snapshot, float(run.times[0]) if is_timed else None, run.parameters, data if is_timed else None
    )


def read_inputs(
    path: Paths, layout: Layout, inputs: Names = None, **options: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Times on the model's clock and the inputs (time, m). Takes `times`, `dt`, `time_axis` and `sheet`."""
    contents, *more = open_files(path, options.get("sheet"))
    labels = layout.input_names
    if not labels:
        raise OptionError(f"The model has no inputs, so it has no use for {contents.path}. Leave it out.")
    # The inputs are chosen as the states of a model that has nothing else would be.
    like = Layout((Field("inputs", (len(labels),), channel_names=labels),), clock=layout.clock)
    names = inputs if inputs is not None else known_drive(contents, "inputs", layout) or None
    choice = choose_timed(contents, Options(names, **options, like=like))
    if more or len(choice.pieces) > 1:
        raise OptionError(f"{contents.path} gives several runs of inputs. Give one.")
    choice = replace(choice, pieces=((0, None),))  # both values at a repeated time count: they make a step
    with blaming(contents.path):
        ([times], clock), [samples] = values.times(choice, like), values.side_by_side(choice, choice.states)
    if samples.shape[1] != len(labels):
        raise DataError(
            f"{contents.path} has {samples.shape[1]} inputs in {contents.listing(choice.states)}, "
            f"but the model has {len(labels)}: {', '.join(labels)}. Use those names in the file."
        )
    own, units = values.column_labels(choice, choice.states, len(labels)), values.column_units(choice)
    is_picked = inputs is not None or (len(labels) == 1 and not contents.columns)
    places = places_of(labels, standing_in(labels, own) if is_picked else own, "inputs")
    for name, place in zip(labels, places, strict=True):
        check_same_unit(name, layout.unit_of(name), unit_in(units, own[place]))
    times = checked_times(
        _steps_parted(layout.clock.numbers(times, clock)), layout.clock, f"The times in {contents.path}"
    )
    return times, checked_inputs(samples[:, places], times, f"The input in {contents.path}")


def choose_timed(contents: Contents, options: Options) -> Choice:
    choice = _choose(contents, options)
    if not choice.is_timed:
        raise OptionError(f"{contents.path}: {timing.no_times(choice.contents)}")
    return choice


def dataset_of(choices: list[Choice], options: Options) -> Dataset:
    data, like = assemble(choices, options), options.like
    if like is None:
        return data
    for what, expected, came in (
        ("inputs", like.input_names, data.layout.input_names),
        ("parameters", like.parameter_names, data.layout.parameter_names),
    ):
        if len(expected) != len(came):
            raise OptionError(
                f"The model has {len(expected)} {what} {list(expected)}, but {len(came)} were found in "
                f"{choices[0].contents.path}, which holds {choices[0].contents.listing()}. "
                f"Pass {option(what)}."
            )
    return Dataset.of(data, like)


def _steps_parted(times: np.ndarray) -> np.ndarray:
    """Move the value before a step to just before its time."""
    steps = np.diff(times)
    return times - np.append(steps == 0, False) * _STEP_WIDTH * steps[steps > 0].min(initial=np.ptp(times))


def _choose(contents: Contents, options: Options) -> Choice:
    with blaming(contents.path):
        return choose(contents, options)

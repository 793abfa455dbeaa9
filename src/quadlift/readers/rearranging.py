"""What changes a file's variables before the choice: matrices as tables, and runs along an axis or rows."""

from dataclasses import replace

import numpy as np

from quadlift.errors import FileError, OptionError
from quadlift.readers import timing
from quadlift.readers.contents import Contents, Variable, spread
from quadlift.readers.options import Options, find, option, resolve
from quadlift.readers.stored import unstack
from quadlift.readers.tables.runs import one_below_another, side_by_side


def rearranged(contents: Contents, options: Options) -> tuple[Contents, Options]:
    for step in (_matrix_as_table, _turned_table, _split_runs):
        contents, options = step(contents, options)
    if not contents.columns:
        if options.runs is not None:
            raise OptionError(
                f"{contents.path} is no table of series, so {option('runs')} does not apply. "
                f"Leave it out, or pass {option('run_axis')} for an array that stacks runs."
            )
        return _times_taken_out(contents), options
    if not contents.variables:
        return contents, options
    counters = {
        n: replace(v, role="spare") for n, v in contents.variables.items() if timing.is_counter(contents, n)
    }
    table = side_by_side(replace(contents, variables=contents.variables | counters), options)
    return one_below_another(table, options), options


def _times_taken_out(contents: Contents) -> Contents:
    variables = dict(contents.variables)
    for name, matrix in contents.variables.items():
        if matrix.role == "timed":
            rows = np.asarray(matrix.runs[0])
            rows = rows if len(rows) >= rows.shape[1] else rows.T
            variables[name] = Variable((rows[:, 1:],), time_first=True)
            variables[f"{name}_time"] = Variable((rows[:, 0],), role="times")
    return replace(contents, variables=variables)


def _matrix_as_table(contents: Contents, options: Options) -> tuple[Contents, Options]:
    """A number for `times` says that a matrix holds its times among its columns, or among its rows."""
    if contents.columns or not str(options.times).isdecimal() or find(contents, str(options.times)):
        return contents, options
    matrices = [name for name, v in contents.variables.items() if len(v.shape) == spread(v.shape) == 2]
    if options.states is not None and not str(options.states).replace(",", "").isdecimal():
        matrices = [name for name in resolve(contents, options.states, "states") if name in matrices]
        options = replace(options, states=None)
    if len(matrices) != 1 or len(contents.variables[matrices[0]].runs) > 1:
        raise OptionError(
            f"{contents.path}: a number for {option('times')} picks a column of one matrix, but it holds "
            f"{contents.listing()}. Name a variable, or the matrix with {option('states')}."
        )
    matrix = np.asarray(contents.variables[matrices[0]].runs[0])
    return _table_of(contents, matrix.T), options


def _table_of(contents: Contents, columns: np.ndarray) -> Contents:
    variables = {str(number): Variable((column,)) for number, column in enumerate(columns)}
    return replace(contents, variables=variables, columns=tuple(variables))


def _turned_table(contents: Contents, options: Options) -> tuple[Contents, Options]:
    """A table whose columns are the snapshots, with its rows as the variables."""
    if not contents.columns or options.time_axis in (None, 0):
        return contents, options
    if options.time_axis not in (1, -1):
        raise OptionError(f"{contents.path} is a table, so {option('time_axis')} must be 0 or 1.")
    if fault := next((v.fault for v in contents.variables.values() if v.fault), None):
        raise FileError(fault)
    rows = np.column_stack([np.asarray(variable.runs[0]) for variable in contents.variables.values()])
    return _table_of(contents, rows), replace(options, time_axis=None)


def _split_runs(contents: Contents, options: Options) -> tuple[Contents, Options]:
    """Split along `run_axis` every array that is as long there as the largest."""
    if options.run_axis is None or not contents.variables:
        return contents, options
    name = max(contents.variables, key=lambda name: contents.variables[name].runs[0].size)
    shape, time_axis = contents.variables[name].shape, options.time_axis
    if len(shape) < 2 or not 0 <= options.run_axis < len(shape) or options.run_axis == time_axis:
        raise OptionError(
            f"{contents.path}: {option('run_axis')} must be an axis of {contents.listing([name])} other than "
            f"time's, counted from 0, but is {options.run_axis}."
        )
    axis, variables = options.run_axis, dict(contents.variables)
    for name, variable in contents.variables.items():
        if not variable.is_vector and variable.shape[axis : axis + 1] == (shape[axis],):
            runs = tuple(part for run in variable.runs for part in unstack(run, axis))
            dims = variable.dims and variable.dims[:axis] + variable.dims[axis + 1 :]
            variables[name] = replace(variable, runs=runs, dims=dims)
    if time_axis is not None:
        time_axis = time_axis % len(shape) - (time_axis % len(shape) > axis)
    return replace(contents, variables=variables), replace(options, time_axis=time_axis)

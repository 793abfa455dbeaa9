"""Which variable of a file holds the times, and which only keep the books."""

import re
from collections.abc import Iterable

import numpy as np

from quadlift.data.clock import seconds_in
from quadlift.readers.contents import Contents, Variable
from quadlift.readers.naming import COUNTER_NAME, PLAIN_TIME_NAME, SPACE_NAME, TIME_NAME, TIME_STEP_NAME
from quadlift.readers.options import Options, option, resolve
from quadlift.readers.stored import Array

_VAGUE_NAME = re.compile(r"(arr_|t)?\d+|T")
_ITERATIONS = re.compile(r"(?i)(?<![a-z])iter")  # a solver's, which may start again in each step
FEWEST_SNAPSHOTS = 5  # a shorter axis holds components, if there is a longer one


def named_times(contents: Contents, options: Options) -> tuple[str, ...]:
    """What the option names. "0" is the first column, where a probe of that name cannot be the times."""
    names = resolve(contents, options.times, "times")
    if str(options.times).isdecimal() and not advances(contents.variables[names[0]]):
        return resolve(contents, int(str(options.times)), "times")
    return names


def time_candidates(contents: Contents, pool: Iterable[str], options: Options | None = None) -> list[str]:
    """The variables with the best claim to be the times: marked as such, else named so, else looking so."""
    vectors = {name: v for name in pool if (v := contents.variables[name]).is_vector}
    marked = [name for name, v in vectors.items() if v.is_marked_time]
    plain = [name for name in vectors if PLAIN_TIME_NAME.fullmatch(contents.leaf(name))]
    rising = [name for name in vectors if is_time_like(contents, name)]
    if contents.columns:  # "time" outranks "cpu time", and anything in seconds
        rising = [name for name in rising if not is_counter(contents, name)]
        rising = [name for name in rising if _mostly_rises(vectors[name].runs[0])] or rising
        rising = [name for name in rising if name in marked or (name in plain and name != "t")] or rising
        rising = rising or [name for name, v in vectors.items() if seconds_in(v.unit) and advances(v)]
    else:
        rising = [name for name in rising if not COUNTER_NAME.fullmatch(contents.leaf(name))] or rising
    # Times that do not rise are still taken, so that the row at fault is named.
    if sure := [name for name in marked if name in rising] or rising or marked or plain:
        return sure
    if contents.columns:
        return _unnamed_times(contents, vectors)
    if options and options.dt is not None:
        return []
    if options and options.like:  # the model's shapes confirm whatever fits
        likely = [name for name in vectors if not SPACE_NAME.fullmatch(contents.leaf(name))]
    else:
        likely = [name for name in vectors if _VAGUE_NAME.fullmatch(contents.leaf(name))]
    return [name for name in likely if vectors[name].runs[0].size > 2 and _rises(vectors[name])]


def is_time_like(contents: Contents, name: str) -> bool:
    variable = contents.variables[name]
    is_named = variable.is_marked_time or bool(TIME_NAME.fullmatch(contents.leaf(name)))
    return variable.is_vector and is_named and advances(variable)


def is_counter(contents: Contents, name: str) -> bool:
    """Whether a column keeps the books: it numbers the rows or the solver's steps, or gives their length."""
    variable = contents.variables[name]
    if variable.role or not contents.columns or len(contents.variables) < 2 or len(variable.shape) > 1:
        return variable.role == "spare"
    values = np.asarray(variable.runs[0])
    if len(values) < 3 or values.dtype.kind not in "iuf":
        return False
    steps = np.diff(values)
    if TIME_STEP_NAME.fullmatch(name) and (steps <= 0).any():
        return True
    if seconds_in(variable.unit):
        return False
    if COUNTER_NAME.fullmatch(name):
        return not (values % 1).any() and (_mostly_rises(values) or bool(_ITERATIONS.search(name)))
    is_first = name == contents.columns[0] and values[0] in (0, 1)
    is_telling = is_first or len(values) >= FEWEST_SNAPSHOTS
    return is_telling and values[0] % 1 == 0 and bool((steps == 1).all()) and not TIME_NAME.fullmatch(name)


def advances(variable: Variable) -> bool:
    """Rising, but for events, restarts and new runs."""
    runs = [np.asarray(run).ravel() for run in variable.runs]
    return all(
        run.dtype.kind in "iufMm"
        and (run.size == 1 or (run[1:] > run[:-1]).sum() > 2 * (run[1:] < run[:-1]).sum())
        for run in runs
    )


def no_times(contents: Contents) -> str:
    """What to do about a file in which no times were found."""
    rising = [
        name
        for name, v in contents.variables.items()
        if v.is_vector and v.runs[0].size > 1 and advances(v) and (contents.columns or _rises(v))
    ]
    named = (
        f", or {option('times', rising[0])} to take them from one of {contents.listing(rising)}"
        if rising
        else ""
    )
    return f"No times were found, and no time step is assumed. Pass the step as {option('dt')}{named}."


def _unnamed_times(table: Contents, vectors: dict[str, Variable]) -> list[str]:
    """An evenly spaced first column. Whole numbers may count steps, so any later such column is a rival."""
    first = next(iter(table.variables), "")
    if first not in vectors or len(table.variables) < 2 or not is_even(vectors[first]):
        return []
    values = np.asarray(vectors[first].runs[0])
    may_count = values[:2].tolist() in ([0, 1], [1, 2]) or COUNTER_NAME.fullmatch(first)
    if SPACE_NAME.fullmatch(first) or (may_count and is_counter(table, first)):
        return []
    return [first] if (values % 1).any() else [name for name, v in vectors.items() if is_even(v)]


def _mostly_rises(run: Array) -> bool:
    values = np.ravel(np.asarray(run))
    return bool(2 * (values[1:] > values[:-1]).sum() >= len(values))


def _rises(variable: Variable) -> bool:
    runs = [np.asarray(run).ravel() for run in variable.runs]
    return all(run.dtype.kind in "iufMm" and (run[1:] > run[:-1]).all() for run in runs)


def is_even(variable: Variable) -> bool:
    """Evenly spaced and rising, up to the rounding of a printed number."""
    if variable.runs[0].dtype.kind not in "iuf" or not advances(variable):
        return False
    values = np.unique(np.asarray(variable.runs[0], float))
    if len(values) < FEWEST_SNAPSHOTS:
        return False
    even = np.linspace(values[0], values[-1], len(values))
    return bool(np.abs(values - even).max() <= 0.05 * (even[1] - even[0]))

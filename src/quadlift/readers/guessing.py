"""Find the variables that no option names: by the model's names, by the file's marks, or by their shapes."""

from collections.abc import Container, Sequence
from math import prod

import numpy as np

from quadlift.data import Layout
from quadlift.data.alignment import find_names
from quadlift.errors import OptionError
from quadlift.readers import timing
from quadlift.readers.axes import model_field, snapshot_shape, time_axes
from quadlift.readers.contents import Contents, Variable, spread
from quadlift.readers.naming import SPACE_NAME
from quadlift.readers.options import Options, find, option

_FEW_CHANNELS = 10  # beside a larger snapshot, single series are diagnostics and not rivals


def known_drive(contents: Contents, what: str, like: Layout | None) -> tuple[str, ...]:
    """The inputs or parameters that the model knows by name, or else that the file calls so."""
    if like:
        labels = like.input_names if what == "inputs" else like.parameter_names
        if not labels:
            return ()
        if found := _by_labels(contents, labels, contents.variables):
            return found
    if marked := tuple(name for name, variable in contents.variables.items() if variable.role == what):
        return marked
    called = tuple(name for name in find(contents, what) if contents.variables[name].role is None)
    return called if len(called) == 1 else ()


def known_states(contents: Contents, pool: list[str], like: Layout | None) -> tuple[str, ...]:
    """The states that the model knows by name, or else that the file marks or calls so."""
    roles = {name: contents.variables[name].role for name in pool}
    channels = tuple(name for name in pool if roles[name] == "channel")
    if like:
        wishes = [like.fields[0].channel_names] if (contents.columns or channels) and not like.named else []
        for labels in (*wishes, [field.name for field in like.fields]):
            if found := _by_labels(contents, labels, roles):
                return found
    if marked := tuple(name for name in pool if roles[name] in ("states", "field")):
        return marked
    if len(set(map(contents.group, channels))) == 1:
        return channels
    called = tuple(name for name in pool if contents.leaf(name) == "states")
    return called if len(called) == 1 else ()


def one_clock(contents: Contents, clocks: list[str], pool: Sequence[str], options: Options) -> str | None:
    """Of the candidates for the times, the one that goes with the candidates for the states."""
    insist = options.times is not None
    if insist and (len(clocks) > 1 or not contents.variables[clocks[0]].is_vector):
        raise OptionError(
            f"{contents.path}: {option('times')} must name one vector, not {contents.listing(clocks)}."
        )

    def fits(clock: str, name: str) -> bool:
        if contents.variables[clock].runs[0].size == 1 and not contents.columns and not options.like:
            return False  # such as t0, which would match any axis of length 1
        return bool(time_axes(contents, name, clock, model_field(contents, name, options.like)))

    fitting = [clock for clock in clocks if any(fits(clock, name) for name in pool)]
    if len(fitting) > 1 and len(pool) == 1:  # train/t goes with train/x
        group = contents.group(pool[0])
        fitting = [clock for clock in fitting if contents.group(clock) == group] or fitting
    if options.dt is not None:
        return fitting[0] if fitting else None
    pool = [name for name in pool if any(fits(clock, name) for clock in fitting)] or pool
    if any(not _equal(contents.variables[fitting[0]], contents.variables[other]) for other in fitting[1:]):
        is_open = len(pool) != 1 and not contents.columns
        states = f", and {option('states')} from {contents.listing(pool)}" if is_open else ""
        raise OptionError(
            f"{contents.path} has several variables that could be the times: {contents.listing(fitting)}. "
            f"Choose one, as in {option('times', fitting[0])}{states}."
        )
    long = [clock for clock in clocks if insist or contents.variables[clock].runs[0].size > 1]
    # Times that fit nothing are kept for a refusal with both shapes, unless a snapshot needs none.
    snapshot = any(None in time_axes(contents, n, None, model_field(contents, n, options.like)) for n in pool)
    return next(iter(fitting or ([] if snapshot else long)), None)


def guessed_states(
    contents: Contents, pool: list[str], times: str | None, like: Layout | None
) -> tuple[str, ...]:
    """All usable columns of a table, or else the one variable that runs through the times."""
    if like and like.named:
        raise OptionError(
            f"{contents.path} holds {contents.listing()}, but the model has the fields "
            f"{', '.join(like.slices)}. Name a variable for each, in that order, with {option('states')}."
        )
    pool = [name for name in pool if _could_be_states(contents, name)]
    fields = {name: model_field(contents, name, like) for name in pool}
    fitting = [name for name, field in fields.items() if field and time_axes(contents, name, times, field)]
    if contents.columns and pool and not fitting:
        return tuple(pool)
    series = (name for name in pool if contents.variables[name].runs[0].size > 1)
    candidates = fitting or [name for name in series if time_axes(contents, name, times)]
    candidates = _without_bystanders(contents, candidates, times, like)
    if len(candidates) == 1 and times and not like:
        candidates += _same_snapshots(contents, candidates[0], times, pool)
    if len(candidates) == 1:
        return (candidates[0],)
    if not candidates:
        matching = f" that match the times {contents.listing([times])}" if times else ""
        unusable = "".join(f" {name} is {reason}." for name, reason in list(contents.skipped.items())[:5])
        raise OptionError(
            f"{contents.path} has no states{matching}. It holds {contents.listing()}.{unusable} "
            f"Name them with {option('states')}, and the times with {option('times')} or {option('dt')}."
        )
    raise OptionError(
        f"{contents.path} has several variables that could be the states: {contents.listing(candidates)}. "
        f"Choose one, as in {option('states', candidates[0])}, or several with commas between. "
        f"Name any that drive the system with {option('inputs')}. {' '.join(contents.remarks)}".rstrip()
    )


def _could_be_states(contents: Contents, name: str) -> bool:
    variable = contents.variables[name]
    is_free = variable.role not in ("spare", "parameters") and not timing.is_time_like(contents, name)
    return is_free and variable.runs[0].dtype.kind in "biufc"


def _without_bystanders(
    contents: Contents, names: list[str], times: str | None, like: Layout | None
) -> list[str]:
    """Leave out grids that no times rule out, and single series beside a field."""
    variables = contents.variables
    if like or not times:
        grids = {n for n in names if variables[n].is_vector and SPACE_NAME.fullmatch(contents.leaf(n))}
        names = [name for name in names if name not in grids and name != "coordinates"] or names
    if any(_is_field(variables[name], variables.get(times or "")) for name in names):
        return [name for name in names if not variables[name].is_vector]
    return names


def _by_labels(contents: Contents, labels: Sequence[str], allowed: Container[str]) -> tuple[str, ...]:
    """The variables of these names, letter case aside, if each is there. u[0] and u[1] may be one array."""
    stems = (label.rpartition("[")[0] for label in labels)
    words = [
        s if find(contents, s) and not find(contents, w) else w for w, s in zip(labels, stems, strict=True)
    ]
    found = [[name for name in find(contents, word) if name in allowed] for word in dict.fromkeys(words)]
    if all(len(names) == 1 for names in found):
        return tuple(names[0] for names in found)
    others = [
        name for name in contents.variables if name in allowed and not timing.is_time_like(contents, name)
    ]
    places = find_names([*dict.fromkeys(words)], [contents.leaf(name) for name in others])
    return tuple(others[place] for place in places or ())


def _is_field(variable: Variable, clock: Variable | None) -> bool:
    rows = clock.runs[0].size if clock else max(variable.shape, default=1)
    return not variable.is_vector and prod(variable.shape) > _FEW_CHANNELS * rows


def _same_snapshots(contents: Contents, name: str, times: str, pool: list[str]) -> list[str]:
    """Variables that look like a shorter or longer run of the same system; a square one is an operator."""
    variable, axis = contents.variables[name], time_axes(contents, name, times)[0]
    shape = snapshot_shape(variable.shape, axis)
    others = {other: contents.variables[other] for other in pool if other != name}
    return [
        other
        for other, v in others.items()
        if not v.dims and spread(v.shape) == spread(variable.shape) > 1 and len(set(v.shape)) > 1
        if snapshot_shape(v.shape, axis) == shape and v.shape[axis or 0] > _FEW_CHANNELS
    ]


def _equal(first: Variable, second: Variable) -> bool:
    pairs = zip(first.runs, second.runs, strict=False)
    return all(np.array_equal(np.ravel(np.asarray(a)), np.ravel(np.asarray(b))) for a, b in pairs)

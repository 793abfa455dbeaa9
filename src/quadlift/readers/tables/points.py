"""Tables whose rows are points in space: one table a step, one column a step, or steps one below another."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from quadlift.errors import FileError
from quadlift.readers.contents import Contents, Entries, Variable, as_runs
from quadlift.readers.naming import COUNTER_NAME, PLAIN_TIME_NAME, name_and_unit, settings_in
from quadlift.readers.steps import as_one_run
from quadlift.readers.timing import is_time_like

_SURE_POSITION = re.compile(r"(?i)(points|coordinates?|cellcenters)[:_ ]?[012xyz]|[xyz]-coordinate")
_POSITION = re.compile(rf"{_SURE_POSITION.pattern}|[xyz]|lat(itude)?|lon(gitude)?")
_BOOKKEEPING = re.compile(r"(?i)vtk.*|arc_length|(cell|point|node|block) ?(type|id|number)?")
_OF_VTK = re.compile(r"vtk.*|Cell Type|.+:0")  # tables of cells come without positions
_COMPONENT = re.compile(r"(.+):\d+")

Columns = dict[str, Variable]


def tables_as_steps(tables: Sequence[Contents]) -> Contents | None:
    """Tables of one snapshot each as one run. x, y and z are states unless all tables agree on them."""
    first = tables[0].variables
    if any(not table.columns or table.variables.keys() != first.keys() for table in tables):
        return None
    places, clock = _positions(first), _clock(first)
    if clock and not all(_is_constant(table.variables[clock]) for table in tables):
        return None
    if any(is_time_like(tables[0], name) and first[name].shape[0] > 1 for name in first):
        return None
    if not any(map(_SURE_POSITION.fullmatch, places)):
        points = [_points(table.variables, places) for table in tables if places]
        stand_still = 0 < len(places) < len(first) and all(np.array_equal(p, points[0]) for p in points[1:])
        stand_still = stand_still and len(np.unique(points[0], axis=0)) == len(points[0])
        is_marked = any(map(_OF_VTK.fullmatch, first)) or (clock and first[clock].shape[0] > 1)
        if len(tables) < 2 or not (stand_still or is_marked):
            return None
    steps = _snapshots([table.variables for table in tables], tables[0].path)
    return replace(Contents.of(as_one_run(steps, [table.path for table in tables])), path=tables[0].path)


def rows_as_steps(table: Contents) -> Contents | None:
    """A table that lists the same points at each time."""
    columns = table.variables
    places, clock = _positions(columns), _clock(columns)
    if not places or not clock or len(places) + 1 == len(columns):
        return None
    times = np.asarray(columns[clock].runs[0])
    count = len(np.unique(times))
    if 2 * count > len(times):
        return None
    is_sure = any(map(_SURE_POSITION.fullmatch, places))
    if len(times) % count or not (
        is_sure or count * len(np.unique(_points(columns, places), axis=0)) == len(times)
    ):
        return None
    groups = np.argsort(times, kind="stable").reshape(count, -1)
    if (times[groups] != times[groups[:, :1]]).any():
        return None
    steps = _snapshots([{name: v.rows(rows) for name, v in columns.items()} for rows in groups], table.path)
    return replace(Contents.of(as_one_run(steps)), path=table.path)


def columns_as_steps(table: Contents) -> Contents | None:
    """A table with headings such as "T (K) @ t=0.5, k=2". Settings other than the time tell runs apart."""
    runs: dict[tuple[tuple[str, float], ...], dict[float, Columns]] = {}
    shared = {}
    for heading, column in table.variables.items():
        stem, settings = settings_in(heading)
        if clock := next(filter(PLAIN_TIME_NAME.fullmatch, settings), None):
            time, (name, unit) = settings.pop(clock), name_and_unit(stem or "states")
            step = runs.setdefault(tuple(settings.items()), {}).setdefault(time, {})
            step[name] = replace(column, unit=unit)
        else:
            shared[heading] = column
    if not runs:
        return None
    places = [name for name in shared if _POSITION.fullmatch(name) or name in ("r", "R")]
    members = []
    for fixed, steps in runs.items():
        run = as_one_run([_snapshot(step, []) for step in steps.values()])
        run["time"] = Variable((np.array(list(steps)),), role="times")
        members.append(run | {name: Variable((np.array(v),), role="parameters") for name, v in fixed})
    where = {"coordinates": Variable((_points(shared, places),), role="auxiliary")} if places else {}
    return replace(Contents.of(as_runs(members) | where), path=table.path)


def _snapshots(tables: list[Columns], path: str) -> list[Entries]:
    """With the rows of each in the order of the first: parallel solvers shuffle them."""
    places = _positions(tables[0])
    first = _points(tables[0], places) if places else None
    for number, columns in enumerate(tables):
        if first is None or np.array_equal(points := _points(columns, places), first):
            continue
        ours, theirs = np.lexsort(points.T), np.lexsort(first.T)
        if not np.array_equal(points[ours], first[theirs]):
            raise FileError(
                f"{path}: step {number} has other points ({', '.join(places)}) than step 0. "
                "Every step must hold the same points: resample a mesh that moves onto a fixed one."
            )
        tables[number] = {name: v.rows(ours[np.argsort(theirs)]) for name, v in columns.items()}
    return [_snapshot(columns, places) for columns in tables]


def _snapshot(columns: Columns, places: list[str]) -> Entries:
    """U:0, U:1 and U:2 make one field."""
    fields: dict[str, list[Variable]] = {}
    for name, column in columns.items():
        if name not in places and not (_BOOKKEEPING.fullmatch(name) or COUNTER_NAME.fullmatch(name)):
            fields.setdefault(_COMPONENT.sub(r"\1", name), []).append(column)
    step: Entries = {"coordinates": Variable((_points(columns, places),), role="auxiliary")} if places else {}
    for name, parts in fields.items():
        values = (
            np.stack([np.asarray(p.runs[0]) for p in parts], axis=1) if len(parts) > 1 else parts[0].runs[0]
        )
        # A gap is a point outside the domain, but a column that could not be read is all gaps.
        fault = next((part.fault for part in parts if np.isnan(part.runs[0]).all()), None)
        values = values[:1] if PLAIN_TIME_NAME.fullmatch(name) else values
        step[name] = replace(parts[0], runs=(values,), fault=fault)
    return step


def _positions(columns: Columns) -> list[str]:
    names = [name for name, column in columns.items() if column.is_vector and _POSITION.fullmatch(name)]
    return list(filter(_SURE_POSITION.fullmatch, names)) or names


def _points(columns: Columns, places: list[str]) -> np.ndarray:
    return np.column_stack([np.asarray(columns[name].runs[0]) for name in places])


def _clock(columns: Columns) -> str | None:
    return next((n for n, v in columns.items() if PLAIN_TIME_NAME.fullmatch(n) or v.is_marked_time), None)


def _is_constant(column: Variable) -> bool:
    return bool((np.asarray(column.runs[0]) == column.runs[0][0]).all())

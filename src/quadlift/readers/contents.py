"""What a file holds, in the one form that every format produces."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from quadlift.data import Mesh
from quadlift.data.units import same_unit
from quadlift.names import listed
from quadlift.readers.naming import leaf_of
from quadlift.readers.stored import Array, unstack

# Files that quadlift writes mark each variable's part in this attribute, so they read back unaided.
# Formats without attributes keep all of them as JSON in a text variable of the same name.
NOTE = "quadlift"


@dataclass(frozen=True, eq=False)
class Variable:
    """A numeric array, or one for each run, and what the file says about it."""

    runs: tuple[Array, ...]
    dims: tuple[str, ...] | None = None
    unit: str | None = None
    calendar: str | None = None
    # "times", "states", "field" (one of several named states), "channel" (one column of the states),
    # "inputs", "parameters", "timed" (a matrix whose first row or column holds its times), "auxiliary",
    # or "spare" (a counter, a constant or a second name, which is used only if it is asked for)
    role: str | None = None
    label: str | None = None  # the user's name, where the format could not hold it
    channels: tuple[str, ...] | None = None
    coordinates: tuple[str, ...] = ()  # the variables that hold its positions
    fault: str | None = None  # why it cannot be used, which matters only once it is chosen
    time_first: bool = False  # known, although the axes have no names
    repeats: str | None = None  # its heading, where an earlier column has the same

    @property
    def shape(self) -> tuple[int, ...]:
        return self.runs[0].shape

    @property
    def is_vector(self) -> bool:
        return all(spread(run.shape) <= 1 for run in self.runs)

    @property
    def is_marked_time(self) -> bool:
        return self.role == "times" or self.runs[0].dtype.kind in "Mm"

    def rows(self, rows: np.ndarray) -> "Variable":
        """Part of a column. A fault about gaps goes if they do."""
        values = np.asarray(self.runs[0])
        is_mended = self.fault and np.isnan(values).any() and not np.isnan(values[rows]).any()
        return replace(self, runs=(values[rows],), fault=None if is_mended else self.fault)

    def with_attributes(self, attributes: Mapping[str, Any]) -> "Variable":
        """Take over the attributes of the CF conventions, and quadlift's own."""
        texts = {key: _text(attributes.get(key)) for key in ("units", "unit", "calendar", NOTE)}
        note = json.loads(texts[NOTE] or "{}")
        return replace(
            self,
            unit=texts["units"] or texts["unit"],
            calendar=texts["calendar"],
            role=note.get("role", self.role),
            label=note.get("label"),
            dims=tuple(note["dims"]) if "dims" in note else self.dims,
            channels=tuple(note["channels"]) if "channels" in note else None,
            coordinates=tuple(note.get("coordinates", self.coordinates)),
        )


Entries = dict[str, Variable | str]  # a text says why an entry is of no use


@dataclass(frozen=True, eq=False)
class Contents:
    variables: dict[str, Variable]  # members of groups, structs and cells are named like "group/member"
    columns: tuple[str, ...] = ()  # of a table, in order; time runs down them, and they make one array
    labels: dict[str, np.ndarray] = field(default_factory=dict)  # a table's columns of text, as codes
    mesh: Mesh | None = None
    skipped: dict[str, str] = field(default_factory=dict)  # what else is there, and why it is of no use
    path: str = ""
    is_whole: bool = True  # no values lie in other files
    remarks: tuple[str, ...] = ()  # what the user should know about how it is read

    @classmethod
    def of(cls, entries: Entries) -> "Contents":
        variables = {name: entry for name, entry in entries.items() if isinstance(entry, Variable)}
        return cls(variables, skipped={name: e for name, e in entries.items() if isinstance(e, str)})

    def leaf(self, name: str) -> str:
        """A variable's name within its group. A table has no groups, but may have a column "dx/dt"."""
        return name if self.columns else leaf_of(name)

    @cached_property
    def index(self) -> dict[str, list[str]]:
        """The variables that a word can mean: by label, or else by full name, or else by name in a group."""
        by_leaf, by_label = dict[str, list[str]](), dict[str, list[str]]()
        for name, variable in self.variables.items():
            by_leaf.setdefault(self.leaf(name), []).append(name)
            if variable.label:
                by_label.setdefault(variable.label, []).append(name)
        return by_leaf | {name: [name] for name in self.variables} | by_label

    def group(self, name: str) -> str:
        return name.removesuffix(self.leaf(name))

    def listing(self, names: Iterable[str] | None = None) -> str:
        """Names with their shapes, for a message."""
        names = self.variables if names is None else names
        return listed([f"{name} {shape_text(self.variables[name])}" for name in names]) or "nothing numeric"


def as_runs(members: Sequence[Entries]) -> Entries:
    joined: Entries = {}
    for name in dict.fromkeys(name for member in members for name in member):
        variables = [entry for member in members if isinstance(entry := member.get(name), Variable)]
        if len(variables) < len(members):
            joined[name] = "not numeric in every run"
        else:
            fault = next((v.fault for v in variables if v.fault), None) or unit_clash(name, variables)
            joined[name] = replace(
                variables[0], runs=tuple(run for v in variables for run in v.runs), fault=fault
            )
    return joined


def unit_clash(name: str, variables: Sequence[Variable]) -> str | None:
    first, *others = [variable.unit for variable in variables if variable.unit] or [""]
    if other := next((unit for unit in others if not same_unit(first, unit)), None):
        return f"{name} is in {first} in one place, and in {other} in another. Convert all to one unit."
    return None


def annotated(contents: Contents, note: str) -> Contents:
    """Apply the attributes that a file keeps as JSON because its format has none."""
    attributes = json.loads(note)
    variables = {name: v.with_attributes(attributes.get(name, {})) for name, v in contents.variables.items()}
    for name, variable in variables.items():
        if variable.dims and len(variable.dims) < len(variable.shape):  # MATLAB made a column of it
            variables[name] = replace(variable, runs=tuple(unstack(variable.runs[0], 1)))
    return replace(contents, variables=variables)


def squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Without the axes of length 1, of which MATLAB gives even a vector one."""
    return tuple(length for length in shape if length > 1)


def spread(shape: tuple[int, ...]) -> int:
    return len(squeezed(shape))


def shape_text(variable: Variable) -> str:
    shapes = list(dict.fromkeys(run.shape for run in variable.runs))
    text = str(shapes[0]) + (" and other shapes" if len(shapes) > 1 else "")
    return f"{text} in {len(variable.runs)} runs" if len(variable.runs) > 1 else text


def _text(value: Any) -> str | None:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return value if isinstance(value, str) and value else None

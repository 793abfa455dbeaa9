"""What a file holds, in the one form that every format produces."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from quadlift.data import Mesh
from quadlift.readers.stored import Array, Stored, unstack

# Files that quadlift writes mark each variable's part in this attribute, so they read back unaided.
# Formats without attributes keep all of them as JSON in a text variable of the same name.
NOTE = "quadlift"

# A capital T, as in T1 or T_out, is more often a temperature.
TIME_NAME = re.compile(
    r"t|tt|ts|tout|t_(s|sec|ms)|t ?/ ?\w+|[tT][_ ]?(span|vec|vals?|values|eval|grid|data|star|train|test|all)"
    r"|(?i:t-coordinate|(.*[_ .-])?(time|date|datetime|timestamp)s?([_ ./-].*|\d+|vec|vector|steps|points)?)"
)
SPACE_NAME = re.compile(r"[xyz](_?(grid|span|vec)|-coordinate)?|xx|space|grid|lat(itude)?|lon(gitude)?")


@dataclass(frozen=True, eq=False)
class Variable:
    """A numeric array, or one for each run, and what the file says about it."""

    runs: tuple[Array, ...]
    dims: tuple[str, ...] | None = None
    unit: str | None = None
    calendar: str | None = None
    # "times", "states", "field" (one of several named states), "inputs", "parameters" or "auxiliary"
    role: str | None = None
    label: str | None = None  # the user's name, where the format could not hold it
    channels: tuple[str, ...] | None = None
    coordinates: tuple[str, ...] = ()  # the variables that hold its positions
    fault: str | None = None  # why it cannot be used, which matters only once it is chosen

    @property
    def shape(self) -> tuple[int, ...]:
        return self.runs[0].shape

    @property
    def is_vector(self) -> bool:
        return all(spread(run.shape) <= 1 for run in self.runs)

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


@dataclass(frozen=True, eq=False)
class Contents:
    variables: dict[str, Variable]  # members of groups, structs and cells are named like "group/member"
    columns: tuple[
        str, ...
    ] = ()  # of a table, in order; time runs down them, and together they make one array
    mesh: Mesh | None = None
    skipped: dict[str, str] = field(default_factory=dict)  # what else is there, and why it is of no use
    path: str = ""
    is_whole: bool = True  # no values lie in other files

    def leaf(self, name: str) -> str:
        """A variable's name within its group. A table has no groups, but may have a column "dx/dt"."""
        return name if self.columns else name.rpartition("/")[2]

    @cached_property
    def index(self) -> dict[str, list[str]]:
        """The variables that a word can mean: by label, or else by full name, or else by name in a group."""
        by_leaf: dict[str, list[str]] = {}
        for name in self.variables:
            by_leaf.setdefault(self.leaf(name), []).append(name)
        labelled = {variable.label: [name] for name, variable in self.variables.items() if variable.label}
        return by_leaf | {name: [name] for name in self.variables} | labelled

    def group(self, name: str) -> str:
        return name.removesuffix(self.leaf(name))

    def listing(self, names: Iterable[str] | None = None) -> str:
        """Names with their shapes, for a message."""
        names = list(self.variables if names is None else names)
        shown = [f"{name} {shape_text(self.variables[name])}" for name in names[:20]]
        return ", ".join(shown + [f"and {len(names) - 20} more"] * (len(names) > 20)) or "nothing numeric"


def contents_of(tree: Mapping[str, Any]) -> Contents:
    """Flatten a tree of dicts (groups), lists (runs), arrays, and texts that say why an entry is skipped."""
    found = _flatten(dict(tree), "")
    skipped = {name: entry for name, entry in found.items() if isinstance(entry, str)}
    return Contents({name: entry for name, entry in found.items() if name not in skipped}, skipped=skipped)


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


def _flatten(node: Any, name: str) -> dict[str, Any]:
    if isinstance(node, np.ndarray | Stored):
        node = Variable((node,))
    if isinstance(node, Variable):
        usable = node.runs[0].dtype.kind in "biufcMm" and node.runs[0].size > 0
        return {name: node if usable else "empty or not numeric"}
    if isinstance(node, str):
        return {name: node}
    if isinstance(node, list):
        return _as_runs([_flatten(member, name) for member in node])
    found: dict[str, Any] = {}
    for key, member in _numbered_groups_as_runs(node).items():
        found |= _flatten(member, f"{name}/{key}" if name else key)
    return found


def _as_runs(members: list[dict[str, Any]]) -> dict[str, Any]:
    joined: dict[str, Any] = {}
    for name in dict.fromkeys(name for member in members for name in member):
        entries = [member.get(name) for member in members]
        variables = [entry for entry in entries if isinstance(entry, Variable)]
        if len(variables) < len(entries):
            joined[name] = "not numeric in every run"
        else:
            joined[name] = replace(variables[0], runs=tuple(run for v in variables for run in v.runs))
    return joined


def _numbered_groups_as_runs(group: dict[str, Any]) -> dict[str, Any]:
    """Groups such as run1, run2, run10 become the list "run*"; "train" and "test" stay apart."""
    families: dict[str, list[str]] = {}
    for key in sorted(group, key=natural_order):
        if isinstance(group[key], dict):
            families.setdefault(re.sub(r"\d+(\.\d+)?", "*", key), []).append(key)
    group = dict(group)
    for pattern, keys in families.items():
        if len(keys) > 1 and all(group[key].keys() == group[keys[0]].keys() for key in keys):
            group[pattern] = [group.pop(key) for key in keys]
    return group


def natural_order(name: str) -> list[Any]:
    """A sort key that puts run2 before run10."""
    return [float(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+(?:\.\d+)?)", name))]


def _text(value: Any) -> str | None:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return value if isinstance(value, str) and value else None

"""Flatten the groups, structs and cells of a file into `Contents`, with numbered ones as runs or steps."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from quadlift.readers.contents import Contents, Entries, Variable, as_runs
from quadlift.readers.naming import PLAIN_TIME_NAME, RUN_WORD, in_order, leaf_of, without_numbers
from quadlift.readers.steps import as_one_run, has_series_of_times, step_clock
from quadlift.readers.stored import Stored

_STEP_NAME = re.compile(
    r"(?i)(.*[-_ ])?((time)?step|iter(ation)?|snap(shot)?|frame|cycle|t|time)[-_ =:#]*\*.*"
)
_FEWEST_STEPS = 5  # fewer numbered arrays, as in u1, u2, u3, are components


def contents_of(tree: Mapping[str, Any]) -> Contents:
    """From a tree of dicts (groups), lists (runs), arrays, and texts that say why an entry is skipped."""
    return Contents.of(_flatten(dict(tree), ""))


def _flatten(node: Any, name: str) -> Entries:
    if isinstance(node, np.ndarray | Stored):
        node = Variable((node,))
    if isinstance(node, Variable):
        usable = node.runs[0].dtype.kind in "biufcMm" and node.runs[0].size > 0
        return {name: node if usable else "empty or not numeric"}
    if isinstance(node, str):
        return {name: node}
    if isinstance(node, list):
        members = [_flatten(member, name) for member in node]
        return as_one_run(members) if step_clock(members) else as_runs(members)
    prefix, found = f"{name}/" if name else "", Entries()
    families: dict[tuple[str, bool], list[str]] = {}
    for key in node:
        families.setdefault((without_numbers(key), isinstance(node[key], dict)), []).append(key)
    for (pattern, _), keys in families.items():
        if not (joined := _family(node, in_order(keys), prefix + pattern)):
            joined = {k: v for key in keys for k, v in _flatten(node[key], prefix + key).items()}
        found |= joined
    return found


def _family(group: dict[str, Any], keys: list[str], name: str) -> Entries | None:
    """Entries whose names differ in a number: step1, step2 make one run, and run1, run2 several."""
    are_groups, pattern = isinstance(group[keys[0]], dict), leaf_of(name)
    if len(keys) < (2 if are_groups else _FEWEST_STEPS):
        return None
    members = [_flatten(group[key], name) for key in keys]
    if not has_series_of_times(members[0]) and not re.search(RUN_WORD, pattern, re.IGNORECASE):
        beside = (_flatten(group[key], key).get(key) for key in group if PLAIN_TIME_NAME.fullmatch(key))
        lengths = {times.runs[0].size for times in beside if isinstance(times, Variable)} - {1}
        if step_clock(members) or lengths == {len(keys)} or (_STEP_NAME.fullmatch(pattern) and not lengths):
            return as_one_run(members, None if lengths else keys)
    is_alike = are_groups and all(group[key].keys() == group[keys[0]].keys() for key in keys)
    return as_runs(members) if is_alike else None

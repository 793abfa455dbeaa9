"""What a table's headings say: "speed [m/s]" has a unit, and u[0,0], u[0,1], ... are one array."""

import re
from dataclasses import replace
from math import prod

import numpy as np

from quadlift.readers.contents import Contents, Variable

# "x(t)" and "u[3]" are names; a unit in round brackets needs a space before it, unless it is a time's.
_UNIT = re.compile(r"(.+?)(?:\s*\[(?![\d,]+\])(.*)\]|\s+\[(.*)\]|(?:\s+|(?<=[Tt]ime)|(?<=^t))\((.*)\))")
_ELEMENT = re.compile(r"(.+)\[(\d+(?:,\d+)*)\]")


def named_columns(columns: list[Variable | str], header: list[str]) -> Contents:
    """Columns without a heading are named by their number, from 0."""
    named: dict[str, Variable | str] = {}
    for i, column in enumerate(columns):
        name, unit = _name_and_unit(header[i] if i < len(header) else "")
        if not name and column == "empty":
            continue
        if not name or name in named:
            name = f"{name}.{i}" if name else str(i)
        if isinstance(column, Variable) and unit:
            unit, _, calendar = unit.partition(" calendar ")
            column = replace(column, unit=unit, calendar=calendar or None)
        named[name] = column
    variables = {name: column for name, column in named.items() if isinstance(column, Variable)}
    skipped = {name: column for name, column in named.items() if isinstance(column, str)}
    return Contents(_joined_elements(variables), columns=tuple(named), skipped=skipped)


def plain_unit(cell: str) -> str:
    return cell[1:-1] if cell[:1] + cell[-1:] in ("[]", "()") else cell


def _name_and_unit(heading: str) -> tuple[str, str | None]:
    heading = re.sub(
        r"^'(?=[-+=@])", "", heading.strip()
    )  # the mark that keeps a spreadsheet from computing it
    match = _UNIT.fullmatch(heading)
    return (match[1], match[2] or match[3] or match[4]) if match else (heading, None)


def _joined_elements(columns: dict[str, Variable]) -> dict[str, Variable]:
    arrays: dict[str, dict[tuple[int, ...], str]] = {}
    for name in columns:
        if (match := _ELEMENT.fullmatch(name)) and match[1] not in columns:
            arrays.setdefault(match[1], {})[tuple(map(int, match[2].split(",")))] = name
        else:
            arrays[name] = {(): name}
    joined = {}
    for name, elements in arrays.items():
        shape = tuple(index + 1 for index in max(elements))
        if shape and prod(shape) == len(elements) and sorted(elements) == list(np.ndindex(shape)):
            parts = [columns[elements[index]] for index in sorted(elements)]
            values = np.stack([np.asarray(part.runs[0]) for part in parts], axis=1).reshape(-1, *shape)
            fault = next((part.fault for part in parts if part.fault), None)
            joined[name] = replace(parts[0], runs=(values,), fault=fault)
        else:
            joined |= {column: columns[column] for column in elements.values()}
    return joined

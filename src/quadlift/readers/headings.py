"""Find a table's header, and what it says: "speed [m/s]" has a unit; u[0,0], u[0,1], ... are one array."""

import re
from dataclasses import replace
from itertools import zip_longest
from math import prod

import numpy as np

from quadlift.errors import FileError
from quadlift.readers.columns import COMMENT, SEPARATORS, Rows, compact_dates, split
from quadlift.readers.contents import TIME_NAME, Contents, Variable

# "x(t)" and "u[3]" are names; a unit in round brackets needs a space before it, unless it is a time's.
_UNIT = re.compile(r"(.+?)(?:\s*\[(?![\d,]+\])(.*)\]|\s+\[(.*)\]|(?:\s+|(?<=[Tt]ime)|(?<=^t))\((.*)\))")
_WORD = re.compile(r'"[^"]*"|[^\s\[(]+(?:\s*[\[(][^\])]*[\])])*|\S+')  # "t [s]" is one heading
_TIME_UNITS = {"s", "sec", "seconds", "ms", "us", "µs", "μs", "ns", "min", "h", "hr", "hours", "d", "days"}
_ELEMENT = re.compile(r"(.+)\[(\d+(?:,\d+)*)\]")


def find_header(above: dict[int, str], data: Rows) -> list[str]:
    """The column headings in the lines above the data, or none."""
    found = []
    for number, line in reversed(above.items()):
        commented = COMMENT.match(line)
        if cells := _headings(line[commented.end() :] if commented else line, data):
            found.append((not commented, cells))
        elif not commented and not found and data.separator != " ":
            _check_is_title(number, split(line, data.separator), data)
    # A header of its own outranks a comment that happens to have as many words.
    headers = [cells for is_plain, cells in found if is_plain] or [cells for _, cells in found]
    if len(headers) > 1 and _holds_units(headers[0], headers[1], data.separator):
        units = [_unbracketed(cell).strip("-") for cell in headers[0]]
        return [
            f"{name} [{unit}]" if unit else name
            for name, unit in zip_longest(headers[1], units, fillvalue="")
        ]
    return headers[0] if headers else []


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
        named[name] = (
            compact_dates(column) if isinstance(column, Variable) and "date" in name.lower() else column
        )
    variables = {name: column for name, column in named.items() if isinstance(column, Variable)}
    skipped = {name: column for name, column in named.items() if isinstance(column, str)}
    return Contents(_joined_elements(variables), columns=tuple(named), skipped=skipped)


def _headings(line: str, data: Rows) -> list[str]:
    """The line as a heading for each column, if it can be read so. A comment may use another separator."""
    filled = max(i + 1 for row in data.sample for i, cell in enumerate(row) if cell)
    if data.separator != " " and data.separator in line:
        readings = [split(line, data.separator)]
    else:
        readings = [split(line, separator) for separator in SEPARATORS if separator != " "]
        readings += [[word.strip('"') for word in _WORD.findall(line)], re.split(r"\s{2,}", line.strip())]
    for cells in readings:
        named = sum(map(bool, cells))
        if len(cells) >= filled and named <= len(data.sample[0]) and named > (filled > 2):
            return cells
    return []


def _check_is_title(number: int, cells: list[str], data: Rows) -> None:
    """Refuse a header that does not fit: names would go to the wrong columns, or 1,5 be two numbers."""
    could_be_decimals = all(re.fullmatch(r"-?\d+,\d+", data.separator.join(row)) for row in data.sample)
    if sum(map(bool, cells)) > 1 or could_be_decimals:
        raise FileError(
            f"{data.path}, line {number}: the header has {len(cells)} names but the rows have "
            f"{len(data.sample[0])} values. Name every column, start the line with # if it is a title, and "
            "write decimals with a point where commas separate the columns."
        )


def _holds_units(cells: list[str], before: list[str], separator: str) -> bool:
    """Whether the last row above the data gives the units of the names in the row before it."""
    if cells[0] in _TIME_UNITS or "-" in cells or all(cell != _unbracketed(cell) for cell in cells if cell):
        return True
    # Words of a title can pass for names only where spaces separate the columns.
    return (
        separator != " "
        and any(map(TIME_NAME.fullmatch, before))
        and not any(map(TIME_NAME.match, cells[:1]))
    )


def _unbracketed(cell: str) -> str:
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

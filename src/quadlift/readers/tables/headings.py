"""Find a table's header, and what it says: "speed [m/s]" has a unit; u[0,0], u[0,1], ... are one array."""

import re
from dataclasses import replace
from itertools import pairwise, zip_longest
from math import prod

import numpy as np

from quadlift.data.clock import seconds_in
from quadlift.errors import FileError
from quadlift.readers.contents import Contents, Variable, unit_clash
from quadlift.readers.naming import PLAIN_TIME_NAME, TIME_NAME, name_and_unit
from quadlift.readers.tables.cells import COMMENT, SEPARATORS, Lines, Rows, kind, split
from quadlift.readers.tables.numbers import Column

_WORD = re.compile(r'"[^"]*"|[^\s\[(]+(?:\s*[\[(][^\])]*[\])])*|\S+')  # "t [s]" is one heading
# Headings with spaces in them are padded, but one that is too long for its field has one space after it.
_PADDINGS = (r"\s{2,}|\t", r"\s{2,}| (?=[^\s@(]+(?: \(\S+\))? @ )", r"\s{2,}|\t|(?<=\)) (?=\w)")
_ELEMENT = re.compile(r"(.+)\[(\d+(?:,\d+)*)\]")
_STATED = {"step": ("delta_x", "increment", "sample interval"), "start": ("x0", "start")}


def find_header(above: Lines, data: Rows) -> list[str]:
    """The column headings in the lines above the data, or none."""
    found = []
    for number, line in reversed(above.items()):
        commented = COMMENT.match(line)
        if cells := _headings(line[commented.end() :] if commented else line, data):
            found.append((not commented and data.separator.strip(" ") in line, cells))
        elif not commented and not found and data.separator != " ":
            _check_is_title(number, split(line, data.separator), data)
    # A header of its own outranks a comment that happens to have as many words.
    headers = [cells for is_plain, cells in found if is_plain] or [cells for _, cells in found]
    if above and PLAIN_TIME_NAME.fullmatch(above[max(above)].strip("#% \t")) and len(data.sample[0]) > 1:
        # The heading of the times has a line to itself, under the numbers of the probes.
        numbered = next((cells[1:] for cells in headers if cells[0] == "Probe" and cells[1].isdigit()), None)
        return ["time", *(numbered or map(str, range(len(data.sample[0]) - 1)))]
    if len(headers) > 2 and not headers[0][0] and _holds_units(headers[1], headers[2], data.separator):
        del headers[0]  # loggers say under the units how each value was sampled
    if len(headers) > 1 and _holds_units(headers[0], headers[1], data.separator):
        units = [_unbracketed(cell).strip("-") for cell in headers[0]]
        return [
            f"{name} [{unit}]" if unit else name
            for name, unit in zip_longest(headers[1], units, fillvalue="")
        ]
    return headers[0] if headers else []


def named_columns(columns: list[Column], header: list[str]) -> Contents:
    """Columns without a heading are named by their number, from 0, and a second "a" is "a.3" in column 3."""
    headings = [name_and_unit(heading) for heading in header] + [("", None)] * len(columns)
    given, named = {name for name, _ in headings}, dict[str, Column]()
    for i, (column, (name, unit)) in enumerate(zip(columns, headings, strict=False)):
        if not name and isinstance(column, Variable) and column.fault and _is_sparse(column):
            column = "a few notes beside the table"
        if header and isinstance(column, Variable) and _is_row_index(column, name, i):
            column = replace(column, role="spare")
        if not name:
            name = f"column {i}" if str(i) in given else str(i)
        if isinstance(column, Variable) and unit:
            unit, _, calendar = unit.partition(" calendar ")
            column = replace(column, unit=column.unit or unit, calendar=calendar or None)
        if isinstance(column, Variable) and name in named:
            column = replace(column, repeats=name)
        named[f"{name}.{i}" if name in named else name] = column
    while named and not headings[len(named) - 1][0] and str(next(reversed(named.values()))) == "empty":
        named.popitem()  # after a trailing separator
    return Contents(
        _joined_elements({name: c for name, c in named.items() if isinstance(c, Variable)}),
        columns=tuple(named),
        labels={name: c for name, c in named.items() if isinstance(c, np.ndarray)},
        skipped={
            n: c if isinstance(c, str) else "text" for n, c in named.items() if not isinstance(c, Variable)
        },
    )


def with_stated_times(table: Contents, above: Lines, separator: str) -> Contents:
    """Instruments may leave out the times, and give their start and step above the table."""
    is_timed = any(TIME_NAME.fullmatch(n) or seconds_in(v.unit) for n, v in table.variables.items())
    rows = [split(line.lstrip("# "), separator) for line in above.values()]
    stated: dict[str, float] = {}
    for row, below in pairwise([*rows, []]):
        for i, cell in enumerate(row):
            values = [value for value in (*row[i + 1 : i + 2], *below[i : i + 1]) if kind(value) == "number"]
            stated |= {
                what: float(values[0].replace(",", "."))
                for what, words in _STATED.items()
                if values and cell.lower() in words
            }
    if is_timed or not table.variables or not stated.get("step"):
        return table
    count = next(iter(table.variables.values())).shape[0]
    times = Variable((stated.get("start", 0) + stated["step"] * np.arange(count),), unit="s", role="times")
    skipped = {name: reason for name, reason in table.skipped.items() if name != "time"}
    return replace(table, variables={"time": times} | table.variables, skipped=skipped)


def _is_row_index(column: Variable, name: str, place: int) -> bool:
    """As pandas and R write it. It skips numbers where rows were dropped, so it need not count."""
    values = np.asarray(column.runs[0])
    is_unnamed = (not name and not place) or bool(re.fullmatch(r"Unnamed: 0(\.\d+)?", name))
    return is_unnamed and not column.is_marked_time and values.dtype.kind == "f" and not (values % 1).any()


def _is_sparse(column: Variable) -> bool:
    return bool(np.isnan(np.asarray(column.runs[0])).mean() > 0.5)


def _headings(line: str, data: Rows) -> list[str]:
    """The line as a heading for each column, if it can be read so. A comment may use another separator."""
    line = line.strip(" ")[1:-1] if re.fullmatch(r'\(".*"\)', line.strip(" ")) else line
    filled = max(i + 1 for row in data.sample for i, cell in enumerate(row) if cell)
    if data.separator != " " and data.separator in line:
        cells = split(line, data.separator)
        # Columns that are empty throughout may have a heading, and a setting may be named beside them.
        readings = [cells[: len(data.sample[0])] if _names_settings(cells[filled:]) else cells]
    else:
        padded = [[cell.strip('"') for cell in re.split(gap, line.strip())] for gap in _PADDINGS]
        readings = [cells for cells in padded if not cells[0].endswith(SEPARATORS)]
        readings += [split(line, separator) for separator in SEPARATORS if separator != " "]
        readings += [[word.strip('"') for word in _WORD.findall(line)]]
    for cells in readings:
        named = sum(map(bool, cells))
        if len(cells) >= filled and named <= len(data.sample[0]) and named > (filled > 2):
            return cells
    return []


def _names_settings(cells: list[str]) -> bool:
    return any(cell.lower() in _STATED["step"] or kind(cell) == "number" for cell in cells)


def _check_is_title(number: int, cells: list[str], data: Rows) -> None:
    """Refuse a header that does not fit: names would go to the wrong columns, or 1,5 be two numbers."""
    could_be_decimals = all(re.fullmatch(r"-?\d+,\d+", data.separator.join(row)) for row in data.sample)
    is_setting = any(map(kind, cells[1:2]))  # such as "Sample rate,100"
    if (sum(map(bool, cells)) > 1 and not is_setting) or could_be_decimals:
        raise FileError(
            f"{data.source}, line {number}: the header has {len(cells)} names but the rows have "
            f"{len(data.sample[0])} values. Name every column, start the line with # if it is a title, and "
            "write decimals with a point where commas separate the columns."
        )


def _holds_units(cells: list[str], before: list[str], separator: str) -> bool:
    """Whether a row gives the units of the names in the row before it."""
    if "-" in cells or all(cell != _unbracketed(cell) for cell in cells if cell):
        return True
    if seconds_in(cells[0]):
        return all(before[: sum(map(bool, cells))])
    # Words of a title can pass for names only where spaces separate the columns.
    return (
        separator != " "
        and (any(map(TIME_NAME.fullmatch, before)) or "Volt" in cells)
        and not any(TIME_NAME.fullmatch(name_and_unit(cell)[0]) for cell in cells)
    )


def _unbracketed(cell: str) -> str:
    return cell[1:-1] if cell[:1] + cell[-1:] in ("[]", "()") else cell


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
        is_full = prod(shape) == len(elements) and sorted(elements) == list(np.ndindex(shape))
        if shape and is_full and not unit_clash(name, [columns[column] for column in elements.values()]):
            parts = [columns[elements[index]] for index in sorted(elements)]
            values = np.stack([np.asarray(part.runs[0]) for part in parts], axis=1).reshape(-1, *shape)
            fault = next((part.fault for part in parts if part.fault), None)
            joined[name] = replace(parts[0], runs=(values,), fault=fault)
        else:
            joined |= {column: columns[column] for column in elements.values()}
    return joined

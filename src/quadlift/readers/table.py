"""Text tables: find the separator, the header and the rows of data. `columns` turns those into numbers."""

import csv
import re
from collections import Counter
from pathlib import Path

from quadlift.errors import FileError
from quadlift.readers.columns import NUMBER, Rows, is_value, parse_columns
from quadlift.readers.contents import Contents
from quadlift.readers.headings import named_columns, plain_unit

_COMMENT = re.compile(r"\s*(#|%|//|!)[#%!]*")
_SEPARATORS = ("\t", ";", "|", ",", " ")  # " " stands for any white space
_TIME_UNITS = {"s", "sec", "seconds", "ms", "us", "µs", "μs", "ns", "min", "h", "hr", "hours", "d", "days"}


def open_table(path: Path) -> Contents:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise FileError(f"{path} is not UTF-8 text. If it is a table, save it as CSV in UTF-8.")
    lines = {n: line for n, line in enumerate(text.split("\n"), 1) if line.strip(' \t,;|"\x1a')}
    candidates = [n for n, line in lines.items() if not _COMMENT.match(line)]
    with_digits = [lines[n] for n in candidates if re.search(r"\d", lines[n])]
    # Rows from all over the file, so that titles and footers are outvoted.
    sample = with_digits[:: max(1, len(with_digits) // 40)]
    separator = max(_SEPARATORS, key=lambda candidate: _fit(sample, candidate))
    rows = _commonest_width([split(line, separator) for line in sample])
    numeric = [
        i for i, cells in enumerate(zip(*rows, strict=True)) if 2 * sum(map(is_value, cells)) > len(cells)
    ]
    if not numeric:
        raise FileError(f"{path} holds no table of numbers separated by commas, semicolons, tabs or spaces.")

    def holds_data(n: int) -> bool:
        cells = split(lines[n], separator) + [""] * len(rows[0])
        values = [is_value(cells[i]) for i in numeric]
        # A row with a typing error is still data, to be reported; a header may number its columns.
        return values[0] and 2 * sum(values) >= len(values)

    first = next(n for n in candidates if holds_data(n) or lines[n] is sample[-1])
    if _numbers_the_columns(split(lines[first], separator), rows):
        first, numbered = candidates[candidates.index(first) + 1], True
    else:
        numbered = False
    while candidates[-1] > first and not any(map(is_value, split(lines[candidates[-1]], separator))):
        candidates.pop()  # a closing remark
    data = Rows(path, separator, {n: lines[n] for n in candidates if n >= first}, rows)
    above = {} if numbered else {n: line for n, line in lines.items() if n < first}
    return named_columns(parse_columns(data), _header(above, data))


def split(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [cell.strip('"') for cell in re.findall(r'"[^"]*"|\S+', line)]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _fit(sample: list[str], separator: str) -> float:
    """How well a separator cuts the sample into rows of one width that are full of values."""
    rows = _commonest_width([split(line, separator) for line in sample])
    cells = [cell for row in rows for cell in row if cell]
    if not cells or (len(rows[0]) == 1 and separator != " "):
        return 0.0
    return len(rows) / len(sample) * sum(map(is_value, cells)) / len(cells)


def _commonest_width(rows: list[list[str]]) -> list[list[str]]:
    widths = Counter(len(row) for row in reversed(rows))
    return [row for row in rows if len(row) == widths.most_common(1)[0][0]]


def _numbers_the_columns(cells: list[str], rows: list[list[str]]) -> bool:
    """Whether this is the header 0,1,2 that pandas gives unnamed columns, rather than a row at time 0."""
    if len(cells) < 3 or cells != [str(i) for i in range(len(cells))]:
        return False
    others = [cell for row in rows if row != cells for cell in row]
    return bool(others) and all(NUMBER.fullmatch(cell) and not cell.lstrip("-").isdigit() for cell in others)


def _header(above: dict[int, str], data: Rows) -> list[str]:
    """The column headings in the lines above the data, or none."""
    filled = max((i + 1 for row in data.sample for i, cell in enumerate(row) if cell), default=0)
    found = []
    for n in sorted(above, reverse=True):
        commented = _COMMENT.match(above[n])
        line = above[n][commented.end() :] if commented else above[n]
        if cells := _headings(line, data.separator, filled, len(data.sample[0])):
            found.append((not commented, cells))
        elif not commented and not found and data.separator != " ":
            _check_is_title(n, split(line, data.separator), data)
    # A header of its own outranks a comment that happens to have as many words.
    headers = [cells for plain, cells in found if plain] or [cells for _, cells in found]
    if len(headers) > 1 and _holds_units(headers[0]):
        pairs = zip(headers[1], headers[0] + [""] * len(headers[1]), strict=False)
        return [f"{name} [{plain_unit(unit)}]" if unit else name for name, unit in pairs]
    return headers[0] if headers else []


def _headings(line: str, separator: str, filled: int, width: int) -> list[str]:
    spaced = re.findall(r'"[^"]*"|[^\s\[(]+(?:\s*[\[(][^\])]*[\])])*|\S+', line)  # "t [s]" is one heading
    readings = [split(line, other) for other in (separator, *_SEPARATORS) if other != " "]
    readings += [[cell.strip('"') for cell in spaced], re.split(r"\s{2,}", line.strip())]
    for cells in readings if separator == " " or separator not in line else readings[:1]:
        named = [cell for cell in cells if cell]
        if len(cells) >= filled and len(named) <= width and (len(named) > 1 or (named and filled <= 2)):
            return cells
    return []


def _check_is_title(n: int, cells: list[str], data: Rows) -> None:
    width = len(data.sample[0])
    decimal_commas = (
        data.separator == "," and width == 2 and "".join(map("".join, data.sample)).replace("-", "")
    )
    if len(cells) > 1 + cells.count("") or (decimal_commas and decimal_commas.isdigit()):
        raise FileError(
            f"{data.path}, line {n}: the header has {len(cells)} names but the rows have {width} values. "
            "Name every column, start the line with # if it is a title, and write decimals with a point "
            "where commas separate the columns."
        )


def _holds_units(cells: list[str]) -> bool:
    return cells[0] in _TIME_UNITS or all(cell != plain_unit(cell) for cell in cells if cell)

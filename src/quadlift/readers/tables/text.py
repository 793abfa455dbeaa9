"""Text tables: find the separator and the rows of data. `columns` and `headings` interpret them."""

import re
from collections import Counter
from pathlib import Path

from quadlift.errors import FileError
from quadlift.readers.contents import Contents
from quadlift.readers.naming import TIME_NAME
from quadlift.readers.tables.cells import (
    COMMENT,
    SEPARATORS,
    Lines,
    Rows,
    kind,
    split,
    usual_kind,
    with_plain_clocks,
)
from quadlift.readers.tables.dialects import as_plain_table
from quadlift.readers.tables.headings import find_header, named_columns, with_stated_times
from quadlift.readers.tables.numbers import plain_columns

_SAMPLE_ROWS = 40
_WORDS = re.compile(r"(?!(?i:n/?a|null|none)$)[^\W\d_]\D+")  # but not a spelling of "missing"


def open_text(path: Path) -> Contents:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise FileError(f"{path} is not UTF-8 text. If it is a table, save it as CSV in UTF-8.")
    if table := table_in(text, str(path)):
        return table
    raise FileError(f"{path} holds no table of numbers separated by commas, semicolons, tabs or spaces.")


def table_in(text: str, source: str, separators: tuple[str, ...] = SEPARATORS) -> Contents | None:
    numbered = enumerate(with_plain_clocks(text).split("\n"), 1)
    lines = as_plain_table({n: line for n, line in numbered if line.strip(' \t,;|"\x1a')}, source)
    plain = {n: line for n, line in lines.items() if not COMMENT.match(line)}
    # Rows from all over the file, so that titles and footers are outvoted.
    sample = list(plain.values())[:: -max(1, len(plain) // _SAMPLE_ROWS)]
    separator = max(separators, key=lambda candidate: _fit(sample, candidate))
    rows = _usual_rows(sample, separator)
    if not rows:
        return None
    first, last = _extent(plain, separator, rows)
    above = {n: line for n, line in lines.items() if n < first}
    repeated = set(above.values())  # a restart, or joining files, writes the header again
    body = {n: line for n, line in plain.items() if first <= n <= last and line not in repeated}
    body = {n: line for n, line in body.items() if not _is_caption(line, separator, len(rows[0]))}
    rows = _usual_rows(list(body.values())[:: -max(1, len(body) // _SAMPLE_ROWS)], separator)
    data = Rows(source, separator, body, rows)
    if (columns := plain_columns(data)) is None:
        from quadlift.readers.tables.columns import parse_columns

        columns = parse_columns(data)
    table = named_columns(columns, find_header(above, data))
    return with_stated_times(table, above, separator)


def _fit(sample: list[str], separator: str) -> float:
    """How well a separator cuts the sample into rows of one width that are full of values."""
    rows = _usual_rows(sample, separator)
    if not rows or (len(rows[0]) == 1 and separator != " "):
        return 0.0
    # By characters, so that nothing is gained by cutting a date from its time.
    sizes = [(len(cell.replace(" ", "")), kind(cell)) for row in rows for cell in row]
    return len(rows) * sum(size for size, is_value in sizes if is_value) / sum(size for size, _ in sizes)


def _usual_rows(sample: list[str], separator: str) -> list[list[str]]:
    """Of the rows that hold a value, those of the commonest width."""
    rows = [row for line in sample if any(map(kind, row := split(line, separator)))]
    widths = Counter[int]()
    for row in rows:
        widths[len(row)] += 1 + bool(kind(row[0]) or not row[0])  # a title begins with a word
    return [row for width, _ in widths.most_common(1) for row in rows if len(row) == width]


def _extent(lines: Lines, separator: str, rows: list[list[str]]) -> tuple[int, int]:
    """The numbers of the first and the last line of data."""
    leading = [row for row in rows if kind(row[0])]
    rows = leading if len(leading) > 1 else rows  # a long list of settings could outvote a short table
    columns = enumerate(zip(*rows, strict=True))
    kinds = {
        i: k for i, cells in columns if 2 * sum(map(bool, cells)) > len(cells) and (k := usual_kind(cells))
    }
    lead, numbers = min(kinds, default=0), list(lines)

    def cells_of(position: int) -> list[str]:
        return split(lines[numbers[position]], separator)

    def fits(cells: list[str]) -> list[bool]:
        """Which cells are of their column's kind. None are in a header, or in a remark."""
        fitting = [i < len(cells) and kind(cells[i]) == usual for i, usual in kinds.items()]
        is_odd = len(cells) != len(rows[0]) and not any(fitting[:1])
        return [False] if is_odd or not fitting or _is_header(cells, rows) else fitting

    def is_footer(cells: list[str]) -> bool:
        """Such as a row of means, or the date on which the file was written."""
        leads, *others = fits(cells)
        if any(others) and not cells[lead]:  # the first of several runs has ended
            return False
        if leads:
            return kinds[lead] == "date" and bool(others) and not any(others)
        return not (others and all(others)) or bool(_WORDS.fullmatch(cells[lead]) or kind(cells[lead]))

    last = len(numbers) - 1
    first = next((position for position in range(last) if all(fits(cells_of(position)))), last)
    while first and any(fits(cells_of(first - 1))):  # a damaged row is data, to be reported
        first -= 1
    while last > first and is_footer(cells_of(last)):
        last -= 1
    return numbers[first], numbers[last]


def _is_caption(line: str, separator: str, width: int) -> bool:
    """Words between two blocks of rows."""
    if not line[0].isalpha():
        return False
    cells = split(line, separator)
    return len(cells) != width and not any(map(kind, cells))


def _is_header(cells: list[str], rows: list[list[str]]) -> bool:
    """Whether a row with numbers in it heads the columns: "time,0.1,0.2", or pandas' ",0,1" and "0,1,2"."""
    counting = [str(i) for i in range(len(cells))]
    if TIME_NAME.fullmatch(cells[0]) or (not kind(cells[0]) and cells[1:] == counting[:-1]):
        return True
    if len(cells) < 3 or cells != counting:
        return False
    others = [cell for row in rows if row != cells for cell in row]
    return bool(others) and all(kind(cell) == "number" and not cell.lstrip("-").isdigit() for cell in others)

"""Text tables: find the separator and the rows of data. `columns` and `headings` interpret them."""

from collections import Counter
from pathlib import Path

from quadlift.errors import FileError
from quadlift.readers.columns import COMMENT, NUMBER, SEPARATORS, Rows, is_value, parse_columns, split
from quadlift.readers.contents import TIME_NAME, Contents
from quadlift.readers.headings import find_header, named_columns

_SAMPLE_ROWS = 40


def open_table(path: Path) -> Contents:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise FileError(f"{path} is not UTF-8 text. If it is a table, save it as CSV in UTF-8.")
    lines = {n: line for n, line in enumerate(text.split("\n"), 1) if line.strip(' \t,;|"\x1a')}
    plain = {n: line for n, line in lines.items() if not COMMENT.match(line)}
    # Rows from all over the file, so that titles and footers are outvoted.
    sample = list(plain.values())[:: -max(1, len(plain) // _SAMPLE_ROWS)]
    separator = max(SEPARATORS, key=lambda candidate: _fit(sample, candidate))
    rows = _usual_rows(sample, separator)
    if not rows:
        raise FileError(f"{path} holds no table of numbers separated by commas, semicolons, tabs or spaces.")
    first, last = _extent(plain, separator, rows)
    data = Rows(path, separator, {n: line for n, line in plain.items() if first <= n <= last}, rows)
    header = find_header({n: line for n, line in lines.items() if n < first}, data)
    return named_columns(parse_columns(data), header)


def _fit(sample: list[str], separator: str) -> float:
    """How well a separator cuts the sample into rows of one width that are full of values."""
    rows = _usual_rows(sample, separator)
    if not rows or (len(rows[0]) == 1 and separator != " "):
        return 0.0
    cells = [cell for row in rows for cell in row if cell]
    return len(rows) * sum(map(is_value, cells)) / len(cells)


def _usual_rows(sample: list[str], separator: str) -> list[list[str]]:
    """Of the rows that hold a value, those of the commonest width."""
    rows = [row for line in sample if any(map(is_value, row := split(line, separator)))]
    return [row for width, _ in Counter(map(len, rows)).most_common(1) for row in rows if len(row) == width]


def _extent(lines: dict[int, str], separator: str, rows: list[list[str]]) -> tuple[int, int]:
    """The numbers of the first and the last line of data."""
    columns = enumerate(zip(*rows, strict=True))
    valued = [i for i, cells in columns if 2 * sum(map(is_value, cells)) > len(cells)]
    numbers = list(lines)

    def cells_of(position: int) -> list[str]:
        return split(lines[numbers[position]], separator)

    def is_whole(cells: list[str]) -> bool:
        return all(i < len(cells) and is_value(cells[i]) for i in valued) and not _is_header(cells, rows)

    def is_damaged(cells: list[str]) -> bool:
        """Such a row is data too: it must be reported, and not pass for a title."""
        values = [is_value(cell) for cell in cells]
        return (any(values) if len(cells) == len(rows[0]) else all(values)) and not _is_header(cells, rows)

    first = next(
        (position for position in range(len(numbers)) if is_whole(cells_of(position))), len(numbers) - 1
    )
    while first and is_damaged(cells_of(first - 1)):
        first -= 1
    last = len(numbers) - 1
    while last > first and not any(map(is_value, cells_of(last))):
        last -= 1  # a closing remark
    return numbers[first], numbers[last]


def _is_header(cells: list[str], rows: list[list[str]]) -> bool:
    """Whether a row with numbers in it heads the columns: "time,0.1,0.2", or pandas' ",0,1" and "0,1,2"."""
    counting = [str(i) for i in range(len(cells))]
    if TIME_NAME.fullmatch(cells[0]) or (not is_value(cells[0]) and cells[1:] == counting[:-1]):
        return True
    if len(cells) < 3 or cells != counting:
        return False
    others = [cell for row in rows if row != cells for cell in row]
    return bool(others) and all(NUMBER.fullmatch(cell) and not cell.lstrip("-").isdigit() for cell in others)

"""The lines and cells of a text table, and what kind of value a cell spells."""

import csv
import re
from dataclasses import dataclass
from typing import Literal

SEPARATORS = ("\t", ";", "|", ",", " ")  # " " stands for any white space
COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|%|//|!)[#%!]*")  # but not a spreadsheet's #N/A or #DIV/0!

_REAL = r"(\d+[.,]?\d*|[.,]\d+)([eEdD][-+]?\d+)?"
DAY = (
    r"\d{4}-\d\d(?:-\d\d)?|\d{1,4}(?P<mark>[-/.])\d\d?(?P=mark)\d{1,4}"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}|[A-Za-z]{3,9} \d\d?,? \d{4}"
)
_SPELLINGS = re.compile(
    rf"(?P<number>[-+−]?({_REAL}|(?i:nan|inf))|\(?[-+]?{_REAL}[-+]{_REAL}[ij]\)?)"
    rf"|(?P<date>({DAY})([T, ]+\d\d?:\d\d.*)?)"
    r"|(?P<clock>\d+:\d\d(:\d\d)?([.,:]\d+)?)"
)
_TWELVE_HOURS = re.compile(r"\b(\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?)\s?([AaPp])\.?[Mm]\b\.?")
_WITH_DAYS = re.compile(r"\b(\d+) days?,? (\d\d?)(?=:\d\d)")

Lines = dict[int, str]  # by line number
Kind = Literal["number", "date", "clock", None]


@dataclass(frozen=True)
class Rows:
    source: str
    separator: str
    lines: Lines
    sample: list[list[str]]  # some rows of the usual width, as cells

    def at(self, row: int) -> str:
        return f"{self.source}, line {list(self.lines)[row]}"


def with_plain_clocks(text: str) -> str:
    """Turn "1:30 PM" into 13:30 and "1 days 01:00" into 25:00, so that no space divides a clock's cell."""
    if re.search(r"\d\s?[AaPp]\.?[Mm]\b", text[: 2**16]):
        text = _TWELVE_HOURS.sub(lambda m: f"{int(m[1]) % 12 + 12 * (m[3] in 'Pp'):02}{m[2]}", text)
    return _WITH_DAYS.sub(lambda m: str(24 * int(m[1]) + int(m[2])), text) if " day" in text else text


def split(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [cell.strip('"') for cell in re.findall(r'"[^"]*"|\S+', line.partition(" #")[0])]
    if separator not in line:
        return [line.strip().strip('"')]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def kind(cell: str) -> Kind:
    match = _SPELLINGS.fullmatch(cell)
    return match and match.lastgroup  # type: ignore[return-value]


def usual_kind(cells: tuple[str, ...]) -> Kind:
    """The kind of most of the cells that are filled."""
    kinds = [kind(cell) for cell in cells if cell]
    return next((one for one in set(kinds) if 2 * kinds.count(one) > len(kinds)), None)

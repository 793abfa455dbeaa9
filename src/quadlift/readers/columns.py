"""Turn the rows of a text table into columns of numbers and dates, through pandas."""

import csv
import io
import re
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from quadlift.errors import FileError
from quadlift.readers.contents import Variable

SEPARATORS = ("\t", ";", "|", ",", " ")  # " " stands for any white space
COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|%|//|!)[#%!]*")  # but not a spreadsheet's #N/A or #DIV/0!

_NUMBER_LIKE = re.compile(r"[^A-Za-z]*\d.*")  # such as 1,234.5 or 12 kg, but not a label like run1
_REAL = r"(\d+[.,]?\d*|[.,]\d+)([eEdD][-+]?\d+)?"
NUMBER = re.compile(rf"[-+−]?({_REAL}|(?i:nan|inf))|\(?[-+]?{_REAL}[-+]{_REAL}[ij]\)?")
_DAY = (
    r"\d{4}-\d\d(-\d\d)?|\d{1,4}(?P<mark>[-/.])\d\d?(?P=mark)\d{1,4}"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}|[A-Za-z]{3,9} \d\d?, \d{4}"
)
_DATE = re.compile(rf"({_DAY})([T, ]+\d\d?:\d\d.*)?")
_TIME_OF_DAY = re.compile(r"\d+:\d\d(:\d\d([.,]\d+)?)?")


@dataclass(frozen=True)
class Rows:
    path: Path
    separator: str
    lines: dict[int, str]  # by line number
    sample: list[list[str]]  # some rows of the usual width, as cells

    def at(self, row: int) -> str:
        return f"{self.path}, line {list(self.lines)[row]}"


def split(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [cell.strip('"') for cell in re.findall(r'"[^"]*"|\S+', line.partition(" #")[0])]
    if separator not in line:
        return [line.strip().strip('"')]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def is_value(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in (NUMBER, _DATE, _TIME_OF_DAY))


def parse_columns(rows: Rows) -> list[Variable | str]:
    """Each column as a variable, or as the reason why it is none."""
    decimal = _decimal_mark(rows)
    frame = _frame(rows, decimal)
    columns: list[Variable | str] = []
    for i, cells in enumerate(zip(*rows.sample, strict=True)):
        previous = columns[-1] if columns else "none"
        if frame[i].isna().all() and not any(cells):
            columns.append("empty")
        elif frame[i].dtype.kind in "biuf" or _mostly(NUMBER, cells):
            columns.append(_numbers(frame[i], decimal, rows))
        elif _mostly(_DATE, cells):
            columns.append(_dates(frame[i].str.strip(), rows))
        elif not _mostly(_TIME_OF_DAY, cells):
            columns.append(_numbers(frame[i], decimal, rows) if _mostly(_NUMBER_LIKE, cells) else "text")
        elif isinstance(previous, Variable) and previous.runs[0].dtype.kind == "M":
            columns[-1] = _dates(frame[i - 1].str.strip() + " " + frame[i].str.strip(), rows)
            columns.append("read with the date before it")
        else:
            text = (
                frame[i].str.strip().str.replace(",", ".").str.replace(r"^(\d+:\d\d)$", r"\1:00", regex=True)
            )
            seconds = pd.to_timedelta(text, errors="coerce").dt.total_seconds()
            columns.append(Variable((seconds.to_numpy(),), unit="s", role="times"))
    return columns


def compact_dates(column: Variable) -> Variable:
    """Numbers such as 20240131 as dates, if all are: as numbers they would jump at the end of a month."""
    values = np.asarray(column.runs[0])
    if values.dtype.kind != "f" or not ((values > 1e7) & (values < 3e7) & (values % 1 == 0)).all():
        return column
    dates = pd.to_datetime(values.astype(int).astype(str), format="%Y%m%d", errors="coerce")
    return column if dates.hasnans else Variable((dates.to_numpy(),))


def _mostly(pattern: re.Pattern[str], cells: tuple[str, ...]) -> bool:
    return 2 * sum(bool(pattern.fullmatch(cell)) for cell in cells) > sum(map(bool, cells))


def _decimal_mark(rows: Rows) -> str:
    numbers = [cell for row in rows.sample for cell in row if NUMBER.fullmatch(cell)]
    commas = [cell for cell in numbers if "," in cell]
    if len(commas) <= sum("." in cell for cell in numbers):
        return "."
    if rows.separator != ";" and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell) for cell in commas):
        raise FileError(
            f"{rows.path}: the comma in {commas[0]} could mark decimals or thousands. "
            "Write numbers with a decimal point and without thousands separators."
        )
    return ","


def _frame(rows: Rows, decimal: str) -> pd.DataFrame:
    width = len(rows.sample[0])
    # A spare column catches rows that are too long, which pandas would otherwise shift or cut.
    header = rows.separator.join(map(str, range(width + 1)))
    lines = [line.partition(" #")[0] if rows.separator == " " else line for line in rows.lines.values()]
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.ParserWarning):
            frame = pd.read_csv(
                io.StringIO("\n".join([header, *lines])),
                sep=r"\s+" if rows.separator == " " else rows.separator,
                usecols=range(width + 1),
                index_col=False,
                decimal=decimal,
                skipinitialspace=True,
                low_memory=False,
            ).rename(columns=int)
    except pd.errors.ParserError as failure:
        raise FileError(
            f"{rows.path} is not a regular table: {failure}. Look for an unclosed quote."
        ) from failure
    uneven = frame[width].notna().to_numpy()
    if rows.separator == " ":
        uneven = uneven | [len(line.split()) < width for line in lines]
    if uneven.any():
        raise FileError(
            f"{rows.at(uneven.argmax())} does not have {width} values, as the other rows do. Mend it."
        )
    return frame


def _numbers(column: pd.Series, decimal: str, rows: Rows) -> Variable:
    if column.dtype.kind in "biuf":
        return _with_gaps_noted(column.to_numpy(float), rows)
    # Spellings that pandas does not know: Fortran's 1D-3, a typeset minus, complex numbers.
    other_mark = "," if decimal == "." else "."
    spellings = str.maketrans({"−": "-", "D": "e", "d": "e", decimal: ".", other_mark: "?"})
    values: list[complex] = []
    for cell in column.fillna("nan"):
        text = str(cell).strip().translate(spellings)
        try:
            values.append(complex(text.replace("i", "j")) if text.rstrip(")")[-1:] in "ij" else float(text))
        except ValueError:
            fault = f"{cell!r} is not a number like -1234{decimal}5. Correct it or remove the row."
            return Variable((np.full(len(column), np.nan),), fault=f"{rows.at(len(values))}: {fault}")
    return _with_gaps_noted(np.array(values), rows)


def _with_gaps_noted(values: np.ndarray, rows: Rows) -> Variable:
    gaps = np.isnan(values)
    if gaps.any() and not gaps.all():  # a column that is missing throughout is a mask
        return Variable(
            (values,), fault=f"{rows.at(gaps.argmax())}: a value is missing. Fill it in or remove the row."
        )
    return Variable((values,))


def _dates(column: pd.Series, rows: Rows) -> Variable:
    first = str(column.iloc[0])
    with warnings.catch_warnings(
        action="ignore", category=UserWarning
    ):  # where only one order of day and month fits
        formats = [guess_datetime_format(first, dayfirst=order) for order in (True, False)]
    if re.match(r"\d{4}-\d\d", first):
        formats = ["ISO8601"]
    elif re.match(r"\d{4}", first):
        formats = formats[1:]
    elif re.match(r"\d+\.", first):
        formats = formats[:1]  # nobody writes the month first with points
    readings = [pd.to_datetime(column, format=f or "ISO8601", utc=True, errors="coerce") for f in formats]
    readings.sort(key=lambda dates: (dates.isna().sum(), not dates.is_monotonic_increasing))
    best, other = readings[0], readings[-1]
    wrong, problem = best.isna(), "cannot be read as a date"
    if not wrong.any() and other.is_monotonic_increasing:
        wrong, problem = other != best, "could have the day or the month first"
    row = wrong.argmax()
    fault = f"{rows.at(row)}: {column.iloc[row]!r} {problem}. Write dates as 2024-01-31 13:45:00."
    return Variable((best.dt.tz_localize(None).to_numpy(),), fault=fault if wrong.any() else None)

"""Turn the rows of a text table into columns of numbers and dates, through pandas."""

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

_REAL = r"(\d+[.,]?\d*|[.,]\d+)([eEdD][-+]?\d+)?"
NUMBER = re.compile(rf"[-+−]?({_REAL}|(?i:nan|inf))|\(?[-+]?{_REAL}[-+]{_REAL}[ij]\)?")
_DAY = r"\d{4}-\d\d(-\d\d)?|\d{1,4}([-/.])\d\d?\2\d{1,4}|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}|[A-Za-z]{3,9} \d\d?, \d{4}"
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
            columns.append("text")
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
    text = "\n".join(line.partition(" #")[0].rstrip(f" \t{rows.separator}") for line in rows.lines.values())
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.ParserWarning):
            frame = pd.read_csv(
                io.StringIO(
                    (" " if rows.separator == " " else rows.separator).join(map(str, range(width + 1)))
                    + "\n"
                    + text
                ),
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
    uneven = frame[width].notna()
    if rows.separator == " ":
        uneven |= [len(line.split()) < width for line in rows.lines.values()]
    if uneven.any():
        raise FileError(
            f"{rows.at(uneven.argmax())} does not have {width} values, as the other rows do. Mend it."
        )
    return frame


def _numbers(column: pd.Series, decimal: str, rows: Rows) -> Variable:
    if column.dtype.kind in "biuf":
        return _with_gaps_noted(column.to_numpy(float), rows)
    # Spellings that pandas does not know: Fortran's 1D-3, a typeset minus, complex numbers.
    spellings = str.maketrans({"−": "-", "D": "e", "d": "e", decimal: ".", ",.".replace(decimal, ""): "?"})
    values = np.full(len(column), np.nan, complex)
    for row, cell in enumerate(column):
        try:
            values[row] = complex(
                re.sub(r"i(\)?)$", r"j\1", str(cell).strip().translate(spellings)) if cell == cell else "nan"
            )
        except ValueError:
            fault = (
                f"{rows.at(row)}: {cell!r} is not a number like 1234{decimal}5. Correct it or remove the row."
            )
            return Variable((values.real,), fault=fault)
    return _with_gaps_noted(values if column.str.contains(r"\d[ij]").any() else values.real, rows)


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
    fault = None
    if best.isna().any():
        row = best.isna().argmax()
        fault = f"{rows.at(row)}: {column.iloc[row]!r} cannot be read as a date. Write dates as 2024-01-31 13:45:00."
    elif other.is_monotonic_increasing and not other.equals(best):
        row = (other != best).argmax()
        fault = f"{rows.at(row)}: {column.iloc[row]!r} could have the day or the month first. Write dates as 2024-01-31."
    return Variable((best.dt.tz_localize(None).to_numpy(),), fault=fault)

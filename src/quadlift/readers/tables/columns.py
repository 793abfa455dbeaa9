"""Turn the rows of a text table into columns of numbers, dates and labels, through pandas."""

import io
import re
import warnings

import numpy as np
import pandas as pd

from quadlift.errors import FileError
from quadlift.readers.contents import Variable
from quadlift.readers.tables.cells import Kind, Rows, kind, usual_kind
from quadlift.readers.tables.dates import clock_column, date_column
from quadlift.readers.tables.numbers import Column, with_gaps_noted

_NUMBER_LIKE = re.compile(r"[^A-Za-z]*\d.*")  # such as 1,234.5 or 12 kg, but not a label like run1
# Before 3.1, pandas gets the last bit of a number wrong unless it is asked not to.
_EXACT = {"float_precision": "round_trip"} if pd.__version__.split(".")[:2] < ["3", "1"] else {}


def parse_columns(rows: Rows) -> list[Column]:
    decimal = _decimal_mark(rows)
    frame, samples = _frame(rows, decimal), list(zip(*rows.sample, strict=True))
    kinds, columns = list(map(usual_kind, samples)), list[Column]()
    time_of_day = _times_of_day(kinds, samples)
    for i, (cells, usual) in enumerate(zip(samples, kinds, strict=True)):
        if frame[i].isna().all() and not any(cells):
            columns.append("empty")
        elif frame[i].dtype.kind in "biuf" or usual == "number" or (not usual and _means_numbers(cells)):
            columns.append(_numbers(frame[i], decimal, rows))
        elif i in time_of_day:
            columns.append(date_column(frame[i].str.strip() + " " + frame[time_of_day[i]].str.strip(), rows))
        elif i in time_of_day.values():
            columns.append("read with the date beside it")
        elif usual == "date":
            columns.append(date_column(frame[i], rows))
        else:
            columns.append(clock_column(frame[i], rows) if usual else labels_of(frame[i]))
    return columns


def labels_of(column: pd.Series) -> np.ndarray:
    return pd.factorize(column)[0]


def _times_of_day(kinds: list[Kind], samples: list[tuple[str, ...]]) -> dict[int, int]:
    """For each column of bare dates, the column of clock times after it or else before it."""
    pairs: dict[int, int] = {}
    for i, usual in enumerate(kinds):
        clocks = [j for j in (i + 1, i - 1) if 0 <= j < len(kinds) and kinds[j] == "clock"]
        if usual == "date" and clocks and not any(":" in cell for cell in samples[i]):
            pairs[i] = clocks[0]
    return pairs


def _means_numbers(cells: tuple[str, ...]) -> bool:
    """Most cells are nearly numbers, or several are measurements among words such as "ERR"."""
    measured = {cell for cell in cells if kind(cell) == "number" and re.search("[.,]", cell)}
    nearly = [cell for cell in cells if _NUMBER_LIKE.fullmatch(cell)]
    return len(measured) > 2 or 2 * len(nearly) > sum(map(bool, cells))


def _decimal_mark(rows: Rows) -> str:
    numbers = [cell for row in rows.sample for cell in row if kind(cell) == "number"]
    commas = [cell for cell in numbers if "," in cell]
    if len(commas) <= sum("." in cell for cell in numbers):
        return "."
    if rows.separator != ";" and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell) for cell in commas):
        raise FileError(
            f"{rows.source}: the comma in {commas[0]} could mark decimals or thousands. "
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
                **_EXACT,
            ).rename(columns=int)
    except pd.errors.ParserError as failure:
        raise FileError(
            f"{rows.source} is not a regular table: {failure}. Look for an unclosed quote."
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
        return with_gaps_noted(column.to_numpy(float), rows.at)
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
    return with_gaps_noted(np.array(values), rows.at)

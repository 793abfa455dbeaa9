"""Dates, times of day and elapsed times in text."""

import re

import numpy as np
import pandas as pd

from quadlift.readers.contents import Variable
from quadlift.readers.tables.cells import DAY, Rows

_ORDERS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y")
_NAMED_MONTHS = ("%d %b %Y", "%d %B %Y", "%d %b %y", "%b %d %Y", "%B %d %Y")


def clock_column(column: pd.Series, rows: Rows) -> Variable:
    """Seconds, from h:mm, h:mm:ss or a stopwatch's m:ss.f. A clock that wraps round goes on counting."""
    text = column.str.strip().str.replace(r",|(?<=:\d\d:\d\d):", ".", regex=True)
    parts = text.str.split(":", expand=True).apply(pd.to_numeric, errors="coerce").to_numpy(float)
    is_stopwatch = parts.shape[1] == 2 and text.str.contains(".", regex=False).any()
    largest, period = (60, 3600) if is_stopwatch else (3600, 86400)
    seconds = parts[:, :2] @ [largest, largest / 60] + np.nan_to_num(parts[:, 2:]).sum(axis=1)
    steps = np.diff(seconds)
    wraps = (steps < 0) & (seconds[:-1] < period) & (steps + period <= 2 * steps.max(initial=0))
    seconds[1:] += period * wraps.cumsum()
    fault = _fault(column, np.isnan(seconds), "cannot be read as a time", rows)
    return Variable((seconds,), unit="s", role="times", fault=fault)


def date_column(column: pd.Series, rows: Rows) -> Variable:
    """Dates in UTC, in the order of day and month under which most can be read and the fewest go back."""
    column = column.str.strip().str.removesuffix("UTC").str.replace(r"(?<=:\d\d),", ".", regex=True)
    spellings = [column] if re.match(r"\d{4}-\d\d", str(column.iloc[0])) else _as_iso(column)
    readings = [pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce") for text in spellings]
    scores = [(dates.isna().sum(), (dates.diff() < pd.Timedelta(0)).sum()) for dates in readings]
    best, *rivals = (dates for dates, score in zip(readings, scores, strict=True) if score == min(scores))
    fault = _fault(column, best.isna(), "cannot be read as a date", rows)
    for rival in rivals:
        fault = fault or _fault(column, rival != best, "could have the day or the month first", rows)
    return Variable((best.dt.tz_localize(None).to_numpy(),), fault=fault)


def _as_iso(column: pd.Series) -> list[pd.Series]:
    """The column in ISO form, for each order of day, month and year that fits any row."""
    parts = column.str.extract(rf"^(?P<day>{DAY})(?![\d/.-])[T, ]*(?P<time>.*)")
    codes, days = pd.factorize(parts["day"].fillna(""))
    # Nobody writes the month first with points.
    orders = [o for o in (*_ORDERS, *_NAMED_MONTHS) if not (o.startswith("%m") and "." in days[0])]
    days = days.str.replace(r"[-/., ]+", " ", regex=True)
    readings = [pd.to_datetime(days, format=order, errors="coerce") for order in orders]
    readings = [dates for dates in readings if dates.notna().any()] or readings[:1]
    iso = (pd.Series(dates.strftime("%Y-%m-%d")[codes], dtype=object) for dates in readings)
    return [(day.fillna("?") + " " + parts["time"].fillna("").astype(object)).str.strip() for day in iso]


def _fault(column: pd.Series, wrong: np.ndarray | pd.Series, problem: str, rows: Rows) -> str | None:
    if not wrong.any():
        return None
    row = int(wrong.argmax())
    return f"{rows.at(row)}: {column.iloc[row]!r} {problem}. Write dates and times as 2024-01-31 13:45:00."

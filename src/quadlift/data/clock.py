"""Times are float64 numbers inside quadlift; a clock ties them to a unit and to dates."""

import datetime
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from quadlift.errors import DataError

_SECONDS_IN = {
    "days": 86400.0,
    "hours": 3600.0,
    "minutes": 60.0,
    "seconds": 1.0,
    "milliseconds": 1e-3,
    "microseconds": 1e-6,
    "nanoseconds": 1e-9,
}
_SHORT_UNITS = {
    "d": "days",
    "h": "hours",
    "hr": "hours",
    "hrs": "hours",
    "min": "minutes",
    "mins": "minutes",
    "s": "seconds",
    "sec": "seconds",
    "secs": "seconds",
    "msec": "milliseconds",
    "ms": "milliseconds",
    "us": "microseconds",
    "µs": "microseconds",
    "μs": "microseconds",
    "ns": "nanoseconds",
}
_GREGORIAN = ("standard", "gregorian", "proleptic_gregorian")
_ONE_SECOND = np.timedelta64(1, "s")


@dataclass(frozen=True)
class Clock:
    """Time counts `unit`s since `epoch`, an ISO date on a CF `calendar`. Plain numbers have no epoch."""

    unit: str | None = None
    epoch: str | None = None
    calendar: str = "standard"

    @classmethod
    def from_cf(cls, units: str, calendar: str = "standard") -> "Clock":
        """The clock of a CF time variable, with units such as "hours since 1970-1-1"."""
        import cftime

        unit, since, origin = (part.strip() for part in units.partition(" since "))
        if not since or seconds_in(unit) is None:
            return cls(units)
        origin = re.sub(r"^(\d{4})(-\d\d?)?$", lambda date: f"{date[1]}{date[2] or '-1'}-1", origin)
        if re.match(r"0+-", origin) and calendar.lower() in _GREGORIAN:
            calendar = "proleptic_gregorian"  # the one of them that has a year 0
        try:
            epoch = cftime.num2date(0, f"days since {origin}", calendar)
        except (ValueError, TypeError):  # "seconds since start", or the calendar "none"
            return cls(unit)
        return cls(unit, epoch.isoformat(), epoch.calendar)

    @classmethod
    def suited_to(cls, times: Any) -> "Clock":
        """A clock that starts at the first date and counts in the largest unit that fits in a step."""
        values = _as_times(times).ravel()
        if values.dtype.kind not in "MmO" or not values.size:
            return cls()
        epoch, calendar = None, "standard"
        if values.dtype.kind == "M":
            epoch = str(values[0].astype("M8[us]")).removesuffix(".000000")
        elif values.dtype.kind == "O":
            epoch, calendar = values[0].isoformat(), values[0].calendar
        steps = np.diff(cls("seconds", epoch, calendar).numbers(values))
        step = np.median(steps) if steps.size else 1.0
        return cls(
            next((u for u, s in _SECONDS_IN.items() if s <= max(step, 1.0)), "seconds"), epoch, calendar
        )

    def numbers(self, times: Any, clock: "Clock | None" = None) -> np.ndarray:
        """Numbers, dates or durations as numbers on this clock; `clock` is the one that numbers are on."""
        values = _as_times(times, None if self._is_numpy or self.epoch is None else self.calendar)
        if values.dtype.kind in "iuf":
            return self._convert(values.astype(np.float64), clock or self)
        length = seconds_in(self.unit)
        if length is None or (self.epoch is None and values.dtype.kind != "m"):
            raise DataError(
                "times are dates or durations, but this clock counts plain numbers. Give numbers."
            )
        if values.dtype.kind == "m":
            return np.asarray(values / _ONE_SECOND / length)
        if values.dtype.kind == "M" and self._is_numpy:
            return np.asarray((values - np.datetime64(self.epoch)) / _ONE_SECOND / length)
        return self._seconds_on_calendar(values) / length

    def dates(self, numbers: Any) -> np.ndarray:
        """datetime64 values, or cftime objects where NumPy lacks the calendar."""
        length = seconds_in(self.unit)
        if self.epoch is None or length is None:
            raise DataError("These times are plain numbers, with no date to count from.")
        microseconds = np.rint(np.asarray(numbers, np.float64) * (length * 1e6)).astype(np.int64)
        if self._is_numpy:
            return np.asarray(np.datetime64(self.epoch, "us") + microseconds.astype("m8[us]"))
        import cftime

        return np.asarray(cftime.num2date(microseconds, f"microseconds since {self.epoch}", self.calendar))

    def label(self, time: float) -> str:
        """One time as a reader would write it: a date, or a number with its unit."""
        if self.epoch is None or not np.isfinite(time):
            digits = 6 if abs(time) < 1e5 else 14
            return f"{time:.{digits}g} {self.unit or ''}".rstrip()
        text = str(self.dates(time)[()]).replace("T", " ")
        return text.removesuffix(".000000").removesuffix(" 00:00:00")

    @property
    def _is_numpy(self) -> bool:
        # CF's standard calendar is Julian before October 1582, and NumPy's never is.
        return self.calendar == "proleptic_gregorian" or (
            self.calendar in _GREGORIAN and (self.epoch or "") >= "1583"
        )

    def _convert(self, numbers: np.ndarray, source: "Clock") -> np.ndarray:
        if source == self or source.unit is None or (self.unit is None and source.epoch is None):
            return numbers
        ours, theirs = seconds_in(self.unit), seconds_in(source.unit)
        if ours is None or theirs is None:
            raise DataError(
                f"times are in {source.unit}, but {self.unit or 'plain numbers'} are expected. "
                "Convert them, and give them as plain numbers."
            )
        offset = self.numbers(source.dates(0.0)) if self.epoch and source.epoch else 0.0
        return numbers * (theirs / ours) + offset

    def _seconds_on_calendar(self, values: np.ndarray) -> np.ndarray:
        import cftime

        if values.dtype.kind == "M":
            values = values.astype("M8[us]").astype(object)
        elif (own := values.flat[0].calendar) != self.calendar and not {own, self.calendar} <= {*_GREGORIAN}:
            raise DataError(
                f"times are on the {own} calendar, but {self.calendar} is expected. "
                "Convert them, for example with xarray's convert_calendar."
            )
        try:
            dates = [
                cftime.datetime(
                    d.year, d.month, d.day, d.hour, d.minute, d.second, d.microsecond, calendar=self.calendar
                )
                for d in values.flat
            ]
            seconds = cftime.date2num(dates, f"seconds since {self.epoch}", self.calendar)
        except (ValueError, AttributeError) as failure:
            raise DataError(f"times must be dates of the {self.calendar} calendar: {failure}") from failure
        return np.asarray(seconds, np.float64).reshape(values.shape)


def seconds_in(unit: str | None) -> float | None:
    name = (unit or "").strip().lower()
    return _SECONDS_IN.get(_SHORT_UNITS.get(name) or name.removesuffix("s") + "s")


def _as_times(times: Any, calendar: str | None = None) -> np.ndarray:
    """An array of real numbers, datetime64, timedelta64 or cftime objects (text, on a `calendar`)."""
    try:
        values = np.ma.filled(times.astype(float), np.nan) if np.ma.is_masked(times) else np.asarray(times)
        if values.dtype.kind in "iufMm":
            return values
        if values.dtype.kind not in "OUS":
            raise TypeError(f"they are of type {values.dtype}")
        first = values.flat[0] if values.size else 0.0
        if hasattr(first, "calendar"):
            return values
        if isinstance(first, datetime.timedelta):
            return values.astype("m8[us]")
        if getattr(first, "tzinfo", None) is not None:
            in_utc = [date.astimezone(datetime.UTC).replace(tzinfo=None) for date in values.flat]
            return np.array(in_utc, "M8[us]").reshape(values.shape)
        is_date = isinstance(first, datetime.date) or (isinstance(first, str) and first[4:5] == "-")
        if is_date and calendar and isinstance(first, str):
            import cftime

            dates = [cftime.num2date(0, f"days since {text}", calendar) for text in values.flat]
            return np.array(dates).reshape(values.shape)
        return values.astype("M8[us]" if is_date else np.float64)
    except (TypeError, ValueError) as failure:
        raise DataError(f"times must be real numbers, dates or durations: {failure}") from failure

"""The times of a file, which may spell dates in their digits, as numbers on a clock."""

import datetime
import re

import numpy as np

from quadlift.data.clock import Clock
from quadlift.errors import DataError


def decoded(
    numbers: np.ndarray, units: str | None, calendar: str = "standard"
) -> tuple[np.ndarray, Clock | None]:
    """A file's times and their clock, if they have one. Dates spelled as 20240131.5 become a count."""
    spelled = re.fullmatch(r"(day|month|year) as %Y(%m)?(%d)?(\.%f)?", units or "")
    if spelled and spelled[1] != "day":
        months = numbers // 100 * 12 + numbers % 100 - 1
        return months if spelled[1] == "month" else numbers, Clock(f"{spelled[1]}s")
    if spelled or not units:
        try:
            dates = _spelled_dates(numbers.astype(float), calendar, is_sure=bool(spelled))
        except ValueError as failure:
            if spelled:
                raise DataError(
                    f"times in {units!r} must be dates of the {calendar} calendar: {failure}"
                ) from None
            return numbers, None
        clock = Clock.suited_to(dates)
        return clock.numbers(dates), clock
    return numbers, Clock.from_cf(units, calendar)


def _spelled_dates(numbers: np.ndarray, calendar: str, is_sure: bool) -> np.ndarray:
    """20240131 with a fraction of the day, or followed by the digits of the hour, minute and second."""
    scales = [d for d in (0, 2, 4, 6) if (abs(numbers / 10 ** (d + 4) - 2000) < 200).all()]  # by the year
    if not (scales or is_sure):
        raise ValueError("no dates")
    digits = scales[0] if scales else 0
    import cftime

    days, rest = np.divmod(numbers, 10**digits)
    hhmmss = rest * 10 ** (6 - digits)
    hours, minutes, seconds = hhmmss // 10_000, hhmmss // 100 % 100, hhmmss % 100
    if digits and (hours.max() > 24 or max(minutes.max(), seconds.max()) > 59):
        raise ValueError("no times of day")
    elapsed = 3600 * hours + 60 * minutes + seconds if digits else np.round(86400 * rest, 2)
    return np.array(
        [
            cftime.datetime(day // 10_000, day // 100 % 100, day % 100, calendar=calendar)
            + datetime.timedelta(seconds=time)
            for day, time in zip(days.astype(int).tolist(), elapsed.tolist(), strict=True)
        ]
    )

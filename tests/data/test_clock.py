import datetime

import cftime
import numpy as np
import pytest
import xarray as xr

from quadlift.data import Clock, Dataset
from quadlift.errors import DataError

DAYS = Clock("days", "2000-02-28T00:00:00")


@pytest.mark.parametrize(
    "date",
    [
        np.datetime64("2000-03-01T12:00", "ns"),
        "2000-03-01 12:00",
        datetime.datetime(2000, 3, 1, 12),
        datetime.datetime(2000, 3, 1, 14, tzinfo=datetime.timezone(datetime.timedelta(hours=2))),
        cftime.DatetimeGregorian(2000, 3, 1, 12),
        np.timedelta64(60, "h"),
        2.5,
    ],
)
def test_every_way_to_write_a_time(date):
    assert DAYS.numbers(date) == 2.5
    assert DAYS.numbers([date, date]).tolist() == [2.5, 2.5]


@pytest.mark.parametrize(
    ("step", "unit"), [("M", "days"), ("h", "hours"), ("m", "minutes"), ("ms", "seconds")]
)
def test_dates_get_a_fitting_unit_and_come_back(step, unit):
    dates = np.datetime64("2021-06", step) + np.arange(5)
    data = Dataset(np.arange(5), dates)
    assert (data.layout.clock.unit, data[0].times[0]) == (unit, 0)
    np.testing.assert_array_equal(data.layout.clock.dates(data[0].times), dates)


def test_a_360_day_year():
    dates = [cftime.Datetime360Day(year, 2, 30) for year in (2000, 2001)]
    data = Dataset(np.arange(2), dates)
    clock = data.layout.clock
    assert data[0].times.tolist() == [0, 360]
    assert clock.dates([0, 360]).tolist() == dates
    assert clock.label(720) == "2002-02-30"
    assert clock.numbers(["2000-03-01", "2001-02-30"]).tolist() == [1, 360]
    with pytest.raises(DataError, match="360_day"):
        DAYS.numbers(dates)


def test_an_epoch_before_the_gregorian_reform():
    # The reanalysis files that count from the year 1 begin in 1948 at this hour.
    clock = Clock.from_cf("hours since 1-1-1 00:00:0.0")
    assert clock.label(17067072) == "1948-01-01"
    assert clock.numbers(np.datetime64("1948-01-01")) == 17067072


def test_numbers_move_between_clocks():
    assert DAYS.numbers([36], Clock.from_cf("hours since 2000-3-1")).tolist() == [3.5]
    assert Clock("s").numbers(2, Clock("min")) == 120
    assert DAYS.numbers(7, Clock()) == 7
    for ours, theirs in [(Clock(), DAYS), (Clock("s"), Clock("cycles"))]:
        with pytest.raises(DataError, match="times are in"):
            ours.numbers(1, theirs)
    with pytest.raises(DataError, match="plain numbers"):
        Clock().numbers("2000-01-01")


def test_dates_spelled_as_numbers_in_xarray():
    time = (
        "time",
        [20000230.0, 20000230.5, 20000301.0],
        {"units": "day as %Y%m%d.%f", "calendar": "360_day"},
    )
    data = Dataset(xr.DataArray([1.0, 3, 2], {"time": time}, "time"))
    assert data[0].times.tolist() == [0, 12, 24]
    assert data.layout.clock.label(24) == "2000-03-01"


def test_labels():
    assert [Clock().label(0.5), Clock("s").label(1.7e9 + 1)] == ["0.5", "1700000001 s"]
    assert DAYS.label(1.25) == "2000-02-29 06:00:00"

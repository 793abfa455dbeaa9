import numpy as np
import pandas as pd
import pytest
import xarray as xr

from quadlift.data import Dataset
from quadlift.errors import DataError

DATES = pd.date_range("2020-01-01", periods=4, freq="6h")
VALUES = np.arange(24.0).reshape(2, 3, 4)
ARRAY = xr.DataArray(
    VALUES,
    {"lat": ("lat", [10, 20], {"units": "degrees_north"}), "when": DATES},
    ("lat", "x", "when"),
    "sst",
    {"units": "K"},
)
TABLE = pd.DataFrame({"angle": [1, 2, 3, 4], "rate": [0.5, 0.6, 0.7, 0.8]}, DATES)


@pytest.mark.parametrize("array", [ARRAY, ARRAY.chunk(when=2)])
def test_an_xarray_brings_its_labels_and_time_may_be_on_any_axis(array):
    data = Dataset(array)
    (field,) = data.layout.fields
    assert (field.name, field.unit, field.dims, data.layout.named) == ("sst", "K", ("lat", "x"), False)
    assert (field.axes[0].tolist(), field.axes[1]) == ([10, 20], None)
    assert data.layout.axis_units == {"lat": "degrees_north"}
    assert (data[0].times.tolist(), data[0].is_lazy) == ([0, 6, 12, 18], array.chunks is not None)
    np.testing.assert_array_equal(data[0].flat(), VALUES.reshape(6, 4).T)
    np.testing.assert_array_equal(data.layout.flatten(array.isel(when=1).T), VALUES[..., 1].ravel())


def test_an_xarray_dataset_gives_the_variables_that_change():
    labelled = xr.Dataset({"sst": ARRAY, "depth": ARRAY.isel(when=0, drop=True), "mean": ARRAY.mean("x")})
    for states in (labelled, {"sst": ARRAY, "mean": ARRAY.mean("x")}):
        layout = Dataset(states).layout
        assert (layout.named, layout.slices) == (True, {"sst": slice(0, 6), "mean": slice(6, 8)})
        assert layout.flatten(labelled.isel(when=0)).shape == (8,)


def test_one_xarray_snapshot_keeps_its_date():
    data = Dataset(ARRAY.isel(when=2))
    assert data.layout.clock.label(data[0].times[0]) == "2020-01-01 12:00:00"


def test_runs_share_the_first_one_s_clock_and_grid():
    assert Dataset([ARRAY[..., :2], ARRAY[..., 2:]])[1].times.tolist() == [12, 18]
    with pytest.raises(DataError, match=r"Run 1.*coordinates"):
        Dataset([ARRAY, ARRAY.assign_coords(lat=[10, 30])])
    with pytest.raises(DataError, match=r"Run 1.*expected names"):
        Dataset([TABLE, TABLE.add_prefix("x")])


def test_time_is_never_guessed():
    with pytest.raises(DataError, match="Cannot tell"):
        Dataset(ARRAY.drop_vars("when"))
    for states in (ARRAY.drop_vars("when").rename(when="time"), TABLE.reset_index(drop=True)):
        with pytest.raises(DataError, match="no time step"):
            Dataset(states)
    numbered = ARRAY.assign_coords(when=("when", [0, 1, 2, 5], {"units": "ms"}))
    data = Dataset(numbered, "when")
    assert (data[0].times.tolist(), data.layout.clock.unit) == ([0, 1, 2, 5], "ms")


@pytest.mark.parametrize(
    ("table", "times"),
    [
        (TABLE, None),
        (TABLE.tz_localize("Europe/Berlin"), None),
        (TABLE.convert_dtypes(), None),
        (TABLE.reset_index(names="date"), "date"),
    ],
)
def test_a_table_brings_its_columns_and_dates(table, times):
    data = Dataset(table, times, inputs=table["rate"])
    assert (data.layout.fields[0].channel_names, data.layout.input_names) == (("angle", "rate"), ("rate",))
    assert (data[0].times.tolist(), data[0].flat([1]).tolist()) == ([0, 6, 12, 18], [[2, 0.6]])
    assert data.layout.flatten(TABLE.iloc[1][["rate", "angle"]]).tolist() == [2, 0.6]


def test_series_serve_as_fields():
    data = Dataset({"a": TABLE["angle"], "b": TABLE["rate"]}, np.arange(4))
    assert data[0].flat([3]).tolist() == [[4, 0.8]]


def test_a_column_of_text_is_named():
    with pytest.raises(DataError, match="site"):
        Dataset(TABLE.assign(site="north"))

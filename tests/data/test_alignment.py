import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from quadlift.data import Dataset, Description
from quadlift.errors import DataError

T = np.arange(4.0)
TABLE = pd.DataFrame({"air": T + 10, "wall": T + 20}, T)
INPUTS = pd.DataFrame({"heater": T**2, "cooler": -T}, T)
GRID = xr.DataArray(
    np.random.default_rng(0).normal(size=(4, 2, 3, 3)),
    {"time": T, "variable": ["u", "v"], "lat": [-10.0, 0, 30], "lon": [1, 2, 3]},
    attrs={"units": "K"},
)


@pytest.mark.parametrize("seed", range(12))
def test_any_order_of_dimensions_and_cells_gives_the_same_states(seed):
    random, grid = np.random.default_rng(seed), GRID.where(GRID.lat + GRID.lon != 2)
    mixed = grid.isel({dim: random.permutation(grid.sizes[dim]) for dim in grid.dims[1:]})
    mixed = mixed.transpose(*random.permutation(grid.dims)).rename(lat="LAT")
    mixed = mixed.chunk(time=2) if seed % 2 else mixed
    data = Dataset(grid)
    expected = data[0].flat()
    np.testing.assert_array_equal(data.layout.flatten(mixed), expected)
    np.testing.assert_array_equal(data.layout.flatten(mixed.isel(time=1)), expected[1])
    np.testing.assert_array_equal(Dataset.of(Dataset(mixed), data.layout)[0].flat(), expected)
    np.testing.assert_array_equal(Dataset([grid, mixed])[1].flat(), expected)


def test_a_store_is_rearranged_as_it_is_read(tmp_path):
    values, x = np.arange(12.0).reshape(4, 3), np.array([1.0, 2, 4])
    with h5py.File(tmp_path / "a.h5", "w") as file:
        stored = Dataset(file.create_dataset("u", data=values[:, [2, 0, 1]]), T, coordinates=x[[2, 0, 1]])
        run = Dataset.of(stored, Dataset(values, T, coordinates=x).layout)[0]
        assert run.is_lazy
        np.testing.assert_array_equal(run[1:].flat([2, 0]), values[[3, 1]])


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (GRID.assign_coords(lat=[-10, 0, 20]), "coordinates"),
        (GRID.assign_coords(variable=["u", "w"]), r"\['u', 'v'\], but got \['u', 'w'\]"),
        (GRID.assign_attrs(units="degC"), "in K, but it is in degC"),
        (GRID.rename(lat="a", lon="b"), "Rename"),
        (GRID.isel(lon=[0, 1]), "shape"),
    ],
)
def test_other_labels_are_refused_everywhere(other, words):
    layout = Dataset(GRID).layout
    for use in (layout.flatten, lambda x: Dataset.of(Dataset(x), layout), lambda x: Dataset([GRID, x])):
        with pytest.raises(DataError, match=words):
            use(other)


def test_a_start_is_matched_by_name_in_every_form():
    row = {"WALL": 2.0, "spare": 9.0, "air": 1.0}
    forms = [row, pd.Series(row), pd.DataFrame([row]), xr.DataArray([*row.values()], {"channel": [*row]})]
    for start in [*forms, pd.Series([1.0, 2]), [1, 2]]:
        assert Dataset(TABLE, T).layout.flatten(start).ravel().tolist() == [1, 2]
    assert Dataset(dict(TABLE.items()), T).layout.flatten(pd.Series({"Wall": 2, "air": 1})).tolist() == [1, 2]
    with pytest.raises(DataError, match=r"\['air', 'wall'\], but got \['air', 'roof'\]"):
        Dataset(TABLE, T).layout.flatten(pd.Series({"air": 1, "roof": 2}))


def test_inputs_and_parameters_of_other_runs_are_matched_by_name():
    swapped, settings = INPUTS[["cooler", "heater"]], [{"a": 1, "b": 2}, {"B": 2, "A": 1}]
    joined = Dataset([TABLE, TABLE[["wall", "air"]]], T, [INPUTS, swapped], settings)
    later = Dataset(TABLE, T, lambda t: {"Cooler": -t, "Heater": t**2}, pd.Series(settings[1]))
    for run in (joined[1], Dataset.of(later, joined.layout)[0]):
        np.testing.assert_array_equal(np.c_[run.states, run.inputs], np.c_[TABLE, INPUTS])
        assert run.parameters.tolist() == [1, 2]
    with pytest.raises(DataError, match="fan"):
        Dataset.of(Dataset(TABLE, T, INPUTS.rename(columns={"cooler": "fan"}), [1, 2]), joined.layout)
    named = Dataset(TABLE, T, swapped, description=Description(input_names=("heater", "cooler")))
    np.testing.assert_array_equal(named[0].inputs, INPUTS)


@pytest.mark.parametrize(
    "inputs",
    [
        INPUTS.set_axis(T + 100),
        INPUTS[::-1],
        INPUTS.set_axis(pd.date_range("2020", periods=4)),
        {"heater": INPUTS["heater"].set_axis(1000 * T)},
        xr.DataArray(T, {"time": T + 0.5}),
    ],
)
def test_inputs_on_another_clock_are_refused(inputs):
    with pytest.raises(DataError, match="index"):
        Dataset(TABLE, T, inputs)


def test_an_index_may_be_the_times_or_that_of_the_states():
    dates = pd.date_range("2020", periods=4, tz="Asia/Tokyo")
    for states, times in [(TABLE.set_axis(dates), T), (TABLE.to_numpy(), dates)]:
        np.testing.assert_array_equal(Dataset(states, times, INPUTS.set_axis(dates))[0].inputs, INPUTS)
    with pytest.raises(DataError, match="different indexes"):
        Dataset({"air": TABLE["air"], "wall": TABLE["wall"][::-1]}, T)


MASKED = np.ma.masked_greater(T, 2)


@pytest.mark.parametrize("inputs", [MASKED, {"u": MASKED}, list(MASKED[:, None]), lambda t: MASKED[int(t)]])
def test_masked_inputs_are_refused(inputs):
    with pytest.raises(DataError, match="NaN in row 3"):
        Dataset(TABLE, T, inputs)

"""What is written must open in the format's own library, and come back through `read` unaided."""

import csv
from dataclasses import dataclass
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
import scipy.io
import xarray as xr

from quadlift.data import Clock, Dataset, Description
from quadlift.errors import FileError, OptionError
from quadlift.readers import read
from quadlift.writers import SUFFIXES, check, matlab, write

TIMES = np.array([0.0, 0.1, 0.25, 1 / 3, 2.0, 7.5, 8.0])


@dataclass
class Replay:
    """Stands in for a forecast, with states that are known: those of a data set."""

    data: Dataset
    at: np.ndarray | None = None
    probed: object = None
    fail_at: int | None = None

    def __post_init__(self):
        run = self.data[0]
        self.model = SimpleNamespace(layout=self.data.layout)
        self.times, self.inputs, self.parameters = run.times, run.inputs, run.parameters
        self.latent = np.stack([np.sin(run.times), np.cos(run.times)], axis=1)

    def chunks(self):
        for first in range(0, len(self.times), 3):
            if first == self.fail_at:
                raise KeyboardInterrupt
            rows = slice(first, min(first + 3, len(self.times)))
            yield rows, self.data[0][rows].states if self.at is None else self.probed[rows]


def values(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal((len(TIMES), *shape))


def ocean(calendar="standard"):
    states = values(3, 4)
    states[:, 1, 2] = np.nan
    description = Description(
        name="sst",
        units={"sst": "K"},
        dims={"sst": ("lat", "lon")},
        axes={"sst": (np.array([-5.0, 0, 5]), np.array([0.0, 10, 20, 30]))},
        axis_units={"lat": "degrees_north"},
        clock=Clock("days", "2001-02-28T00:00:00", calendar),
    )
    return Dataset(states, np.arange(7.0), description=description)


CASES = {
    "plain": lambda: Dataset(values(5), TIMES),
    "square": lambda: Dataset(values(7), TIMES),
    "one channel": lambda: Dataset(values(1), TIMES),
    "complex": lambda: Dataset(values(4) + 1j * values(4, seed=1), TIMES),
    "ocean": ocean,
    "360 days": lambda: ocean("360_day"),
    "awkward names": lambda: Dataset(
        {"a/b": values(4), "times": values(4, seed=1), "=θ <&>": values(4)}, TIMES
    ),
    "one named field": lambda: Dataset({"u": values(4, 2)}, TIMES),
    "points": lambda: Dataset(values(6, 2), TIMES, coordinates=values(2)[:6]),
    "components first": lambda: Dataset(values(2, 5, 6), TIMES, coordinates=(np.arange(5.0), np.arange(6.0))),
}


def assert_same_states(came, expected):
    assert isinstance(came, dict) == isinstance(expected, dict)
    if isinstance(expected, dict):
        assert list(came) == list(expected)
        came, expected = list(came.values()), list(expected.values())
    np.testing.assert_array_equal(came, expected, strict=True)


@pytest.fixture(params=[*(suffix for suffix in SUFFIXES if suffix != ".hdf5"), "v7.3"])
def path(request, tmp_path, monkeypatch):
    if request.param == ".pvd":
        pytest.importorskip("pyvista")
    if request.param == "v7.3":
        monkeypatch.setattr(matlab, "ASSEMBLED_BYTES", 0)
        return tmp_path / "large.mat"
    return tmp_path / f"forecast{request.param}"


@pytest.mark.parametrize("case", CASES)
def test_reads_back_unaided_and_for_the_model(case, path):
    data = CASES[case]()
    write(Replay(data), path)
    for back in (read(path, like=data.layout), read(path)):
        assert back.layout.clock.label(back[0].times[-1]) == data.layout.clock.label(data[0].times[-1])
        np.testing.assert_array_equal(
            data.layout.clock.numbers(back[0].times, back.layout.clock), data[0].times
        )
        if path.suffix == ".csv" and case == "one named field" and not back.layout.named:
            continue  # a CSV file cannot say that a lone field came in a mapping
        assert_same_states(back[0].states, data[0].states)
        assert back.layout.fields[0].unit == data.layout.fields[0].unit


def test_labels_inputs_and_parameters_come_back(path):
    if path.suffix in (".csv", ".pvd"):
        pytest.skip("these hold only the times and the states")
    description = Description(input_names=("heat", "flow"), parameter_names=("Re",))
    states, points = {"p": values(6), "level": values()}, values(2)[:6]
    data = Dataset(states, TIMES, values(2), [3.0], {"p": points}, description=description)
    write(Replay(data), path)
    back = read(path)
    assert (back.layout.input_names, back.layout.parameter_names) == (("heat", "flow"), ("Re",))
    np.testing.assert_array_equal(back[0].inputs, values(2))
    np.testing.assert_array_equal(back[0].parameters, [3.0])
    np.testing.assert_array_equal(back[0].states["level"], values(), strict=True)
    np.testing.assert_array_equal(back.layout.fields[0].coordinates, points)


def test_probes(path):
    at = np.array([[1.0, 5.0], [-2.0, 12.0]])
    write(Replay(ocean(), at, values(2)), path)
    back = read(path)
    np.testing.assert_array_equal(back[0].states, values(2))
    if path.suffix not in (".csv", ".pvd"):
        np.testing.assert_array_equal(back.layout.fields[0].coordinates, at)


def test_an_interruption_leaves_the_earlier_result(path):
    write(Replay(ocean()), path)
    before = sorted(path.parent.rglob("*"))
    with pytest.raises(KeyboardInterrupt):
        write(Replay(CASES["plain"](), fail_at=3), path)
    assert sorted(path.parent.rglob("*")) == before
    np.testing.assert_array_equal(read(path)[0].states, ocean()[0].states)


def test_numpy_and_scipy_find_the_documented_names(tmp_path):
    forecast = Replay(ocean())
    for name in ("f.npz", "f.mat", "f.h5"):
        write(forecast, tmp_path / name)
    with h5py.File(tmp_path / "f.h5") as hdf, np.load(tmp_path / "f.npz") as npz:
        for file, key in ((npz, "states"), (scipy.io.loadmat(tmp_path / "f.mat"), "sst"), (hdf, "sst")):
            np.testing.assert_array_equal(file[key], ocean()[0].states)
            np.testing.assert_array_equal(file["latent"], forecast.latent)
            np.testing.assert_array_equal(np.ravel(file["times"]), forecast.times)
            assert "2001-03-01" in str(file["dates"][1])


def test_xarray_sees_dates_mask_and_units(tmp_path):
    write(Replay(ocean("360_day")), tmp_path / "f.nc")
    with xr.open_dataset(tmp_path / "f.nc") as file:
        assert file.sst.dims == ("time", "lat", "lon")
        assert (file.sst.units, file.lat.units) == ("K", "degrees_north")
        assert str(file.time.values[2]) == "2001-02-30 00:00:00"
        assert file.sst.sel(lat=0, lon=20).isnull().all()


def test_csv_headings_are_the_users_and_stay_text(tmp_path):
    description = Description(channel_names={"states": ("angle", "=1+1")}, clock=Clock("s"))
    write(Replay(Dataset(values(2), TIMES, description=description)), tmp_path / "f.csv")
    assert next(csv.reader((tmp_path / "f.csv").read_text().splitlines())) == ["time [s]", "angle", "'=1+1"]
    assert read(tmp_path / "f.csv").layout.fields[0].channel_names == ("angle", "=1+1")


def test_a_grid_lies_in_paraview_as_on_a_map(tmp_path):
    pv = pytest.importorskip("pyvista")
    write(Replay(ocean()), tmp_path / "f.pvd")
    reader = pv.get_reader(tmp_path / "f.pvd")
    reader.set_active_time_value(3.0)
    grid = reader.read()[0]
    assert grid["sst"][grid.find_closest_point((30, -5, 0))] == ocean()[0].states[3, 0, 3]
    assert grid.area == pytest.approx(300)


def test_writing_a_series_again_removes_only_its_own_steps(tmp_path):
    pytest.importorskip("pyvista")
    (tmp_path / "f_steps").mkdir()
    (tmp_path / "f_steps" / "step_000000.vts").write_text("the user's")
    for _ in range(3):
        write(Replay(ocean()), tmp_path / "f.pvd")
    assert (tmp_path / "f_steps" / "step_000000.vts").read_text() == "the user's"
    assert len(list(tmp_path.iterdir())) == 3


def test_what_cannot_be_written_is_refused_beforehand(tmp_path):
    wide = Dataset(np.ones((2, 20_000)), [0, 1]).layout
    with pytest.raises(OptionError, match=r"\.npz"):
        check(tmp_path / "f.xlsx", wide)
    with pytest.raises(OptionError, match="20,001 CSV columns"):
        check(tmp_path / "f.csv", wide)
    check(tmp_path / "f.csv", wide, probes=np.zeros((3, 1)))
    with pytest.raises(FileError, match="Cannot write"):
        check(tmp_path / "missing" / "f.npz", wide)
    with pytest.raises(FileError, match="GiB"):
        check(tmp_path / "f.h5", wide, rows=10**12)
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # h5py fails again on closing
def test_a_disk_that_fills_up_is_reported_and_leaves_nothing(path):
    resource = pytest.importorskip("resource")
    forecast, limits = Replay(Dataset(values(15_000), TIMES)), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(FileError, match="free space"):
            write(forecast, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(path.parent.iterdir())

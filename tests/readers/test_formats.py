"""Each format, from files that its own library wrote."""

import pickle
import subprocess
import sys

import h5py
import netCDF4
import numpy as np
import pytest
import scipy.io
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from quadlift.errors import FileError, OptionError
from quadlift.readers import assembly, read
from quadlift.readers.stored import Stored, unstack

T = np.arange(9) / 2
X = np.random.default_rng(0).standard_normal((9, 4, 3))
RUNS = [(T, X[:, :, 0]), (T[:6], X[:6, :, 1]), (T[:7], X[:7, :, 2])]


def cell(rows):
    array = np.empty((len(rows), len(rows[0])), object)
    for i, j in np.ndindex(array.shape):
        array[i, j] = rows[i][j]
    return array


def save_v73(path, variables):
    """MATLAB's layout: axes reversed, cells and struct arrays as references."""

    def put(group, name, value):
        if isinstance(value, dict):
            node, kind = group.create_group(name), "struct"
            for key, member in value.items():
                put(node, key, member)
        elif value.dtype.names:
            node, kind = group.create_group(name), "struct"
            for key in value.dtype.names:
                del put(node, key, np.atleast_2d(value[key])).attrs["MATLAB_class"]
        elif value.dtype == object:
            links = [[put(refs, f"{len(refs)}", entry).ref for entry in column] for column in value.T]
            node, kind = group.create_dataset(name, data=links, dtype=h5py.ref_dtype), "cell"
        else:
            data = np.ascontiguousarray(np.atleast_2d(value).T)
            data = data.view([("real", "f8"), ("imag", "f8")]) if data.dtype.kind == "c" else data
            node, kind = group.create_dataset(name, data=data), "double"
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    with h5py.File(path, "w", userblock_size=512) as file:
        refs = file.create_group("#refs#")
        for name, value in variables.items():
            put(file, name, value)
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def assert_runs(data, runs):
    assert len(data) == len(runs)
    for run, (times, states) in zip(data, runs, strict=True):
        np.testing.assert_array_equal(run.times, times)
        np.testing.assert_array_equal(run.states, states)


MATLAB = {
    "struct": ({"sim": {"t": T, "u": X.T.T, "nu": np.array(0.1)}}, [(T, X)]),
    "complex": ({"t": T, "u": 1j * X[:, 0].T}, [(T, 1j * X[:, 0])]),
    "two cells": ({"t": cell([[t for t, _ in RUNS]]), "u": cell([[x.T] for _, x in RUNS])}, RUNS),
    "N x 2 cell": ({"runs": cell([(x.T, t) for t, x in RUNS])}, RUNS),
    "2 x 2 cell": ({"runs": cell(RUNS[:2])}, RUNS[:2]),
    "1 x 2 cell": ({"runs": cell(RUNS[:1])}, RUNS[:1]),
    "2 x N cell": ({"runs": cell(RUNS).T}, RUNS),
    "shared times": ({"t": T, "u": cell([[X, 2 * X]])}, [(T, X), (T, 2 * X)]),
    "struct array": ({"runs": np.array(RUNS, [("t", object), ("y", object)])}, RUNS),
}


@pytest.mark.parametrize("save", [scipy.io.savemat, save_v73])
@pytest.mark.parametrize("case", MATLAB)
def test_matlab(tmp_path, case, save):
    variables, runs = MATLAB[case]
    save(tmp_path / "a.mat", variables)
    assert_runs(read(tmp_path / "a.mat"), runs)
    assert_runs(read(tmp_path / "a.mat", states=list(variables)[-1]), runs)


def test_numbered_hdf5_groups_are_runs_but_train_and_test_are_not(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file, h5py.File(tmp_path / "b.h5", "w") as split:
        for number, (times, states) in zip((1, 2, 10), RUNS, strict=True):
            file[f"run{number}/t"], file[f"run{number}/u"] = times, states
            file[f"run{number}"].attrs["Re"] = number
        for name, start in (("train", 0), ("test", 5)):
            split[f"{name}/t"], split[f"{name}/u"] = T + start, X
    data = read(tmp_path / "a.h5", parameters="Re")
    assert_runs(data, RUNS)
    assert [run.parameters[0] for run in data] == [1, 2, 10]
    with pytest.raises(OptionError, match="train/u"):
        read(tmp_path / "b.h5")
    for name in ("test", "/test/u"):
        assert_runs(read(tmp_path / "b.h5", states=name), [(T + 5, X)])


def climate():
    values = np.round(X, 2)
    values[:, 0, 1] = np.nan
    time = ("step", T, {"units": "days since 2000-02-29", "calendar": "360_day", "bounds": "edges"})
    return xr.Dataset(
        {
            "tas": (("lat", "step", "lon"), values.transpose(1, 0, 2), {"units": "K"}),
            "edges": (("step", "two"), np.stack([T, T + 1], axis=1)),
        },
        {"step": time, "lat": ("lat", [1.0, 2, 4, 8], {"units": "degrees_north"}), "lon": [0, 5, 10]},
    )


def save_climate(path):
    packing = {"tas": {"dtype": "int16", "scale_factor": 0.01, "_FillValue": -999}}
    if path.suffix == ".zarr":
        pytest.importorskip("zarr")
        climate().to_zarr(path, encoding=packing, consolidated=False)
    else:
        climate().to_netcdf(path, encoding=packing)


@pytest.mark.parametrize("name", ["a.nc", "a.zarr"])
def test_packing_mask_calendar_and_time_in_the_middle(tmp_path, name):
    save_climate(tmp_path / name)
    data = read(tmp_path / name)
    np.testing.assert_allclose(data[0].states, climate().tas.transpose("step", ...), atol=1e-6)
    field = data.layout.fields[0]
    assert (field.name, field.unit, field.dims, field.mask.sum()) == ("tas", "K", ("lat", "lon"), 1)
    assert field.axes[0].tolist() == [1, 2, 4, 8]
    assert data.layout.axis_units == {"lat": "degrees_north"}
    assert data.layout.clock.label(data[0].times[2]) == "2000-02-30"


def test_files_with_their_own_epochs_share_the_first_clock(tmp_path):
    for name, units in (("a", "days since 2000-01-01"), ("b", "hours since 2000-01-11")):
        xr.Dataset({"u": (("time", "x"), X[:, 0])}, {"time": ("time", T, {"units": units})}).to_netcdf(
            tmp_path / f"{name}.nc"
        )
    np.testing.assert_allclose(read(tmp_path / "*.nc")[1].times, 10 + T / 24)


def test_a_curved_grid_brings_its_positions(tmp_path):
    where = {"lon": (("j", "i"), X[0]), "lat": (("j", "i"), X[1]), "time": T}
    xr.Dataset({"u": (("time", "j", "i"), X)}, where).to_netcdf(tmp_path / "a.nc")
    np.testing.assert_array_equal(read(tmp_path / "a.nc").layout.fields[0].coordinates, np.stack(X[:2], -1))


@pytest.mark.parametrize("name", ["c.npy", "f.npy", "a.h5", "a.mat", "a.nc", "a.zarr", "plain.zarr"])
def test_large_states_stay_on_disk_and_can_be_sent_to_workers(tmp_path, monkeypatch, name):
    path, options = tmp_path / name, {"dt": 0.5, "time_axis": 1}
    stored = climate().tas.values
    if path.suffix == ".npy":
        np.save(path, np.asarray(stored, order=name[0].upper()))
    elif name == "a.h5":
        with h5py.File(path, "w") as file:
            file["u"] = stored
    elif name == "a.mat":
        save_v73(path, {"u": stored})
    elif name == "plain.zarr":
        pytest.importorskip("zarr").save(path, stored)
    else:
        save_climate(path)
    small = read(path, **options)[0]
    monkeypatch.setattr(assembly, "LOADED_BYTES", 0)
    large = pickle.loads(pickle.dumps(read(path, **options)[0]))
    assert isinstance(small.states, np.ndarray)
    assert isinstance(large.states, Stored)
    np.testing.assert_allclose(large.states[2:7:2, 1:3], stored.transpose(1, 0, 2)[2:7:2, 1:3], atol=1e-6)
    np.testing.assert_array_equal(large.flat(np.array([5, 0, 1])), small.flat(np.array([5, 0, 1])))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.permutations(range(3)), st.slices(3) | st.integers(-3, 2) | st.just([2, 0, 2]), st.slices(3))
def test_a_stored_view_indexes_as_numpy_does(order, first, second):
    view, expected = Stored.whole(X.__getitem__, X.shape, X.dtype).transpose(order), X.transpose(order)
    np.testing.assert_array_equal(view[first, second], expected[first, second], strict=True)
    np.testing.assert_array_equal(unstack(view, 1)[2][first], expected[:, 2][first], strict=True)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("A pickle was loaded.",)


def test_pickles_are_never_loaded(tmp_path):
    trap = np.array([Trap()])
    np.save(tmp_path / "a.npy", trap)
    np.savez(tmp_path / "a.npz", t=T, u=X, settings=trap)
    (tmp_path / "b.npy").write_bytes(pickle.dumps(Trap()))
    assert_runs(read(tmp_path / "a.npz"), [(T, X)])
    with pytest.raises(OptionError, match="pickled"):
        read(tmp_path / "a.npz", states="settings")
    with pytest.raises(FileError, match="pickled"):
        read(tmp_path / "a.npy")
    with pytest.raises(FileError, match=r"b\.npy"):
        read(tmp_path / "b.npy")


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".mat", ".h5", ".nc"])
@pytest.mark.parametrize("content", [b"", b"not what the suffix says" * 20])
def test_a_damaged_file_is_named(tmp_path, suffix, content):
    (tmp_path / f"bad{suffix}").write_bytes(content)
    with pytest.raises(FileError, match=f"bad{suffix}"):
        read(tmp_path / f"bad{suffix}")


def test_a_missing_library_is_named(tmp_path, monkeypatch):
    (tmp_path / "a.pvd").touch()
    monkeypatch.setattr("quadlift.extras.find_spec", lambda name: None)
    with pytest.raises(FileError, match="pip install pyvista"):
        read(tmp_path / "a.pvd")


def test_small_array_files_need_no_heavy_library(tmp_path):
    np.savez(tmp_path / "a.npz", t=T, u=X)
    scipy.io.savemat(tmp_path / "a.mat", {"t": T, "u": X})
    code = "import sys, quadlift; quadlift.read(['a.npz', 'a.mat']); quadlift.write; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert not {"dask", "pandas", "xarray", "h5py", "pyvista", "jax"} & set(loaded.stdout.split())


def test_classic_netcdf_with_cells_never_written_and_then_replaced(tmp_path):
    for scale in (1, 2):
        with netCDF4.Dataset(tmp_path / "a.nc", "w", format="NETCDF3_CLASSIC") as file:
            file.createDimension("time", None)
            file.createDimension("x", 4)
            file.createVariable("time", "f8", "time")[:] = T
            file.createVariable("u", "f4", ("time", "x"))[:, :3] = scale * X[:, 0]
        data = read(tmp_path / "a.nc")
        assert data.layout.fields[0].mask.tolist() == [False, False, False, True]
        np.testing.assert_allclose(data[0].flat(), scale * X[:, 0], rtol=1e-6)


def test_a_zarr_store_with_a_pickle_codec_is_refused(tmp_path):
    zarr, numcodecs = pytest.importorskip("zarr"), pytest.importorskip("numcodecs")
    zarr.create_array(tmp_path / "a.zarr", data=X, zarr_format=2, compressors=numcodecs.Pickle())
    with pytest.raises(FileError, match=r"pickled|'pickle'"):
        read(tmp_path / "a.zarr", dt=1.0, time_axis=0)


def test_a_large_file_that_goes_missing_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(assembly, "LOADED_BYTES", 0)
    np.save(tmp_path / "a.npy", X)
    run = read(tmp_path / "a.npy", dt=1.0, time_axis=0)[0]
    (tmp_path / "a.npy").unlink()
    with pytest.raises(FileError, match=r"a\.npy"):
        run.flat()


PACKED = np.arange(27, dtype=np.int16).reshape(9, 3)


@pytest.mark.parametrize("suffix", [".h5", ".nc"])
@pytest.mark.parametrize(
    ("gap", "attributes"),
    [
        (-1, {"missing_value": np.int16(-1)}),
        (99, {"valid_range": np.int16([0, 26])}),
        (99, {"valid_range": [270.0, 283.0]}),
        (-5, {"valid_min": np.int16(0)}),
    ],
)
def test_packed_values_and_their_gaps(tmp_path, suffix, gap, attributes):
    stored, path = np.c_[PACKED, np.full(9, gap, np.int16)], tmp_path / f"a{suffix}"
    attributes = attributes | {"scale_factor": 0.5, "add_offset": 270.0}
    if suffix == ".nc":
        xr.Dataset({"u": (("t", "x"), stored, attributes)}, {"t": T}).to_netcdf(path)
    else:
        with h5py.File(path, "w") as file:
            file["t"], file["u"] = T, stored
            file["u"].attrs.update(attributes)
    assert_runs(read(path), [(T, np.c_[270 + PACKED / 2, np.full(9, np.nan)])])


def test_packed_cells_never_written_and_unsigned_bytes(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w", format="NETCDF3_CLASSIC") as file:
        file.createDimension("time", 9)
        file.createDimension("x", 4)
        file.createVariable("time", "f8", "time")[:] = T
        file.createVariable("u", "i2", ("time", "x"))[:, :3] = PACKED
        file.createVariable("v", "i1", ("time", "x"))[:] = -127
        file["u"].scale_factor, file["v"]._Unsigned = 0.5, "true"
    states = read(tmp_path / "a.nc", states="u,v")[0].states
    np.testing.assert_array_equal(states["u"], np.c_[PACKED / 2, np.full(9, np.nan)])
    assert (states["v"] == 129).all()


def test_a_scale_of_unknown_meaning_is_refused(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["t"], file["u"] = T, PACKED
        file["u"].attrs["gain"] = 0.1
    with pytest.raises(FileError, match=r"'gain'.*scale_factor"):
        read(tmp_path / "a.h5")


def test_zeros_in_zarr_are_values(tmp_path):
    group = pytest.importorskip("zarr").open_group(tmp_path / "a.zarr", zarr_format=2)
    for name, values, dims in (("time", T, ["time"]), ("u", PACKED / 2, ["time", "x"])):
        array = group.create_array(name, shape=values.shape, dtype=float, fill_value=0)
        array[:], array.attrs["_ARRAY_DIMENSIONS"] = values, dims
    assert_runs(read(tmp_path / "a.zarr"), [(T, PACKED / 2)])


@pytest.mark.parametrize(
    ("units", "times", "last"),
    [
        ("day as %Y%m%d.%f", [20230228.5, 20230301.0, 20230301.5], "2023-03-01 12:00:00"),
        ("month as %Y%m.%f", [202311, 202312, 202401], "24288 months"),
        ("nanoseconds since 2024-01-01", [0, 10**9, 2 * 10**9], "2024-01-01 00:00:02"),
        ("seconds since start", [0, 1, 2], "2 seconds"),
        ("hours since 0000-01-01 00:00:00", [0, 24, 48], "0000-01-03"),
    ],
)
def test_even_steps_in_rarer_units_of_time(tmp_path, units, times, last):
    clock = {"step": ("step", times, {"units": units})}
    xr.Dataset({"u": (("step", "x"), X[:3, :, 0])}, clock).to_netcdf(tmp_path / "a.nc")
    data = read(tmp_path / "a.nc")
    assert np.ptp(np.diff(data[0].times)) == 0
    assert data.layout.clock.label(data[0].times[-1]) == last

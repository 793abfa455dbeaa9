"""Several runs in one table, and one run in several tables, groups or files."""

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from quadlift.data import Dataset
from quadlift.errors import DataError, FileError, OptionError
from quadlift.readers import read, read_inputs, read_start
from quadlift.readers.naming import in_order
from quadlift.readers.restarts import runs_in

rng = np.random.default_rng(0)
T = np.arange(12) / 4
RUNS = rng.standard_normal((3, 12, 2)).round(4)
X = np.linspace(0, 1, 17)
FIELD = rng.standard_normal((12, 17)).round(4)
FRAMES = [pd.DataFrame({"time": T, "a": run[:, 0], "b": run[:, 1]}) for run in RUNS]


@pytest.fixture
def csv(tmp_path):
    def read_frame(frame, **options):
        frame.to_csv(tmp_path / "table.csv", index=False)
        return read(tmp_path / "table.csv", **options)

    return read_frame


def long(**columns):
    return pd.concat(f.assign(**{name: v[i] for name, v in columns.items()}) for i, f in enumerate(FRAMES))


def assert_runs(data, runs=RUNS):
    assert len(data) == len(runs)
    for run, states in zip(data, runs, strict=True):
        np.testing.assert_allclose(run.times, T[: len(states)])
        np.testing.assert_allclose(run.states, states)


@pytest.mark.parametrize(
    "columns",
    [{"run": [1, 2, 3]}, {"Trial ID": [7, 3, 5]}, {"fluid": ["oil", "air", "gas"]}, {"id": [4, 5, 6]}],
)
def test_a_column_tells_the_runs_apart(csv, columns):
    for frame in (long(**columns), long(**columns).sort_values("time", kind="stable")):
        data = csv(frame)
        assert_runs(data)
        assert not data.layout.parameter_names


def test_runs_without_a_label_or_without_times(csv):
    assert_runs(csv(long()))
    assert_runs(csv(long(run=[1, 2, 3]).drop(columns="time"), dt=0.25))


def test_a_sweep_gives_parameters(csv):
    data = csv(long(k=[1, 1, 2.5], m=[3, 4, 3])[["k", "m", "time", "a", "b"]])
    assert_runs(data)
    assert [run.parameters.tolist() for run in data] == [[1, 3], [1, 4], [2.5, 3]]
    assert_runs(csv(long(m=[3, 4, 3], k=[1, 1, 2.5]), like=data.layout))
    assert [run.inputs[0, 0] for run in csv(long(k=[1, 2, 3]), inputs="k")] == [1, 2, 3]


def test_a_switch_called_run_is_a_channel(csv):
    assert csv(FRAMES[0].assign(run=np.arange(12) // 3 % 2))[0].states.shape == (12, 3)


def test_sensors_listed_one_below_another_are_not_taken_for_runs(csv):
    with pytest.raises(OptionError, match="--runs sensor"):
        csv(long(sensor=[1, 2, 3]))
    assert_runs(csv(long(sensor=[1, 2, 3]), runs="sensor"))


@pytest.mark.parametrize("form", ["{}", "{}{n}", "{}_{letter}", "run{n} {}"])
def test_runs_side_by_side(csv, form):
    parts = [
        frame[: 12 - 3 * n].rename(columns=lambda name, n=n: form.format(name, n=n + 1, letter="ABC"[n]))
        for n, frame in enumerate(FRAMES)
    ]
    data = csv(pd.concat(parts, axis=1))
    assert_runs(data, [RUNS[0], RUNS[1, :9], RUNS[2, :6]])
    assert data.layout.fields[0].channel_names == ("a", "b")


@pytest.mark.parametrize("form", ["{}", "{}_exp{n}", "Run {letter} {}", "k={n}, {} (K)"])
def test_runs_side_by_side_on_one_clock(csv, form):
    parts = [
        f[["a", "b"]].rename(columns=lambda name, n=n: form.format(name, n=n, letter="ABC"[n]))
        for n, f in enumerate(FRAMES)
    ]
    frame = pd.concat([FRAMES[0].time, *parts], axis=1)
    assert_runs(csv(frame))
    assert_runs(csv(frame, states="b", inputs="a"), RUNS[..., 1:])
    assert_runs(csv(frame, states=[3, 4]), RUNS[1:2])


def test_the_first_run_side_by_side_may_be_the_shortest(csv):
    assert_runs(csv(pd.concat([FRAMES[0][:4], FRAMES[1]], axis=1)), [RUNS[0, :4], RUNS[1]])


def test_a_sampled_controller_has_an_event_at_every_time_but_a_slow_channel_shows_none(csv):
    before = FRAMES[0].assign(b=0.0)
    assert_runs(csv(pd.concat([before, FRAMES[0]]).sort_values("time", kind="stable")), RUNS[:1])
    with pytest.raises(DataError, match="repeats"):
        csv(FRAMES[0].assign(time=np.arange(12) // 2, a=np.arange(12) // 6))


def test_records_at_one_place_are_runs(tmp_path):
    for i, frame in enumerate(FRAMES):
        frame.rename(columns={"time": "time_s"}).assign(lat=48.1).to_csv(tmp_path / f"{i}.csv", index=False)
    assert_runs(read(tmp_path / "*.csv", states="a,b"))


def test_columns_that_could_be_runs_or_channels_are_asked_about(csv):
    frame = pd.DataFrame({"t1": T, "x1": RUNS[0, :, 0], "t2": T, "x2": RUNS[0, :, 1]})
    with pytest.raises(OptionError, match="--states x1,x2"):
        csv(frame)
    assert_runs(csv(frame, states="x1,x2"), RUNS[:1])
    assert_runs(csv(frame, states="x"), RUNS[0].T[..., None])
    with pytest.raises(OptionError, match="runs of one quantity"):
        csv(FRAMES[0].set_axis(["time", "x", "x"], axis=1))
    with pytest.raises(OptionError, match="again with each day"):
        csv(long(day=[1, 2, 3]))
    with pytest.raises(OptionError, match="yEst and yVal"):
        csv(pd.DataFrame({"time": T, "yEst": RUNS[0, :, 0], "yVal": RUNS[0, :, 1]}))


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 5), st.integers(8, 20)), max_size=4))
def test_the_last_value_written_for_each_time_counts(restarts):
    times = list(range(20))
    for back, length in restarts:
        times += range(times[-1] + 1 - back, times[-1] + 1 - back + length)
    (rows,) = runs_in(np.array(times), lambda rows: rows[:, None]) or [np.arange(20)]
    assert rows.tolist() == list({time: row for row, time in enumerate(times)}.values())


def test_an_event_in_an_array_file_and_a_step_in_a_file_of_inputs(tmp_path):
    np.savez(tmp_path / "a.npz", t=np.insert(T, 4, T[4]), u=np.insert(FIELD, 4, 0, axis=0).T)
    assert_runs(read(tmp_path / "a.npz"), [FIELD])
    (tmp_path / "u.csv").write_text("time,u1\n0,0\n10,0\n10,1\n20,1\n")
    times, values = read_inputs(tmp_path / "u.csv", Dataset(FIELD, T, T).layout)
    assert np.interp([9.99, 10], times, values[:, 0]).tolist() == [0, 1]


def assert_field(data, runs=(FIELD,)):
    assert_runs(data, runs)
    np.testing.assert_allclose(data.layout.fields[0].positions()[:, 0], X)


@pytest.mark.parametrize("place", ["Points:0", "x"])
@pytest.mark.parametrize("is_timed", [True, False])
def test_one_table_a_step(tmp_path, place, is_timed):
    for step, (time, values) in enumerate(zip(T, FIELD, strict=True)):
        clock = {"TimeStep": step, "Time": time} if is_timed else {}
        frame = pd.DataFrame(clock | {"p": values, "U:0": values, "U:1": -values, place: X})
        frame.sample(frac=1, random_state=step).to_csv(
            tmp_path / f"cut0.{step}.csv", index=False
        ) if step and place != "x" else frame.to_csv(tmp_path / f"cut0.{step}.csv", index=False)
    as_a_shell_lists_them, options = sorted(tmp_path.iterdir()), {} if is_timed else {"dt": 0.25}
    data = read(as_a_shell_lists_them, states="p", **options)
    assert_field(data)
    assert_runs(read(tmp_path / "*.csv", states="U", **options), [np.stack([FIELD, -FIELD], -1)])
    if place != "x":
        np.testing.assert_allclose(read_start(tmp_path / "cut0.0.csv", data.layout).snapshot, FIELD[0])


def test_tables_of_points_that_move_are_refused_but_x_and_y_can_be_states(tmp_path):
    for i, run in enumerate(RUNS):
        pd.DataFrame({"Points:0": run[:, 0], "p": run[:, 1]}).to_csv(tmp_path / f"a{i}.csv", index=False)
        pd.DataFrame({"x": run[:, 0], "v": run[:, 1]}).to_csv(tmp_path / f"b{i}.csv", index=False)
    with pytest.raises(FileError, match="step 1 has other points"):
        read(tmp_path / "a*.csv", dt=0.25)
    assert_runs(read(tmp_path / "b*.csv", dt=0.25))


def test_tables_of_cells_have_no_positions(tmp_path):
    for step, values in enumerate(FIELD):
        pd.DataFrame({"p": values, "Cell Type": 12}).to_csv(tmp_path / f"cells_{step}.csv", index=False)
    assert_runs(read(tmp_path / "*.csv", dt=0.25), [FIELD])


def test_points_listed_for_each_time(csv, tmp_path):
    assert_field(csv(pd.DataFrame({"t": T.repeat(17), "x": np.tile(X, 12), "u": FIELD.ravel()})))
    zones = (
        f"ZONE I=17, SOLUTIONTIME={t}\n" + "".join(f"{x} {u}\n" for x, u in zip(X, row, strict=True))
        for t, row in zip(T, FIELD, strict=True)
    )
    (tmp_path / "a.dat").write_text("VARIABLES = X, U\n" + "".join(zones))
    assert_field(read(tmp_path / "a.dat"))
    (tmp_path / "a.dat").write_text((tmp_path / "a.dat").read_text().replace("SOLUTIONTIME", "T"))
    with pytest.raises(FileError, match="SOLUTIONTIME"):
        read(tmp_path / "a.dat", dt=0.25)


@pytest.mark.parametrize(("width", "separator", "comma"), [(25, "", ","), (0, " ", ","), (0, ",", ";")])
def test_one_column_a_step_in_a_sweep(tmp_path, width, separator, comma):
    headings = ["x", *(f"T (K) @ t={t:g}{comma} k={k:g}" for k in (1, 2.5) for t in T)]
    rows = np.c_[X, FIELD.T, 2 * FIELD.T]
    lines = [separator.join(str(cell).ljust(width) for cell in row) for row in (headings, *rows)]
    (tmp_path / "a.txt").write_text("% Model:  m.mph\n% Nodes:  17\n% Length unit:  m\n% " + "\n".join(lines))
    data = read(tmp_path / "a.txt")
    assert_field(data, [FIELD, 2 * FIELD])
    assert [run.parameters.tolist() for run in data] == [[1], [2.5]]
    assert (data.layout.fields[0].name, data.layout.fields[0].unit) == ("T", "K")


@pytest.mark.parametrize(
    ("name", "clock"),
    [
        ("step{i}", "attribute"),
        ("data/{i}", "dataset"),
        ("t={t:g}", None),
        ("Step#{i}", "dt"),
        ("{i:04}", "vector"),
    ],
)
def test_one_group_a_step(tmp_path, name, clock):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        if clock == "vector":
            file["times"] = T
        for i, t in enumerate(T):
            group = file.create_group(name.format(i=i, t=t))
            group["u"], group["x"], group.attrs["cycle"] = FIELD[i], X, 10 * i
            if clock in ("attribute", "dataset"):
                (group if clock == "dataset" else group.attrs)["time"] = t
    assert_field(read(tmp_path / "a.h5", **{"dt": 0.25} if clock == "dt" else {}))


def test_one_struct_or_one_file_a_step(tmp_path):
    steps = np.array(list(zip(T, FIELD, strict=True)), [("t", object), ("u", object)])
    scipy.io.savemat(tmp_path / "a.mat", {"steps": steps, "x": X})
    assert_field(read(tmp_path / "a.mat"))
    for i, t in enumerate(T):
        np.savez(tmp_path / f"{20 - i}.npz", t=t, u=FIELD[i], x=X)
        xr.Dataset({"u": (("time", "x"), FIELD[i : i + 1])}, {"time": [t], "x": X}).to_netcdf(
            tmp_path / f"{i}.nc"
        )
    assert_field(read(tmp_path / "*.npz"))
    assert_field(read(tmp_path / "*.nc"))


@pytest.mark.parametrize(
    "names",
    [
        ["u_0", "u_5e-05", "u_0.0001", "u_0.5", "u_10", "u_1e+06"],
        ["a0.1", "a0.2", "a0.10"],
        ["t=-1", "t=-0.5", "t=2"],
        ["a-2", "a-10"],
    ],
)
def test_names_sort_by_their_numbers(names):
    assert in_order(names[::-1]) == names


def test_runs_in_different_units_are_refused(tmp_path):
    for i, unit in enumerate(["K", "kelvin", "degC"]):
        FRAMES[i].rename(columns={"a": "a [m]", "b": f"b [{unit}]"}).to_csv(
            tmp_path / f"{i}.csv", index=False
        )
        with h5py.File(tmp_path / "a.h5", "a") as file:
            file[f"run{i}/t"], file[f"run{i}/u"] = T, RUNS[i]
            file[f"run{i}/u"].attrs["units"] = unit
    assert_runs(read(tmp_path / "[01].csv"), RUNS[:2])
    with pytest.raises(DataError, match=r"0\.csv and .*2\.csv: b is in K .* degC"):
        read(tmp_path / "*.csv")
    with pytest.raises(FileError, match=r"u is in K .* degC"):
        read(tmp_path / "a.h5")

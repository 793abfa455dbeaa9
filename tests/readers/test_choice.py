"""Which variables are taken for what, and what is said where that is not clear."""

import numpy as np
import pytest

from quadlift.data import Clock, Dataset, Description
from quadlift.errors import DataError, FileError, OptionError
from quadlift.readers import describe, read, read_inputs, read_start

rng = np.random.default_rng(0)
T = np.linspace(1, 3, 20)
X = rng.standard_normal((20, 12))
U = rng.standard_normal((20, 2))
GRID = np.linspace(0, 1, 12)


@pytest.fixture
def npz(tmp_path):
    def save(name="data.npz", /, *unnamed, **arrays):
        np.savez(tmp_path / name, *unnamed, **arrays)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "arrays",
    [
        {"t": T, "u": X},
        {"tspan": T[None], "u": X.T, "x": GRID, "nu": 0.1, "t0": 1.0},
        {"arr_0": X.T, "arr_1": T},
        {"T": T, "Y": X},
        {"time": T, "u": X, "energy": X[:, 0], "A": np.eye(12)},
        {"times": T, "t": T, "states": X, "derivatives": -X},
    ],
)
def test_one_sensible_reading_needs_no_options(npz, arrays):
    run = read(npz(**arrays))[0]
    np.testing.assert_array_equal(run.states, X)
    np.testing.assert_array_equal(run.times, T)


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ({"t": T, "u": X, "v": X}, {}, r"u \(20, 12\), v \(20, 12\).*--states u"),
        ({"t": T, "u": X, "train": X[:15]}, {}, r"train \(15, 12\)"),
        ({"t": T, "y": U[:, 0], "u": U}, {}, "--inputs"),
        ({"t": T, "time": 2 * T, "u": X}, {}, "--times t"),
        ({"t": T[:12], "u": X[:12]}, {}, "--time-axis 0.*--time-axis 1"),
        ({"u": X}, {}, "--time-axis.*--dt"),
        ({"u": X, "mu": T}, {"time_axis": 0}, "--dt.*--times mu"),
        ({"t": T[1:], "u": X}, {}, r"t \(19,\).*u \(20, 12\)"),
        ({"t": T, "u": X}, {"time_axis": 1}, "--time-axis 0"),
        ({"t": T, "u": X}, {"time_axis": 2}, "no axis 2"),
        ({"t": T, "u": X}, {"states": "w"}, r"no variable 'w'.*u \(20, 12\)"),
        ({"t": T, "u": X}, {"times": "u"}, "one vector"),
        ({"t": T, "u": X}, {"times": T}, "use Dataset"),
        ({"t": T, "u": X}, {"dt": -1}, "positive"),
        ({"t": T, "u": X}, {"states": "u", "inputs": "u"}, "two purposes"),
        ({"t": T, "u": X, "f": U[1:]}, {"inputs": "f"}, r"f \(19, 2\).*20 snapshots"),
        ({"t": T, "u": np.stack([X, X, X])}, {}, "--run-axis 0"),
    ],
)
def test_refusals_list_candidates_and_the_option(npz, arrays, options, message):
    with pytest.raises(OptionError, match=message):
        read(npz(**arrays), **options)


def test_a_step_in_the_file_and_a_grid_that_rules_out_an_axis(npz):
    data = read(npz(u=X.T, x=GRID, dt=0.5))
    np.testing.assert_array_equal(data[0].states, X)
    np.testing.assert_array_equal(data[0].times, np.arange(20) / 2)
    np.testing.assert_array_equal(data.layout.fields[0].axes[0], GRID)


def test_fields_inputs_parameters_and_coordinates(npz):
    points = rng.random((2, 12))
    path = npz(t=T, u=X.T, v=-X, f=U.T, mu=[1.0, 2.0], p=points)
    data = read(path, states="u,v", inputs="f", parameters="mu", coordinates="p")
    np.testing.assert_array_equal(data[0].states["u"], -data[0].states["v"])
    np.testing.assert_array_equal(data[0].inputs, U)
    np.testing.assert_array_equal(data[0].parameters, [1, 2])
    np.testing.assert_array_equal(data.layout.fields[1].coordinates, points.T)
    np.testing.assert_array_equal(read(path, like=data.layout)[0].inputs, U)


def test_runs_along_an_axis(npz):
    data = read(npz(t=T, u=np.stack([X, 2 * X, 3 * X]), mu=[4, 5, 6]), run_axis=0, parameters="mu")
    assert [run.parameters[0] for run in data] == [4, 5, 6]
    np.testing.assert_array_equal(data[2].states, 3 * X)


@pytest.mark.parametrize(
    ("given", "expected"),
    [("0.5,7", [[0.5], [7]]), ([0.5, 7], [[0.5], [7]]), ("1,2;3,4", [[1, 2], [3, 4]]), (-3, [[-3], [-3]])],
)
def test_a_pattern_gives_runs_in_natural_order(npz, tmp_path, given, expected):
    npz("run10.npz", t=T, u=X)
    npz("run2.npz", t=T[:15], u=X[:15])
    data = read(tmp_path / "run*.npz", parameters=given)
    assert [len(run) for run in data] == [15, 20]
    assert [run.parameters.tolist() for run in data] == expected


def test_the_file_that_does_not_match_is_named(npz):
    with pytest.raises(DataError, match=r"b\.npz.*\(12,\).*\(11,\)"):
        read([npz("a.npz", t=T, u=X), npz("b.npz", t=T, u=X[:, 1:])])


def test_a_model_settles_names_and_axes(npz):
    layout = Dataset(X, T, description=Description(name="u")).layout
    for arrays in ({"tau": T, "u": X.T, "v": -X}, {"tau": T, "w": X.T, "other": U}):
        run = read(npz(**arrays), like=layout)[0]
        np.testing.assert_array_equal(run.states, X)
        np.testing.assert_array_equal(run.times, T)
    with pytest.raises(OptionError, match="--inputs"):
        read(npz(t=T, u=X), like=Dataset(X, T, U).layout)


@pytest.mark.parametrize(
    ("arrays", "time", "is_run"),
    [
        ({"x0": X[0]}, None, False),
        ({"x0": X[:1].T, "x": GRID, "t": 2.5}, 2.5, False),
        ({"u": X.T}, None, False),
        ({"u": X.T, "t": T}, 1.0, True),
    ],
)
def test_starts(npz, arrays, time, is_run):
    start = read_start(npz(**arrays), Dataset(X, T).layout)
    np.testing.assert_array_equal(start.snapshot, X[0], strict=True)
    assert start.time == time
    assert (start.history is not None and len(start.history[0]) == 20) == is_run


def test_starts_of_named_fields_and_from_tables(npz, tmp_path):
    start = read_start(npz(b=1.5, a=X[3]), Dataset({"a": X, "b": T}, T).layout)
    np.testing.assert_array_equal(start.snapshot["a"], X[3])
    assert start.snapshot["b"] == 1.5
    layout = Dataset(U, T, description=Description(channel_names={"states": ("q", "p")})).layout
    for text in ("p,other,q\n2,9,1\n", "1,2\n", "1\n2\n", "1.0 2.0"):
        (tmp_path / "start.csv").write_text(text)
        assert read_start(tmp_path / "start.csv", layout).snapshot.tolist() == [1, 2]
    with pytest.raises(DataError, match=r"data\.npz.*\(12,\)"):
        read_start(npz(u=X[:, 1:], t=T), Dataset(X, T).layout)


def test_inputs_come_by_name_and_on_the_models_clock(npz, tmp_path):
    description = Description(input_names=("heat", "flow"), clock=Clock("hours", "2024-01-01T00:00:00"))
    layout = Dataset(X, T, U, description=description).layout
    (tmp_path / "u.csv").write_text("date,flow,note,heat\n2024-01-02,1,0,2\n2024-01-03,3,0,4\n")
    times, values = read_inputs(tmp_path / "u.csv", layout)
    assert (times.tolist(), values.tolist()) == ([24, 48], [[2, 1], [4, 3]])
    (tmp_path / "u.csv").write_text("time,Flow,Heat\n0,1,2\n1,3,4\n")
    assert read_inputs(tmp_path / "u.csv", layout)[1].tolist() == [[2, 1], [4, 3]]
    (tmp_path / "u.csv").write_text("time,pump,burner\n0,1,2\n1,3,4\n")
    with pytest.raises(DataError, match=r"heat.*pump"):
        read_inputs(tmp_path / "u.csv", layout)
    np.testing.assert_array_equal(read_inputs(npz(t=T, f=U.T), layout)[1], U)
    with pytest.raises(DataError, match=r"12 inputs.*has 2"):
        read_inputs(npz(t=T, f=X), layout)


def test_describe_shows_the_reading_or_the_refusal(npz):
    path = npz(t=T, u=X.T, v=X, notes=np.array("text"))
    assert "--states u" in describe(path)
    text = describe(path, states="u")
    assert "<- states, time along axis 1" in text
    assert "1 run of 20 snapshots" in text
    assert "notes" in text


def test_missing_and_unknown_files(tmp_path):
    with pytest.raises(FileError, match="no file"):
        read(tmp_path / "*.npz")
    (tmp_path / "data.pkl").write_bytes(b"")
    with pytest.raises(FileError, match=r"\.npz"):
        read(tmp_path / "data.pkl")


def test_times_in_a_column_or_row_of_the_matrix(npz):
    matrix = np.column_stack([T, X])
    for run in (
        read(npz(a=matrix), times=0)[0],
        read(npz(a=matrix.T, b=X), states="a", times=0, time_axis=1)[0],
    ):
        np.testing.assert_array_equal(run.times, T)
        np.testing.assert_array_equal(run.states, X)

import dask.array as da
import h5py
import numpy as np
import pytest

from quadlift import parts
from quadlift.data import MAX_ROWS, MAX_STATE_SIZE, Clock, Dataset, Description, Layout
from quadlift.errors import DataError

T = np.arange(6.0)
X = np.random.default_rng(0).normal(size=(6, 4))


def edited(array, index, value):
    array = array.copy()
    array[index] = value
    return array


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((X.T, T), r"run 0 has shape \(4, 6\), but there are 6 times.*transposed"),
        ((X[:5], T), r"\(5, 4\), but there are 6 times"),
        ((X,), "assumes no time step"),
        ((X, 0.1), "1 times"),
        ((list(X), T), "np.stack"),
        (([X, X], [T, edited(T, 3, 2)]), "run 1.*repeats at row 3"),
        ((X, edited(T, 4, 1)), "goes back at row 4"),
        ((X, edited(T, 2, np.nan)), "NaN in row 2"),
        ((X, np.ones((6, 2))), r"shape \(6, 2\)"),
        ((X, T * 1j), "real numbers"),
        (([X, edited(X, (4, 2), np.nan)], T), "run 1, row 4 holds NaN at cell 2"),
        ((edited(X, (0, 1), np.nan), T), "run 0, row 0 holds NaN"),
        (({"a": X, "b": edited(X, (5, 0), -np.inf)}, T), "row 5 holds infinity at cell 0 of 'b'"),
        ((edited(X, np.s_[:4, 1], np.nan), T), "row 4 has a value at cell 1"),
        ((X * np.nan, T), "all NaN"),
        (([X, X[:, :3]], T), r"\(6, 3\) in run 1 but \(6, 4\) in run 0"),
        (([{"a": X}, {"b": X}], T), "Run 1 has the fields"),
        (({"a": X, "b": X[:5]}, T), "b of run 0"),
        (({"a": [X, X], "b": [X]}, T), "same number of runs"),
        (([X, X], [T, T, T]), "times has 3 entries, but states has 2 runs"),
        ((X, [T, T]), "times lists 2 runs"),
        (([], []), "at least one run"),
        (({}, T), "no fields"),
        ((X[:, :0], T), "filled array"),
        ((X.astype(str), T), "must hold numbers"),
        (([[1, 2], [3]], [0, 1]), "rectangular"),
        ((X, T, np.ones((5, 1))), r"inputs of run 0 has shape \(5, 1\), but there are 6 times"),
        ((X, T, np.ones((2, 6))), "Transpose"),
        ((X, T, edited(T, 3, np.inf)), "inputs of run 0 holds infinity in row 3"),
        ((X, T, T * 1j), "complex"),
        (([X, X], T, T), "2 runs"),
        (([X, X], T, [T, None]), "inputs of run 1 is missing"),
        (([X, X], T, [T, X]), "Run 1 has 4 inputs, but run 0 has 1"),
        (([X, X], T, None, [1, 2, 3]), "parameters has 3 entries, but states has 2 runs"),
        (([X, X], T, None, 1.0), "parameters has 1 entries"),
        (([X, X], T, None, [[1, 2], [3]]), "Run 1 has 1 parameters, but run 0 has 2"),
        (([X, X], T, None, [1, np.nan]), "parameters of run 1 holds NaN"),
        ((X, T, None, X), "one number or vector"),
        ((X, T, None, None, np.ones((5, 2))), r"shape \(5, 2\), but a snapshot has shape \(4,\)"),
        ((X, T, None, None, np.ones((2, 4))), r"shape \(2, 4\)"),
        ((X, T, None, None, (T,)), "axes of shapes"),
        ((X, T, None, None, np.full(4, np.nan)), "finite"),
        (({"a": X}, T, None, None, {"b": X[0]}), r"names \['b'\]"),
    ],
)
def test_bad_input_is_named(arguments, words):
    with pytest.raises(DataError, match=words):
        Dataset(*arguments)


@pytest.mark.parametrize(
    "states",
    [
        X * 1e-12,
        X + 1e7,
        X[:, 0],
        X.tolist(),
        X.astype(np.float32),
        (X * 9).astype(np.int8),
        X > 0,
        X + 1j * X[::-1],
        X.reshape(6, 2, 1, 2),
        np.asfortranarray(X.reshape(6, 2, 2)),
        edited(X, np.s_[:, 1], np.nan),
        edited(X * 1j, np.s_[:, 1], np.nan),
    ],
)
def test_states_come_back_as_given(states):
    data = Dataset(states, 1.7e9 + T)
    flat = data[0].flat()
    assert flat.shape == (6, data.layout.size)
    assert flat.dtype == np.float64
    assert np.isfinite(flat).all()
    np.testing.assert_array_equal(data.layout.unflatten(flat), states)


def test_a_masked_array_loses_its_masked_cells():
    states = np.ma.masked_array(np.arange(24).reshape(6, 4), np.tile([0, 1, 0, 0], (6, 1)))
    np.testing.assert_array_equal(Dataset(states, T)[0].flat([1]), [[4, 6, 7]])


@pytest.mark.parametrize(
    ("states", "times"),
    [
        ([X, X + 1], T),
        ((X, X + 1), [T, T.reshape(-1, 1)]),
        ([X, X + 1], np.stack([T, T])),
        ([X.tolist(), (X + 1).tolist()], [T.tolist()] * 2),
        ([{"a": X}, {"a": X + 1}], T),
        ({"a": [X, X + 1]}, T),
    ],
)
def test_ways_to_give_two_runs(states, times):
    data = Dataset(states, times, [T, lambda t: 2 * t], [0.5, 0.7])
    np.testing.assert_array_equal(data[1].flat(), X + 1)
    np.testing.assert_array_equal(data[1].inputs, 2 * T[:, None])
    assert [run.parameters.tolist() for run in data] == [[0.5], [0.7]]
    assert repr(data).startswith("Dataset(2 runs, 12 snapshots")


def test_mappings_name_inputs_and_parameters():
    data = Dataset([X, X], T, [{"heat": T, "flow": -T}] * 2, {"Re": [1, 2], "Pr": [3, 4]})
    assert (data.layout.input_names, data.layout.parameter_names) == (("heat", "flow"), ("Re", "Pr"))
    assert (data[1].inputs[2].tolist(), data[1].parameters.tolist()) == ([2, -2], [2, 4])


def test_one_snapshot_is_a_dataset():
    assert Dataset(X[:1], [3.0], [[1, 2]], 5)[0].inputs.shape == (1, 2)


def test_later_edits_to_the_arguments_do_not_reach_the_layout(tmp_path):
    times, points, axis = T.copy(), np.ones((4, 2)), np.arange(4.0)
    data = Dataset(X, times, times, coordinates=points, description=Description(axes={"states": (axis,)}))
    before = parts.digest([data.layout, data[0].times, data[0].inputs])
    times[:] = points[:] = axis[:] = 9
    parts.write(tmp_path / "layout", data.layout, {})
    assert parts.digest([parts.read(tmp_path / "layout", Layout), data[0].times, data[0].inputs]) == before


@pytest.mark.parametrize("shape", [(MAX_ROWS + 1, 2), (6, MAX_STATE_SIZE + 1)])
def test_data_past_the_limits_is_refused_unread(shape):
    with pytest.raises(DataError, match="the limit is"):
        Dataset(np.broadcast_to(0.0, shape), T)


@pytest.fixture(params=["memory", "dask", "h5py", "memmap"])
def store(request, tmp_path):
    with h5py.File(tmp_path / "x.h5", "w") as file:

        def memmap(values):
            np.save(tmp_path / "x.npy", values)
            return np.load(tmp_path / "x.npy", mmap_mode="r")

        yield {
            "memory": np.asarray,
            "dask": lambda values: da.from_array(values, chunks=2),
            "h5py": lambda values: file.create_dataset("x", data=values),
            "memmap": memmap,
        }[request.param]


def test_rows_are_picked_alike_from_every_store(store):
    run = Dataset(store(X), T, T)[0]
    for rows in (slice(1, None, 2), slice(None, None, -1), [4, 0, 4, -1], np.array([], int), T > 2):
        np.testing.assert_array_equal(run.flat(rows), X[rows])
    part = run[1:][[0, 1, 4]]
    assert part.is_lazy == run.is_lazy
    np.testing.assert_array_equal(np.asarray(part.states), X[[1, 2, 5]])
    np.testing.assert_array_equal(part.states[-1], X[5])
    assert part.times.tolist() == part.inputs.ravel().tolist() == [1, 2, 5]
    assert run.fingerprint == Dataset(X, T + 5, T)[0].fingerprint != part.fingerprint
    with pytest.raises(DataError, match="time order"):
        run[::-1]


def test_a_stray_value_is_found_in_every_store(store):
    with pytest.raises(DataError, match="run 0, row 4 holds NaN"):
        Dataset(store(edited(X, (4, 0), np.nan)), T)[0].flat([5, 4])


def test_runs_are_gathered_on_one_clock_and_in_one_field_order():
    days = Description(clock=Clock("days", "2020-01-01T00:00:00"))
    hours = Description(clock=Clock("hours", "2020-01-03T00:00:00"))
    first = Dataset({"a": X, "b": -X}, T, description=days)
    second = Dataset({"b": -X, "a": X}, 12 * T, description=hours)
    both = Dataset.of([first[0], second[0]])
    np.testing.assert_allclose(both[1].times, 2 + T / 2)
    np.testing.assert_array_equal(both[1].flat(), both[0].flat())
    assert len(both[1:]) == 1

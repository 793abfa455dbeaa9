"""MATLAB files of Simulink, Modelica tools and Octave."""

import numpy as np
import pytest
import scipy.io

from quadlift.errors import FileError
from quadlift.readers import read

T = np.arange(9) / 2
UNEVEN = T**2
Y = np.random.default_rng(0).standard_normal((9, 3))


def structure(times, *signals):
    entries = [(values, values.shape[1], label, "model/Scope") for label, values in signals]
    fields = [(name, object) for name in ("values", "dimensions", "label", "blockName")]
    return {"time": times[:, None], "signals": np.array(entries, fields), "blockName": "model/Scope"}


@pytest.fixture
def mat(tmp_path):
    def read_saved(variables, **options):
        scipy.io.savemat(tmp_path / "a.mat", variables)
        return read(tmp_path / "a.mat", **options)

    return read_saved


def test_signals_are_channels_and_not_runs(mat):
    scope = {"scope": structure(UNEVEN, ("speed", Y[:, :1]), ("<force>", Y[:, 1:]))}
    for saved in (scope, scope | {"tout": UNEVEN}):
        data = mat(saved)
        assert (len(data), data.layout.fields[0].channel_names) == (1, ("speed", "force[0]", "force[1]"))
        np.testing.assert_array_equal(np.c_[data[0].times, data[0].states], np.c_[UNEVEN, Y])
    np.testing.assert_array_equal(mat(scope, like=data.layout)[0].states, Y)
    run = mat(scope, inputs="speed")[0]
    np.testing.assert_array_equal(np.c_[run.inputs, run.states], Y)


def test_two_structures_take_the_parts_they_are_given(mat):
    saved = {"u": structure(T, ("", Y[:, :1])), "y": structure(T, ("a", Y[:, 1:2]), ("b", Y[:, 2:]))}
    run = mat(saved, states="y", inputs="u")[0]
    np.testing.assert_array_equal(np.c_[run.inputs, run.states], Y)


@pytest.mark.parametrize(
    ("saved", "options", "times"),
    [
        ({"ans": np.c_[UNEVEN, Y].T}, {}, UNEVEN),
        ({"log": np.c_[T, Y].T}, {}, T),
        ({"log": np.c_[T, Y]}, {"dt": 0.5}, T),
        ({"log": np.c_[T, Y]}, {"times": 0}, T),
        ({"log": np.c_[UNEVEN, Y], "tout": UNEVEN}, {"states": "log"}, UNEVEN),
    ],
)
def test_an_array_with_time(mat, saved, options, times):
    run = mat(saved, **options)[0]
    np.testing.assert_array_equal(np.c_[run.times, run.states], np.c_[times, Y])


@pytest.mark.parametrize("form", ["binTrans", "binNormal"])
def test_modelica_variables_by_name(tmp_path, form):
    def texts(*words):
        return np.array([list(word.ljust(24)) for word in words])

    places = {"Time": (0, 1), "m.s": (2, 2), "m.der(s)": (2, 3), "m.v": (2, 3), "m.der(v)": (2, 4)}
    places |= {"f[1, 2]": (2, -4), "m.m": (1, 2)}
    matrices = {
        "name": texts(*places),
        "description": texts("Time in [s]", "Position [m|mm]", *[""] * 5),
        "dataInfo": np.array([(*place, 0, -1) for place in places.values()], np.int32),
        "data_1": np.array([[0, 2.5], [4, 2.5]]),
        "data_2": np.insert(np.c_[T, Y], 3, [T[3], 0, 0, 0], axis=0),
    }
    saved = {name: m.T if form == "binTrans" else m for name, m in matrices.items()}
    saved = {"Aclass": texts("Atrajectory", "1.1", "", form)} | saved
    saved = {n: np.array(["".join(row) for row in m]) if m.dtype.kind == "U" else m for n, m in saved.items()}
    scipy.io.savemat(tmp_path / "dsres.mat", saved, format="4")
    data = read(tmp_path / "dsres.mat")
    assert data.layout.fields[0].channel_names == ("m.s", "m.v")
    np.testing.assert_array_equal(np.c_[data[0].times, data[0].states], np.c_[T, Y[:, :2]])
    data = read(tmp_path / "dsres.mat", states="m.s", inputs="f[1, 2],m.der(s)", parameters="m.m")
    np.testing.assert_array_equal(data[0].inputs, np.c_[-Y[:, 2], Y[:, 1]])
    assert (data[0].parameters.tolist(), data.layout.fields[0].unit) == ([2.5], "m")


def test_octaves_own_format_is_named(tmp_path):
    (tmp_path / "a.mat").write_text("# Created by Octave 9.2.0\n# name: t\n# type: scalar\n1\n")
    with pytest.raises(FileError, match="save -v7"):
        read(tmp_path / "a.mat")

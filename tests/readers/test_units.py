"""A column's unit is held against the model's, however the file reaches it."""

import numpy as np
import pandas as pd
import pytest

from quadlift.data import Dataset
from quadlift.errors import DataError
from quadlift.readers import read, read_inputs, read_start

ROWS = "".join(f"{0.5 * i},{1.5 + i**2},{2.5 - i**2},{0.25 * i**3},7.5\n" for i in range(6))


@pytest.fixture
def table(tmp_path):
    def write(header):
        (tmp_path / "table.csv").write_text(f"{header}\n{ROWS}")
        return tmp_path / "table.csv"

    return write


@pytest.fixture
def layout(table):
    return read(table("t,a [K],b [m],u [l/s],k [1/s]"), inputs="u", parameters="k").layout


@pytest.mark.parametrize(
    ("header", "options", "refusal"),
    [
        ("t,a [degC],b [m],u [l/s],k", {}, "'a' in K, but it is in degC"),
        ("t,a [m],b [m],u,k", {}, "'a' in K, but it is in m"),
        ("t,a,b,U [m3/s],k", {}, "'u' in l/s, but it is in m3/s"),
        ("t,a,b,u,k [1/h]", {}, "'k' in 1/s, but it is in 1/h"),
        ("t,x [K],y [mm],u,k", {"states": "x,y"}, "'b' in m, but it is in mm"),
        ("t,a,b,flow [m3/s],k", {"inputs": "flow"}, "'u' in l/s, but it is in m3/s"),
    ],
)
def test_other_units_than_the_models_are_refused(table, layout, header, options, refusal):
    with pytest.raises(DataError, match=refusal):
        read(table(header), like=layout, **options)
    with pytest.raises(DataError, match=refusal):
        read_start(table(header), layout, **options)


def test_data_that_was_read_by_itself_is_checked_too(table, layout):
    data = read(table("t,b [m],a [degC],u,k"), inputs="u", parameters="k")
    with pytest.raises(DataError, match="'a' in K, but it is in degC"):
        Dataset.of(data, layout)


@pytest.mark.parametrize("header", ["t,a,b,u,k", "t,A [kelvin],b [metres],u [l s-1],k [s^-1]"])
def test_the_same_units_or_none_will_do(table, layout, header):
    assert read(table(header), like=layout)[0].states[0].tolist() == [1.5, 2.5]
    np.testing.assert_array_equal(read_inputs(table(header), layout)[1][:, 0], 0.25 * np.arange(6) ** 3)


def test_a_file_of_inputs_in_another_unit_is_refused(table, layout):
    with pytest.raises(DataError, match="'u' in l/s, but it is in m3/s"):
        read_inputs(table("t,a,b,u [m3/s],k"), layout)


def test_elements_in_different_units_stay_apart(table):
    layout = read(table("t,x[0] [K],x[1] [m],x[2] [K],x[3] [K]")).layout
    assert layout.fields[0].unit is None
    assert [layout.unit_of(name) for name in layout.fields[0].channel_names] == ["K", "m", "K", "K"]


@pytest.mark.parametrize("header", ["t,a [K],b (m),u [l/s],k", "t,x[0],x[1],u,k"])
def test_a_model_of_a_pandas_table_reads_the_same_file(table, header):
    frame = pd.read_csv(table(header), index_col="t")
    data = Dataset(frame.iloc[:, [3, 0, 1]], inputs=frame.iloc[:, [2]])
    run = read(table(header), like=data.layout)[0]
    np.testing.assert_array_equal(run.states, data[0].states)
    np.testing.assert_array_equal(run.inputs, data[0].inputs)


def test_a_unit_in_a_models_name_counts(table):
    data = Dataset(pd.read_csv(table("t,a [K],b,u,k"), index_col="t"))
    with pytest.raises(DataError, match="in K, but it is in degC"):
        read(table("t,a [degC],b,u,k"), like=data.layout)

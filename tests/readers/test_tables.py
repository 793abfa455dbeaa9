"""Text tables as people, spreadsheets and solvers save them."""

import numpy as np
import pandas as pd
import pytest

from quadlift.errors import DataError, FileError, OptionError
from quadlift.readers import read

TIMES = np.arange(6) / 4
STATES = np.array(
    [[0.5, 1500.25], [-1.25, 1400.5], [2.5, 1300.75], [-0.75, 1.5e-7], [1.5, 12.5], [3.25, 9.5]]
)


def rows(separator=",", decimal=".", times=TIMES, end=""):
    cells = ([str(time), *map(str, row)] for time, row in zip(times, STATES, strict=True))
    return "".join(separator.join(c.replace(".", decimal) for c in row) + end + "\n" for row in cells)


@pytest.fixture
def table(tmp_path):
    def read_text(text, **options):
        (tmp_path / "table.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read(tmp_path / "table.csv", **options)

    return read_text


CLEAN = "time,a,b\n" + rows()
SPELLINGS = {
    "clean": CLEAN,
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons and decimal commas": "time;a;b\n" + rows(";", ","),
    "tabs and decimal commas": "time\ta\tb\n" + rows("\t", ","),
    "spaces and decimal commas": "time a b\n" + rows("   ", ","),
    "titles": "Rig 4,,\nSample rate,4,\n,,\n\n" + CLEAN,
    "a title with as many words": "a short title\ntime a b\n" + rows(" "),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "closing remark": CLEAN + "End of data\n",
    "trailing separators": '"time","a","b",\n' + rows(end=","),
    "padding": "time , a , b\n" + rows(" , "),
    "header in a comment": "# solver 2.1\n# time, a, b\n" + rows("  "),
    "comments between": "% time a b\n" + rows(" ").replace("\n", "\n% restart\n", 1),
    "units in the header": "time (s)  a [m]  b [m]\n" + rows(" "),
    "units in a row": "time;a;b\ns;m;-\n" + rows(";"),
    "Fortran and typeset numbers": CLEAN.replace("e-07", "D-07").replace("-1.25", "−1.25"),
    "pandas index": pd.DataFrame({"time": TIMES, "a": STATES[:, 0], "b": STATES[:, 1]}).to_csv(),
    "labels": "time,a,b,state\n" + rows(end=",ok"),
    "times of day": "clock;a;b\n" + rows(";", times=[f"00:00:0{time}" for time in TIMES]),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_read_alike(table, spelling):
    data = table(SPELLINGS[spelling])
    np.testing.assert_array_equal(data[0].times, TIMES)
    np.testing.assert_allclose(data[0].states, STATES, rtol=1e-15)
    assert data.layout.fields[0].channel_names == ("a", "b")


def test_units_are_kept(table):
    layout = table(SPELLINGS["units in the header"]).layout
    assert (layout.clock.unit, layout.fields[0].unit) == ("s", "m")


def test_a_header_in_another_encoding_leaves_the_numbers(table):
    np.testing.assert_allclose(table(("time,°C,b\n" + rows()).encode("cp1252"))[0].states, STATES)


def test_without_a_header_only_an_even_first_column_is_time(table):
    np.testing.assert_array_equal(table(rows(" "))[0].times, TIMES)
    uneven = rows(" ", times=TIMES**2)
    with pytest.raises(OptionError, match="--times 0"):
        table(uneven)
    np.testing.assert_array_equal(table(uneven, times=0)[0].times, TIMES**2)
    assert table(uneven, dt=1.0)[0].states.shape == (6, 3)


def test_row_and_column_numbers_from_pandas_are_not_data(table):
    with pytest.raises(OptionError, match="--dt"):
        table(pd.DataFrame(STATES).to_csv())
    np.testing.assert_allclose(table(pd.DataFrame(STATES).to_csv(), dt=0.5)[0].states, STATES)
    wide = np.hstack([STATES, STATES])
    np.testing.assert_allclose(table(pd.DataFrame(wide).to_csv(index=False), dt=0.5)[0].states, wide)


def test_columns_take_the_parts_they_are_given(table):
    data = table("time,a,b,Re\n" + rows(end=",80"), states="b", inputs=1, parameters="Re")
    np.testing.assert_allclose(np.hstack([data[0].inputs, data[0].states]), STATES)
    assert (data.layout.input_names, data.layout.parameter_names) == (("a",), ("Re",))
    assert data[0].parameters == [80]
    with pytest.raises(OptionError, match="changes within the run"):
        table(CLEAN, parameters="a")


def test_time_across_the_columns(table):
    text = "\n".join(" ".join(map(str, row)) for row in (TIMES, *STATES.T))
    data = table(text, time_axis=1, times=0)
    np.testing.assert_array_equal(data[0].times, TIMES)
    np.testing.assert_allclose(data[0].states, STATES)


@pytest.mark.parametrize(
    ("form", "separator"),
    [("%Y-%m-%dT%H:%MZ", ","), ("%d/%m/%Y %H:%M", ","), ("%m/%d/%Y %H:%M", ";"), ("%d.%m.%Y %H:%M:%S", " ")],
)
def test_dates(table, form, separator):
    dates = pd.date_range("2024-01-09 06:30", periods=6, freq="D").strftime(form)
    data = table(rows(separator, times=[date.replace(".", "_") for date in dates]).replace("_", "."))
    assert data.layout.clock.label(data[0].times[-1]) == "2024-01-14 06:30:00"
    np.testing.assert_allclose(data[0].states, STATES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("0.0,", "n/a,", 1), "line 2: a value is missing"),
        (CLEAN.replace("0.0,", "#DIV/0!,", 1), "line 2: '#DIV/0!'"),
        (CLEAN.replace("0.0,", "about 0,", 1), "line 2: 'about 0'"),
        (CLEAN.replace("\n1.25,", "\nabout 1.25,"), "line 7: 'about 1.25'"),
        (CLEAN.replace("-1.25", "-1.2S"), "line 3: '-1.2S'"),
        (CLEAN.replace("-1.25", "(1.25)"), r"line 3: '\(1.25\)'"),
        (CLEAN.replace("2.5,", "2.5,7,", 1), "line 4 does not have 3 values"),
        (rows(" ").replace(" 1400.5", ""), "line 2 does not have 3 values"),
        ("time;a;b\n" + rows(";", end=" kg"), "line 2: '1500.25 kg'"),
        ("a,b\n" + rows(), "2 names but the rows have 3"),
        ("x\n1,5\n2,25\n3,75\n", "decimals with a point"),
        ("time\tn\n0\t1,234\n1\t2,345\n", "decimals or thousands"),
        ("date,a,b\n" + rows(times=[f"01/0{m}/2024" for m in range(1, 7)]), "day or the month first"),
        ("time,a,b\n", "no table of numbers"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
)
def test_faults_are_named(table, text, message):
    with pytest.raises(FileError, match=message):
        table(text)


def test_a_fault_in_an_unused_column_does_not_matter(table):
    assert table(CLEAN.replace("-1.25", "oops"), states="b")[0].states.shape == (6, 1)


def test_the_file_is_named_when_time_goes_back(table):
    with pytest.raises(DataError, match=r"table\.csv.*goes back at row 1"):
        table("time,a,b\n" + rows(times=TIMES[::-1]))


def test_tabs_outrank_the_space_in_a_date(table):
    stamps = [f"2024-01-01 0{hour}:00" for hour in range(6)]
    data = table("time\ta\tb\tnote\n" + rows("\t", times=stamps, end="\tok"))
    assert data.layout.fields[0].channel_names == ("a", "b")


def test_temperatures_are_not_times_and_a_second_clock_is_not_a_state(table):
    assert table("T1,T_out,t2\n" + rows(times=TIMES**2), dt=1.0)[0].states.shape == (6, 3)
    dated = rows(times=[f"2024-01-0{day + 1},{day}" for day in range(6)])
    assert table("date,time,a,b\n" + dated).layout.fields[0].channel_names == ("a", "b")


def test_dates_without_dashes_do_not_jump_at_the_end_of_a_month(table):
    days = pd.date_range("2024-01-29", periods=6).strftime("%Y%m%d")
    assert table("date,a,b\n" + rows(times=days))[0].times.tolist() == [0, 1, 2, 3, 4, 5]

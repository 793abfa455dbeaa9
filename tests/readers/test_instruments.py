"""Tables as solvers, loggers and oscilloscopes write them. Each holds TIMES and VALUES."""

import numpy as np
import pandas as pd
import pytest

from quadlift.errors import DataError, FileError, OptionError
from quadlift.readers import read, read_and_tell

TIMES = 0.25 * np.arange(1, 8)
VALUES = np.c_[np.cos(TIMES), 2 + np.sin(TIMES)].round(5)
FRAME = pd.DataFrame({"time": TIMES, "a": VALUES[:, 0], "b": VALUES[:, 1]})


def rows(pattern, which=range(7)):
    cells = ({"i": i, "n": 410 + 5 * i, "t": TIMES[i], "a": VALUES[i, 0], "b": VALUES[i, 1]} for i in which)
    return "".join(pattern.format(**row) + "\n" for row in cells)


def labview(columns, *segments, sep="\t"):
    text = (
        f"LabVIEW Measurement|\nWriter_Version|2\nX_Columns|{columns}\nDate|2021/03/04\nTime|09:10:11.125\n"
    )
    text += "***End_of_Header***|\n|\n"
    for segment in segments:
        text += (
            "Channels|2||\nSamples|7|7|\nDate|2021/03/04|2021/03/04|\nY_Unit_Label|Volts|Volts|\n"
            "X_Dimension|Time|Time|\nX0|2.5E-1|2.5E-1|\nDelta_X|0.250000|0.250000|\n***End_of_Header***|||\n"
            f"X_Value|a|{'X_Value|' * (columns == 'Multi')}b|Comment\n{segment}\n"
        )
    return text.replace("|", sep)


FLUENT = '"drag-rfile"\n"Time Step" "a etc.."\n("Time Step" "a" "b" "flow-time")\n'
NOTES = ["Record Length,7.0e+00,", "Sample Interval,2.5e-01,", "Source,CH1,", *[",,"] * 4]
AB = ("a", "b")
TEXTS = {
    "Fluent": (FLUENT + rows("{n} {a} {b} {t}"), AB),
    "Fluent, restarted": (
        FLUENT
        + rows("{n} {a} 9 {t}", range(5)).replace(" 9 ", " {} ").format(*VALUES[:5, 1] + [0, 0, 0, 1, 1])
        + FLUENT
        + rows("{n} {a} {b} {t}", range(3, 7)),
        AB,
    ),
    "Fluent with its step": (
        '("Time Step" "delta-time" "flow-time" "a" "b")\n' + rows("{n} 0.25 {t} {a} {b}"),
        AB,
    ),
    "a counter of any name": ("time,tick,a,b\n" + rows("{t},70{i},{a},{b}"), AB),
    "iterations and a second clock": ("iter time cpu_time a b\n" + rows("{n} {t} {n}.5 {a} {b}"), AB),
    "time by its unit": ("Nr;a;Zeit [s];b\n" + rows("{n};{a};{t};{b}"), AB),
    "OpenFOAM probes": (
        "# Probe 0 (0.1 0 0)\n# Probe 1 (0.2 0 0)\n#   Probe   0   1\n#   Time\n"
        + rows("   {t}   {a}   {b}"),
        (),
    ),
    "OpenFOAM vector": ("# Probe 0 (0 0 0)\n# Time\n" + rows("{t}\t({a} {b})"), ("0_0", "0_1")),
    "LabVIEW": (labview("One", rows("{t}|{a}|{b}").replace("\n", "|valve 2 open\n", 1)), AB),
    "LabVIEW without times": (labview("No", rows("|{a}|{b}")).replace(".", ","), AB),
    "LabVIEW with two times": (labview("Multi", rows("{t}|{a}|{t}|{b}"), sep=","), AB),
    "LabVIEW in segments": (
        labview("One", rows("{t}|{a}|{b}", range(4)), rows("{t}|{a}|{b}", [4, 5, 6])),
        AB,
    ),
    "Tektronix": (
        "Model,MSO44\nWaveform Type,ANALOG,\nUnits,s,\nSample Interval,0.25,\nLength,7,\n"
        "Attenuation,10,10\nVertical Units,V,V\nVertical Offset,0,0\nVertical Scale,0.5,2\n,,\nLabel,,\n"
        "TIME,a,b\n" + rows("{t},{a},{b}"),
        AB,
    ),
    "settings beside the rows": (
        "".join(
            f"{note},{row}" for note, row in zip(NOTES, rows("{t},{a},{b},").splitlines(True), strict=True)
        ),
        (),
    ),
    "Rigol": ("X,a,b,Start,Increment,\nSequence,Volt,Volt,2.5e-01,2.5e-01\n" + rows("{i},{a},{b},"), AB),
    "Keysight": ("x-axis,1,2\nsecond,Volt,Volt\n" + rows("{t:+E},{a:+E},{b:+E}"), ()),
    "PicoScope": ("Time,a,b\n(s),(V),(V)\n\n" + rows("{t},{a},{b}"), AB),
    "Tecplot": (
        'TITLE = "probe 3"\nVARIABLES = "t", "a", "b"\nZONE T="x", I=7, F=POINT\n' + rows("{t} {a} {b}"),
        AB,
    ),
    "Tecplot, a name a line": (
        'VARIABLES = "Time"\n"a"\n"b"\nZONE T="z"\n STRANDID=0, SOLUTIONTIME=0\n I=7, J=1, ZONETYPE=Ordered\n'
        " DATAPACKING=POINT\n DT=(SINGLE SINGLE SINGLE )\n" + rows(" {t} {a} {b}"),
        AB,
    ),
    "COMSOL table": (
        "% Model:     m.mph\n% Date:      Mar 4 2021, 09:10\n% Table:     Table 1\n"
        "% Time (s)          Temperature at the inlet (K) Temperature at the outlet (K)\n"
        + rows("{t}   {a}   {b}"),
        ("Temperature at the inlet", "Temperature at the outlet"),
    ),
    "captions between blocks": (
        "time,a,b\n" + rows("{t},{a},{b}", range(3)) + "Second stage\n" + rows("{t},{a},{b}", range(3, 7)),
        AB,
    ),
    "a coarse date beside the time": (
        "date,time,a,b\n" + rows("2024-01-0{t:.0f},{t},{a},{b}").replace("-00", "-01"),
        AB,
    ),
    "an event": (
        "time,a,b\n" + rows("{t},{a},{b}", [0, 1, 2]) + "1.0,5,5\n" + rows("{t},{a},{b}", range(3, 7)),
        AB,
    ),
    "a crash before a restart": (
        "time a b\n" + rows("{t} {a} {b}", range(5)) + "1.5 nan nan\n" + rows("{t} {a} {b}", range(3, 7)),
        AB,
    ),
} | {
    f"footer {footer}": (FRAME.to_csv(index=False) + footer, AB)
    for footer in (
        "Exported,2024-01-31 12:00",
        "Saved 2024-01-31,12:00,3",
        "2024-01-31 12:00:00",
        "Saved on 31.01.2024",
        "Mean,0.5,2.7",
    )
}


@pytest.fixture
def table(tmp_path):
    def read_text(text, **options):
        (tmp_path / "table.dat").write_text(text, "utf-8")
        return read(tmp_path / "table.dat", **options)

    return read_text


def assert_is_the_run(data):
    assert len(data) == 1
    np.testing.assert_allclose(data[0].times, TIMES)
    np.testing.assert_allclose(data[0].states, VALUES)


@pytest.mark.parametrize("tool", TEXTS)
def test_tools(table, tool):
    text, names = TEXTS[tool]
    data = table(text)
    assert_is_the_run(data)
    assert data.layout.fields[0].channel_names == names


def test_a_logger_with_four_rows_of_header(table):
    header = '"TOA5","Mast","CR1000","77","Std.32","CPU:m.CR1","9","Fast"\n"TIMESTAMP","RECORD","a","b"\n'
    header += '"TS","RN","m/s","m/s"\n"","","Avg","Smp"\n'
    data = table(header + rows('"2024-05-06 07:0{i}:00",{n},{a},{b}') + "2024-05-07\n")
    np.testing.assert_allclose(data[0].states, VALUES)
    assert (data.layout.fields[0].channel_names, data.layout.fields[0].unit) == (AB, "m/s")
    assert data.layout.clock.label(data[0].times[-1]) == "2024-05-06 07:06:00"


@pytest.mark.parametrize(
    ("header", "row", "name"),
    [
        (
            "# Time\tforces(pressure viscous)\tmoments(pressure viscous)",
            "((0 0 0) (0 {a} 0)) ((0 0 0) (0 0 {b}))",
            "forces_viscous_y,moments_viscous_z",
        ),
        (
            "# Time\tforces(pressure, viscous) moment(pressure, viscous)",
            "(((0 0 0),({a} 0 0)) ((0 {b} 0),(0 0 0)))",
            "forces_viscous_x,moment_pressure_y",
        ),
        (
            "# Time\t(total_x total_y total_z)\t(viscous_x viscous_y viscous_z)",
            "({a} 0 0)\t(0 0 {b})",
            "total_x,viscous_z",
        ),
        ("# Time\tmean(U)\tsum(phi)", "({a} 0 0)\t{b}", "mean(U)_x,sum(phi)"),
        ("# Probe 1 (1 0 0)\n#  Probe  0  1\n#  Time", "(0 {a} 0)  ({b} 0 0)", "0_y,1_x"),
    ],
)
def test_openfoam_vectors_by_name(table, header, row, name):
    assert_is_the_run(table(f"# CofR : (0 0 0)\n{header}\n" + rows("{t}\t" + row), states=name))


@pytest.mark.parametrize("header", ['("Time Step" "a" "b")', "Iteration a b", "RECORD a b"])
def test_a_counter_is_no_time(table, header):
    text = f"{header}\n" + rows("{n} {a} {b}")
    with pytest.raises(OptionError, match="--dt"):
        table(text)
    np.testing.assert_allclose(table(text, dt=0.25)[0].states, VALUES)


def test_without_a_header_a_step_number_is_not_taken_for_the_time(table):
    with pytest.raises(OptionError, match="could be the times"):
        table(rows("{n} {a} {b} {t}"))


def test_probes_named_by_numbers(table):
    for text in ("time,0,1\n" + rows("{t},{a},{b}"), ",0,1\n" + rows("{t},{a},{b}")):
        for options in (
            {},
            {"times": 0},
            {"times": "0"},
            {"states": "0,1"},
            {"states": [1, 2]},
            {"states": "1,2"},
        ):
            assert_is_the_run(table(text, **options))


@pytest.mark.parametrize(
    ("stamps", "last"),
    [
        (["1/15/2024 11:00:00 AM", "1/15/2024 12:00:00 PM", "1/15/2024 1:00:00 PM"], "2024-01-15 13:00:00"),
        (["1/15/24 11:00 pm", "1/16/24 12:00 am", "1/16/24 1:00 am"], "2024-01-16 01:00:00"),
        (["15-Jan-2024 22:00", "15-Jan-2024 23:00", "16-Jan-2024 00:00"], "2024-01-16"),
        (["202401312300", "202402010000", "202402010100"], "2024-02-01 01:00:00"),
        (["0 days 23:00:00", "1 days 00:00:00", "1 days 01:00:00"], "90000 s"),
        (["11:00:00 PM", "12:00:00 AM", "1:00:00 AM"], "90000 s"),
        (["24:00:00", "25:00:00", "26:00:00"], "93600 s"),
    ],
)
@pytest.mark.parametrize("separator", [",", " "])
def test_hourly_clocks(table, stamps, last, separator):
    data = table(
        "".join(f"{stamp}{separator}{a}\n" for stamp, a in zip(stamps, VALUES[:, 0], strict=False)), times=0
    )
    clock = data.layout.clock
    assert clock.label(data[0].times[-1]) == last
    np.testing.assert_allclose(np.diff(data[0].times), 3600 if clock.unit == "s" else 1)
    np.testing.assert_allclose(data[0].states, VALUES[:3, :1])


def test_a_stopwatch_counts_minutes_and_seconds(table):
    assert table("time,a\n00:59.5,1\n01:00.0,3\n01:00.5,2\n")[0].times.tolist() == [59.5, 60, 60.5]


def test_a_log_with_the_newest_first(table):
    np.testing.assert_allclose(
        table("date,a,b\n" + rows("2024-03-1{i},{a},{b}", range(6, -1, -1)))[0].states, VALUES
    )


@pytest.mark.parametrize(
    "times",
    [
        [0, 1, 2, 4, 3, 5, 6],
        [10, 11, 12, 13, 11.1, 15, 16],
        [0, 1, 2, 30, 4, 5, 6],
        [0, 0, 0, 1, 1, 1, 2],
        [f"2024-10-27 0{time}" for time in ("1:00", "1:30", "2:00", "2:30", "2:00", "2:30", "3:00")],
    ],
    ids=["swapped", "too small", "too large", "coarse", "end of summer time"],
)
def test_disorder_that_is_no_restart_is_refused(table, times):
    with pytest.raises(DataError, match="must increase"):
        table(FRAME.assign(time=times).to_csv(index=False))


def test_tecplot_blocks_are_not_read_as_rows(table):
    with pytest.raises(FileError, match="POINT"):
        table("VARIABLES = t a b\nZONE I=7, DATAPACKING=BLOCK\n" + rows("{t} {a} {b}"))


@pytest.mark.parametrize("index", [None, "time", "dates"])
def test_parquet(tmp_path, index):
    pytest.importorskip("pyarrow")
    dates = pd.Timestamp("2024-01-01 01:00", tz="Europe/Paris") + pd.to_timedelta(TIMES, "D")
    frame = FRAME.assign(time=dates) if index == "dates" else FRAME
    (frame.set_index("time") if index else frame).assign(note="ok").to_parquet(tmp_path / "a.parquet")
    data = read(tmp_path / "a.parquet")
    np.testing.assert_array_equal(data[0].states, VALUES)
    assert data.layout.clock.label(data[0].times[0]) == (
        "2024-01-01 06:00:00" if index == "dates" else "0.25"
    )


def test_sheets_of_a_workbook(tmp_path):
    pytest.importorskip("openpyxl")

    def workbook(*names):
        with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
            pd.DataFrame([["Rig", 4], ["Gain", 2.5]]).to_excel(
                book, sheet_name="Notes", header=False, index=False
            )
            for scale, name in enumerate(names, 1):
                FRAME.assign(a=scale * FRAME.a).to_excel(
                    book, sheet_name=name, index=False, startrow=2, startcol=1
                )
                book.sheets[name]["A1"] = "Test of 4 March"
        return tmp_path / "a.xlsx"

    assert_is_the_run(read(workbook("Data")))
    np.testing.assert_allclose(read(workbook("Run 1", "Run 2"))[1].states, VALUES * [2, 1])
    with pytest.raises(OptionError, match=r"hot, cold.*--sheet"):
        read(workbook("hot", "cold"))
    assert_is_the_run(read(tmp_path / "a.xlsx", sheet="hot"))


def test_the_parts_of_the_columns_are_told(tmp_path):
    (tmp_path / "a.out").write_text(FLUENT + rows("{n} {a} {b} {t}"))
    told = read_and_tell(tmp_path / "a.out", inputs="b")[1]
    for line in ("times: flow-time", "states: a;", "inputs: b", "not used: Time Step"):
        assert line in told


@pytest.mark.parametrize("label", ["", "Unnamed: 0"])
@pytest.mark.parametrize("index", [range(0, 35, 5), [0, 1, 4, 5, 6, 9, 11], [3, 0, 6, 2, 1, 5, 4]])
def test_the_index_of_a_thinned_or_sorted_frame_is_no_state(tmp_path, label, index):
    FRAME.set_axis(index).to_csv(tmp_path / "f.csv", index_label=label)
    np.testing.assert_array_equal(read(tmp_path / "f.csv")[0].states, VALUES)


def test_an_even_index_serves_where_nothing_else_has_the_times(tmp_path):
    FRAME[["a", "b"]].set_axis(range(0, 35, 5)).to_csv(tmp_path / "f.csv")
    run = read(tmp_path / "f.csv")[0]
    assert run.times.tolist() == list(range(0, 35, 5)) and run.states.shape == (7, 2)


def test_a_time_of_day_may_come_before_its_date(tmp_path):
    days = [5, 5, 6, 8, 8, 9, 12]
    lines = [f"{8 + i:02}:00,2024-01-{day:02},{VALUES[i, 0]}\n" for i, day in enumerate(days)]
    (tmp_path / "f.csv").write_text("time,date,a\n" + "".join(lines))
    data = read(tmp_path / "f.csv")
    hours = (data.layout.clock.dates(data[0].times) - np.datetime64("2024-01-01")) / np.timedelta64(1, "h")
    assert hours.tolist() == [24 * (day - 1) + 8 + i for i, day in enumerate(days)]


def test_a_channel_that_mostly_failed_is_not_dropped_in_silence(tmp_path):
    FRAME.assign(b=FRAME.b.astype(object).where(FRAME.index % 3 == 0, "ERR")).to_csv(
        tmp_path / "f.csv", index=False
    )
    with pytest.raises(FileError, match=r"line 3: 'ERR' is not a number.*column b"):
        read(tmp_path / "f.csv")


def test_runs_side_by_side_keep_the_columns_that_they_share(tmp_path):
    (tmp_path / "f.csv").write_text("t,exp1,exp2,c\n" + rows("{t},{a},{b},{b}"))
    first, second = read(tmp_path / "f.csv")
    assert {tuple(column) for column in first.states.T} == {tuple(column) for column in VALUES.T}
    assert second.states.shape == (7, 2)


def test_a_column_of_runs_is_refused_where_there_are_no_columns(tmp_path):
    np.savez(tmp_path / "f.npz", t=TIMES, states=VALUES, run=np.arange(7) // 4)
    with pytest.raises(OptionError, match="no table"):
        read(tmp_path / "f.npz", runs="run")

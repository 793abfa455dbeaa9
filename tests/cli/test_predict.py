import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from handmade import layout_of, model_of, oscillator
from scipy.linalg import expm

import quadlift as ql
from quadlift.data import Clock

PREDICT = "predict m.quadlift --start run.npz --out f.npz"
SPIRAL = np.array([[-0.1, -1], [1, -0.1]])


def spiral_path(elapsed, push=0.0):
    """The exact latent path from (0.5, 0) under a constant push."""
    rest = -np.linalg.solve(SPIRAL, [push, 0])
    return np.array([rest + expm(SPIRAL * time) @ ([0.5, 0] - rest) for time in elapsed])


def written(path="f.npz"):
    with np.load(path) as file:
        return file["times"], file["states"]


def test_starts_at_the_first_snapshot_and_time_with_the_training_step(quadlift, save):
    model = model_of(step=0.25)
    run = save(model)
    np.savez("run.npz", states=run.states, times=run.times + 7)
    assert quadlift(f"{PREDICT} --until 47") == (0, "Wrote f.npz: 161 times from 7 to 47\n", "")
    times, states = written()
    np.testing.assert_allclose(times, np.linspace(7, 47, 161))
    np.testing.assert_allclose(states, model.decode(spiral_path(times - 7)), atol=1e-8)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--until 1 --step 0.4", [0, 0.4, 0.8, 1]),
        ("--until 0.3 --step 0.09999999", [0, 0.1, 0.2, 0.3]),
        ("--until 1.5e-3", [0, 1.5e-3]),
        ("--from 2.3 --until 2.5 --step 0.1", [2.3, 2.4, 2.5]),
        ("--from last --until 32 --step 1", [30, 31, 32]),
        ("--history --until 32 --step 1", [30, 31, 32]),
        ("--history --from 10.05 --until 11 --step 1", [10.05, 11]),
    ],
)
def test_the_times_end_at_until(quadlift, save, options, expected):
    model = model_of()
    save(model)
    assert quadlift(f"{PREDICT} {options}").status == 0
    times, states = written()
    np.testing.assert_allclose(times, expected)
    np.testing.assert_allclose(states, model.decode(spiral_path(expected)), atol=1e-6)


def test_a_lone_snapshot_starts_at_zero_or_where_told(quadlift, save):
    np.save("x0.npy", save(model_of()).states[0])
    for option, first in (("", 0), ("--from -5", -5)):
        assert quadlift(f"predict m.quadlift --start x0.npy --until 1 --out f.npz {option}").status == 0
        assert written()[0][[0, -1]].tolist() == [first, 1]


def test_picks_a_run_and_says_so_when_none_is_named(quadlift, save):
    run = save(model_of())
    np.savez("run_b.npz", states=run.states[100:], times=run.times[100:])
    line = "predict m.quadlift --start run*.npz --until 40 --out f.npz"
    assert "run 0 of the 2" in quadlift(line).out
    assert "from 10 to 40" in quadlift(f"{line} --run 1").out


def test_a_history_averages_noise_and_never_looks_ahead(quadlift, save):
    model = model_of()
    run = save(model)
    noisy = run.states + np.random.default_rng(0).normal(0, 0.1, run.states.shape)
    noisy[101:] += 3
    np.savez("run.npz", states=noisy, times=run.times)
    errors = []
    for option in ("", "--history"):
        quadlift(f"{PREDICT} --from 10 --until 20 --step 0.1 {option}")
        errors.append(abs(written()[1] - run.states[100:201]).max())
    assert errors[1] < errors[0] / 2


def test_a_model_with_hidden_state_takes_the_history_unasked(quadlift, save):
    model = model_of()
    save(model)
    encoder = replace(model.encoder, lags=np.array([0.5]), centre=np.zeros(4), mixing=np.eye(4, 2))
    replace(model, encoder=encoder).save("m.quadlift")
    assert "from 30 to 35" in quadlift(f"{PREDICT} --until 35").out
    times, states = written()
    np.testing.assert_allclose(states, model.decode(spiral_path(times)), atol=1e-6)


def test_dates(quadlift, save):
    model = model_of(like=replace(layout_of(), clock=Clock("days", "2020-01-01T00:00:00")), step=1.0)
    run = save(model)
    days = np.arange("2020-02-27", "2020-03-01", dtype="M8[D]").astype("M8[ns]")
    xr.Dataset({"states": (("time", "x"), run.states[:30:10])}, {"time": days}).to_netcdf("run.nc")
    outcome = quadlift("predict m.quadlift --start run.nc --until 2020-03-05 --out f.nc")
    assert "8 times from 2020-02-27 to 2020-03-05" in outcome.out
    with xr.open_dataset("f.nc") as file:
        assert file.time[-1] == np.datetime64("2020-03-05")
        np.testing.assert_allclose(file.states, model.decode(spiral_path(range(8))), atol=1e-8)


def test_inputs_come_from_the_start_file_or_their_own(quadlift, save):
    model = model_of(like=layout_of(inputs=["inputs"]))
    save(model)
    Path("u.csv").write_text("time,inputs\n0,0.3\n25,0.3\n50,0.3\n")
    for options, push in (("--until 30", 0.1), ("--until 50 --inputs u.csv", 0.3)):
        assert quadlift(f"{PREDICT} {options}").status == 0
        times, states = written()
        np.testing.assert_allclose(states, model.decode(spiral_path(times, push), [push]), atol=1e-8)
    assert "inputs until 30" in quadlift(f"{PREDICT} --until 50").err


def test_parameters_replace_the_files_and_warn_outside_their_range(quadlift, save):
    model = model_of(like=layout_of(parameters=["gain"]))
    run = save(model)
    outcome = quadlift(f"{PREDICT} --until 5 --parameters -0.2")
    assert outcome.status == 0
    assert outcome.err.startswith("Warning: ")
    assert "Parameter gain is -0.2, outside the trained range" in outcome.err
    times, states = written()
    np.testing.assert_allclose(states, model.decode(spiral_path(times, -0.2), None, [-0.2]), atol=1e-8)
    np.savez("run.npz", states=run.states, times=run.times)
    assert "--parameters" in quadlift(f"{PREDICT} --until 5").err


def test_probes_reach_the_model(quadlift, save, monkeypatch):
    save(model_of(oscillator, (0.1, 0, 0)))
    assert 'decoder="coordinate"' in quadlift(f"{PREDICT} --until 1 --at 0.5").err
    asked, predict = [], ql.Model.predict
    monkeypatch.setattr(ql.Model, "predict", lambda *given, at, hold: asked.append(at) or predict(*given))
    Path("probes.csv").write_text("-1,2\n3,4\n")
    for at in ("-1,2;3,4", "probes.csv"):
        quadlift(f"{PREDICT} --until 1 --at {at}")
    assert np.array(asked).tolist() == [[[-1, 2], [3, 4]]] * 2


def test_a_blow_up_keeps_its_part_under_another_name(quadlift, save):
    model = model_of(lambda z, _: [z[0] ** 2], start=(0.5,), span=1.0, step=0.15)  # z = 1 / (2 - t)
    save(model)
    Path("f.npz").write_text("earlier")
    outcome = quadlift(f"{PREDICT} --until 5")
    assert outcome.status == 1
    assert float(outcome.err.split("blows up at time ")[1].split(". ")[0]) == pytest.approx(2, abs=0.01)
    assert "f.partial.npz" in outcome.err
    assert Path("f.npz").read_text() == "earlier"
    times, states = written("f.partial.npz")
    assert times[-1] == pytest.approx(1.95)
    np.testing.assert_allclose(states, model.decode(1 / (2 - times[:, None])), atol=1e-6)

    before = Path("f.partial.npz").read_bytes()
    assert (
        "f.partial.partial.npz"
        in quadlift("predict m.quadlift --start f.partial.npz --until 5 --step 1 --out f.npz").err
    )
    assert Path("f.partial.npz").read_bytes() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--until 0", "begins at 0"),
        ("--until nan", "--until must be a number"),
        ("--until 2030-01-01", "--until must be a number"),
        ("--until 1 --step 0", "--step must be a positive"),
        ("--until 1 --step 1e-12", "the limit is"),
        ("--until 9 --from 2.34", "the nearest is 2.3"),
        ("--until 9 --run 1", "--run must be from 0 to 0"),
        ("--until 9 --at here", "--at takes positions"),
    ],
)
def test_refusals(quadlift, save, options, message):
    save(model_of())
    outcome = quadlift(f"{PREDICT} {options}")
    assert (outcome.status, outcome.out) == (1, "")
    assert message in outcome.err
    assert not os.path.exists("f.npz")


@pytest.fixture
def room():
    """Saves a model with named channels and inputs. Returns a run of it as a table, with its states."""
    times = np.linspace(0, 3, 31)
    inputs = pd.DataFrame({"heater": 0.3 + 0 * times, "cooler": 0.1 + 0.1 * times}, times)
    like = ql.Dataset(pd.DataFrame({"air": times, "wall": times}, times), inputs=inputs)
    model = model_of(lambda z, u: [u[0] - z[0], -2 * u[1] - z[1]], like=like, drives=[[-1, 1], [1, -1]])
    model.save("m.quadlift")
    states = model.integrate([0.1, 0.1], times, inputs).states
    return inputs.assign(air=states[:, 0], wall=states[:, 1]).rename_axis("time"), states


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (str.upper, ""),
        (str.upper, "--inputs run.csv"),
        (str, "--states wall,air --inputs cooler,heater"),
        ("{}_1".format, "--states air_1,wall_1 --inputs heater_1,cooler_1"),
    ],
)
def test_columns_are_matched_by_name_or_as_the_options_pick_them(quadlift, room, change, options):
    table, states = room
    table[["wall", "cooler", "air", "heater"]].rename(columns=change).to_csv("run.csv")
    assert quadlift(f"predict m.quadlift --start run.csv --out f.npz --until 3 {options}").status == 0
    np.testing.assert_allclose(written()[1], states, atol=1e-8)


def test_columns_of_other_names_are_refused(quadlift, room):
    table, _ = room
    table.to_csv("run.csv")
    table[["air", "wall"]].add_suffix("_1").to_csv("other.csv")
    for files in ("--start other.csv --inputs run.csv", "--start run.csv --inputs other.csv"):
        outcome = quadlift(f"predict m.quadlift --out f.npz --until 3 {files}")
        assert outcome.status == 1 and "air_1" in outcome.err


def test_the_inputs_of_a_start_file_end_at_a_gap(quadlift, room):
    table, _ = room
    pd.concat([table, table.set_axis(table.index + 500)]).to_csv("run.csv")
    assert "inputs until 3," in quadlift("predict m.quadlift --start run.csv --out f.npz --until 502").err


@pytest.mark.parametrize("extra", [{}, {"depth": [5.0]}])
def test_a_start_on_a_reversed_grid_is_matched_by_coordinate(quadlift, extra):
    labels = {"time": np.arange(3.0), "lat": np.linspace(-60, 60, 12)}
    model = model_of(like=ql.Dataset(xr.DataArray(np.ones((3, 12)), labels)), step=1.0)
    model.save("m.quadlift")
    field = xr.DataArray(model.integrate([0.3, 0.1], labels["time"]).states, labels, name="u")
    field[:, ::-1].expand_dims(extra, axis=[1] * len(extra)).to_netcdf("run.nc")
    assert quadlift("predict m.quadlift --start run.nc --out f.npz --until 2").status == 0
    np.testing.assert_allclose(written()[1], field, atol=1e-8)


def test_an_empty_list_of_positions_is_refused(quadlift, save):
    save(model_of())
    outcome = quadlift("predict m.quadlift --start run.npz --until 1 --out f.npz --at ''")
    assert outcome.status == 1 and "--at takes positions" in outcome.err


@pytest.mark.parametrize("value", ["1", "0.25", "-0.5"])
def test_a_number_is_a_constant_input(quadlift, save, value):
    model = model_of(like=layout_of(inputs=["heat"]))
    save(model)
    assert quadlift(f"{PREDICT} --until 40 --step 1 --inputs {value}").status == 0
    times, states = written()
    push = float(value)
    np.testing.assert_allclose(states, model.decode(spiral_path(times, push), push), atol=1e-6)


def test_a_number_that_is_a_column_picks_it_and_says_so(quadlift, save):
    run = save(model_of(like=layout_of((2,), inputs=["heat"])))
    columns = {"time": run.times, "push": 0.25, "a": run.states[:, 0], "b": run.states[:, 1]}
    pd.DataFrame(columns).to_csv("run.csv", index=False)
    outcome = quadlift("predict m.quadlift --start run.csv --out f.npz --until 5 --inputs 1")
    assert "write --inputs 1.0" in outcome.err
    with np.load("f.npz") as file:
        np.testing.assert_allclose(file["inputs"], 0.25)


def test_an_early_number_on_a_dated_model_is_explained(quadlift, save):
    save(model_of(like=replace(layout_of(), clock=Clock("seconds", "2026-03-02T09:00:00"))))
    outcome = quadlift(f"{PREDICT} --from 10 --until 5")
    assert "counts seconds from 2026-03-02" in outcome.err
    assert "history" not in outcome.err

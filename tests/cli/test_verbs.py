import json
from dataclasses import fields
from inspect import signature
from pathlib import Path

import numpy as np
import pytest
from handmade import layout_of, model_of, oscillator
from scipy.io import loadmat

import quadlift as ql
from quadlift.cli.fit import Fitting
from quadlift.cli.options import Reading


@pytest.mark.parametrize(
    ("options", "verb", "others"), [(Fitting, "fit", {"data"}), (Reading, "read", {"paths", "like"})]
)
def test_every_keyword_is_an_option_with_no_default_of_its_own(options, verb, others):
    keywords = set(signature(getattr(ql, verb)).parameters) - others
    assert {field.name: field.default for field in fields(options)} == dict.fromkeys(keywords)


def test_fit_passes_on_only_what_was_given(quadlift, save, monkeypatch):
    model, calls = model_of(), []
    np.save("x.npy", save(model).states.T)
    monkeypatch.setitem(vars(ql), "fit", lambda data, **options: calls.append((data, options)) or model)
    quadlift("fit run.npz --out a.quadlift")
    quadlift("fit x.npy x.npy --dt 2 --time-axis 1 --seed 0 --no-hidden-state --no-checkpoint --hold --out b")
    (_, plain), (data, options) = calls
    assert plain == {}
    assert options == {"seed": 0, "hidden_state": False, "checkpoint": False, "hold": True}
    assert [run.times[-1] for run in data] == [600, 600]
    assert str(ql.load("b")) == str(model)


def test_from_a_file_to_a_forecast(quadlift, save):
    run = save(model_of())
    np.savez("early.npz", states=run.states[:200], times=run.times[:200])
    fitted = quadlift("fit early.npz --latent-dim 2 --training opinf --out new.quadlift")
    assert fitted.status == 0
    assert fitted.out.startswith("Read as")
    assert quadlift("show new.quadlift").out in fitted.out
    assert "times: times" in fitted.out
    quadlift("predict new.quadlift --start early.npz --until 30 --out f.npz")
    np.testing.assert_allclose(np.load("f.npz")["states"], run.states, atol=0.01)


def test_info_keeps_brackets_as_text(quadlift):
    Path("run.csv").write_text("time,[bold]a,b\n" + "".join(f"{t},{t * t},{-t}\n" for t in range(9)))
    outcome = quadlift("info run.csv")
    assert "[bold]a" in outcome.out
    assert "1 run of 9 snapshots" in outcome.out


def test_evaluate_prints_only_json_with_the_fluctuation_error(quadlift, save):
    run = save(model_of())
    shifted = run.states + 0.05 * np.sin(run.times)[:, None]
    np.savez("other.npz", states=shifted, times=run.times)
    outcome = quadlift("evaluate m.quadlift other.npz --json --progress")
    expected = np.linalg.norm(shifted - run.states) / np.linalg.norm(shifted - shifted.mean(axis=0))
    assert json.loads(outcome.out)["error"] == pytest.approx(expected, rel=0.01)
    assert f"{100 * expected:.2g}" in quadlift("evaluate m.quadlift other.npz").out


@pytest.mark.parametrize("files", ["", "run.npz"])
def test_report(quadlift, save, files):
    model = model_of()
    save(model)
    assert quadlift(f"report m.quadlift {files} --out report.html").status == 0
    assert "forecasts held-out data well" in Path("report.html").read_text("utf-8")


def test_analyse_finds_the_cycle_the_bifurcation_and_the_linearisation(quadlift, save):
    save(model_of(oscillator, (0.3, 0, 0), layout_of(parameters=["growth"]), drives=[[-0.2], [0.3]]))
    line = (
        "analyse m.quadlift --parameters 0.16 --values -0.1,0.15,3 --diagram d.png --linearise l.mat --json"
    )
    results = json.loads(quadlift(line).out)
    assert results["limit_cycles"][0]["period"] == pytest.approx(2 * np.pi)
    assert results["sweep"]["bifurcations"][0]["value"] == pytest.approx(0, abs=1e-6)
    assert np.linalg.eigvals(loadmat("l.mat")["A"]).real.max() == pytest.approx(0.16)
    assert Path("d.png").read_bytes().startswith(b"\x89PNG")
    assert "unstable" in quadlift("analyse m.quadlift --parameters 0.16").out
    assert "FIRST,LAST,COUNT" in quadlift("analyse m.quadlift --values 0,1").err


def test_export(quadlift, save):
    save(model_of())
    assert "operators.npz" in quadlift("export m.quadlift --out operators.npz").out
    np.testing.assert_allclose(np.load("operators.npz")["A"], [[-0.1, -1], [1, -0.1]], atol=1e-12)


def test_export_takes_probes_and_replaces_only_its_own_code(quadlift, save):
    save(model_of(like=layout_of((3, 4))))
    for _ in range(2):
        assert "plant.h" in quadlift("export m.quadlift --out plant.c --probes 'states[1,2], 0'").out
    assert '"states[1,2]",\n    "states[0,0]",' in Path("plant.c").read_text()
    Path("plant.c").write_text("int main(void) { return 0; }")
    assert "no earlier result" in quadlift("export m.quadlift --out plant.c").err


def test_a_fit_without_its_input_says_how_to_name_it(quadlift):
    random = np.random.default_rng(0)
    times = np.arange(300) * 0.1
    columns = np.c_[times, np.sin(times), random.normal(size=300), np.cos(times)]
    np.savetxt("rig.csv", columns, delimiter=",", header="time,a,heater,b", comments="")
    outcome = quadlift("fit rig.csv --training opinf --latent-dim 2 --out m.quadlift")
    assert outcome.out.startswith("Read as")
    words = " ".join((outcome.out + outcome.err).split())
    assert "must be named as an input" in words
    assert "taken as states: a, heater, b" in words

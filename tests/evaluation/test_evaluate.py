import json
from dataclasses import replace

import h5py
import numpy as np
import pytest
from handmade import data_of, layout_of, model_of, oscillator, with_bands

import quadlift as ql
from quadlift.compression import Scaling
from quadlift.errors import DataError

pytestmark = pytest.mark.filterwarnings("ignore::quadlift.ExtrapolationWarning")

TIMES = np.linspace(0, 30, 301)


def fluctuation_error(predicted, true):
    predicted, true = (np.nan_to_num(np.concatenate(runs)) for runs in (predicted, true))
    return np.linalg.norm(predicted - true) / np.linalg.norm(true - true.mean(axis=0))


def disturbed(model, start, times, seed=0):
    states = model.integrate(start, times).states
    return states + 0.01 * np.random.default_rng(seed).normal(size=states.shape)


@pytest.mark.parametrize("offset", [0, 1e7])
@pytest.mark.parametrize("kind", [float, complex])
def test_error_is_the_fluctuation_error_of_all_runs(monkeypatch, offset, kind):
    monkeypatch.setattr("quadlift.model.space._BLOCK_VALUES", 500)
    example = np.ones((3, 4, 5), kind)
    example[:, 1, 2] = np.nan
    model = model_of(like=ql.Dataset(example, [0, 1, 2]))
    model = replace(model, scaling=Scaling(model.scaling.mean + offset, model.scaling.scale))
    times = [TIMES, TIMES[:77] ** 1.3]
    true = [disturbed(model, start, t) for start, t in zip([(0.3, 0.1), (-0.2, 0)], times, strict=True)]
    predicted = [model.predict(x[0], t).states for x, t in zip(true, times, strict=True)]

    result = ql.evaluate(model, ql.Dataset(true, times))

    assert result.error == pytest.approx(fluctuation_error(predicted, true), rel=1e-7)
    mean = model.layout.unflatten(model.scaling.mean)
    assert result.mean_error == pytest.approx(fluctuation_error([0 * x + mean for x in true], true), rel=1e-7)
    by_row = np.linalg.norm(np.nan_to_num(predicted[1] - true[1]), axis=(1, 2))
    np.testing.assert_allclose(result.runs[1].errors / result.runs[1].errors[0], by_row / by_row[0], 1e-5)


def test_a_small_field_gets_its_own_figure_and_a_constant_one_none():
    shapes = {"large": np.ones((2, 20)), "small": np.ones((2, 15)), "wall": np.ones(2)}
    model = model_of(like=ql.Dataset(shapes, [0, 1]))
    scale = np.r_[np.full(20, 1e3), np.full(15, 1e-3), 1e-30]
    model = replace(model, scaling=Scaling(model.scaling.mean, scale))
    exact = model.integrate((0.4, 0), TIMES).states
    true = exact | {"small": np.concatenate([exact["small"][:1], exact["small"][:0:-1]])}

    result = ql.evaluate(model, ql.Dataset(true, TIMES))

    predicted = model.predict({name: values[0] for name, values in true.items()}, TIMES).states
    assert set(result.fields) == {"large", "small"}
    assert result.fields["small"] == pytest.approx(fluctuation_error([predicted["small"]], [true["small"]]))
    assert result.fields["small"] > 1 > result.scaled_error > 0.3 > result.error


def test_a_few_channels_are_listed_one_by_one():
    model = model_of(like=layout_of((2,)))
    assert list(ql.evaluate(model, data_of(model)).fields) == ["states[0]", "states[1]"]


def test_inputs_and_parameters_drive_the_run():
    model = model_of(like=layout_of(inputs=["valve"], parameters=["load"]))
    inputs = 0.25 + 0.1 * np.sin(TIMES)[:, None]
    states = model.integrate((0.5, 0), TIMES, inputs, [0.2]).states
    assert ql.evaluate(model, ql.Dataset(states, TIMES, inputs, [0.2])).error < 1e-8
    strayed = ql.evaluate(model, ql.Dataset(states, TIMES, inputs, [0.9]))
    assert strayed.error > 0.5
    assert "Parameter load is 0.9" in " ".join(str(strayed).split())


def test_data_on_disk_scores_like_data_in_memory(tmp_path):
    model = model_of()
    states = disturbed(model, (0.3, 0), TIMES)
    with h5py.File(tmp_path / "run.h5", "w") as file:
        lazy = ql.evaluate(model, ql.Dataset(file.create_dataset("states", data=states), TIMES))
    assert lazy.error == ql.evaluate(model, ql.Dataset(states, TIMES)).error


def test_training_data_is_recognised_whole_extended_and_in_part():
    draft = model_of(oscillator, (0.1, 0, 0))
    training = data_of(draft)
    model = replace(draft, summary=replace(draft.summary, fingerprints=(training[0].fingerprint,)))

    def evaluated(times, start=(0.1, 0, 0), rows=slice(None)):
        return ql.evaluate(model, ql.Dataset(model.integrate(start, times).states[rows], times[rows]))

    replay = ql.evaluate(model, training)
    assert (replay.trained_on, replay.held_out_error) == ("yes", None)
    assert "replay and not a test" in replay.provenance
    longer = evaluated(np.linspace(0, 60, 601))
    assert longer.trained_on == "partly"
    assert longer.runs[0].trained.tolist() == [True] * 301 + [False] * 300
    assert evaluated(TIMES, rows=slice(50, 120)).trained_on == "yes"
    assert evaluated(np.linspace(0, 60, 601), rows=slice(301, None)).trained_on == "no"
    assert evaluated(TIMES, start=(0.11, 0, 0)).trained_on == "no"


def test_a_noisy_run_starts_from_a_history_that_is_not_scored():
    clean, noisy = model_of(oscillator, (0.5, 0, 0.25)), model_of(oscillator, (0.5, 0, 0.25), noise=0.05)
    states = disturbed(clean, (0.5, 0, 0.25), TIMES)
    states[0] = clean.decode([0.49, 0.1, 0.25])
    data = ql.Dataset(states, TIMES)

    result = ql.evaluate(noisy, data)

    history = result.runs[0].history
    forecast = noisy.forecast(ql.Dataset(states[:history], TIMES[:history]), TIMES[history - 1 :])
    assert result.error == pytest.approx(fluctuation_error([forecast.states[1:]], [states[history:]]))
    assert result.error < ql.evaluate(clean, data).error / 3


def test_a_blow_up_is_reported_in_strict_json():
    model = model_of(lambda z, _: [z[0] ** 2], (-1.0,))
    times = np.linspace(0, 3, 32)
    states = [model.decode(start + 0.1 * times[:, None]) for start in (0.5, -1.0)]

    result = ql.evaluate(model, ql.Dataset(states, times))

    assert result.runs[0].blow_up == pytest.approx(2, abs=0.01)
    assert np.isinf(result.runs[0].errors).tolist() == (times > 2).tolist()
    assert "blows up on this data in 1 of 2 runs" in str(result)
    parsed = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert (parsed["error"], parsed["blew_up"]) == (None, True)
    assert parsed["runs"][1]["error"] > 0


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (lambda: np.ones((5, 12)), "Expected a Model and a Dataset"),
        (lambda: ql.Dataset(np.eye(5, 11), range(5)), r"shape \(12,\)"),
        (lambda: ql.Dataset(np.full((5, 12), 0.1), range(5)), "Every snapshot of the data is the same"),
        (lambda: ql.Dataset(np.ones((1, 12)), [0]), "none is left to score"),
    ],
)
def test_data_that_cannot_be_scored_is_refused(data, message):
    with pytest.raises(DataError, match=message):
        ql.evaluate(model_of(), data())


def test_a_record_with_a_gap_is_scored_as_two_runs():
    model = model_of()
    states = [model.integrate(start, TIMES).states for start in [(0.4, 0), (0, 0.3)]]
    data = ql.Dataset(np.concatenate(states), np.r_[TIMES, TIMES + 86_400])
    for evaluation in (ql.evaluate(model, data), ql.plots.compare(model, data).evaluation):
        assert len(evaluation.runs) == 2 and evaluation.error < 1e-6
        assert "gap" in str(evaluation) and "gap" in evaluation.to_dict()["notes"][0]


def test_the_floor_is_what_the_true_model_scores_under_the_training_noise():
    model = model_of()
    assert "Noise" not in str(ql.evaluate(model, data_of(model)))
    noisy = with_bands(model_of(noise=0.01), noise=0.01 / model.scaling.scale.mean())
    result = ql.evaluate(noisy, ql.Dataset(disturbed(model, [0.5, 0], TIMES), TIMES))
    assert result.noise == pytest.approx(result.error, rel=0.05)
    assert "would alone score" in " ".join(str(result).split())

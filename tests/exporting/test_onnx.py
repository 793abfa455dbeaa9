import json
from dataclasses import replace

import lifted
import numpy as np
import onnx
import onnxruntime
import pytest
from handmade import data_of, layout_of, model_of, oscillator
from untrained import with_convolutions, with_coordinate_decoder, with_networks

import quadlift as ql
from quadlift.data import Field, Layout
from quadlift.errors import FileError, OptionError
from quadlift.exporting.graph import stepping, tracing

pytestmark = pytest.mark.filterwarnings("ignore::quadlift.errors.ExtrapolationWarning")
MASK = np.arange(42).reshape(6, 7) % 11 == 3
FIELDS = Layout(
    (Field("wave", (6, 7), True, MASK), Field("heat", (6, 7), unit="K")),
    named=True,
    input_names=("u", "v"),
    parameter_names=("p",),
)


def driven(z, d):
    return [-0.2 * z[0] - z[1] + d[0] * z[1] + d[1] ** 2, z[0] - 0.2 * z[1] + 0.1 * z[0] ** 2 + d[0] * d[2]]


def exported(model, folder):
    """A function that runs the exported model and gives its outputs by name."""
    ql.export(model, folder / "model.onnx")
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    names = [output.name for output in session.get_outputs()]

    def run(**feed):
        return dict(
            zip(names, session.run(None, {k: np.array(v, float) for k, v in feed.items()}), strict=True)
        )

    return run


def in_parts(values):
    return np.stack([values.real, np.where(np.isnan(values), np.nan, values.imag)], axis=-1)


@pytest.mark.parametrize("variant", [with_networks, with_coordinate_decoder, with_convolutions])
def test_every_autoencoder_matches_predict_on_named_masked_and_complex_fields(variant, tmp_path, capfd):
    model, random = variant(model_of(driven, like=FIELDS)), np.random.default_rng(0)
    x0, times = model.decode([0.2, 0.1], [0, 0], [0.2]), np.cumsum(random.uniform(0.1, 1, 30))
    inputs = random.uniform(0, 0.4, (30, 2))
    run = exported(model, tmp_path)
    found = run(
        x0_wave=in_parts(x0["wave"]), x0_heat=x0["heat"], times=times, inputs=inputs, parameters=[0.3]
    )
    expected = model.predict(x0, times, inputs, [0.3])
    np.testing.assert_allclose(found["latent"], expected.latent, atol=1e-8)
    np.testing.assert_allclose(found["states_wave"], in_parts(expected.states["wave"]), atol=1e-5)
    np.testing.assert_allclose(found["states_heat"], expected.states["heat"], atol=1e-5)
    assert found["valid"].all()
    assert "onnxruntime" not in capfd.readouterr().err


@pytest.mark.parametrize("hold", [False, True])
def test_inputs_are_interpolated_as_predict_does_for_any_number_of_times(hold, tmp_path):
    model = model_of(driven, like=layout_of(inputs="uvw"), time_unit=1e-12)
    model = replace(model, dynamics=replace(model.dynamics, hold=hold))
    run, random, x0 = exported(model, tmp_path), np.random.default_rng(0), np.linspace(1, 2.2, 12)
    for count in (1, 2, 3, 4, 5, 60):
        times, inputs = 1e-12 * np.cumsum(random.uniform(0.2, 1, count)), random.uniform(0, 0.4, (count, 3))
        found = run(x0=x0, times=times, inputs=inputs)
        np.testing.assert_allclose(found["states"], model.predict(x0, times, inputs).states, atol=1e-8)
    assert not run(x0=x0, times=times[:-1], inputs=inputs)["valid"].any()


def test_set_points_are_interpolated_as_predict_does(tmp_path):
    model = model_of(driven, like=layout_of(inputs="uvw"))
    run, random, x0 = exported(model, tmp_path), np.random.default_rng(0), np.linspace(1, 2.2, 12)
    for count in random.integers(2, 12, 60):
        times = np.cumsum(random.choice([0.05, 0.21, 1], count))
        inputs = random.uniform(0, 0.4, (count, 3))
        inputs[:, 1], inputs[:, 2] = inputs[:, 1].round(1), np.sort(inputs[:, 2]).round(1)
        found = run(x0=x0, times=times, inputs=inputs)
        np.testing.assert_allclose(found["states"], model.predict(x0, times, inputs).states, atol=1e-8)


def test_one_long_interval_in_epoch_seconds_follows_the_exact_cycle(tmp_path):
    model = model_of(oscillator, (0.3, 0, 0), time_unit=3600.0)
    found = exported(model, tmp_path)(x0=model.decode([0.5, 0, 0.25]), times=[1.7e9, 1.7e9 + 3600 * 150])
    np.testing.assert_allclose(found["latent"][1], [0.5 * np.cos(150), 0.5 * np.sin(150), 0.25], atol=1e-7)


def test_a_history_encoder_takes_its_lagged_snapshots(tmp_path):
    model = with_networks(model_of(driven, like=layout_of((3,), "uv", "p")), (0.2, 0.6))
    random = np.random.default_rng(0)
    states, inputs = random.uniform(1, 2, (4, 3)), random.uniform(0, 0.4, (8, 2))
    latent = model.encode(ql.Dataset(states, [-0.6, -0.4, -0.2, 0], inputs[:4], [0.3]))[-1]
    times, rows = np.arange(5.0), [0, 2, 3]
    found = exported(model, tmp_path)(
        history=states[rows], past_inputs=inputs[rows[:-1]], times=times, inputs=inputs[3:], parameters=[0.3]
    )
    np.testing.assert_allclose(
        found["states"], model.integrate(latent, times, inputs[3:], [0.3]).states, atol=1e-8
    )
    assert description(tmp_path)["history_times"] == [-0.6, -0.2, 0]


@pytest.mark.parametrize(
    ("start", "times", "valid"),
    [
        (1.0, [0, 0.5, 0.99, 1.01, 1e5], 3),
        (-1.0, [0, 1, 1, 2], 2),
        (-1.0, [0, 2, 1], 2),
        (-1.0, [0, 1, np.nan, 3], 2),
        (-1.0, [0, 1, 1e300], 2),
        (np.nan, [0, 1], 0),
    ],
    ids=["blow-up", "repeated time", "time going back", "NaN time", "endless", "NaN start"],
)
def test_a_failure_shows_from_its_row_on(start, times, valid, tmp_path):
    model = model_of(lambda z, _: z**2, (-1.0,), layout_of(()))
    x0 = np.nan if np.isnan(start) else model.decode([start])
    found = exported(model, tmp_path)(x0=x0, times=times)
    np.testing.assert_array_equal(found["valid"], np.arange(len(times)) < valid)
    np.testing.assert_array_equal(np.isnan(found["states"]), ~found["valid"])
    exact = start / (1 - start * np.array(times[:valid]))
    np.testing.assert_allclose(found["latent"][:valid, 0], exact, rtol=1e-6)


@pytest.mark.parametrize("build", [lifted.pendulum, lifted.driven_oscillator])
def test_a_constructed_lift_matches_predict(build, tmp_path):
    model, times = build(), np.linspace(0, 10, 21)
    given = {"inputs": 0.1 * np.sin(times)[:, None]} | (
        {"parameters": [0.3]} if model.layout.parameter_names else {}
    )
    x0 = data_of(model)[0].states[5]
    found = exported(model, tmp_path)(x0=x0, times=times, **given)
    np.testing.assert_allclose(found["latent"], model.predict(x0, times, **given).latent, atol=1e-7)


def test_a_stiff_model_is_given_the_steps_it_needs(tmp_path):
    model = model_of(lambda z, _: [-z[0], 3e4 * (z[0] - z[1])], (0.5, 0.5), span=0.3)
    found = exported(model, tmp_path)(x0=model.decode([0.5, 0.5]), times=[0, 0.3])
    np.testing.assert_allclose(found["latent"][1], 0.5 * np.exp(-0.3), rtol=1e-4)


def description(folder):
    return json.loads(onnx.load(folder / "model.onnx").metadata_props[0].value)


def test_odd_names_stay_in_the_description(tmp_path):
    names = ['a"; drop()', "température\n", "times"]
    model = model_of(like=Layout(tuple(Field(name, (2,)) for name in names), named=True))
    x0 = model.decode([0.2, 0])
    found = exported(model, tmp_path)(times=[0], **{f"x0_{i}": x0[name] for i, name in enumerate(names)})
    for name, field in zip(names, description(tmp_path)["fields"], strict=True):
        assert field["name"] == name
        np.testing.assert_allclose(found[field["output"]][0], x0[name])


def test_a_file_that_fails_its_check_replaces_nothing(tmp_path, monkeypatch):
    path = tmp_path / "model.onnx"
    assert ql.export(model_of(), path).deviation < 1e-8
    before = path.read_bytes()
    monkeypatch.setattr(stepping, "_TOLERANCE", 1.0)
    with pytest.raises(FileError, match="differs from predict"):
        ql.export(model_of(), path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_what_cannot_be_exported_is_refused(tmp_path, monkeypatch):
    with pytest.raises(OptionError, match=r"\.onnx \.mat \.npz"):
        ql.export(model_of(), tmp_path / "model.pt")
    with pytest.raises(OptionError, match="each time it runs"):
        ql.export(model_of(like=layout_of(parameters="p")), tmp_path / "model.onnx", [0.2])
    monkeypatch.setattr(tracing, "_MOST_BYTES", 100)
    with pytest.raises(OptionError, match="2 GiB"):
        ql.export(model_of(), tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_a_model_whose_forecasts_are_corrected_to_keep_a_total_exports_its_own_decoding(tmp_path):
    model = with_convolutions(model_of(like=layout_of((80,))))
    x0, times = model.decode([0.2, 0.1]), np.linspace(0, 3, 7)
    found = exported(replace(model, totals=np.ones((1, 80))), tmp_path)(x0=x0, times=times)
    np.testing.assert_allclose(found["states"], model.predict(x0, times).states, atol=1e-5)

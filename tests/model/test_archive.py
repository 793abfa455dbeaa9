import json
import typing
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from handmade import layout_of, model_of
from untrained import with_coordinate_decoder

import quadlift as ql
from quadlift import parts
from quadlift.compression import Scaling
from quadlift.errors import FileError
from quadlift.model import archive
from quadlift.model.schema import SCHEMA

SAMPLES = Path(__file__).parent / "samples"


@pytest.mark.filterwarnings("ignore::quadlift.ExtrapolationWarning")
@pytest.mark.parametrize("kind", ["compressed", "history", "coordinate", "convolutional"])
@pytest.mark.parametrize("version", [1, 2])
def test_files_of_each_format_open_and_forecast_as_they_did(version, kind):
    model, then = ql.load(SAMPLES / f"format-{version}-{kind}.quadlift"), np.load(SAMPLES / "format-1.npz")
    history = ql.Dataset(then["states"], then["times"], then["inputs"], then["parameters"])
    forecast = model.forecast(history, then["times"][-1] + np.arange(4), np.full(4, 0.2))
    np.testing.assert_allclose(forecast.states, then[kind], rtol=1e-6)
    assert model.summary.ball.radius == 3 and model.summary.sizes[-1].size == 2


def test_a_lifted_model_of_format_2_keeps_its_forecast_and_its_bands():
    model, then = ql.load(SAMPLES / "format-2-lifted.quadlift"), np.load(SAMPLES / "format-2.npz")
    times = 0.1 * np.arange(30)
    forecast = model.predict(then["truth"][0], times, np.sin(times))
    assert model.lift and model.noise_model
    np.testing.assert_allclose(forecast.states, then["truth"], atol=1e-4)
    np.testing.assert_allclose(forecast.interval(0.9), then["interval"], atol=1e-9)


@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: b"", lambda data: data[::-1]]
)
def test_a_damaged_file_is_named(tmp_path, damage):
    path = tmp_path / "broken.quadlift"
    model_of().save(path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(FileError, match=r"broken\.quadlift is damaged"):
        ql.load(path)


def test_a_newer_file_asks_for_an_upgrade(tmp_path):
    parts.write(tmp_path / "new.quadlift", (), {"format": archive.FORMAT, "version": archive.VERSION + 1})
    with pytest.raises(FileError, match="Upgrade quadlift"):
        ql.load(tmp_path / "new.quadlift")


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch, failure):
    path, model = tmp_path / "m.quadlift", model_of()
    model.save(path)
    before = path.read_bytes()

    def fail(*_, **__):
        raise failure

    monkeypatch.setattr(np.lib.format, "write_array", fail)
    with pytest.raises((KeyboardInterrupt, FileError)):
        model.save(path)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*.quadlift")), ids=lambda path: path.stem)
def test_a_sample_is_saved_again_whole_and_without_class_names(path, tmp_path):
    model = ql.load(path)
    model.save(tmp_path / "m.quadlift")
    trees = [parts.pack(each, SCHEMA, merges=True) for each in (model, ql.load(tmp_path / "m.quadlift"))]
    assert parts.digest(trees[0]) == parts.digest(trees[1])
    index = json.loads(zipfile.ZipFile(tmp_path / "m.quadlift").read("index.json"))
    assert not any(f'"part": "{record.kind}"' in json.dumps(index) for record in SCHEMA.values())


def test_the_schema_lists_every_field_that_a_model_can_hold():
    found, waiting = {}, [ql.Model]
    while waiting:
        kind = waiting.pop()
        waiting += typing.get_args(kind)
        if isinstance(kind, type) and kind.__module__.startswith("quadlift"):
            found[kind.__name__] = set(typing.get_type_hints(kind))
            waiting += typing.get_type_hints(kind).values()
    assert found == {record.kind: set(record.attributes.values()) for record in SCHEMA.values()}


def test_repeated_values_take_little_room(tmp_path):
    model, cells = with_coordinate_decoder(model_of(like=layout_of((50_000,)))), 50_000
    mean, modes = np.random.default_rng(0).normal(size=cells), model.encoder.modes * (np.arange(cells) < 999)
    scaling, copy = (Scaling(mean.copy(), np.full(cells, 0.3)) for _ in range(2))
    encoder, decoder = replace(model.encoder, modes=modes), replace(model.decoder, scaling=copy)
    replace(model, scaling=scaling, encoder=encoder, decoder=decoder).save(tmp_path / "m.quadlift")
    assert (tmp_path / "m.quadlift").stat().st_size < 1.2 * mean.nbytes
    np.testing.assert_array_equal(ql.load(tmp_path / "m.quadlift").encoder.modes, modes)

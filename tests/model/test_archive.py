from pathlib import Path

import numpy as np
import pytest
from handmade import model_of

import quadlift as ql
from quadlift import parts
from quadlift.errors import FileError
from quadlift.model import archive

SAMPLES = Path(__file__).parent / "samples"


@pytest.mark.filterwarnings("ignore::quadlift.ExtrapolationWarning")
@pytest.mark.parametrize("kind", ["compressed", "history", "coordinate", "convolutional"])
def test_files_of_format_1_open_and_forecast_as_they_did(kind):
    model, then = ql.load(SAMPLES / f"format-1-{kind}.quadlift"), np.load(SAMPLES / "format-1.npz")
    history = ql.Dataset(then["states"], then["times"], then["inputs"], then["parameters"])
    forecast = model.forecast(history, then["times"][-1] + np.arange(4), np.full(4, 0.2))
    np.testing.assert_allclose(forecast.states, then[kind], rtol=1e-4)
    assert model.summary.ball.radius == 3 and model.summary.sizes[-1].size == 2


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

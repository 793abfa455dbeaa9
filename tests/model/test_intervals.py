from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from handmade import data_of, layout_of, model_of, oscillator, with_bands
from scipy import stats
from untrained import with_coordinate_decoder

import quadlift as ql
from quadlift.cli.app import run
from quadlift.errors import OptionError
from quadlift.model.summary import Horizon

pytestmark = pytest.mark.filterwarnings("ignore::quadlift.ExtrapolationWarning")
TIMES = np.linspace(0, 30, 61)


def widths(forecast, level=0.9):
    """The root mean square half width at each time, in the scaled units of a handmade model."""
    low, high = forecast.interval(level)
    return np.sqrt(((high - low) ** 2).mean(axis=1))


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
def test_a_band_begins_with_the_noise_and_grows_with_the_measured_error(level):
    forecast = with_bands(model_of(), error=0.02, noise=0.001).integrate([0.5, 0], TIMES)
    noise, error = stats.norm.interval(level)[1] * 0.001, stats.t(3).interval(level)[1] * 0.02 * TIMES / 30
    np.testing.assert_allclose(widths(forecast, level), np.hypot(noise, error), rtol=1e-3)
    np.testing.assert_allclose(np.mean(forecast.interval(level), axis=0), forecast.states)


def test_the_lead_time_counts_from_the_last_reading():
    model = with_bands(model_of(), error=0.02)
    history = ql.Dataset(model.integrate([0.5, 0], TIMES - 30).states, TIMES - 30)
    whole, late = (widths(model.forecast(history, times)) for times in (TIMES, TIMES[40:]))
    np.testing.assert_allclose(late, whole[40:], rtol=1e-6)


def test_bands_widen_away_from_the_trained_starts_and_inputs():
    model = with_bands(model_of(like=layout_of(inputs=["u"])))
    known, far, forced = (
        widths(model.integrate([start, 0], TIMES, np.full(61, u)))[-1]
        for start, u in ((0.5, 0.1), (2, 0.1), (0.5, 1.0))
    )
    assert far > 3 * known and forced > 3 * known


def test_chaos_takes_a_band_to_the_size_of_the_attractor_and_a_cycle_does_not():
    def lorenz(z, _):
        return [10 * (z[1] - z[0]), z[0] * (28 - z[2]) - z[1], z[0] * z[1] - 8 / 3 * z[2]]

    for rate, start, is_lost in (lorenz, (-8, 7, 27), True), (oscillator, (0.5, 0, 0.25), False):
        model = with_bands(model_of(rate, start, span=10.0), error=1e-5)
        assert (widths(model.integrate(start, np.linspace(0, 50, 501)))[-1] > 1) == is_lost


def test_chunks_and_probes_have_the_form_of_the_states(monkeypatch):
    model = with_coordinate_decoder(with_bands(model_of()))
    forecast = model.integrate([0.5, 0], TIMES)
    whole = forecast.interval()
    monkeypatch.setattr("quadlift.model.space._BLOCK_VALUES", 100)
    _, *chunks = zip(*forecast.interval_chunks(), strict=True)
    assert len(chunks[0]) > 1
    np.testing.assert_allclose([np.concatenate(side) for side in chunks], whole, atol=1e-4)
    probes = replace(forecast, at=np.array([[1.5], [4.0]]))
    low, high = probes.interval()
    assert low.shape == (61, 2) and (low <= probes.states).all() and (probes.states[1:] < high[1:]).all()


def test_a_band_follows_the_drift_between_refits():
    model = with_bands(model_of(), error=0, doubt=1e-3)
    forecast, faster = (model.integrate([0.5, 0], TIMES * pace) for pace in (1, 1.001))
    apart = np.linalg.norm(faster.latent - forecast.latent, axis=1)
    ratios = widths(forecast)[1:] / (stats.t(3).interval(0.9)[1] * apart[1:])
    assert ratios.min() > 0.999 and np.median(ratios) == pytest.approx(1, rel=1e-3)


@pytest.mark.parametrize("level", [0, 1, 90, "wide", np.nan])
def test_a_bad_level_is_refused(level):
    with pytest.raises(OptionError, match="between 0 and 1"):
        with_bands(model_of()).integrate([0.5, 0], TIMES).interval(level)


def test_a_model_of_format_1_says_that_it_has_no_bands():
    model = ql.load(Path(__file__).parent / "samples" / "format-1-compressed.quadlift")
    with pytest.raises(OptionError, match=r"has no bands.*Fit it again"):
        model.integrate([0, 0], [0, 1], [0, 0], 0.2).interval()


def test_the_command_line_writes_the_bounds_of_a_saved_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = with_bands(model_of())
    model.save("m.quadlift")
    ql.write(forecast := model.integrate([0.5, 0], TIMES), "start.npz")
    command = "predict m.quadlift --start start.npz --until 30 --step 0.5 --out f.npz --interval"
    assert run([*command.split(), "90"]) == 1 and not list(tmp_path.glob("f.*"))
    assert run([*command.split(), "0.8"]) == 0
    written = [ql.read(f"f.{side}.npz")[0].states for side in ("low", "high")]
    np.testing.assert_allclose(written, forecast.interval(0.8), atol=1e-8)


def test_the_plot_draws_the_band():
    model = with_bands(model_of(like=layout_of((3,))))
    figure = ql.plots.states(ql.plots.compare(model, data_of(model)))
    drawn = figure.axes[0].collections[0].get_paths()[0].vertices[:, 1]
    low, high = model.integrate([0.5, 0], model.summary.paths[0].times).interval(0.9)
    np.testing.assert_allclose([drawn.min(), drawn.max()], [low[:, 0].min(), high[:, 0].max()])


def test_a_model_that_fails_late_is_good_until_then_and_warns_past_it():
    rows = Horizon(1, 0.01, 0.6), Horizon(12.2, 0.08, 1.4), Horizon(30, 0.9, 1.4)
    model = model_of(error=0.7, by_horizon=rows)
    model = replace(model, summary=replace(model.summary, time_unit="s"))
    assert model.summary.can_forecast and "good for about 12 s" in model.summary.verdict
    assert not model.integrate([0.5, 0], TIMES[:20]).warnings
    assert "past time 12.2" in model.integrate([0.5, 0], TIMES).warnings[0]
    assert not replace(model.summary, by_horizon=(rows[0], rows[2])).can_forecast

import numpy as np
import pytest
from handmade import data_of, layout_of, model_of, oscillator
from PIL import Image

import quadlift as ql
from quadlift import plots
from quadlift.autoencoders.compressed import CompressedDecoder
from quadlift.errors import FileError, OptionError

TIMES = np.linspace(0, 10, 21)


def curves(axes):
    return {line.get_label(): line.get_xydata() for line in axes.lines}


def frames():
    model = model_of(like=layout_of((8, 6)))
    return model, ql.Dataset(model.integrate((0.4, 0), 1.1 * TIMES).states, TIMES)


def test_lines_show_the_truth_the_forecast_and_a_baseline():
    model, baseline = (model_of(like=layout_of((2,)), time_unit=unit) for unit in (1.0, 2.0))
    states = model.integrate((0.4, 0), 1.1 * TIMES).states
    figure = plots.overview(plots.compare(model, ql.Dataset(states, TIMES)), baseline)
    drawn = curves(figure.axes[1])
    np.testing.assert_array_equal(drawn["truth"], np.column_stack([TIMES, states[:, 1]]))
    for label, source in (("forecast", model), ("baseline", baseline)):
        np.testing.assert_allclose(drawn[label][:, 1], source.predict(states[0], TIMES).states[:, 1])


def test_frames_show_truth_forecast_and_error_and_are_decoded_once(monkeypatch):
    model, data = frames()
    predicted = model.predict(data[0].states[0], TIMES).states
    decoded, decode = [], CompressedDecoder.decode
    monkeypatch.setattr(CompressedDecoder, "decode", lambda *a: decoded.append(len(a[1])) or decode(*a))
    monkeypatch.setattr("quadlift.model.space._BLOCK_VALUES", 200)

    figure = plots.states(plots.compare(model, data))

    assert sum(decoded) <= len(TIMES) + 1  # the start is decoded too, to see whether it is familiar
    shown = [axes.images[0].get_array().T for axes in figure.axes[:15]]
    expected = np.concatenate([data[0].states[::5], predicted[::5], (predicted - data[0].states)[::5]])
    np.testing.assert_allclose(shown, expected, atol=1e-12)


def test_an_animation_has_a_frame_for_each_snapshot(tmp_path):
    model, data = frames()
    plots.animate(plots.compare(model, ql.Dataset.of([data[0][:4]])), tmp_path / "run.gif")
    with Image.open(tmp_path / "run.gif") as animation:
        assert animation.n_frames == 4


def test_of_many_runs_the_best_median_and_worst_are_kept():
    model = model_of(like=layout_of((2,)))
    runs = [model.integrate((0.4, 0), (1 + haste) * TIMES).states for haste in (0.02, 0.05, 0.01, 0.04, 0.03)]
    comparison = plots.compare(model, ql.Dataset(runs, TIMES))
    assert list(comparison.samples) == [1, 2, 4]
    np.testing.assert_array_equal(comparison.pick(None)[1].truth, runs[1])
    np.testing.assert_array_equal(comparison.pick(4)[1].truth, runs[4])
    with pytest.raises(OptionError, match=r"runs=\[3\]"):
        plots.states(comparison, 3)


def test_the_sweep_diagram_shows_the_known_cycle_and_stability():
    model = model_of(oscillator, (0.3, 0, 0), layout_of(parameters=["mu"]), drives=[[-0.2], [0.4]])
    diagram = plots.sweep(ql.sweep(model, values=[-0.2, -0.1, 0.16, 0.36])).axes[0]
    drawn = curves(diagram)
    np.testing.assert_allclose(drawn["limit cycle"], [[0.36, -0.6], [0.36, 0.6]], atol=0.01)
    stable = drawn["stable equilibrium"]
    assert np.isfinite(stable[stable[:, 0] < 0, 1]).all()
    assert np.isnan(stable[-1, 1])


def test_names_are_not_formulas(tmp_path):
    model = model_of(like=ql.Dataset({r"$\nonsense{$": np.ones(2), "_b": np.ones(2)}, [0, 1]))
    plots.save(plots.states(plots.compare(model, data_of(model))), tmp_path / "figure.svg")
    assert r"\nonsense{" in (tmp_path / "figure.svg").read_text()


def test_what_cannot_be_drawn_is_refused(tmp_path):
    model = model_of()
    comparison = plots.compare(model, data_of(model))
    with pytest.raises(OptionError, match="no frames"):
        plots.animate(comparison, tmp_path / "run.gif")
    with pytest.raises(OptionError, match="no view 'pressure'"):
        plots.states(comparison, view="pressure")
    with pytest.raises(FileError, match=r"\.png"):
        plots.save(plots.sizes(model), tmp_path / "figure.docx")


def test_a_view_is_picked_by_its_whole_name_first():
    model = model_of(like=ql.Dataset({name: np.ones((2, 20)) for name in ("phi", "p")}, [0, 1]))
    comparison = plots.compare(model, data_of(model))
    assert [comparison.pick(0, view)[1].view.name for view in ("p", "ph", 1)] == ["p", "phi", "p"]

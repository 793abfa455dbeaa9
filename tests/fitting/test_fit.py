"""Whole fits, judged on forecasts of what they did not see."""

import numpy as np
import pytest
from scipy.signal import lsim
from simulated import error, solved, spiral, van_der_pol

import quadlift as ql
from quadlift.errors import DataError, OptionError

pytestmark = pytest.mark.filterwarnings("ignore::quadlift.ExtrapolationWarning")


def test_the_reactor_is_forecast_at_size_2_where_operator_inference_fails():
    run = ql.problems.reactor(np.linspace(0, 90, 451))[0]
    train = ql.Dataset.of([run[:301]])
    model, baseline = ql.fit(train, 2), ql.fit(train, 2, training="opinf")
    assert error(model.predict(run.states[0], run.times).states[301:], run.states[301:]) < 0.003
    assert model.summary.error < 0.01 and model.summary.can_forecast
    assert 5 < model.decoder.network.output.any(axis=0).sum() < len(model.decoder.modes)
    assert model.summary.baseline_error == baseline.summary.baseline_error > 0.2
    assert baseline.summary.error > 0.999 * model.summary.baseline_error
    assert "cannot forecast" in str(baseline) and "dz2/dt = " in str(model)


def test_a_pendulum_is_lifted_from_runs_of_unequal_length_and_mixed_units():
    random, units = np.random.default_rng(0), np.array([1000, 1])
    starts = [(2, 0), (-1.6, 0.2), (0, 1.5), (1, 0), (0.3, -0.4), (-1.2, 0.6)]
    times = [np.sort(random.uniform(0, 15 + n, 70 + 5 * n)) for n in range(len(starts))]
    runs = [units * ql.problems.pendulum(t, start)[0].states for t, start in zip(times, starts, strict=True)]
    model, unseen = ql.fit(ql.Dataset(runs, times), 3), ql.problems.pendulum(starts=(1.4, 0.5))[0]
    assert error(model.predict(units * unseen.states[0], unseen.times).states / units, unseen.states) < 0.005


def test_awkward_units_forms_and_masks_simply_work_and_the_seed_fixes_the_model(tmp_path):
    times = np.arange(80) * 0.25
    wave = spiral(times) @ [[1, 1j, 0.5, 0], [1j, -1, 0.5, 0]]
    level = 1e7 + np.c_[spiral(times), np.full(80, np.nan), np.ones(80)]
    states = {"wave": 1e-12 * wave.reshape(-1, 2, 2), "level": level}
    data = ql.Dataset({name: values[:60] for name, values in states.items()}, 1.7e9 + 3600 * times[:60])
    for name in "ab":
        ql.fit(data, 2, seed=3).save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    model = ql.load(tmp_path / "a")
    forecast = model.predict({name: values[0] for name, values in states.items()}, 1.7e9 + 3600 * times)
    np.testing.assert_allclose(forecast.states["wave"], states["wave"], atol=1e-16)
    np.testing.assert_allclose(forecast.states["level"] - 1e7, level - 1e7, atol=1e-4)
    eigenvalues = np.linalg.eigvals(model.operators().jacobian(forecast.latent[-1]))
    np.testing.assert_allclose(np.sort_complex(3600 * eigenvalues), [-0.1 - 1j, -0.1 + 1j], atol=1e-3)


def test_the_size_grows_to_what_five_independent_oscillators_need():
    times = np.arange(500) * 0.1
    phases = np.outer(times, [1, 1.41, 2.2, 2.9, 3.7])
    states = np.hstack([np.cos(phases), np.sin(phases)]) @ np.random.default_rng(0).normal(size=(10, 14))
    model = ql.fit(ql.Dataset(states[:400], times[:400]))
    assert model.latent_dim == 10 and model.summary.error <= model.summary.baseline_error + 1e-5
    assert error(model.predict(states[0], times).states[400:], states[400:]) < 1e-3
    errors = {trial.size: trial.error for trial in model.summary.sizes}
    assert min(errors[size] for size in errors if size < 10) > 0.3 and errors[10] < 1e-3


def test_a_target_error_picks_the_smallest_size_that_meets_it():
    times = np.arange(120) * 0.2
    states = np.hstack([spiral(times), 0.01 * spiral(1.7 * times)]) @ np.random.default_rng(0).normal(
        size=(4, 9)
    )
    model = ql.fit(ql.Dataset(states, times), target_error=0.05)
    assert model.latent_dim == 2 and 1e-4 < model.summary.error < 0.05


def test_a_loose_target_leaves_no_room_for_a_lift():
    times = np.arange(150) * 0.15
    model = ql.fit(ql.Dataset(van_der_pol(times), times), target_error=0.9)
    assert model.latent_dim <= 2 and model.summary.sizes[-1].error < 0.9


def test_one_noisy_sensor_with_a_held_input_feedthrough_and_a_bound():
    random, times = np.random.default_rng(0), np.arange(700) * 0.1
    inputs = random.normal(size=70).repeat(10)
    clean = lsim(([[0, 1], [-2, -0.4]], [[0], [1]], [[1, 0]], [[0.5]]), inputs, times, interp=False)[1]
    run = ql.Dataset(clean + 0.02 * clean.std() * random.normal(size=700), times, inputs)[0]
    model = ql.fit(ql.Dataset.of([run[:500]]), 2, hold=True, dynamics="bounded")
    assert model.needs_history and model.summary.noise == pytest.approx(0.02, rel=0.3)
    forecast = model.forecast(ql.Dataset.of([run[450:500]]), times[500:], inputs[500:])
    assert error(forecast.states, clean[500:]) < 0.015


def test_parameters_carry_across_a_hopf_bifurcation():
    times = np.linspace(0, 25, 126)

    def run(growth):
        return solved(
            lambda _, z: [
                (growth - z[2]) * z[0] - z[1],
                z[0] + (growth - z[2]) * z[1],
                z[0] ** 2 + z[1] ** 2 - z[2],
            ],
            [0.3, 0, 0],
            times,
        )

    values = [-0.1, -0.03, 0.04, 0.1, 0.1, 0.17, 0.25]
    model = ql.fit(ql.Dataset([run(value) for value in values], times, parameters=values), 3)
    for unseen in (-0.06, 0.2):
        assert error(model.predict([0.3, 0, 0], times, parameters=unseen).states, run(unseen)) < 0.01


def test_bounded_dynamics_hold_far_from_the_data():
    times = np.linspace(0, 45, 301)
    states = solved(lambda _, x: [x[1], 0.5 * (1 - x[0] ** 2) * x[1] - x[0]], [0.4, 0], times)
    model = ql.fit(ql.Dataset(states[:200], times[:200]), 3, dynamics="bounded")
    assert error(model.predict(states[0], times).states[200:], states[200:]) < 0.02
    centre, radius = model.summary.ball
    for start in 30 * np.random.default_rng(0).normal(size=(5, 3)):
        distances = np.linalg.norm(model.integrate(start, 3 * times).latent - centre, axis=1)
        assert distances.max() <= max(distances[0], radius) * (1 + 1e-6)


def test_a_bound_holds_for_the_spare_states_of_a_size_that_is_too_large():
    times = np.arange(60) * 0.3
    model = ql.fit(ql.Dataset(spiral(times), times), 3, dynamics="bounded")
    assert model.latent_dim == 3 and error(model.predict([1, 0], times).states, spiral(times)) < 1e-5
    centre, radius = model.summary.ball
    assert np.linalg.norm(model.integrate([30, -20, 40], 20 * times).latent[-1] - centre) <= radius + 1e-6


def test_a_moving_front_gets_the_coordinate_decoder_and_leaves_the_span_of_its_snapshots():
    def front(times, x):
        return np.tanh((x - 0.1 - times[:, None]) / 0.02)

    times, x = np.linspace(0, 0.8, 45), np.linspace(0, 1, 150)
    states = front(times, x)
    model = ql.fit(ql.Dataset(states[:40], times[:40], coordinates=x), 1)
    assert model.summary.choices["decoder"].startswith("coordinate")
    centred = states - states[:40].mean(axis=0)
    modes = np.linalg.svd(centred[:40], full_matrices=False)[2][:39]
    floor = np.linalg.norm(centred[40:] - centred[40:] @ modes.T @ modes)
    assert np.linalg.norm(model.predict(states[0], times).states[40:] - states[40:]) < floor / 4
    probes = np.array([0.333, 0.5])
    np.testing.assert_allclose(
        model.predict(states[0], times, at=probes).states, front(times, probes), atol=0.05
    )


def test_a_run_that_changes_its_law_is_declared_unforecastable():
    times = np.arange(150) * 0.2
    phase = np.where(times < 23, times, 23 - 2.5 * (times - 23))
    summary = ql.fit(ql.Dataset(np.c_[np.cos(phase), np.sin(phase)], times), 2, hidden_state=False).summary
    assert not summary.can_forecast and summary.error > 0.5 and "cannot forecast" in summary.verdict


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"latent_dim": 0}, "at least 1"),
        ({"latent_dim": 2.5}, "whole number"),
        ({"latent_dim": 500}, "limit for free dynamics is 64"),
        ({"dynamics": "stable"}, "one of"),
        ({"target_error": 5}, "between 0 and 1"),
        ({"target_error": 0.1, "latent_dim": 2}, "Give one of them"),
        ({"training": "paper"}, "Give latent_dim"),
        ({"training": "opinf", "dynamics": "bounded"}, "reference method"),
        ({"steps": 10}, "leave it out"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(OptionError, match=words):
        ql.fit(ql.Dataset(spiral(np.arange(20)), np.arange(20)), **options)


def test_too_few_snapshots_are_refused():
    with pytest.raises(DataError, match="has 4 snapshots"):
        ql.fit(ql.Dataset(spiral(np.arange(4)), np.arange(4)))
    with pytest.raises(DataError, match="Run 1 has 1 snapshot"):
        ql.fit(ql.Dataset([spiral(np.arange(9)), spiral(np.arange(1))], [np.arange(9), np.arange(1)]))


@pytest.mark.parametrize("odd_one", [np.sin(0.3 * np.arange(8)), np.zeros(120)], ids=["stub", "at rest"])
def test_a_run_that_would_test_nothing_is_not_the_one_held_out(odd_one):
    times = 0.3 * np.arange(120)
    runs = [np.sin(times + phase) for phase in range(4)]
    runs.insert(2, odd_one)
    model = ql.fit(ql.Dataset(runs, [times[: len(run)] for run in runs]), 2)
    assert model.needs_history and "(number 3)" in model.summary.measured and model.summary.error < 1e-3


def test_an_interrupted_fit_resumes_to_the_same_model_without_training_again(tmp_path, monkeypatch):
    front = ql.problems.front(points=60, times=np.linspace(0, 1, 15), width=0.2)
    options = {"latent_dim": 1, "decoder": "coordinate", "checkpoint": tmp_path}
    finished = []

    def interrupt(study, outcome, *_):
        finished.append(outcome.model)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("quadlift.fitting.procedure.summarised", interrupt)
        ql.fit(front, **options)
    monkeypatch.setattr("quadlift.selection.jobs.refine", None)
    monkeypatch.setattr("quadlift.networks.coordinate.training.Descent", None)
    model = ql.fit(front, **options)
    np.testing.assert_array_equal(model.decode([[0.3]]), finished[0].decode([[0.3]]))
    del model
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_the_coordinate_decoder_follows_an_exact_model_with_spare_states():
    times, x = np.arange(40) * 0.3, np.linspace(0, 6, 40)
    states = np.exp(-0.05 * times[:, None]) * np.cos(times[:, None] - x)
    model = ql.fit(ql.Dataset(states, times, coordinates=x), 3, decoder="coordinate")
    assert model.latent_dim == 3
    np.testing.assert_allclose(model.predict(states[0], times).states, states, atol=0.05)

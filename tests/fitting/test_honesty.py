"""The summary's claims against the truth, and fits that must not be misled."""

import numpy as np
import pytest
from simulated import error, noisy, robertson, solved, spiral, study_of, van_der_pol

import quadlift as ql
from quadlift.dynamics.law import Law
from quadlift.families.family import Task
from quadlift.families.linear import LINEAR
from quadlift.selection import jobs
from quadlift.selection.validation import LONG_RUNS, count_escapes

pytestmark = pytest.mark.filterwarnings("ignore::quadlift.ExtrapolationWarning")

TIMES = np.arange(150) * 0.2


def test_roughness_is_not_excused_as_noise():
    times = np.arange(120) * 0.7
    data = ql.Dataset(van_der_pol(times, damping=2), times)
    poor = ql.fit(data, 2, training="opinf").summary
    assert poor.noise < 0.02 and not poor.can_forecast
    model = ql.fit(data)
    assert model.summary.noise == 0
    assert error(model.predict([-1.5, 0.5], times).states, van_der_pol(times, (-1.5, 0.5), 2)) < 1e-3


@pytest.mark.parametrize(("rate", "escapes"), [(-23, 0), (-1e4, 0), (0, 0), (0.5, LONG_RUNS)])
def test_only_growth_counts_as_an_escape(rate, escapes):
    law, states = Law.quadratic(np.array([[0.0, rate, 0]])), np.linspace(0.5, 1, 50)[:, None]
    assert count_escapes(law, states, np.empty((50, 0)), 0, 100) == escapes


def test_a_relaxation_oscillator_has_neither_glitches_nor_escapes():
    times = np.arange(375) * 0.2
    summary = ql.fit(ql.Dataset(van_der_pol(times, damping=5), times)).summary
    assert summary.outliers == summary.escapes == 0 and summary.error < 1e-5


def test_a_fast_stable_mode_is_learned_and_raises_no_alarm():
    times = np.arange(200) * 0.02
    runs = [np.c_[a * np.exp(-23 * times), b * np.exp(-times)] for a, b in [(1, 1), (-1, 0.5), (0.5, -1)]]
    model = ql.fit(ql.Dataset(runs, times))
    np.testing.assert_allclose(np.sort(np.linalg.eigvals(model.operators().A)), [-23, -1], rtol=1e-4)
    assert model.summary.escapes == 0


def test_a_history_encoder_has_not_seen_the_held_out_part():
    signal = np.sin(TIMES)
    changed = np.where(TIMES < 25, signal, np.sin(25 + 2.5 * (TIMES - 25)))

    def encodings(values):
        study = study_of(values, TIMES).with_history()
        candidate = next(LINEAR.propose(Task(study.training, 2, 2, 0)))[0]
        return abs(candidate.encode(study.training.table(400))), study.validation.score(candidate).held_out

    (plain, honest), (other, surprised) = encodings(signal), encodings(changed)
    np.testing.assert_allclose(other, plain, atol=1e-3)
    assert honest < 1e-3 and surprised > 0.5


def test_a_settled_tail_certifies_no_model_that_misses_the_motion():
    states = np.exp(-0.6 * TIMES)[:, None] * np.c_[np.cos(3 * TIMES), np.sin(3 * TIMES)]
    summary = ql.fit(
        ql.Dataset(np.c_[states, np.exp(-TIMES) - np.exp(-2 * TIMES)], TIMES), 2, training="opinf"
    ).summary
    assert summary.persistence_error > 0.1 and not summary.can_forecast


@pytest.mark.parametrize("training", ["default", "opinf"])
def test_the_claims_belong_to_the_returned_model(training):
    x = np.linspace(0, 1, 30)
    runs = [1 / (1 + np.exp(-size * spiral(TIMES[:60]) @ [x, 1 - x])) for size in (1, -1.3, 1.5, -2, 2)]
    model = ql.fit(ql.Dataset(runs, TIMES[:60]), 2, training=training)
    misses = np.array([model.predict(run[0], TIMES[:60]).states - run for run in runs])[:, 1:]
    errors = np.sqrt((misses**2).mean(axis=(1, 2)) / np.vstack(runs).var(axis=0).mean())
    assert "(number 2)" in model.summary.measured and errors[2] < 1.5 * model.summary.error
    assert model.summary.training_error == pytest.approx(np.sqrt(np.mean(errors[[0, 1, 3, 4]] ** 2)), rel=0.1)


def test_noise_does_not_hide_the_size_that_is_needed():
    times = np.arange(400) * 0.1
    phases = np.outer(times, [1, 1.7, 2.9])
    clean = np.hstack([np.cos(phases), np.sin(phases)]) * [1, 1, 0.2, 1, 1, 0.2]
    clean = clean @ np.random.default_rng(0).normal(size=(6, 80))
    past = ql.Dataset(clean[:300] + 0.07 * np.random.default_rng(1).normal(size=(300, 80)), times[:300])
    model = ql.fit(past)
    assert model.latent_dim == 6 and error(model.forecast(past, times[300:]).states, clean[300:]) < 0.02
    assert model.summary.error < 1.1 * min(trial.error for trial in model.summary.sizes)


def test_a_channel_in_small_units_counts_as_much_as_any():
    states = np.hstack([spiral(TIMES), 1e-5 * spiral(2.3 * TIMES)])
    model = ql.fit(ql.Dataset(states, TIMES))
    assert error(model.predict(states[0], TIMES).states[:, 2:], states[:, 2:]) < 1e-5
    assert ql.fit(ql.Dataset(states, TIMES), 2, training="opinf").summary.training_error > 0.5


def test_glitches_are_counted_and_do_no_harm():
    times = np.arange(400) * 0.1
    states = spiral(times)
    states[[30, 77, 150, 260, 351], [0, 1, 0, 1, 1]] += [3, -2, 2, 4, -3]
    model = ql.fit(ql.Dataset(states, times))
    assert model.summary.outliers == 5 and "5 snapshots" in str(model)
    assert error(model.predict([1, 0], times).states, spiral(times)) < 1e-4


def test_thinning_is_told():
    times = np.arange(30_000) * 0.01
    states = noisy(np.c_[np.cos(times), np.sin(times)], 0.02)
    assert "Of the 30,000 snapshots" in ql.fit(ql.Dataset(states, times), 2).summary.choices["training"]


@pytest.mark.parametrize("stage", ["proposing", "refining"])
def test_a_failure_of_linear_algebra_costs_only_its_own_candidate(monkeypatch, stage):
    refine = jobs.refine

    def fail(*_):
        raise np.linalg.LinAlgError("no luck")

    def refine_others(candidate, *more):
        return (fail if candidate.family == LINEAR.name else refine)(candidate, *more)

    if stage == "proposing":
        monkeypatch.setattr("quadlift.families.linear.sequences", fail)
    else:
        monkeypatch.setattr(jobs, "refine", refine_others)
    summary = ql.fit(ql.Dataset(van_der_pol(TIMES), TIMES)).summary
    assert summary.error < 1e-4 and "no luck" in summary.choices["also tried"]


def test_stiff_kinetics_are_learned_from_log_spaced_times():
    times = np.r_[0, np.geomspace(1e-5, 1e3, 80)]
    runs = [
        solved(robertson, [a, 0, c], times, "LSODA")
        for a, c in [(1, 0), (0.5, 0), (0.7, 0.2), (1.2, 0.1), (0.8, 0.05)]
    ]
    model = ql.fit(ql.Dataset(runs[:-1], times))
    sizes = runs[-1].std(axis=0)
    assert error(model.predict(runs[-1][0], times).states / sizes, runs[-1] / sizes) < 0.01


def test_a_large_model_prints_on_one_screen():
    phases = np.outer(TIMES, np.linspace(0.5, 9, 16))
    states = np.hstack([np.cos(phases), np.sin(phases)]) @ np.random.default_rng(0).normal(size=(32, 90))
    assert len(str(ql.fit(ql.Dataset(states, TIMES), 32)).splitlines()) < 50

"""The base states of constructed lifts, against what is known of the system."""

import warnings

import numpy as np
from simulated import error, noisy, solved, study_of, van_der_pol

import quadlift as ql
from quadlift.dynamics.stepping import features
from quadlift.families.family import Task
from quadlift.families.hidden import hidden_frames
from quadlift.families.waves import WAVES

TIMES = np.arange(1500) * 0.02


def force(time):
    return np.sin(0.7 * time) + 0.8 * np.sin(1.9 * time + 1)


def friction(speed):
    return 0.5 * speed + 0.4 * np.tanh(5 * speed)


def drive():
    """A task on the position of a mass that slides, and its speed."""
    states = solved(lambda t, x: [x[1], force(t) - friction(x[1])], [0, 0], TIMES)
    record = study_of(states[:, :1], TIMES, force(TIMES)).with_history().training
    return Task(record, None, 64, 0), states[:, 1]


def test_the_second_base_state_is_the_speed_that_no_sensor_saw():
    task, speed = drive()
    table = task.record.table(4000)
    states = next(hidden_frames(task)).base.encode(table)
    assert abs(np.corrcoef(states[:, 1], speed[table.row])[0, 1]) > 1 - 1e-6


def test_a_regression_on_those_states_finds_the_friction():
    task, speed = drive()
    table = task.record.table(4000)
    candidate = list(WAVES.propose(task))[-1][2]
    rates = features(candidate.law, candidate.encode(table), table.drive) @ candidate.law.weights[1]
    assert abs(np.corrcoef(rates, (force(TIMES) - friction(speed))[table.row])[0, 1]) > 1 - 1e-5


def test_a_cycle_seen_by_one_sensor_gets_its_law_and_not_a_row_of_harmonics():
    times = np.arange(300) * 0.1
    *runs, unseen = (van_der_pol(times, start)[:, :1] for start in [(2, 1), (-1, 2), (1, -2), (0.2, 0.1)])
    model = ql.fit(ql.Dataset([noisy(run, 0.01, seed) for seed, run in enumerate(runs)], times))
    with warnings.catch_warnings(action="ignore", category=ql.ExtrapolationWarning):
        forecast = model.forecast(ql.Dataset(unseen[:50], times[:50]), times[50:])
    assert model.latent_dim <= 6 and error(forecast.states, unseen[50:]) < 0.1

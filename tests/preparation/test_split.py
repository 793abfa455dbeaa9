import numpy as np
import pytest
from simulated import spiral, study_of

from quadlift.data import Dataset
from quadlift.errors import DataError
from quadlift.preparation.split import split

TIMES = np.arange(100) * 0.2


@pytest.mark.parametrize("seed", range(20))
def test_each_row_is_either_trained_on_or_scored(seed):
    random = np.random.default_rng(seed)
    times = [TIMES[:count] for count in random.integers(4, 100, 1 + seed % 10)]
    parts = split(Dataset([spiral(t + random.random()) for t in times], times))
    uses = [np.zeros(len(t), int) for t in times]
    for run, first, stop in parts.training:
        uses[run][first:stop] += 1
    np.testing.assert_array_equal(parts.is_training, np.concatenate(uses) > 0)
    for run, first, stop in parts.held_out:
        uses[run][first + (first > 0) : stop] += 1
    assert (np.concatenate(uses) == 1).all() and 0.5 < parts.is_training.mean() < 1


def test_the_ends_of_a_sweep_are_trained_on():
    parts = split(Dataset([size * spiral(TIMES) for size in range(1, 11)], TIMES))
    held_out = [part.run for part in parts.held_out]
    assert len(held_out) == 2 and not {0, 9} & set(held_out)


def test_a_tail_that_has_settled_is_not_all_that_is_held_out():
    states = np.exp(-TIMES)
    ((_, first, stop),) = split(Dataset(states, TIMES)).held_out
    assert states[first] - states[stop - 1] > 0.04


def test_held_out_rows_do_not_shape_the_modes_the_noise_or_the_unit_of_time():
    states = np.c_[np.cos(TIMES), np.sin(TIMES), np.zeros(100)] @ np.random.default_rng(0).normal(
        size=(3, 200)
    )
    changed = states + 0.1 * (TIMES > 17)[:, None] * np.random.default_rng(1).normal(size=states.shape)
    plain, other = (study_of(values, TIMES).training for values in (states, changed))
    assert plain.rank == other.rank == 2 and other.noise == 0
    assert other.units.time_unit == pytest.approx(plain.units.time_unit, rel=0.02)


def test_runs_too_short_to_split_are_refused():
    with pytest.raises(DataError, match="too few to hold any out"):
        split(Dataset([spiral(TIMES[:3])] * 2, TIMES[:3]))

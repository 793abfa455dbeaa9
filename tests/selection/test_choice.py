"""The rule that picks a size, on made-up scores."""

from types import SimpleNamespace

import numpy as np
import pytest

from quadlift.selection.jobs import Result
from quadlift.selection.search import choose
from quadlift.selection.validation import Score

EVEN, PATCHY = np.ones(24), np.r_[np.full(3, 7.0), np.full(21, 1 / 7)]


def result(size, error, blocks=EVEN, escapes=0):
    return Result(
        SimpleNamespace(error=error), Score(np.tile(error**2 * blocks / 24, (3, 1)), escapes, error), size
    )


def test_a_smaller_model_wins_only_where_the_blocks_disagree_about_the_gain():
    assert choose([result(4, 0.011), result(5, 0.01)], 0).size == 5
    assert choose([result(4, 0.011, PATCHY), result(5, 0.01)], 0).size == 4


def test_many_more_states_must_bring_more_than_a_few():
    assert choose([result(4, 0.013), result(5, 0.01)], 0).size == 5
    assert choose([result(4, 0.013), result(60, 0.01)], 0).size == 4
    assert choose([result(4, 0.013), result(60, 0.01)], 0, noise=0.0099).size == 60


@pytest.mark.parametrize("blocks", [EVEN, PATCHY, 24 * np.eye(24)[0]])
def test_no_doubt_excuses_a_far_larger_error(blocks):
    assert choose([result(4, 0.19, blocks), result(24, 0.004)], 0).size == 24


def test_errors_at_the_level_of_rounding_are_equal():
    assert choose([result(2, 5e-7), result(3, 1e-12)], 0).size == 2


def test_a_target_takes_the_smallest_that_meets_it_or_else_the_best():
    results = [result(1, 0.3), result(2, 0.04), result(6, 0.001)]
    assert [choose(results, target).size for target in (0.5, 0.05, 1e-5)] == [1, 2, 6]


def test_a_model_whose_long_runs_escape_loses_to_a_slightly_worse_one():
    assert choose([result(2, 0.01, escapes=16), result(3, 0.02)], 0).size == 3

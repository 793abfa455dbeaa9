import numpy as np
import pytest

from quadlift.training.pruning import covariance, independent_values, pruned


@pytest.mark.parametrize("seed", range(5))
def test_pruning_finds_the_true_terms_and_refits_them(seed):
    random = np.random.default_rng(seed)
    terms = (random.normal(size=(200, 12)) + random.normal(size=(200, 1))) * np.geomspace(1e-3, 1e3, 12)
    is_true, is_removable = random.permutation(12) < 4, np.arange(12) > 0
    values = terms @ (is_true / terms.std(axis=0)) + 0.01 * random.normal(size=200)
    kept, weights = pruned(
        covariance(terms.T @ terms), np.linalg.lstsq(terms, values)[0], is_removable, 0.002
    )
    np.testing.assert_array_equal(kept, is_true | ~is_removable)
    np.testing.assert_allclose(weights[kept], np.linalg.lstsq(terms[:, kept], values)[0], rtol=1e-6)
    assert not weights[~kept].any()


def test_of_two_terms_that_stand_in_for_each_other_one_stays():
    terms, values = np.random.default_rng(0).normal(size=(100, 5)), np.array([0.5, 0.5, 0.01, 0.01, 0.01])
    terms[:, 1] = terms[:, 0] + 1e-6 * terms[:, 1]
    kept, weights = pruned(covariance(terms.T @ terms), values, np.ones(5, bool), 0.1)
    assert kept[:2].sum() == kept.sum() == 1 and weights.sum() == pytest.approx(1, abs=0.02)


def test_correlated_residuals_are_worth_fewer_values():
    white = np.random.default_rng(0).normal(size=(4000, 1))
    assert independent_values(white, 1.0) == pytest.approx(4000, rel=0.05)
    assert 150 < independent_values(white[:400].repeat(10, axis=0), 1.0) < 500

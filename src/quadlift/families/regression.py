"""Fit a law with no derivatives: the change between two rows is W times the integral of φ between them."""

from typing import NamedTuple

import numpy as np

from quadlift.dynamics.law import Law
from quadlift.dynamics.stepping import features
from quadlift.preparation.table import Table
from quadlift.training.pruning import covariance, pruned

_NODES = 6  # of the quadrature rule
_LEAST_RIDGE = 1e-14
GAIN = 0.8  # more terms must leave no more than this share of what fewer left


class Integrals:
    """Mean rates of `states` over the intervals of a table, and the means there of any law's terms.

    Under noise, both are averaged over about one unit of time.
    """

    def __init__(self, table: Table, states: np.ndarray, is_noisy: bool) -> None:
        from scipy.sparse import csr_array

        self._table, self._states = table, states
        self._later = np.flatnonzero(~table.first)
        stretch = table.first.cumsum()[self._later] - 1
        bounds = np.r_[np.flatnonzero(table.first), len(states)]
        low, high = bounds[stretch, None], bounds[stretch + 1, None]
        durations = table.times[self._later] - table.times[self._later - 1]

        # The rule that is exact for polynomials through the nearest rows of the same stretch.
        place = np.arange(_NODES)
        nodes = np.maximum(np.minimum(self._later[:, None] - _NODES // 2, high - _NODES), low) + place
        exists, nodes = nodes < high, np.minimum(nodes, high - 1)
        offsets = (table.times[nodes] - table.times[self._later - 1, None]) / durations[:, None]
        powers = np.where(
            exists[:, :, None] & exists[:, None], offsets[:, None] ** place[:, None], np.eye(_NODES)
        )
        rule = np.linalg.solve(powers, (exists / (1 + place))[:, :, None])[:, :, 0]
        intervals = np.arange(len(rule))
        self._rule = csr_array(
            (rule.ravel(), (intervals.repeat(_NODES), nodes.ravel())), (len(rule), len(states))
        )

        reach = int(min(0.5 / np.median(durations), 12, np.median(high - low) / 8)) if is_noisy else 0
        near = np.clip(intervals[:, None] + np.arange(-reach, reach + 1), 0, len(rule) - 1)
        weights = np.hanning(2 * reach + 3)[1:-1] * (stretch[near] == stretch[:, None])
        # A rule with large weights spans a gap, and is not to be trusted.
        weights = weights * durations[near] / abs(rule).sum(axis=1)[near] ** 2
        weights /= (np.hanning(2 * reach + 3)[1:-1] * durations[near]).sum(axis=1, keepdims=True) * np.sqrt(
            len(rule)
        )
        self._mean = csr_array(
            (weights.ravel(), (intervals.repeat(2 * reach + 1), near.ravel())), (len(rule),) * 2
        )
        self.rates = self._mean @ ((states[self._later] - states[self._later - 1]) / durations[:, None])

    def fit(self, law: Law) -> "LawFit":
        means, r = self._rule @ features(law, self._states, self._table.drive), len(law.weights)
        for column, term in enumerate(law.monomials):
            if len(term) == 1 and term[0] > r:  # an input is known between the rows too
                means[:, column] = self._table.cubics[self._later, :, term[0] - 1 - r] @ (1 / np.arange(1, 5))
        terms = self._mean @ means
        return LawFit(law, terms, self.rates, terms.T @ terms)


def roughness(law: Law) -> np.ndarray:
    """Of each term: priors and ridges prefer smooth laws."""
    return np.maximum(law.degrees - 1, 0.03) ** 2.0


class LawFit(NamedTuple):
    """Least squares for one law's weights."""

    law: Law
    terms: np.ndarray
    rates: np.ndarray
    gram: np.ndarray

    @property
    def left(self) -> float:
        """The mean square that the terms leave of the rates, allowing for their number."""
        rows, count = self.terms.shape
        return self.misfit(self.dense(_LEAST_RIDGE * roughness(self.law))) / max(1 - count / rows, 0.01) ** 2

    def misfit(self, law: Law) -> float:
        return float(((self.terms @ law.weights.T - self.rates) ** 2).sum())

    def dense(self, ridges: np.ndarray) -> Law:
        """With these penalties on the squared weights of each term."""
        return self.law._replace(weights=self._solved(ridges)[0].T.copy())

    def sparse(self, share: float) -> Law:
        """Only the terms that explain more than this share of what all of them leave unexplained."""
        weights, spread = self._solved(_LEAST_RIDGE * roughness(self.law))
        left = ((self.terms @ weights - self.rates) ** 2 + (1e-6 * self.rates) ** 2).sum(axis=0)
        is_removable = self.law.factors[:, 0] > 0
        free, kept = zip(
            *(
                pruned(spread, column, is_removable, cost * share)
                for column, cost in zip(weights.T, left, strict=True)
            ),
            strict=True,
        )
        return self.law._replace(weights=np.array(kept), free=np.array(free))

    def _solved(self, ridges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        penalty = ridges + _LEAST_RIDGE * self.gram.diagonal()
        spread = covariance(self.gram + np.diag(penalty))
        weights = spread @ (self.terms.T @ self.rates)
        # One correction from the residuals wins back the digits that the Gram matrix loses.
        pull = self.terms.T @ (self.rates - self.terms @ weights) - penalty[:, None] * weights
        return weights + spread @ pull, spread

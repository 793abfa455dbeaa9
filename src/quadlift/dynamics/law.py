"""The form in which dynamics are trained: dz/dt = W · φ(z, drive), for monomials and waves φ."""

from collections.abc import Iterable
from itertools import combinations_with_replacement
from math import isqrt
from typing import NamedTuple

import numpy as np

Monomial = tuple[int, ...]  # its factors, as rising indices into v = (1, z, drive); () is the constant


class Law(NamedTuple):
    """φ is the monomials, then cos jθ and sin jθ for each θ in `directions` @ z and j up to `harmonics`.

    Training may change the directions and the `free` weights. The other weights are zero.
    """

    weights: np.ndarray  # (r, terms)
    free: np.ndarray
    factors: np.ndarray  # (monomials, degree), padded with 0
    directions: np.ndarray  # (angles, r)
    harmonics: int

    @classmethod
    def zero(
        cls, r: int, monomials: Iterable[Monomial], directions: np.ndarray | None = None, harmonics: int = 0
    ) -> "Law":
        directions, factors = np.empty((0, r)) if directions is None else directions, padded(monomials)
        shape = r, len(factors) + 2 * harmonics * len(directions)
        return cls(np.zeros(shape), np.ones(shape, bool), factors, directions, harmonics)

    @classmethod
    def quadratic(cls, weights: np.ndarray) -> "Law":
        """The law of a model's weight matrix."""
        law = cls.zero(len(weights), all_products(isqrt(2 * weights.shape[1])))
        return law._replace(weights=weights, free=weights != 0)

    @property
    def monomials(self) -> list[Monomial]:
        return [tuple(index for index in row if index) for row in self.factors.tolist()]

    @property
    def degrees(self) -> np.ndarray:
        """Of each term in z, a wave counting as its harmonic plus one."""
        in_z = ((self.factors > 0) & (self.factors <= len(self.weights))).sum(axis=1)
        return np.r_[in_z, np.tile(np.arange(2, self.harmonics + 2).repeat(2), len(self.directions))]

    @property
    def unknowns(self) -> np.ndarray:
        return np.concatenate([self.weights[self.free], self.directions.ravel()])

    def at(self, unknowns: np.ndarray) -> "Law":
        weights, count = np.zeros_like(self.weights), self.free.sum()
        weights[self.free] = unknowns[:count]
        return self._replace(weights=weights, directions=unknowns[count:].reshape(self.directions.shape))

    def damped(self, growth: float) -> "Law":
        """With the modes of its linear part slowed to this growth rate at most."""
        linear, weights = (
            [self.monomials.index((1 + i,)) for i in range(len(self.weights))],
            self.weights.copy(),
        )
        values, vectors = np.linalg.eig(weights[:, linear])
        if values.real.max() > growth:
            weights[:, linear] -= (
                (vectors * np.maximum(values.real - growth, 0)) @ np.linalg.pinv(vectors)
            ).real
        return self._replace(weights=weights * self.free)

    def with_weights_of(self, other: "Law") -> "Law":
        """This law, with the weights that the other has on the monomials that both share."""
        weights, places = self.weights.copy(), {term: i for i, term in enumerate(self.monomials)}
        for term, column in zip(other.monomials, other.weights.T, strict=False):
            if term in places:
                weights[:, places[term]] = column
        return self._replace(weights=weights)


def monomials_of(variables: Iterable[int], degree: int) -> list[Monomial]:
    """All up to this degree, from the constant on."""
    variables = tuple(variables)
    return [term for k in range(degree + 1) for term in combinations_with_replacement(variables, k)]


def all_products(width: int) -> list[Monomial]:
    """The columns of a model's weight matrix, where v has this many entries."""
    return [tuple(i for i in pair if i) for pair in combinations_with_replacement(range(width), 2)]


def padded(monomials: Iterable[Monomial]) -> np.ndarray:
    monomials = list(monomials)
    degree = max([1, *map(len, monomials)])
    return np.array([term + (0,) * (degree - len(term)) for term in monomials], np.int64).reshape(-1, degree)

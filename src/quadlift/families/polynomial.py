"""Lifts by monomials: polynomial laws of a few base states, dense or sparse."""

from collections.abc import Iterator
from math import comb

import numpy as np

from quadlift.dynamics.law import Law, Monomial, monomials_of
from quadlift.families.family import Family, Start, Task
from quadlift.families.frames import Frame, measured_frame
from quadlift.families.hidden import hidden_frames
from quadlift.families.regression import GAIN
from quadlift.preparation.record import Record

_DEGREES = (2, 3, 5, 7, 9)
_HIDDEN_DEGREES = (2, 3, 5)
_POD_SIZES = (1, 2, 3, 4, 6, 8, 9, 12, 16)
_MOST_TERMS = 1200
_MOST_DENSE_WEIGHTS = 2800
_LARGEST_TAIL = 0.02  # of the modes that are left out; a law of high degree is no use past that


def quadratic_monomials(r: int, drive: int, leading: int) -> list[Monomial]:
    """All up to degree 2, but of z only the leading coordinates multiply each other.

    With many inputs and parameters, their products with each other give way.
    """
    return [
        term
        for term in monomials_of(range(1, 1 + r + drive), 2)
        if len(term) < 2 or term[1] <= min(leading, r) or (term[1] > r and (term[0] <= r or drive <= 4))
    ]


def _law(r: int, record: Record, degree: int, leading: int) -> Law:
    """Inputs multiply single states at most, as a lift could not hold more."""
    if degree == 2:
        return Law.zero(r, quadratic_monomials(r, record.drive_count, leading))
    inputs, states = range(1 + r, 1 + r + record.input_count), range(1, 1 + min(leading, r))
    products = monomials_of([*states, *range(inputs.stop, 1 + r + record.drive_count)], degree)
    singles = [(i,) for i in range(states.stop, inputs.stop)]
    return Law.zero(r, products + singles + [(i, u) for i in states for u in inputs])


def _propose(task: Task) -> Iterator[Start]:
    record = task.record
    if record.lags:
        for frame in hidden_frames(task):
            for degree in _HIDDEN_DEGREES:
                law = _law(frame.base.base_dim, record, degree, frame.leading)
                yield frame.start(POLYNOMIAL.name, f"degree {degree}", law)
        return
    sizes = set(task.sizes(_POD_SIZES, record.rank))
    if record.channels is not None and record.rank <= task.largest:
        sizes.add(record.rank)
    # The whole state goes first: where it has an exact law, nothing else need be tried.
    for size in sorted(sizes, key=lambda size: (size < record.rank or record.channels is None, size)):
        left = np.linalg.norm(record.sizes[size:])
        if task.size or left < 10 * _LARGEST_TAIL:
            # A sparse power of degree d needs about d / 2 states of its own, and a dense cubic all products.
            if size == record.rank or (left < _LARGEST_TAIL and size <= 4):
                degrees = [degree for degree in _DEGREES if size + (degree - 1) // 2 <= task.largest]
            else:
                degrees = [2, 3] if left < _LARGEST_TAIL and comb(size + 2, 2) - 1 <= task.largest else [2]
            yield from _measured(record, measured_frame(record, size), degrees)


def _measured(record: Record, frame: Frame, degrees: list[int]) -> Iterator[Start]:
    assert frame.integrals
    r, rows = frame.base.base_dim, len(frame.integrals.rates)
    variables = r + record.drive_count - record.input_count
    left, masks = np.inf, set()
    for degree in degrees:
        if degree > 2 and comb(variables + degree, degree) > min(_MOST_TERMS, rows / 3):
            return
        law = _law(r, record, degree, r)
        fit = frame.integrals.fit(law)
        # Even powers may add nothing, so a cubic is always worth trying.
        if (left := min(earlier := left, fit.left)) > GAIN * earlier and degree > 3:
            return
        if r == record.rank and law.weights.shape[1] <= rows / 3:
            sparse = fit.sparse(0.02 if record.noise else 0.25)
            mask = frozenset((i, sparse.monomials[j]) for i, j in np.argwhere(sparse.free))
            if mask not in masks:
                masks.add(mask)
                yield (frame.candidate(POLYNOMIAL.name, f"sparse degree {degree}", sparse),)
        if degree == 2:
            laws = (_law(r, record, 2, leading) for leading in range(r, 2, -1))
            law = next((law for law in laws if law.weights.size <= _MOST_DENSE_WEIGHTS), law)
        if law.weights.size <= _MOST_DENSE_WEIGHTS:
            yield frame.start(POLYNOMIAL.name, f"degree {degree}", law)


POLYNOMIAL = Family(
    "polynomial",
    "a polynomial law, with products of states as extra states where needed to make it quadratic",
    _propose,
    rounds=(4, 10, 20),
    grows=True,
)

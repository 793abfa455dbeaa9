"""Lifts by monomials: polynomial laws of a few base states, dense or sparse."""

from collections.abc import Iterator
from math import comb

import numpy as np

from quadlift.dynamics.law import Law, Monomial, monomials_of
from quadlift.families.family import Family, Start, Task
from quadlift.families.frames import Frame, hidden_frames, measured_frame, roughness
from quadlift.families.regression import LawFit
from quadlift.preparation.record import Record

RIDGES = (1e-14, 1e-10, 1e-7, 1e-4)
GAIN = 0.8  # more terms must leave no more than this share of what fewer left
_DEGREES = (2, 3, 5, 7, 9)
_HIDDEN_DEGREES = (2, 3, 5)
_POD_SIZES = (1, 2, 3, 4, 6, 8, 10, 12, 16, 24)
_MOST_TERMS = 1200
_MOST_DENSE_WEIGHTS = 700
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


def _monomials(r: int, record: Record, degree: int, leading: int) -> list[Monomial]:
    """Inputs multiply single states at most, as a lift could not hold more."""
    if degree == 2:
        return quadratic_monomials(r, record.drive_count, leading)
    inputs = range(1 + r, 1 + r + record.input_count)
    variables = [*range(1, 1 + min(leading, r)), *range(inputs.stop, 1 + r + record.drive_count)]
    others = [(i,) for i in range(1 + leading, 1 + r)] + [(u,) for u in inputs]
    return (
        monomials_of(variables, degree)
        + others
        + [(i, u) for i in range(1, 1 + min(leading, r)) for u in inputs]
    )


def _propose(task: Task) -> Iterator[Start]:
    record = task.record
    if record.lags:
        for frame in hidden_frames(task):
            r = frame.base.base_dim
            for degree in _HIDDEN_DEGREES:
                leading = min(r, 4 if frame.integrals else 3)
                law = Law.zero(r, _monomials(r, record, degree, leading))
                laws = LawFit(frame.integrals, law, roughness(law)).dense(RIDGES[2:]) if frame.integrals else [law]
                yield tuple(frame.candidate(POLYNOMIAL.name, f"degree {degree}", law) for law in laws)
        return
    sizes = set(task.sizes(_POD_SIZES, record.rank))
    if record.channels is not None and record.rank <= task.largest:
        sizes.add(record.rank)
    # The whole state goes first: where it has an exact law, nothing else need be tried.
    for size in sorted(sizes, key=lambda size: (size < record.rank or record.channels is None, size)):
        left = np.linalg.norm(record.sizes[size:])
        if task.size or left < 10 * _LARGEST_TAIL:
            is_whole = size == record.rank or (left < _LARGEST_TAIL and size <= 4)
            # A power of degree d needs about d / 2 states of its own.
            degrees = tuple(degree for degree in _DEGREES if size + (degree - 1) // 2 <= task.largest)
            yield from _measured(record, measured_frame(record, size), degrees if is_whole else degrees[:1])


def _measured(record: Record, frame: Frame, degrees: tuple[int, ...]) -> Iterator[Start]:
    assert frame.integrals
    r, rows = frame.base.base_dim, len(frame.integrals.rates)
    variables = r + record.drive_count - record.input_count
    left, masks = np.inf, set()
    for degree in degrees:
        if degree > 2 and comb(variables + degree, degree) > min(_MOST_TERMS, rows / 3):
            return
        law = Law.zero(r, _monomials(r, record, degree, r))
        fit = LawFit(frame.integrals, law, roughness(law))
        # Even powers may add nothing, so a cubic is always worth trying.
        if (left := min(earlier := left, fit.left)) > GAIN * earlier and degree > 3:
            return
        if r == record.rank and law.weights.shape[1] <= rows / 3:
            sparse = fit.sparse(0.02 if record.noise else 0.25)
            if (
                mask := frozenset((i, sparse.monomials[j]) for i, j in np.argwhere(sparse.free))
            ) not in masks:
                masks.add(mask)
                yield (frame.candidate(POLYNOMIAL.name, f"sparse degree {degree}", sparse),)
        if degree == 2 and law.weights.size > _MOST_DENSE_WEIGHTS:
            leading = max(
                k for k in range(r) if k < 3 or r * len(_monomials(r, record, 2, k)) <= _MOST_DENSE_WEIGHTS
            )
            law = Law.zero(r, _monomials(r, record, 2, leading))
            fit = LawFit(frame.integrals, law, roughness(law))
        if degree == 2 or law.weights.size <= _MOST_DENSE_WEIGHTS:
            yield tuple(
                frame.candidate(POLYNOMIAL.name, f"degree {degree} with ridge {ridge:g}", dense)
                for ridge, dense in zip(RIDGES, fit.dense(RIDGES), strict=True)
            )


POLYNOMIAL = Family(
    "polynomial", "a polynomial law, made quadratic by monomials", _propose, rounds=(4, 10, 20), grows=True
)

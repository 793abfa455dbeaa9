"""Linear models: a regression from one sampled state to the next, carried to continuous time."""

from collections.abc import Iterator

import numpy as np

from quadlift.autoencoders.compressed import Network
from quadlift.dynamics.law import Law, Monomial
from quadlift.families.family import Family, Start, Task
from quadlift.families.reading import history_reader, snapshot_reader
from quadlift.families.subspace import NODES, WEIGHTS, Sequence, sequences
from quadlift.preparation.record import Record
from quadlift.training.candidate import Candidate
from quadlift.training.projection import AFFINE

SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 40, 48, 64)
LARGEST_DENSE = 8  # a larger model is kept in modal form, whose unknowns grow only as its size
LINEAR_PRIOR = 1e-6
_FASTEST_DECAY = 6.0  # in one step
_ROUNDING = 1e-11


def linear_monomials(r: int, record: Record) -> list[Monomial]:
    """The terms that are linear in z and the inputs once the parameters are fixed."""
    first = 1 + r + record.input_count
    parameters = range(first, 1 + r + record.drive_count)
    singles = [(i,) for i in range(1, parameters.stop)]
    return [(), *singles, *((i, p) for i in range(1, first) for p in parameters)]


def _propose(task: Task) -> Iterator[Start]:
    found = list(sequences(task.record))
    most = max([sequence.states.shape[1] for sequence in found], default=0)
    if task.record.lags and task.record.input_count and not task.size:
        # With a state for every swing of the record, oscillators would replay it whatever the inputs.
        most = min(most, max(int(task.record.table(1600).duration / 3), LARGEST_DENSE))
    for size in task.sizes(SIZES, most):
        # A horizon tells no more states than half its values, and the longer ones are left for large models.
        suited = [
            sequence for sequence in found if size <= sequence.states.shape[1] and size < len(sequence.states)
        ]
        suited = suited if size <= LARGEST_DENSE else suited[-1 - 3 * bool(task.record.input_count) :: 2]
        spare = task.largest - size if task.record.exact_starts else 0
        if size and suited:
            yield tuple(_candidate(task.record, sequence, size, spare) for sequence in suited)


def _spectrum(transition: np.ndarray, spare: int) -> tuple[np.ndarray, np.ndarray]:
    """The exponents of one step, and their modes, in up to `spare` more states.

    A mode that changes sign at each step, as Crank-Nicolson solvers leave, turns by π between the samples.
    That takes a second state, and without one it only decays.
    """
    multipliers, modes = np.linalg.eig(transition)
    is_real = multipliers.imag == 0
    exponents = np.log(np.where(is_real, abs(multipliers), multipliers) + 1e-300 + 0j)
    ringing = np.flatnonzero(is_real & (multipliers.real < 0))[:spare]
    exponents[ringing] += 1j * np.pi
    modes = np.vstack([modes, -1j * np.eye(len(modes))[ringing]])
    return np.r_[exponents, exponents[ringing].conj()], np.hstack([modes, modes[:, ringing].conj()])


def _candidate(record: Record, sequence: Sequence, size: int, spare: int) -> Candidate:
    m, centre = record.input_count, sequence.states[:, :size].mean(axis=0)
    states, later = sequence.states[:, :size] - centre, sequence.later[:, :size] - centre
    drive, later_drive = sequence.drive[:, 0], sequence.drive[:, -1]
    transition = _affine(np.hstack([states, drive, later_drive[:, :m]]), later).output[1 : 1 + size].T
    exponents, modes = _spectrum(transition, spare)
    r, longest = len(modes), max(run.times[-1] - run.times[0] for run in record.series)
    states, later = (np.pad(values, ((0, 0), (0, r - size))) for values in (states, later))
    fastest_growth = 0 if m else 2 * sequence.step / longest
    exponents = exponents.real.clip(-_FASTEST_DECAY, fastest_growth) + 1j * exponents.imag
    inverse = np.linalg.pinv(modes)
    slopes = [
        _driven(exponent, now, then, sequence.drive, m)
        for exponent, now, then in zip(exponents, inverse @ states.T, inverse @ later.T, strict=True)
    ]
    forcing, direct = np.split((modes @ slopes).real, [1 + record.drive_count], axis=1)
    states, rates = states - drive[:, :m] @ direct.T, ((modes * exponents) @ inverse).real

    is_modal = r > min(size, LARGEST_DENSE)
    frame, coupled = _modal_frame(modes, exponents) if is_modal else (np.eye(r), np.ones((r, r), bool))
    frame /= (states @ frame.T).std(axis=0)[:, None].clip(1e-300)
    states, law = states @ frame.T, Law.zero(r, linear_monomials(r, record))
    law.weights[:, 1 : 1 + r] = frame @ rates @ np.linalg.pinv(frame) / sequence.step
    law.weights[:, np.r_[0, 1 + r : 1 + r + record.drive_count]] = frame @ forcing / sequence.step
    for column, term in enumerate(law.monomials):
        if term and term[0] <= r:
            law.free[:, column] = coupled[:, term[0] - 1]

    reader = history_reader(record, r) if record.lags else snapshot_reader(record, 2 * r + 8, 1e-6)
    values, drives = np.split(sequence.measured, [record.rank], axis=2)
    unseen = ((0, 0), (0, 0), (0, record.runs[0].coefficients.shape[1] - record.rank))
    values = np.pad(values, unseen)
    read = np.dstack([values[:, :, : reader.modes], drives])[:, : 1 + reader.lags].reshape(len(states), -1)
    return Candidate(
        LINEAR.name,
        f"size {size} from {sequence.label}",
        law._replace(weights=law.weights * law.free),
        np.where(law.factors[:, -1] * (law.factors.shape[1] > 1) > 0, 1e-3, LINEAR_PRIOR) * np.ones((r, 1)),
        reader,
        _affine(read @ reader.mixing, states),
        _affine(np.hstack([states, drive]), values[:, 0]),
        # Under inputs, the free start of each window could cancel an unstable mode.
        growth=0.0 if m else None,
        trust=0.01,
        companions=r - size,
    )


def _affine(x: np.ndarray, y: np.ndarray) -> Network:
    """Not by the normal equations: slow modes look alike in the data, and only faint digits part them."""
    return Network(AFFINE, np.linalg.lstsq(np.hstack([np.ones((len(x), 1)), x]), y, _ROUNDING)[0])


def _driven(exponent: complex, now: np.ndarray, later: np.ndarray, drive: np.ndarray, m: int) -> np.ndarray:
    """One mode's forcing by (1, drive), then the part of it that follows the `m` inputs at once."""
    weights, multiplier = WEIGHTS * np.exp(exponent * (1 - NODES)), np.exp(exponent)
    direct = drive[:, -1, :m] - multiplier * drive[:, 0, :m]
    causes = np.hstack([np.full((len(now), 1), weights.sum()), weights @ drive, direct])
    return np.linalg.lstsq(causes, later - multiplier * now, 1e-7)[0]


def _modal_frame(modes: np.ndarray, exponents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Real coordinates in which the modes are blocks of two, and which entries those blocks hold."""
    # The eighth of a turn keeps both states of a ringing mode from vanishing at the samples.
    turning, real = (1 + 1j) * modes[:, exponents.imag > 0], exponents.imag == 0
    columns = np.dstack([turning.real, turning.imag]).reshape(len(modes), -1)
    basis = np.hstack([columns, modes[:, real].real[:, np.argsort(exponents[real].real)]])
    block = np.arange(len(modes)) // 2
    return np.linalg.pinv(basis), block[:, None] == block


LINEAR = Family("linear", "a linear model", _propose, rounds=(5, 10, 20), grows=True)

"""Linear models: a regression from one sampled state to the next, carried to continuous time."""

from collections.abc import Iterator

import numpy as np

from quadlift.dynamics.law import Law, Monomial
from quadlift.families.family import Family, Start, Task
from quadlift.families.reading import history_reader, snapshot_reader
from quadlift.families.subspace import Sequence, sequences
from quadlift.preparation.record import Record
from quadlift.training.candidate import Candidate
from quadlift.training.projection import AFFINE, Regression, Ridge

SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 40, 48, 64)
LARGEST_DENSE = 8  # a larger model is kept in modal form, whose unknowns grow only as its size
LINEAR_PRIOR = 1e-6
_FASTEST_DECAY = 6.0  # in one step
_RIDGE = Ridge(1e-13, 0.0)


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
        if size and suited:
            yield tuple(_candidate(task.record, sequence, size) for sequence in suited)


def _candidate(record: Record, sequence: Sequence, r: int) -> Candidate:
    m, share = record.input_count, np.full(len(sequence.states), 1 / len(sequence.states))
    centre, sizes = sequence.states[:, :r].mean(axis=0), sequence.states[:, :r].std(axis=0) + 1e-300
    states, later = (sequence.states[:, :r] - centre) / sizes, (sequence.later[:, :r] - centre) / sizes
    change = (sequence.later_drive - sequence.drive)[:, :m]
    fit = Regression(AFFINE, np.hstack([states, sequence.drive, change]), later, share, _RIDGE, 1.0)
    multipliers, modes = np.linalg.eig(fit.network.output[1 : 1 + r].T)
    multipliers = np.where(multipliers.imag == 0, abs(multipliers), multipliers) + 1e-300 + 0j
    exponents = np.log(multipliers)
    longest = max(run.times[-1] - run.times[0] for run in record.series)
    exponents = (
        exponents.real.clip(-_FASTEST_DECAY, 0 if m else 2 * sequence.step / longest)
        + 1j * exponents.imag
        + 1e-9
    )
    inverse = np.linalg.pinv(modes)

    def of_modes(values: np.ndarray) -> np.ndarray:
        return ((modes * values) @ inverse).real

    # The other terms must go with the modes as they now are.
    transition = of_modes(np.exp(exponents))
    causes = np.hstack([np.ones((len(states), 1)), sequence.drive, change])
    slopes = np.linalg.lstsq(causes, later - states @ transition.T, 1e-7)[0]
    constant, by_drive, by_change = np.split(slopes.T, [1, 1 + record.drive_count], 1)
    # For inputs that are straight between samples, with g the mean of exp(A t) over a step.
    g = np.expm1(exponents) / exponents
    forcing = of_modes(1 / g) @ np.hstack([constant, by_drive]) / sequence.step
    gains = by_drive[:, :m] + (transition - np.eye(r)) @ by_change
    forcing[:, 1 : 1 + m] = of_modes(1 / g**2) @ gains / sequence.step
    lead = of_modes(np.where(abs(exponents) < 1e-4, 0.5, (g - 1) / exponents)) * sequence.step
    states = states + sequence.drive[:, :m] @ (lead @ forcing[:, 1 : 1 + m] - by_change).T

    frame, coupled = (
        _modal_frame(modes, multipliers) if r > LARGEST_DENSE else (np.eye(r), np.ones((r, r), bool))
    )
    frame = frame / (states @ frame.T).std(axis=0)[:, None].clip(1e-300)
    states, law = states @ frame.T, Law.zero(r, linear_monomials(r, record))
    law.weights[:, 1 : 1 + r] = frame @ of_modes(exponents / sequence.step) @ np.linalg.pinv(frame)
    law.weights[:, np.r_[0, 1 + r : 1 + r + record.drive_count]] = frame @ forcing
    for column, term in enumerate(law.monomials):
        if term and term[0] <= r:
            law.free[:, column] = coupled[:, term[0] - 1]

    reader = history_reader(record, r) if record.lags else snapshot_reader(record, 2 * r + 8, 1e-6)
    values, drive = np.split(sequence.measured, [record.rank], axis=2)
    unseen = ((0, 0), (0, 0), (0, record.runs[0].coefficients.shape[1] - record.rank))
    values = np.pad(values, unseen)
    read = np.dstack([values[:, :, : reader.modes], drive])[:, : 1 + reader.lags].reshape(len(states), -1)
    return Candidate(
        LINEAR.name,
        f"size {r} from {sequence.label}",
        law._replace(weights=law.weights * law.free),
        np.where(law.factors[:, -1] * (law.factors.shape[1] > 1) > 0, 1e-3, LINEAR_PRIOR) * np.ones((r, 1)),
        reader,
        Regression(AFFINE, read @ reader.mixing, states, share, _RIDGE, 1.0).network,
        Regression(AFFINE, np.hstack([states, sequence.drive]), values[:, 0], share, _RIDGE, 1.0).network,
        # Under inputs, the free start of each window could cancel an unstable mode.
        growth=0.0 if m else None,
        trust=0.01,
    )


def _modal_frame(modes: np.ndarray, multipliers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Real coordinates in which the modes are blocks of two, and which entries those blocks hold."""
    turning, real = modes[:, multipliers.imag > 0], multipliers.imag == 0
    columns = np.dstack([turning.real, turning.imag]).reshape(len(modes), -1)
    basis = np.hstack([columns, modes[:, real].real[:, np.argsort(multipliers[real].real)]])
    block = np.arange(len(modes)) // 2
    return np.linalg.pinv(basis), block[:, None] == block


LINEAR = Family("linear", "a linear model", _propose, rounds=(5, 10, 20), grows=True)

"""The base states of constructed lifts, and the starts that a law of them gives."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr

from quadlift.autoencoders.compressed import Network
from quadlift.dynamics.law import Law
from quadlift.families.family import Start
from quadlift.families.linear import LINEAR_PRIOR
from quadlift.families.regression import Integrals, roughness
from quadlift.preparation.record import Record
from quadlift.training.candidate import Candidate, Reader
from quadlift.training.projection import AFFINE
from quadlift.training.readouts import with_decoder

ROWS = 4000
_RIDGES, _GRADED = (1e-14, 1e-10, 1e-7, 1e-4), (1e-16, 1e-12)
_MEASURED_PRIOR, _HIDDEN_PRIOR = 1e-4, 1e-2  # until the evidence has spoken


class Frame(NamedTuple):
    """Base states that span about [-1, 1]: a candidate with only a linear law, or none yet."""

    base: Candidate
    integrals: Integrals | None  # of states that the data shows
    leading: int  # states that enter nonlinear terms
    chained: int = 0  # leading states whose rates are other states
    sizes: np.ndarray | None = None  # of POD coordinates, before they were scaled

    def start(self, family: str, settings: str, law: Law) -> Start:
        """These terms, by regression under each ridge, or else added to the linear law."""
        if not self.integrals:
            return (self.candidate(family, settings, law.with_weights_of(self.base.law)),)
        ridges = {f"ridge {ridge:g}": ridge * roughness(law) for ridge in _RIDGES}
        if self.sizes is not None and not law.harmonics:
            # In a polynomial PDE, products of faint modes are as faint as their factors.
            sizes = np.pad(self.sizes / self.sizes[0], (1, law.factors.max()), constant_values=1)
            faintness = np.where(law.degrees > 1, sizes[law.factors].prod(axis=1), 1)
            ridges |= {f"graded ridge {ridge:g}": ridge * roughness(law) / faintness**2 for ridge in _GRADED}
        fit = self.integrals.fit(law)
        laws = {name: fit.dense(ridge) for name, ridge in ridges.items()}
        return tuple(
            self.candidate(family, f"{settings} with {name}", law, ridges[name] / (fit.misfit(law) + 1e-300))
            for name, law in laws.items()
        )

    def candidate(self, family: str, settings: str, law: Law, ridges: np.ndarray | float = 0.0) -> Candidate:
        """`ridges` are those of its regression, over the misfit. They go on as priors."""
        free = law.free.copy()
        free[: self.chained, law.degrees > 1] = False
        law = law._replace(free=free, weights=law.weights * free)
        usual = (_HIDDEN_PRIOR if self.base.anchors is None else _MEASURED_PRIOR) * roughness(law)
        priors = np.where(law.degrees > 1, np.maximum(usual, ridges), LINEAR_PRIOR)
        # Stiff laws have large weights by right.
        priors = priors / np.maximum((law.weights**2).max(axis=1), 1)[:, None]
        settings = f"{settings} in {self.base.settings}"
        return replace(self.base, family=family, settings=settings, form=law, priors=priors)


def measured_frame(record: Record, size: int, with_detail: bool = True) -> Frame:
    """The user's own channels where they are few and all are needed, as laws are sparse in them; else POD."""
    table = record.table(ROWS)
    mixing, is_whole = own_coordinates(record, size), record.channels is not None and size == record.rank
    label = f"{size} channels" if is_whole else f"{size} POD coordinates"
    values = table.coefficients[:, :size] @ mixing
    low, high = values.min(axis=0), values.max(axis=0)
    half = (high - low) / 2 + 1e-300
    reader = Reader(
        size, 0, np.zeros(size + record.drive_count), np.pad(mixing, ((0, record.drive_count), (0, 0)))
    )
    encoder = Network(AFFINE, np.vstack([-(low + high) / 2 / half, np.diag(1 / half)]))
    anchors = np.linalg.norm(half[:, None] * np.linalg.pinv(mixing), axis=1)
    law, decoder = Law.zero(size, []), Network(AFFINE, np.empty(0))
    base = Candidate(
        "", label, law, law.weights, reader, encoder, decoder, anchors=anchors if with_detail else None
    )
    states, left = base.encode(table), np.linalg.norm(record.sizes[size:])
    base = with_decoder(replace(base, error=max(left / 10, 1e-6)), table, states, np.random.default_rng(0))
    integrals = Integrals(table, states, record.noise > 0)
    sizes = anchors if record.channels is None else None
    return Frame(replace(base, anchors=anchors, error=1e-3), integrals, size, sizes=sizes)


def own_coordinates(record: Record, size: int) -> np.ndarray:
    """From modes to the user's channels where those are few and all are needed; else the identity."""
    if record.channels is None or size != record.rank:
        return np.eye(size)
    return record.channels[:size, np.sort(qr(record.channels[:size], mode="r", pivoting=True)[1][:size])]

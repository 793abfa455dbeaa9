"""Carry a law of centred and scaled channels to the user's own names, units and origin."""

import textwrap
from itertools import product
from typing import NamedTuple

import numpy as np

from quadlift.dynamics.law import Law, padded
from quadlift.model.notation import DIGITS, written_product, written_sum
from quadlift.selection.study import Study
from quadlift.training.candidate import Candidate

_FARTHEST_ORIGIN = 20  # in units of a variable's spread; powers of one that lies further off are all alike
_ROWS = 400


class Variables(NamedTuple):
    """The states, then the drive: in the user's units, each is `scale` (value + `shift`) + `origin`."""

    names: list[str]
    scale: np.ndarray
    shift: np.ndarray
    origin: np.ndarray
    states: int
    time_unit: float

    @classmethod
    def of(cls, study: Study, candidate: Candidate) -> "Variables | None":
        """None unless each of the candidate's states is one of the user's channels."""
        record, layout = study.training, study.data.layout
        if record.channels is None or candidate.anchors is None:
            return None
        table, r = record.table(_ROWS), candidate.base_dim
        values = study.compressed.scaling.undo(table.coefficients @ record.channels * np.sqrt(layout.size))
        states = candidate.encode(table)
        with np.errstate(all="ignore"):
            likeness = np.nan_to_num(np.corrcoef(states.T, values.T)[:r, r:])
        if likeness.max(axis=1).min() < 1 - 1e-10:
            return None
        channels = likeness.argmax(axis=1)
        scale = values[:, channels].std(axis=0) / states.std(axis=0)
        centre = values[:, channels].mean(axis=0) - scale * states.mean(axis=0)
        scale, centre = np.r_[scale, record.units.drive_scale], np.r_[centre, record.units.drive_mean]
        # A far origin gives way to a round number within the data.
        step = 10 ** np.floor(np.log10(scale))
        origin = np.where(abs(centre) > _FARTHEST_ORIGIN * scale, step * np.round(centre / step), 0)
        names = [layout.entry_names[i] for i in channels] + [*layout.input_names, *layout.parameter_names]
        return cls(names, scale, (centre - origin) / scale, origin, r, record.units.time_unit)

    @property
    def drive_shift(self) -> np.ndarray:
        return self.shift[self.states :]

    def equations(self, law: Law) -> str:
        """Of a law in the shifted variables."""
        symbols = [
            f"({name} {'-' if origin > 0 else '+'} {abs(origin):.15g})" if origin else name
            for name, origin in zip(self.names, self.origin, strict=True)
        ]
        terms = [written_product(term, symbols) for term in law.monomials]
        sizes = np.r_[1, self.scale][law.factors].prod(axis=1)
        for direction, harmonic in product(law.directions, range(1, 1 + law.harmonics)):
            shows = abs(direction) > 10.0**-DIGITS * abs(direction).max()
            angle = written_sum(harmonic * direction * shows / self.scale[: self.states], symbols)
            terms += [f"cos({angle})", f"sin({angle})"]
        sizes = np.pad(sizes, (0, len(terms) - len(sizes)), constant_values=1)
        rates = law.weights * self.scale[: self.states, None] / sizes / self.time_unit
        lines = (
            f"d{name}/dt = {written_sum(row, terms)}" for name, row in zip(self.names, rates, strict=False)
        )
        return "\n".join(textwrap.fill(line, 100, subsequent_indent=" " * 9) for line in lines)


def shifted(law: Law, shift: np.ndarray) -> Law:
    """The same dynamics in (z, drive) + `shift`. A monomial spreads over all its divisors."""
    places = {term: place for place, term in enumerate(law.monomials)}
    entries = []
    for column, term in enumerate(law.monomials):
        for stays in product((True, False), repeat=len(term)):
            if factor := np.prod([-shift[i - 1] for i, stay in zip(term, stays, strict=True) if not stay]):
                divisor = tuple(i for i, stay in zip(term, stays, strict=True) if stay)
                entries.append((column, places.setdefault(divisor, len(places)), factor))
    phases = np.outer(law.directions @ shift[: len(law.weights)], 1 + np.arange(law.harmonics)).ravel()
    change = np.zeros((law.weights.shape[1], len(places) + 2 * len(phases)))
    for column, place, factor in entries:
        change[column, place] += factor
    for wave, (cos, sin) in enumerate(zip(np.cos(phases), np.sin(phases), strict=True)):
        change[len(law.factors) + 2 * wave :, len(places) + 2 * wave :][:2, :2] = [[cos, sin], [-sin, cos]]
    return law._replace(weights=law.weights @ change, free=law.free @ (change != 0), factors=padded(places))

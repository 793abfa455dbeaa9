"""What training minimises over windows of the data, and its Gauss-Newton model.

Each window has a free start, from which the law alone gives the path z. The misfit m has up to two terms:

    ⟨‖D(z, drive) - c‖²⟩   the decoder's, unless the coordinates are the data's own;
    ⟨w ‖E(x) - z‖²⟩        the encoder's, where the coordinates are the data's own or are learned.

A step lowers m + m̄ · priors, where m̄ is m before the step. Priors thus fade as the fit improves, and one
setting serves clean and noisy data. Learned coordinates have three more: z stays white (or it would shrink
to hide from the encoder's term), the networks smooth and the path attracting.
"""

from typing import NamedTuple

import numpy as np

from quadlift.dynamics.law import Law
from quadlift.dynamics.stepping import Steps, roll, sensitivities
from quadlift.preparation.table import Table
from quadlift.training.bounded import Bounded
from quadlift.training.candidate import LOOSEST, ROUNDING, Candidate
from quadlift.training.probes import Drift, Probes
from quadlift.training.projection import AFFINE, Anchor, Regression, Ridge
from quadlift.training.tangents import Tangents

DECODER_RIDGE = Ridge(1e-5, 1e-3)
_ENCODER_WEIGHT = 0.4
_NOISY_ENCODER_WEIGHT = 0.02  # once the path has formed; any less, and z can stray from what the rows show
START_WEIGHT = 0.3  # added to the rows that forecasts most often start from
_DRIVEN_MEMORY = 10.0  # inputs keep the timing, so the errors of steps add up for no longer
_ROUGH_SLOPES = 100  # times the tolerance: slopes only steer the steps, which are then tried in full
_NUDGE, _MOST_AMPLIFICATION = 1e-4, 300
_INPUT_UNIT_PRIOR = 100.0  # an input seldom bends the outputs directly
_TURNING_PRIOR = 10.0  # keeps many harmonics from wrapping round within the data


def leading_modes(r: int) -> int:
    """How many modes shape the path. Later ones only add detail, and would bend the path to fit it."""
    return max(8, 2 * r)


class Shooting(NamedTuple):
    """The rows to train on. With `exact_starts`, one row's encoding is free of noise."""

    table: Table
    exact_starts: bool
    noise: float
    input_count: int
    channels: np.ndarray | None  # as in `Record`


class Point(NamedTuple):
    """A value of all unknowns: the starts, the form's, then each term's hidden layer."""

    unknowns: np.ndarray
    form: Law | Bounded
    law: Law
    path: np.ndarray
    decoder: Regression | None
    encoder: Regression | Anchor | None
    whiteness: np.ndarray

    @property
    def terms(self) -> list[Regression | Anchor]:
        return [term for term in (self.decoder, self.encoder) if term]

    @property
    def misfit(self) -> float:
        return sum(term.misfit for term in self.terms) + ROUNDING**2


class Objective:
    """The cost on the windows that begin at `restart`, from these starts."""

    def __init__(
        self, candidate: Candidate, problem: Shooting, restart: np.ndarray, starts: np.ndarray
    ) -> None:
        table, law, learning, r = problem.table, candidate.law, candidate.learning, candidate.base_dim
        self.table, self.r, self.candidate = table, r, candidate
        self.steps = table.steps(restart)
        span = self.steps.duration.sum() / len(starts)
        self.tolerance = candidate.tolerance(min(span, _DRIVEN_MEMORY) if problem.input_count else span)
        # Modes far below the error cannot steer the fit, and each one costs time.
        modes = min(table.modes_for(min(candidate.error, 0.01) / 30), leading_modes(r))
        self._targets = table.coefficients[:, :modes]
        if problem.channels is not None:
            self._targets = (
                table.coefficients
                @ problem.channels
                * (1.0 if candidate.anchors is not None else candidate.emphasis)
            )
        self._encoder_share = (
            table.share + problem.exact_starts * START_WEIGHT * table.first / table.first.sum()
        )

        if problem.exact_starts and candidate.span and (learning or candidate.anchors is not None):
            self._encoder_share *= _amplification(law, self.steps, starts)

        self._decoding = candidate.decoder.hidden[:, : learning.units] if learning else AFFINE
        on_law = np.r_[
            candidate.priors[law.free], np.full(law.directions.size, _TURNING_PRIOR * (law.harmonics > 1))
        ]
        parts, priors = [starts.ravel(), candidate.form.unknowns], [np.zeros(starts.size), on_law]
        if learning:
            weight = (
                _ENCODER_WEIGHT if problem.exact_starts or not candidate.span else _NOISY_ENCODER_WEIGHT
            ) / r
            self._encoder_share, self._encoder_ridge = (
                weight * self._encoder_share,
                learning.encoder.times(weight),
            )
            self._read = candidate.reader(table)
            on_decoder = np.full(self._decoding.T.shape, learning.hidden)
            on_decoder[:, 1 + r : 1 + r + problem.input_count] = _INPUT_UNIT_PRIOR
            parts += [self._decoding.T.ravel(), candidate.encoder.hidden.T.ravel()]
            priors += [on_decoder.ravel(), np.full(candidate.encoder.hidden.size, learning.hidden)]
        elif candidate.anchors is not None:
            self._read = candidate.encode(table)
        sizes = [len(part) for part in parts]
        self.start, self.priors, self._ends = np.concatenate(parts), np.concatenate(priors), np.cumsum(sizes)
        self.centres = np.zeros(len(self.priors))
        self.centres[: starts.size + len(on_law)][starts.size + law.free.sum() :] = law.directions.ravel()
        # How far each unknown may move in a step that the data does not resist.
        self.scales = np.repeat([1 / len(starts), 1, 0.1, 0.1][: len(sizes)], sizes) / np.maximum(
            self.start**2, 1
        )

    def at(self, unknowns: np.ndarray, misfit: float) -> Point | None:
        """None if the path runs away."""
        candidate, table = self.candidate, self.table
        _, own, *hidden = np.split(unknowns, self._ends[:-1])
        form = candidate.form.at(own)
        if candidate.growth is not None and isinstance(form, Law):
            form = form.damped(candidate.growth)
            unknowns = np.concatenate([unknowns[: self._ends[0]], form.unknowns, *hidden])
        law = form if isinstance(form, Law) else form.law
        path = roll(law, self.steps, self.starts(unknowns), self.tolerance)
        if np.isnan(path).any():
            return None
        if candidate.anchors is not None:
            anchor = Anchor(path, self._read, self._encoder_share, candidate.anchors * candidate.emphasis)
            return Point(unknowns, form, law, path, None, anchor, np.empty(0))
        decoding, encoder, whiteness = self._decoding, None, np.empty(0)
        if candidate.learning:
            decoding, encoding = (
                hidden[0].reshape(decoding.T.shape).T,
                hidden[1].reshape(candidate.encoder.hidden.T.shape).T,
            )
            encoder = Regression(encoding, self._read, path, self._encoder_share, self._encoder_ridge, misfit)
        if candidate.moments is not None:
            whiteness = self.weighted(path).T @ path - candidate.moments
        decoder = Regression(
            decoding, np.hstack([path, table.drive]), self._targets, table.share, DECODER_RIDGE, misfit
        )
        return Point(unknowns, form, law, path, decoder, encoder, whiteness)

    def cost(self, point: Point, drift: Drift | None, misfit: float) -> float:
        priors = (point.whiteness**2).sum() + self.priors @ self.plain(point) ** 2
        if drift and self.candidate.learning:
            priors += self.candidate.learning.drift * drift.penalty
        return sum(term.cost for term in point.terms) + misfit * priors

    def starts(self, unknowns: np.ndarray) -> np.ndarray:
        return unknowns[: self._ends[0]].reshape(-1, self.r)

    def plain(self, point: Point) -> np.ndarray:
        """The unknowns, with the law's in place of the form's own, less the centres of their priors."""
        starts, _, hidden = np.split(point.unknowns, self._ends[:2])
        return np.concatenate([starts, point.law.unknowns, hidden]) - self.centres

    def weighted(self, path: np.ndarray) -> np.ndarray:
        """(1, z) times each row's share."""
        return self.table.share[:, None] * np.hstack([np.ones((len(path), 1)), path])


def _amplification(law: Law, steps: Steps, starts: np.ndarray) -> np.ndarray:
    """How much more than usual an error at each row grows, in mean square, over the rest of its window."""
    path, nudged = (roll(law, steps, starts + nudge, _NUDGE**2) for nudge in (0, _NUDGE))
    apart = np.nan_to_num(((nudged - path) ** 2).sum(axis=1)) + _NUDGE**4
    ends = np.r_[np.flatnonzero(steps.restart)[1:], len(apart)][steps.restart.cumsum() - 1]
    totals = np.cumulative_sum(apart, include_initial=True)
    growth = (totals[ends] - totals[:-1]) / (ends - np.arange(len(apart))) / apart
    return (growth / max(np.median(growth), 1e-300)).clip(1, _MOST_AMPLIFICATION)


class GaussNewton:
    """The objective's Jacobian J at a point: `matrix` is JᵀJ, `gradient` Jᵀ of any point's residuals."""

    def __init__(
        self, objective: Objective, point: Point, probes: Probes | None, drift: Drift | None, misfit: float
    ) -> None:
        r, starts, rows = objective.r, objective.starts(point.unknowns), len(point.path)
        self._objective, self._form, self._misfit = objective, point.form, misfit
        view = identity = np.eye(r)
        slopes = [
            term.slopes(r) if term is point.decoder else -np.broadcast_to(identity, (rows, r, r))
            for term in point.terms
        ]
        if point.encoder is None and not point.whiteness.size:
            # The decoder is affine, and few outputs need only few of the path's derivatives.
            mixes, view = np.linalg.qr(slopes[0][0])
            slopes = [np.broadcast_to(mixes, (rows, *mixes.shape))]
        tolerance = min(_ROUGH_SLOPES * objective.tolerance, LOOSEST)
        derivatives = sensitivities(point.law, objective.steps, starts, tolerance, view)
        tangents = Tangents(derivatives, objective.steps.restart, r)
        self._terms = [
            term.linearise(slope, tangents) for term, slope in zip(point.terms, slopes, strict=True)
        ]

        path, self._weights = slice(tangents.unknowns), slice(starts.size, tangents.unknowns)
        matrix, own = np.diag(misfit * objective.priors), path
        for term in self._terms:
            own = slice(own.stop, own.stop + len(term.hidden))
            matrix[own, own] += term.hidden
            matrix[own, path], matrix[path, own] = term.mixed, term.mixed.T
            matrix[path, path] -= term.absorbed
        root = np.concatenate([term.slopes for term in self._terms], axis=1)
        matrix[path, path] += tangents.squared(
            np.linalg.cholesky(root.mT @ root).mT if point.decoder and point.encoder else root
        )

        learning = objective.candidate.learning
        self._whiteness, self._probes, self._drift_prior = (
            np.empty((0, tangents.unknowns)),
            None,
            learning.drift if learning else 0.0,
        )
        if point.whiteness.size:
            whiteness = tangents.summed(
                objective.weighted(point.path), np.broadcast_to(identity, (rows, r, r))
            )
            whiteness[1:] += whiteness[1:].transpose(1, 0, 2).copy()
            self._whiteness = whiteness.reshape(-1, tangents.unknowns)
            matrix[path, path] += misfit * (self._whiteness.T @ self._whiteness)
        if probes and drift:
            self._probes = probes.linearise(point.law, drift)
            matrix[self._weights, self._weights] += misfit * self._drift_prior * self._probes.matrix
        self.matrix = self._by_unknowns(self._by_unknowns(matrix).T)

    def gradient(self, point: Point, drift: Drift | None) -> np.ndarray:
        by_path, by_hidden = zip(
            *(a.gradient(b) for a, b in zip(self._terms, point.terms, strict=True)), strict=True
        )
        priors = self._objective.priors * self._objective.plain(point)
        priors[: self._weights.stop] += point.whiteness.ravel() @ self._whiteness
        if self._probes and drift:
            priors[self._weights] += self._drift_prior * self._probes.gradient(drift)
        return self._by_unknowns(np.concatenate([sum(by_path), *by_hidden]) + self._misfit * priors)

    def _by_unknowns(self, array: np.ndarray) -> np.ndarray:
        if isinstance(self._form, Law):
            return array
        before, by_weights, after = np.split(array, [self._weights.start, self._weights.stop])
        return np.concatenate(
            [before, self._form.slopes.reshape(len(self._form.unknowns), -1) @ by_weights, after]
        )

"""Levenberg-Marquardt on RK4 windows, over the operators and both networks at once.

Each window has a free latent start, from which the operators alone give the path z. With m the misfit

    m = ⟨‖D(z, drive) - c‖²⟩ + w ⟨‖E(x) - z‖²⟩ / r,

a step lowers m + m̄ · priors, where m̄ is m before the step. Priors thus fade as the fit improves, and one
setting serves clean and noisy data. They keep z white (or it would shrink to hide from the encoder's term),
the weights small and the path attracting.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from quadlift.autoencoders.compressed import Network
from quadlift.training.forms import Bounded, Free
from quadlift.training.probes import Drift, Probes
from quadlift.training.projection import Regression
from quadlift.training.rollout import roll, sensitivities
from quadlift.training.table import Table
from quadlift.training.tangents import Tangents

_ENCODER_WEIGHT = 0.15
_START_WEIGHT = 0.3  # of the encoder's weight, added to the rows that forecasts most often start from
_DRIFT_PRIOR = 0.3
_QUADRATIC_PRIOR, _LINEAR_PRIOR, _HIDDEN_PRIOR = 1e-2, 1e-4, 5e-4
_DECODER_RIDGE, _ENCODER_RIDGE = 5e-3, 1e-3
_SLOW_GAIN, _SLOW_STEPS = 0.01, 3
_EXACT = 1e-8  # a misfit that only rounding can lower


@dataclass(frozen=True)
class Candidate:
    """A model in training, in the units of `Series`. `latent` is its path over the last table it saw."""

    kind: str
    form: Free | Bounded
    encoder: Network
    decoder: Network
    latent: np.ndarray
    error: float  # √m
    span: float = 0.0  # of the windows that it has been trained on
    damping: float = 1e-2


class _Point(NamedTuple):
    """A value of all unknowns: the starts, the form's, the decoder's hidden layer, the encoder's."""

    unknowns: np.ndarray
    form: Free | Bounded
    latent: np.ndarray
    decoder: Regression
    encoder: Regression
    whiteness: np.ndarray

    @property
    def misfit(self) -> float:
        return self.decoder.misfit + self.encoder.misfit + _EXACT**2


def improve(
    candidate: Candidate, table: Table, span: float, steps: int, random: np.random.Generator
) -> Candidate | None:
    """Up to `steps` steps on windows of this span, or None if the path does not even stay in sight."""
    problem = _Problem(candidate, table, span)
    point = problem.at(problem.start, candidate.error**2)
    if not abs(point.latent).max() < min(2 * abs(candidate.latent).max(), 49):
        return None
    damping, slow = candidate.damping, 0
    for _ in range(steps):
        misfit, probes = point.misfit, Probes(point.latent, table.drive, random)
        problem.set_ridges(point, misfit)
        drift = probes.drift(point.form.weights)
        cost = problem.cost(point, drift, misfit)
        matrix, gradient = problem.linearise(point, probes, drift)
        if not np.isfinite(matrix).all():
            break
        scales = problem.scales + abs(matrix.diagonal())
        for _ in range(10):
            try:
                factor = cho_factor(matrix + np.diag(damping * scales), overwrite_a=True, check_finite=False)
                step = -cho_solve(factor, gradient, check_finite=False)
                trial = problem.at(point.unknowns + step, misfit)
            except np.linalg.LinAlgError:
                damping *= 10
                continue
            gain = cost - problem.cost(trial, probes.drift(trial.form.weights), misfit)
            if gain > 0:
                agreement = min(gain / -(step @ (2 * gradient + matrix @ step)), 1)
                damping *= max(1 / 5, 1 - (2 * agreement - 1) ** 3)
                break
            damping *= 4
        else:
            break
        point, slow = trial, slow + 1 if gain < _SLOW_GAIN * misfit else 0
        if slow == _SLOW_STEPS:
            break
    decoder = problem.decoder(point.decoder.network.hidden, point.latent, table.coefficients, point.misfit)
    networks, error = (point.encoder.network, decoder.network), float(np.sqrt(point.misfit))
    return Candidate(candidate.kind, point.form, *networks, point.latent, error, span, min(10 * damping, 1.0))


class _Problem:
    def __init__(self, candidate: Candidate, table: Table, span: float) -> None:
        form, r = candidate.form, candidate.latent.shape[1]
        self._candidate, self._table, self._r = candidate, table, r
        restart = table.windows(span)
        # Modes far below the error cannot steer the fit, and each one costs time.
        self._targets = table.coefficients[:, : table.modes_for(min(candidate.error, 0.01) / 30)]
        self._steps = table.steps(restart, form.weights, candidate.latent, candidate.error / span)
        hidden = [candidate.decoder.hidden.T.ravel(), candidate.encoder.hidden.T.ravel()]
        parts = [candidate.latent[restart].ravel(), form.unknowns, *hidden]
        self.start, self._ends = np.concatenate(parts), np.cumsum([len(part) for part in parts])
        self.scales = np.repeat([1 / restart.sum(), 1, 0.1, 0.1], [len(part) for part in parts])
        starts = table.exact_starts * _START_WEIGHT * table.first / table.first.sum()
        self._encoder_share = _ENCODER_WEIGHT / r * (table.share + starts)
        is_linear = form.columns <= r + table.drive.shape[1]
        self._weight_priors = np.tile(np.where(is_linear, _LINEAR_PRIOR, _QUADRATIC_PRIOR), r)

    def at(self, unknowns: np.ndarray, misfit: float) -> _Point:
        table, candidate = self._table, self._candidate
        starts, own, decoding, encoding = np.split(unknowns, self._ends[:-1])
        form = candidate.form.at(own)
        latent = roll(form.weights, self._steps, starts.reshape(-1, self._r))
        decoding, encoding = (
            decoding.reshape(candidate.decoder.hidden.T.shape),
            encoding.reshape(candidate.encoder.hidden.T.shape),
        )
        decoder = self.decoder(decoding.T, latent, self._targets, misfit)
        encoder = Regression(encoding.T, table.observed, latent, self._encoder_share, self._ridges(misfit)[1])
        whiteness = self._weighted(latent).T @ latent - np.eye(1 + self._r, self._r, -1)
        return _Point(unknowns, form, latent, decoder, encoder, whiteness)

    def decoder(
        self, hidden: np.ndarray, latent: np.ndarray, targets: np.ndarray, misfit: float
    ) -> Regression:
        x = np.hstack([latent, self._table.drive])
        return Regression(hidden, x, targets, self._table.share, self._ridges(misfit)[0])

    def set_ridges(self, point: _Point, misfit: float) -> None:
        for regression, ridge in zip((point.decoder, point.encoder), self._ridges(misfit), strict=True):
            regression.solve(ridge)

    def cost(self, point: _Point, drift: Drift, misfit: float) -> float:
        weights, hidden = point.form.weights[:, point.form.columns].ravel(), point.unknowns[self._ends[1] :]
        priors = (
            (point.whiteness**2).sum() + self._weight_priors @ weights**2 + _HIDDEN_PRIOR * hidden @ hidden
        )
        return point.decoder.cost + point.encoder.cost + misfit * (priors + _DRIFT_PRIOR * drift.penalty)

    def linearise(self, point: _Point, probes: Probes, drift: Drift) -> tuple[np.ndarray, np.ndarray]:
        """The Gauss-Newton matrix and half the gradient of the cost."""
        r, misfit, weights, columns = self._r, point.misfit, point.form.weights, point.form.columns
        starts = point.unknowns[: self._ends[0]].reshape(-1, r)
        tangents = Tangents(sensitivities(weights, self._steps, starts, columns), self._steps.restart)
        identity = np.broadcast_to(np.eye(r), (len(point.latent), r, r))
        decoder = point.decoder.linearise(point.decoder.input_slopes(r), tangents)
        encoder = point.encoder.linearise(-identity, tangents)

        hidden = point.unknowns[self._ends[1] :]
        priors = misfit * np.concatenate(
            [np.zeros(starts.size), self._weight_priors, np.full(len(hidden), _HIDDEN_PRIOR)]
        )
        matrix = np.diag(priors)
        gradient = priors * np.concatenate([starts.ravel(), weights[:, columns].ravel(), hidden])
        path, shared = slice(tangents.unknowns), slice(starts.size, tangents.unknowns)
        first = path.stop
        for term in (decoder, encoder):
            own, local = slice(first, first + len(term.gradient) - path.stop), slice(path.stop, None)
            for here, there in ((path, path), (own, local)):
                gradient[here] += term.gradient[there]
                matrix[here, path] += term.matrix[there, path]
                matrix[here, own] += term.matrix[there, local]
            first = own.stop
        matrix[path, path] += tangents.squared(decoder.metric + encoder.metric)

        slopes = tangents.summed(self._weighted(point.latent), identity)
        slopes[1:] += slopes[1:].transpose(1, 0, 2).copy()
        slopes = slopes.reshape(-1, path.stop)
        matrix[path, path] += misfit * (slopes.T @ slopes)
        gradient[path] += misfit * (slopes.T @ point.whiteness.ravel())

        drift_matrix, drift_gradient = probes.linearise(weights, columns, drift)
        matrix[shared, shared] += misfit * _DRIFT_PRIOR * drift_matrix
        gradient[shared] += misfit * _DRIFT_PRIOR * drift_gradient

        def by_unknowns(array: np.ndarray) -> np.ndarray:
            return np.concatenate(
                [array[: shared.start], point.form.pull_back(array[shared]), array[shared.stop :]]
            )

        return by_unknowns(by_unknowns(matrix).T), by_unknowns(gradient)

    def _ridges(self, misfit: float) -> tuple[float, float]:
        return misfit * _DECODER_RIDGE, misfit * _ENCODER_RIDGE * _ENCODER_WEIGHT / self._r

    def _weighted(self, latent: np.ndarray) -> np.ndarray:
        """(1, z) times each row's share."""
        return self._table.share[:, None] * np.pad(latent, ((0, 0), (1, 0)), constant_values=1)

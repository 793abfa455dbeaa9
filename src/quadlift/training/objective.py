"""What the default training minimises over RK4 windows, and its Gauss-Newton model.

Each window has a free latent start, from which the operators alone give the path z. With the misfit

    m = ⟨‖D(z, drive) - c‖²⟩ + ⟨w ‖E(x) - z‖²⟩ / r,

a step lowers m + m̄ · priors, where m̄ is m before the step. Priors thus fade as the fit improves, and one
setting serves clean and noisy data. They keep z white (or it would shrink to hide from the encoder's term),
the weights small and the path attracting.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from quadlift.autoencoders.compressed import Network
from quadlift.model.history import NOTICEABLE_NOISE
from quadlift.training.forms import Bounded, Free
from quadlift.training.probes import Drift, Probes
from quadlift.training.projection import Regression, Ridge
from quadlift.training.rollout import roll, sensitivities
from quadlift.training.table import Table
from quadlift.training.tangents import Tangents

_ENCODER_WEIGHT = 0.4
_NOISY_ENCODER_WEIGHT = 0.02  # once the path has formed; any less, and z can stray from what the rows show
_START_WEIGHT = 0.3  # of the encoder's weight, added to the rows that forecasts most often start from
_LINEAR_PRIOR, _INPUT_PRODUCT_PRIOR, _INPUT_UNIT_PRIOR = 1e-4, 1.0, 100.0
_DECODER_RIDGE = Ridge(1e-5, 1e-3)
_LEADING_MODES = 8
_NOISY_HIDDEN_PRIOR = 3.0
_EXACT = 1e-8  # a misfit that only rounding can lower


class Restraint(NamedTuple):
    """Priors on the encoder's output layer, both networks' hidden weights, H, A's diagonal and the probes."""

    encoder: Ridge
    hidden: float
    quadratic: float
    growth: float = _LINEAR_PRIOR
    drift: float = 0.3


# A flexible encoder can read faint modes. Smoother networks hold up better between runs that lie far apart.
FLEXIBLE = Restraint(Ridge(5e-7, 5e-5), 5e-4, 0.2)
SMOOTH = Restraint(Ridge(1e-2, 1e-3), 5e-4, 2e-3)
STIFF = Restraint(Ridge(1e-2, 1e-2), 3e-2, 2e-3)
# A front that moves into new ground is best followed by a latent state that keeps its pace.
STEADY = SMOOTH._replace(quadratic=1e3, growth=1e3, drift=0.0)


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
    restraint: Restraint = FLEXIBLE

    @property
    def size(self) -> int:
        return self.latent.shape[1]


def leading_modes(r: int) -> int:
    """How many modes shape the latent path. Later ones only add detail, and would bend the path to fit it."""
    return max(_LEADING_MODES, 2 * r)


def fitted_decoder(
    hidden: np.ndarray, latent: np.ndarray, table: Table, targets: np.ndarray, misfit: float
) -> Regression:
    return Regression(
        hidden, np.hstack([latent, table.drive]), targets, table.share, _DECODER_RIDGE.times(misfit)
    )


class Point(NamedTuple):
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


class Objective:
    """The cost on windows of one span, with substeps and row weights that suit the candidate."""

    def __init__(self, candidate: Candidate, table: Table, span: float) -> None:
        form, r = candidate.form, candidate.size
        self.table, self.r, self._candidate = table, r, candidate
        self.drift_prior = candidate.restraint.drift
        restart, jacobians = table.windows(span), table.jacobians(form.weights, candidate.latent)
        self.steps = table.steps(restart, jacobians, candidate.error / span)
        # Modes far below the error cannot steer the fit, and each one costs time.
        modes = min(table.modes_for(min(candidate.error, 0.01) / 30), leading_modes(r))
        self._targets = table.coefficients[:, :modes]

        hidden = [candidate.decoder.hidden.T.ravel(), candidate.encoder.hidden.T.ravel()]
        parts = [candidate.latent[restart].ravel(), form.unknowns, *hidden]
        sizes = [len(part) for part in parts]
        self.start, self._ends = np.concatenate(parts), np.cumsum(sizes)
        self.scales = np.repeat([1 / restart.sum(), 1, 0.1, 0.1], sizes)

        share = table.share
        weight = _ENCODER_WEIGHT if table.exact_starts or not candidate.span else _NOISY_ENCODER_WEIGHT
        if table.exact_starts:
            share = share + _START_WEIGHT * table.first / table.first.sum()
            share = share * (table.amplification(restart, jacobians) if candidate.span else 1)
        self._encoder_share = weight / r * share
        self._encoder_ridge = candidate.restraint.encoder.times(weight / r)
        self.priors = np.concatenate([np.zeros(sizes[0]), *_priors(candidate, table)])

    def at(self, unknowns: np.ndarray, misfit: float) -> Point:
        _, own, decoding, encoding = np.split(unknowns, self._ends[:-1])
        form = self._candidate.form.at(own)
        latent = roll(form.weights, self.steps, self.starts(unknowns))
        decoding = decoding.reshape(self._candidate.decoder.hidden.T.shape).T
        encoding = encoding.reshape(self._candidate.encoder.hidden.T.shape).T
        decoder = fitted_decoder(decoding, latent, self.table, self._targets, misfit)
        encoder = Regression(
            encoding, self.table.observed, latent, self._encoder_share, self._encoder_ridge.times(misfit)
        )
        whiteness = self.weighted(latent).T @ latent - np.eye(1 + self.r, self.r, -1)
        return Point(unknowns, form, latent, decoder, encoder, whiteness)

    def set_ridges(self, point: Point, misfit: float) -> None:
        point.decoder.solve(_DECODER_RIDGE.times(misfit))
        point.encoder.solve(self._encoder_ridge.times(misfit))

    def cost(self, point: Point, drift: Drift, misfit: float) -> float:
        priors = (
            (point.whiteness**2).sum()
            + self.priors @ self.plain(point) ** 2
            + self.drift_prior * drift.penalty
        )
        return point.decoder.cost + point.encoder.cost + misfit * priors

    def starts(self, unknowns: np.ndarray) -> np.ndarray:
        return unknowns[: self._ends[0]].reshape(-1, self.r)

    def plain(self, point: Point) -> np.ndarray:
        """The unknowns, with the weights in place of the form's own."""
        starts, _, hidden = np.split(point.unknowns, self._ends[:2])
        return np.concatenate([starts, point.form.weights[:, point.form.columns].ravel(), hidden])

    def weighted(self, latent: np.ndarray) -> np.ndarray:
        """(1, z) times each row's share."""
        return self.table.share[:, None] * np.hstack([np.ones((len(latent), 1)), latent])


def _priors(candidate: Candidate, table: Table) -> list[np.ndarray]:
    """On W's free columns and on both hidden layers. Inputs act linearly unless the data shows otherwise."""
    r, restraint = candidate.size, candidate.restraint
    if table.noise > NOTICEABLE_NOISE:  # the fewer the rows, the sooner sharp units fit the noise
        restraint = restraint._replace(hidden=max(restraint.hidden, _NOISY_HIDDEN_PRIOR / len(table.row)))
    is_input = np.isin(np.arange(1 + r + table.drive.shape[1]), 1 + r + np.arange(table.input_count))
    first, second = (index[candidate.form.columns] for index in np.triu_indices(len(is_input)))
    on_products = np.where(is_input[first] | is_input[second], _INPUT_PRODUCT_PRIOR, restraint.quadratic)
    is_growth = second == 1 + np.arange(r)[:, None]
    on_decoder = np.where(is_input[: len(candidate.decoder.hidden)], _INPUT_UNIT_PRIOR, restraint.hidden)
    return [
        np.where(first > 0, on_products, np.where(is_growth, restraint.growth, _LINEAR_PRIOR)).ravel(),
        np.tile(on_decoder, candidate.decoder.hidden.shape[1]),
        np.full(candidate.encoder.hidden.size, restraint.hidden),
    ]


class GaussNewton:
    """The objective's Jacobian J at a point: `matrix` is JᵀJ, `gradient` Jᵀ of any point's residuals."""

    def __init__(
        self, objective: Objective, point: Point, probes: Probes, drift: Drift, misfit: float
    ) -> None:
        r, form, starts = objective.r, point.form, objective.starts(point.unknowns)
        self._objective, self._form, self._misfit = objective, form, misfit
        tangents = Tangents(
            sensitivities(form.weights, objective.steps, starts, form.columns), objective.steps.restart
        )
        identity = np.broadcast_to(np.eye(r), (len(point.latent), r, r))
        self._decoder = point.decoder.linearise(point.decoder.input_slopes(r), tangents)
        self._encoder = point.encoder.linearise(-identity, tangents)
        whiteness = tangents.summed(objective.weighted(point.latent), identity)
        whiteness[1:] += whiteness[1:].transpose(1, 0, 2).copy()
        self._whiteness = whiteness.reshape(-1, tangents.unknowns)
        self._probes = probes.linearise(form.weights, form.columns, drift)

        path, weights = slice(tangents.unknowns), slice(starts.size, tangents.unknowns)
        self._path, self._weights = path, weights
        middle = path.stop + len(self._decoder.hidden)
        matrix = np.diag(misfit * objective.priors)
        for term, own in ((self._decoder, slice(path.stop, middle)), (self._encoder, slice(middle, None))):
            matrix[own, own] += term.hidden
            matrix[own, path], matrix[path, own] = term.mixed, term.mixed.T
            matrix[path, path] -= term.absorbed
        matrix[path, path] += tangents.squared(self._decoder.metric + self._encoder.metric)
        matrix[path, path] += misfit * (self._whiteness.T @ self._whiteness)
        matrix[weights, weights] += misfit * objective.drift_prior * self._probes.matrix
        self.matrix = self._by_unknowns(self._by_unknowns(matrix).T)

    def gradient(self, point: Point, drift: Drift) -> np.ndarray:
        (decoder_path, decoding), (encoder_path, encoding) = (
            self._decoder.gradient(point.decoder),
            self._encoder.gradient(point.encoder),
        )
        priors = self._objective.priors * self._objective.plain(point)
        priors[self._path] += point.whiteness.ravel() @ self._whiteness
        priors[self._weights] += self._objective.drift_prior * self._probes.gradient(drift)
        return self._by_unknowns(
            np.concatenate([decoder_path + encoder_path, decoding, encoding]) + self._misfit * priors
        )

    def _by_unknowns(self, array: np.ndarray) -> np.ndarray:
        if isinstance(self._form, Free):
            return array
        before, by_weights, after = np.split(array, [self._weights.start, self._weights.stop])
        return np.concatenate(
            [before, self._form.slopes.reshape(len(self._form.unknowns), -1) @ by_weights, after]
        )

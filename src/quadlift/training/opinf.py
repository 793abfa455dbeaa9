"""The paper's baseline: POD, then operators by ridge regression on estimated derivatives."""

from collections.abc import Iterator

import numpy as np

from quadlift.dynamics.polynomial import products
from quadlift.dynamics.signal import interpolate
from quadlift.training.forms import Free, linear_columns
from quadlift.training.objective import Candidate
from quadlift.training.observation import FLOOR
from quadlift.training.projection import Regression, Ridge
from quadlift.training.table import Table

KIND, LINEAR_KIND = KINDS = "operator inference", "linear operator inference"
_RIDGES = 10.0 ** np.arange(-14, 1, 2)


def inferred(table: Table, r: int, is_linear: bool) -> Iterator[Candidate]:
    """One model for each ridge, as the method is sensitive to it. Under a history, POD is of that history."""
    drive = table.drive.shape[1]
    guesses = table.guesses * np.hypot(table.strengths, FLOOR)  # back to their natural sizes
    # POD again, as the modes came from held-out rows too.
    centre = table.share @ guesses
    latent = (guesses - centre) @ np.linalg.svd(np.sqrt(table.share)[:, None] * (guesses - centre), False)[2][
        :r
    ].T
    latent /= np.sqrt(table.share @ latent[:, 0] ** 2) + 1e-300
    affine = np.empty((1, 0))
    encoder = Regression(affine, table.observed, latent, table.share, Ridge(0.0, 0.0)).network
    decoder = Regression(
        affine, np.hstack([latent, table.drive]), table.coefficients, table.share, Ridge(0.0, 0.0)
    ).network

    stretches = np.split(np.arange(len(latent)), np.flatnonzero(table.first)[1:])
    rates = np.vstack([_rates(table.times[rows], latent[rows]) for rows in stretches])
    features, root = products(latent, table.drive), np.sqrt(table.share)[:, None]
    columns = np.arange(features.shape[1])
    scales = np.where(columns <= r + drive, 10.0, 1.0)  # a lighter ridge on linear terms
    if is_linear:
        scales *= np.isin(columns, linear_columns(r, table.input_count, table.parameter_count))
    left, values, right = np.linalg.svd(root * features * scales, full_matrices=False)
    projected = left.T @ (root * rates)
    for ridge in _RIDGES:
        weights = (projected.T * values / (values**2 + ridge)) @ right * scales
        yield Candidate(
            LINEAR_KIND if is_linear else KIND,
            Free(weights, columns),
            encoder,
            decoder,
            latent,
            1e-3,
            table.longest,
        )


def _rates(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    pieces = interpolate(times, values).pieces
    last = np.arange(1, 4) * (times[-1] - times[-2]) ** np.arange(3) @ pieces[-1, 1:]
    return np.vstack([pieces[:, 1], last])

"""The noise levels to filter with, for any model and any choice of readings."""

import numpy as np

from quadlift.model.noise import LEAST_VARIANCE, NoiseModel
from quadlift.model.readings import Readings
from quadlift.model.space import LatentSpace
from quadlift.model.summary import Summary


def noise_of(model: LatentSpace, summary: Summary) -> NoiseModel:
    """The model's own, or what its errors suggest if its fit measured none."""
    if model.noise_model is not None:
        return model.noise_model
    states = training_states(summary, 1000)[:, : model.base_dim]
    spread = np.atleast_2d(np.cov(states.T, bias=True))
    spread += (1e-6 * spread.trace() + LEAST_VARIANCE) * np.eye(len(spread))
    error = min(summary.training_error, 1) ** 2 + LEAST_VARIANCE
    noise = max(summary.noise**2, error / 100)
    readings = np.full(len(Readings(model)), noise)
    return NoiseModel(
        spread, max(error - noise, error / 100) * spread, readings, noise, min(summary.error, 1.0)
    )


def variances_of(model: LatentSpace, noise: NoiseModel, readings: Readings) -> np.ndarray:
    modes = Readings(model).modes
    if readings.modes is not None or modes is None:
        return noise.readings[readings.entries]
    return np.maximum(noise.readings - noise.rest, 0) @ modes[:, readings.entries] ** 2 + noise.rest


def training_states(summary: Summary, most: int) -> np.ndarray:
    states = np.concatenate([path.latent for path in summary.paths])
    return states[:: -(-len(states) // most)]

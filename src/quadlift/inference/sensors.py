"""Choose the values of a snapshot that tell most about all of it."""

import numpy as np

from quadlift.errors import OptionError
from quadlift.model import Model
from quadlift.model.levels import noise_of, variances_of
from quadlift.model.noise import USUAL_NOISE
from quadlift.model.readings import Readings

MOST_SENSORS = 1000
_STATES = 200
_MOST_VALUES = 2**24


def place_sensors(model: Model, count: int) -> np.ndarray:
    """Indices into a flat snapshot, best first, for `model.filter(sensors=...)`.

    Each is the one whose reading, after those before it, most lowers the variance of the whole snapshot
    over the training states.
    """
    size = model.layout.size
    most = min(size, MOST_SENSORS)
    if not isinstance(count, int | np.integer) or isinstance(count, bool) or not 1 <= count <= most:
        raise OptionError(f"`count` must be a whole number from 1 to {most:,}; got {count!r}.")
    paths = model.summary.paths
    rows = np.concatenate(
        [
            np.hstack(
                [p.latent, model.dynamics.standardise(model.drive(len(p.times), p.inputs, p.parameters))]
            )
            for p in paths
        ]
    )
    picked = np.linspace(0, len(rows) - 1, np.clip(_MOST_VALUES // size, 16, _STATES)).astype(int)
    doubt = np.asarray(model.decoder.decode(*np.hsplit(rows[picked], [model.latent_dim])), float)
    doubt = (doubt - doubt.mean(axis=0)) / np.sqrt(len(doubt))  # the covariance is doubtᵀ doubt
    noise = variances_of(model, noise_of(model, model.summary), Readings(model, np.arange(size)))
    noise = np.maximum(noise, USUAL_NOISE**2)
    chosen: list[int] = []
    for _ in range(count):
        variances = np.einsum("ij,ij->j", doubt, doubt) + noise
        gains = np.einsum("ij,ij->j", doubt @ doubt.T @ doubt, doubt) / variances
        gains[chosen] = -1
        chosen.append(best := int(gains.argmax()))
        # Potter's update of the covariance's root.
        share = 1 / (variances[best] + np.sqrt(variances[best] * noise[best]))
        doubt -= share * np.outer(doubt[:, best], doubt[:, best] @ doubt)
    return np.array(chosen)

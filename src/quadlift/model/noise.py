"""How far a model's law and its readings are to be trusted."""

from typing import NamedTuple

import numpy as np

LEAST_VARIANCE = 1e-14
USUAL_NOISE = 0.05  # of the fluctuation; real sensors are noisy even where the training data was not


class NoiseModel(NamedTuple):
    """Variances of the base states, and of scaled readings."""

    spread: np.ndarray  # (base, base): of the training states about their mean
    process: np.ndarray  # (base, base): what the law leaves unexplained in a unit of the model's time
    readings: np.ndarray  # of each channel, or of each POD coefficient of a field
    rest: float  # of each cell of a field, outside its modes
    error: float  # of a free run: a miss of about this size may be the model's own

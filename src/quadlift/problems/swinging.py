"""A damped pendulum: angle'' = −sin(angle) − damping · angle'.

It is not quadratic in (angle, rate), but is exactly so in (angle, rate, sin angle, cos angle):
the simplest case of a latent state that is larger than the data's.
"""

import numpy as np
from numpy.typing import ArrayLike

from quadlift.data import Dataset
from quadlift.errors import OptionError
from quadlift.problems.arguments import output_times

STARTS = ((2.4, 0.0), (-1.8, 0.6), (0.0, 1.5), (0.9, -0.9), (-0.6, -0.3))


def pendulum(times: ArrayLike | None = None, starts: ArrayLike = STARTS, damping: float = 0.025) -> Dataset:
    """Simulate one run of (angle, rate) from each row of `starts`; by default 251 times from 0 to 25."""
    from scipy.integrate import solve_ivp

    times = output_times(times, 25, 251)
    starts = np.atleast_2d(np.asarray(starts, float))
    if starts.shape[1:] != (2,) or not np.isfinite(starts).all():
        raise OptionError(f"starts must be rows of two finite numbers (angle, rate); got {starts.tolist()}.")

    def swing(_: float, state: np.ndarray) -> tuple[float, float]:
        angle, rate = state
        return rate, -np.sin(angle) - damping * rate

    runs = [
        solve_ivp(swing, (times[0], times[-1]), start, "DOP853", times, rtol=1e-11, atol=1e-12).y.T
        for start in starts
    ]
    return Dataset(runs, [times] * len(runs))

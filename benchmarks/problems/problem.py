"""What every method is given, and how its forecasts are scored."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.integrate import odeint

import quadlift as ql


@dataclass(frozen=True, eq=False)
class Problem:
    """A forecast sees the first `history` rows of a test run and all its inputs, and is scored on the rest.

    Only training runs carry noise or glitches. All runs share one even step.
    """

    train: ql.Dataset
    test: ql.Dataset
    history: int = 1
    is_field: bool = False
    is_noisy: bool = False
    is_held: bool = False  # its inputs, from one row to the next

    @cached_property
    def truths(self):
        return [run.flat()[self.history :] for run in self.test]

    @cached_property
    def _scale(self):
        """Channels count alike whatever their units; the cells of a field share theirs."""
        variances = np.concatenate(self.truths).var(axis=0)
        return np.sqrt(variances.sum() if self.is_field else variances * len(variances))

    def misses(self, forecast, truth):
        """Row by row, over the size of all truths about their mean state."""
        return np.linalg.norm((forecast.reshape(truth.shape) - truth) / self._scale, axis=1)

    def error(self, forecasts):
        """The root mean square miss, so that predicting the mean state scores 1."""
        misses = [self.misses(*pair) for pair in zip(forecasts, self.truths, strict=True)]
        error = np.sqrt(np.mean(np.concatenate(misses) ** 2))
        return float(error) if np.isfinite(error) else np.inf


@dataclass(frozen=True)
class Entry:
    """How one method did on one problem. By default it failed."""

    error: float = np.inf
    size: int | None = None  # of the model's state
    setting: str = ""
    fit_seconds: float = np.nan
    forecast_seconds: float = np.nan  # for all test runs
    shown: np.ndarray | None = None  # the forecast of the first test run
    # Of a rival:
    sweep_seconds: float = np.nan
    tried: int = 0
    # Of quadlift:
    band: np.ndarray | None = None  # low and high, round `shown`
    claimed: float = np.nan
    covered: float = np.nan


def solve(rate, start, times, tolerance=1e-12):
    return odeint(rate, start, times, tfirst=True, rtol=tolerance, atol=tolerance / 10, mxstep=100_000)


def split(runs, times, held, parameters=None, spoil=None, **traits):
    """The last `held` runs are the test, and `spoil` is applied to the others."""
    train = [spoil(run) for run in runs[:-held]] if spoil else runs[:-held]
    known, unknown = (None, None) if parameters is None else (parameters[:-held], parameters[-held:])
    return Problem(
        ql.Dataset(train, times, parameters=known),
        ql.Dataset(runs[-held:], times, parameters=unknown),
        is_noisy=spoil is not None,
        **traits,
    )


def noise(share, glitches=0.0):
    """Adds white noise of this share of each channel's deviation, and wild values at the rate `glitches`."""
    random = np.random.default_rng(0)

    def spoil(states):
        wild = 5 * (random.random(states.shape) < glitches)
        return states + (share + wild) * states.std(axis=0) * random.standard_normal(states.shape)

    return spoil

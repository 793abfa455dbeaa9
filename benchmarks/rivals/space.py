"""The data as rivals need it: cleaned, scaled, reduced, differentiated and delayed."""

from functools import cache

import numpy as np
from scipy.ndimage import median_filter
from scipy.signal import savgol_filter

SIZES = 2, 3, 4, 6, 8, 10, 12, 16, 20, 24, 32, 48, 64, 96, 128


def preparations(problem):
    """The settings of a Space, which are tuned along with the rival's own."""
    choices = {"centred": (False, True)}
    if problem.is_field:
        choices["modes"] = [size for size in SIZES if size <= problem.truths[0].shape[1]]
    if problem.is_noisy:
        choices |= {"despiked": (False, True), "smoothing": (0, 7, 11, 17, 25)}
    return choices


def delay_choices(problem):
    return (1, 2, 3, 4, 6, 8, 12, 20, 30) if problem.history > 1 else (1,)


class Space:
    """Scaled channels or POD coordinates. A drive is a run's inputs, or its parameters on every row."""

    def __init__(self, problem, centred, modes=None, despiked=False, smoothing=0):
        runs = [run.flat() for run in problem.train]
        runs = [_without_spikes(run) for run in runs] if despiked else runs
        self._mean = np.concatenate(runs).mean(axis=0) * centred
        self._basis = pod(problem, centred)[:, :modes] if modes else np.eye(len(self._mean))
        spread = np.concatenate([(run - self._mean) @ self._basis for run in runs]).std(axis=0)
        self._scale = np.linalg.norm(spread) if modes else spread
        drives = np.concatenate([_drive(run) for run in problem.train])
        self._drive_mean, self._drive_scale = drives.mean(axis=0), drives.std(axis=0)

        self.size, self.has_inputs = len(spread), problem.train[0].inputs is not None
        self.drives = [self.drive(run) for run in problem.train]
        self.paths = [self.encode(run) for run in runs]
        # Rates are per row: of eighth order on clean data, and those of the smoothing polynomial on noisy.
        window, order = (smoothing, 4) if smoothing else (9, 8)
        self.rates = [savgol_filter(path, window, order, deriv=1, axis=0) for path in self.paths]
        if smoothing:
            self.paths = [savgol_filter(path, window, order, axis=0) for path in self.paths]

    def encode(self, states):
        return (states - self._mean) @ self._basis / self._scale

    def decode(self, path):
        return self._mean + self._scale * path @ self._basis.T

    def drive(self, run):
        return (_drive(run) - self._drive_mean) / self._drive_scale

    def forcing_size(self, delays, discrete):
        return self.drives[0].shape[1] * (delays + 1 if discrete and self.has_inputs else 1)

    def forcing(self, drive, delays):
        """A row for each step from row `delays` - 1 on. It holds the step's last input, and those before."""
        return delayed(drive, delays + 1) if self.has_inputs else drive[delays:]

    def steps(self, delays):
        """Over all runs: the delayed states before each step, those after it, and its forcing."""
        stacks = [delayed(path, delays) for path in self.paths]
        parts = [(s[:-1], s[1:], self.forcing(d, delays)) for s, d in zip(stacks, self.drives, strict=True)]
        return [np.concatenate(part) for part in zip(*parts, strict=True)]


def delayed(rows, count):
    """Each row, then the `count` - 1 before it."""
    return np.hstack([rows[count - 1 - lag : len(rows) - lag] for lag in range(count)])


@cache
def pod(problem, centred):
    from opinf.basis import PODBasis

    states = np.concatenate([run.flat() for run in problem.train])
    return (
        PODBasis(num_vectors=min(max(SIZES), *states.shape))
        .fit((states - centred * states.mean(axis=0)).T)
        .entries
    )


def _drive(run):
    if run.inputs is not None:
        return run.inputs
    return np.tile([] if run.parameters is None else run.parameters, (len(run), 1))


def _without_spikes(states):
    """Hampel's rule: a value over three robust deviations from the running median is replaced by it."""
    median = median_filter(states, (7, 1), mode="mirror")
    deviation = 1.4826 * np.median(abs(np.diff(states, 2, axis=0)), axis=0) / np.sqrt(6)
    return np.where(abs(states - median) > 3 * deviation, median, states)

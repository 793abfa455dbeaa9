"""Recognise variables in different units that were stacked or interleaved into one array.

The evidence is the standard deviation along each axis. That of one field may span many decades too
(ahead of a front, in a tail, at a wall), but it gets there gradually. Between stacked variables it
jumps from one level to another, or each variable is a separate hill in its own equal block.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from quadlift.data import Field

_APART = 15.0  # variables closer than this share a scale
_JUMP = math.log(4.0)
_MOST_VARIABLES = 8
_LONGEST_COMPONENT_AXIS = 16
_WINDOWS = 16


def find_variables(field: Field, variance: np.ndarray) -> list[np.ndarray]:
    """A mask over the cells for each variable; none if the field is one. Constant cells have variance 0."""
    present = np.arange(field.cells) if field.mask is None else np.flatnonzero(~field.mask)
    best, widest = [], _APART
    for axis, length in enumerate(field.shape):
        if length <= _LONGEST_COMPONENT_AXIS and axis in (field.grid_axes or ()):
            continue  # the user says that it runs through space
        index = present // math.prod(field.shape[axis + 1 :]) % length
        profile = np.bincount(index, variance, length) / np.maximum(np.bincount(index, minlength=length), 1)
        for labels in _divisions(profile):
            levels = _levels(profile, labels)
            # A finer division must do clearly better, since it always does a little.
            if levels[-1] / levels[0] > widest:
                widest = 3 * levels[-1] / levels[0]
                best = [labels[index] == label for label in np.unique(labels)]
    return best


def _divisions(profile: np.ndarray) -> Iterator[np.ndarray]:
    """Plausible labellings of the places along an axis, whose variances are `profile`."""
    places = np.arange(len(profile))
    if np.count_nonzero(profile) < 2:
        return
    if len(profile) <= _LONGEST_COMPONENT_AXIS:
        # A coarse grid falls off steadily, and components do not.
        steps = abs(_log_steps(profile[profile > 0]))
        if len(steps) < 3 or steps.max() > max(math.log(10), 2 * steps.min()):
            yield places
        return
    for period in range(2, _MOST_VARIABLES + 1):
        if len(profile) % period == 0 and len(profile) >= 8 * period and _is_interleaved(profile, period):
            yield places % period
            break
    cuts = sorted({*_cuts_between_equal_blocks(profile), *_cuts_at_jumps(profile)})
    blocks = [block for block in np.split(profile, cuts) if block.any()]
    # The last of a steep tail fills only a cell or two of its block.
    least = min(0.02, _filling(max(blocks, key=np.sum)) / 2)
    # The rows of a flattened grid can look like blocks too, but they descend one after the other.
    rises = np.diff([block.mean() for block in blocks]) > 0
    is_ladder = len(rises) > 2 and rises.all() == rises.any()
    if cuts and not is_ladder and all(_filling(block) >= least for block in blocks):
        yield np.searchsorted(cuts, places, side="right")


def _levels(profile: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The rising standard deviations of the labels that vary."""
    means = np.bincount(labels, profile) / np.bincount(labels)
    return np.sqrt(np.sort(means[means > 0]))


def _filling(variances: np.ndarray) -> float:
    """The share of the places that the variance fills, in effect, beyond the first."""
    shares = variances / variances.sum()
    return float(1 / (shares**2).sum() - 1) / (len(shares) - 1) if len(shares) > 1 else 1.0


def _log_steps(variances: np.ndarray) -> np.ndarray:
    return np.diff(np.log(variances)) / 2


def _are_jumps(steps: np.ndarray, reach: int) -> np.ndarray:
    """Which steps are large, and much larger than those within `reach` on both sides."""
    padded = np.pad(abs(steps), reach)
    around = [padded[shift : shift + len(steps)] for shift in range(2 * reach + 1) if shift != reach]
    return abs(steps) > np.maximum(_JUMP, 2 * np.max(around, axis=0))


def _is_interleaved(profile: np.ndarray, period: int) -> bool:
    """Whether places of one remainder are far apart from those of another, over many periods."""
    columns = [column for column in profile.reshape(-1, period).T if column.any()]
    totals = [column.sum() for column in columns]
    return max(totals) > _APART**2 * min(totals) and all(_filling(c) * len(c) > 2 for c in columns)


def _cuts_at_jumps(profile: np.ndarray) -> list[int]:
    """Between blocks of any size. Each jump must account for the ratio of the blocks on either side."""
    varying = np.flatnonzero(profile)
    steps = _log_steps(profile[varying])
    jumps = np.flatnonzero(_are_jumps(steps, 3))
    if not 0 < len(jumps) < _MOST_VARIABLES:
        return []
    ratios = _log_steps(np.array([block.mean() for block in np.split(profile[varying], jumps + 1)]))
    return varying[jumps + 1][abs(ratios - steps[jumps]) < math.log(2.5)].tolist()


def _cuts_between_equal_blocks(profile: np.ndarray) -> Iterator[int]:
    """Judged on windows, to see past walls and the rows of a flattened grid."""
    for count in range(2, _MOST_VARIABLES + 1):
        length, rest = divmod(len(profile), count)
        if rest or length < 8:
            continue
        blocks = profile.reshape(count, length)
        windows = np.array([w.mean(axis=1) for w in np.array_split(blocks, min(_WINDOWS, length), axis=1)]).T
        are_hills = (windows[:, [0, -1]].max(axis=1) < 2e-3 * windows.mean(axis=1)).all()
        for left, right in itertools.pairwise(range(count)):
            near = np.r_[windows[left, -3:], windows[right, :3]]
            if are_hills or (near.all() and _are_jumps(_log_steps(near), 2)[2]):
                yield right * length

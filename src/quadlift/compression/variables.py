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
    """A mask over the cells for each variable, or none if the field is one. Constant cells have variance 0."""
    present = np.arange(field.cells) if field.mask is None else np.flatnonzero(~field.mask)
    best, widest = [], _APART
    for axis, length in enumerate(field.shape):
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
    if len(profile) <= _LONGEST_COMPONENT_AXIS:
        # A coarse grid falls off steadily, and components do not.
        steps = np.diff(np.log(profile[profile > 0])) / 2
        if len(profile) <= 4 or any(abs(step) > math.log(10) for step in steps[_sharp(steps, 1)]):
            yield places
        return
    for period in range(2, _MOST_VARIABLES + 1):
        if len(profile) % period == 0 and len(profile) >= 8 * period and _is_interleaved(profile, period):
            yield places % period
            break
    cuts = sorted({*_cuts_between_equal_blocks(profile), *_cuts_at_jumps(profile)})
    if cuts and all(map(_is_spread, np.split(profile, cuts))):
        yield np.searchsorted(cuts, places, side="right")


def _levels(profile: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The rising standard deviations of the labels that vary."""
    means = np.bincount(labels, profile) / np.bincount(labels)
    return np.sqrt(np.sort(means[means > 0]))


def _is_interleaved(profile: np.ndarray, period: int) -> bool:
    """Whether neighbours differ far more than places a period apart, where most of the variance lies."""
    table = profile.reshape(-1, period)
    table = table[:, table.any(axis=0)]
    shares = table / table.sum(axis=0)
    levels = np.sqrt(table.sum(axis=0))
    return levels.max() > _APART * levels.min() and (shares**2).sum(axis=0).max() < 1 / 3


def _sharp(steps: np.ndarray, reach: int) -> np.ndarray:
    """Which steps of a log profile are jumps, and much larger than those within `reach` on both sides."""
    padded = np.pad(abs(steps), reach)
    around = [padded[shift : shift + len(steps)] for shift in range(2 * reach + 1) if shift != reach]
    limit = np.min(around, axis=0) if reach == 1 else np.max(around, axis=0)
    return (abs(steps) > _JUMP) & (abs(steps) > 2 * limit)


def _cuts_at_jumps(profile: np.ndarray) -> list[int]:
    """Between blocks of any size. Each jump must account for the ratio of the blocks on either side."""
    varying = np.flatnonzero(profile)
    steps = np.diff(np.log(profile[varying])) / 2
    jumps = np.flatnonzero(_sharp(steps, 3))
    if not 0 < len(jumps) < _MOST_VARIABLES:
        return []
    ratios = np.diff(np.log([block.mean() for block in np.split(profile[varying], jumps + 1)])) / 2
    return varying[jumps + 1][abs(ratios - steps[jumps]) < math.log(2.5)].tolist()


def _cuts_between_equal_blocks(profile: np.ndarray) -> Iterator[int]:
    """Judged on windows, which see past walls and the rows of a flattened grid."""
    for count in range(2, _MOST_VARIABLES + 1):
        length, rest = divmod(len(profile), count)
        if rest or length < 8:
            continue
        blocks = profile.reshape(count, length)
        windows = np.array([w.mean(axis=1) for w in np.array_split(blocks, min(_WINDOWS, length), axis=1)]).T
        are_hills = windows[:, [0, -1]].max(axis=1) < 0.01 * windows.mean(axis=1)
        for left, right in itertools.pairwise(range(count)):
            near = np.r_[windows[left, -3:], windows[right, :3]]
            if are_hills.all() or (near.all() and _is_edge(near, blocks[left], blocks[right])):
                yield right * length


def _is_edge(windows: np.ndarray, left: np.ndarray, right: np.ndarray) -> bool:
    """Whether the six windows jump in their middle, and do so from one cell to the very next."""
    step = np.log(right[right > 0][0] / left[left > 0][-1]) / 2
    return bool(_sharp(np.diff(np.log(windows)) / 2, 2)[2] and abs(step) > _JUMP)


def _is_spread(block: np.ndarray) -> bool:
    """Whether the variance fills a fair part of the block, and is not the last of a tail."""
    if not block.any():
        return True
    shares = block / block.sum()
    return bool(1 / (shares**2).sum() >= min(0.5 * len(block), max(0.02 * len(block), 3)))

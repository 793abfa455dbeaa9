"""Cubics through samples: the not-a-knot spline, and where set points make it a straight line instead."""

import numpy as np

UNEVEN = 3.0  # the ratio of neighbouring spacings from which a spline magnifies what happens in the shorter
STEEPEST = 3.0  # slope over secant, up to which a cubic is monotone (Fritsch and Carlson)
SWING = 0.1  # of the samples' range; the peaks of a smooth record lie no further beyond it


def smooth_cubics(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The spline's coefficients (intervals, 4, channels), lowest power first."""
    widths = np.diff(times)[:, None]
    secants = np.diff(values, axis=0) / widths
    return _hermite(values, widths, secants, *_slopes(widths, secants, np.zeros(len(widths), bool)))


def input_cubics(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """As `smooth_cubics`, but straight along flat stretches and steps, whose corners then do not ring."""
    cubics, widths = smooth_cubics(times, values), np.diff(times)[:, None]
    secants = np.diff(values, axis=0) / widths
    straight = _flat(widths, secants) | _steps(widths, secants)
    for channel in range(values.shape[1]):
        own = slice(channel, channel + 1)
        if straight[:, channel].any():
            cubics[..., own] = _cornered(values[:, own], widths, secants[:, own], straight[:, channel])
        if (swinging := _swinging(cubics[..., own], values[:, own], widths)).any():
            lines = straight[:, channel] | swinging
            cubics[..., own] = _cornered(values[:, own], widths, secants[:, own], lines)
    return cubics


def _flat(widths: np.ndarray, secants: np.ndarray) -> np.ndarray:
    """Intervals between equal samples, unless those may all be even samples on either side of a peak."""
    level, (before, after) = secants == 0, _neighbours(widths, np.nan)
    is_even = ~(np.fmax(abs(np.log(before / widths)), abs(np.log(after / widths))) > np.log(1.5))
    is_set = (
        (level[1:] & level[:-1]).any(axis=0) | (level & ~is_even).any(axis=0) | (level.mean(axis=0) >= 0.5)
    )
    return level & is_set


def _steps(widths: np.ndarray, secants: np.ndarray) -> np.ndarray:
    """Short intervals that are far steeper than both of their neighbours."""
    is_short = np.maximum(*_neighbours(widths, 0)) > UNEVEN * widths
    return is_short & (abs(secants) > STEEPEST * np.maximum(*_neighbours(abs(secants), 0)))


def _swinging(cubics: np.ndarray, values: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Long intervals in which one channel's cubic goes well beyond all of its samples."""
    swinging = (widths > UNEVEN * np.minimum(*_neighbours(widths, np.inf)))[:, 0]
    if swinging.any():
        powers = (widths[swinging] * [0.25, 0.5, 0.75])[..., None] ** np.arange(4)
        from_middle = abs(powers @ cubics[swinging] - (values.max() + values.min()) / 2)
        swinging[swinging] = from_middle.max(axis=(1, 2)) > (0.5 + SWING) * np.ptp(values)
    return swinging


def _cornered(
    values: np.ndarray, widths: np.ndarray, secants: np.ndarray, straight: np.ndarray
) -> np.ndarray:
    """One channel as lines with splines between them, which are monotone where all their samples are."""
    slopes = np.array(_slopes(widths, secants, straight))
    stretch = np.cumsum(straight) * ~straight + ~straight
    rises, falls = (np.bincount(stretch, moves[:, 0])[stretch] > 0 for moves in (secants > 0, secants < 0))
    limits = np.sort([0 * secants, STEEPEST * secants], axis=0)
    return _hermite(
        values, widths, secants, *np.where((rises & falls)[:, None], slopes, slopes.clip(*limits))
    )


def _slopes(widths: np.ndarray, secants: np.ndarray, straight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At the left and right of each interval, for separate splines on either side of the `straight` ones."""
    from scipy.linalg import solve_banded

    corners = np.concatenate([[True], straight[1:] | straight[:-1], [True]])
    opens, closes, h = corners[:-1], corners[1:], widths[:, 0]
    stretch = np.cumsum(opens) - 1
    left, length = np.arange(len(h)) + stretch, np.bincount(stretch)[stretch]  # a corner has two unknowns
    bands, sides = np.zeros((3, left[-1] + 2)), np.empty((left[-1] + 2, secants.shape[1]))

    k = np.flatnonzero(~opens)  # the curvature is continuous where these intervals begin
    bands[2, left[k] - 1], bands[1, left[k]], bands[0, left[k] + 1] = h[k], 2 * (h[k - 1] + h[k]), h[k - 1]
    sides[left[k]] = 3 * (widths[k] * secants[k - 1] + widths[k - 1] * secants[k])
    for ends, inward in ((opens, 1), (closes, -1)):
        # One interval is a line, two are a parabola, and of more the outer two are one cubic.
        k = np.flatnonzero(ends)
        row, inner, is_cubic = left[k] + (inward < 0), (k + inward) % len(h), length[k] > 2
        share = (h[k] / (h[k] + h[inner]))[:, None]
        bands[1, row] = h[k] * np.where(is_cubic, 1 - share[:, 0], 1)
        bands[1 - inward, row + inward] = h[k] * (length[k] > 1)
        cubic = (2 + share) * (1 - share) * secants[k] + share**2 * secants[inner]
        sides[row] = widths[k] * np.where(is_cubic[:, None], cubic, length[k, None] * secants[k])
    slopes = solve_banded((1, 1), bands, sides, overwrite_ab=True, overwrite_b=True, check_finite=False)
    return slopes[left], slopes[left + 1]


def _hermite(
    values: np.ndarray, widths: np.ndarray, secants: np.ndarray, left: np.ndarray, right: np.ndarray
) -> np.ndarray:
    bend = (left + right - 2 * secants) / widths
    return np.stack([values[:-1], left, (secants - left) / widths - bend, bend / widths], axis=1)


def _neighbours(values: np.ndarray, missing: float) -> tuple[np.ndarray, np.ndarray]:
    edge = np.full_like(values[:1], missing)
    return np.concatenate([edge, values[:-1]]), np.concatenate([values[1:], edge])

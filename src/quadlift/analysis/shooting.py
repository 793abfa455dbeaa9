"""Turn a path that nearly closes into a periodic orbit, by Newton's method on its start and period."""

from typing import NamedTuple

import numpy as np

from quadlift.analysis.flow import Flow

SAMPLES = 257
SMALLEST = 1e-5  # the extent, as a share of the trained region's, below which a loop is an equilibrium
_NUDGE = 1e-5
_NEUTRAL = 1e-4  # what finite differences can tell from a multiplier of 1
_SLIGHT = 0.1  # the most that a family's multiplier differs from 1, however rough the model


class Orbit(NamedTuple):
    """In the model's time unit. `multipliers` leaves out the 1 along the orbit, and has the largest first."""

    period: float
    states: np.ndarray  # (SAMPLES, dim), the last row closing on the first
    multipliers: np.ndarray

    @property
    def stable(self) -> bool:
        return bool((abs(self.multipliers) < 1).all())

    def passes(self, state: np.ndarray) -> bool:
        """Whether the state lies on the orbit, as far as the chords between its samples tell."""
        chords, offsets = np.diff(self.states, axis=0), state - self.states[:-1]
        along = np.clip((offsets * chords).sum(axis=1) / (chords**2).sum(axis=1), 0, 1)
        return abs(offsets - along[:, None] * chords).max(axis=1).min() < 2e-3 * extent(self.states)

    def matches(self, other: "Orbit") -> bool:
        return abs(self.period / other.period - 1) < 1e-4 and any(map(self.passes, other.states[::64]))


def extent(states: np.ndarray) -> float:
    return float(np.ptp(states, axis=0).max())


def returns(times: np.ndarray, path: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """When a path comes back across its first state, and how far off, as a share of its extent so far."""
    offsets = path - path[0]
    ahead = offsets @ offsets[1]
    before = np.flatnonzero((ahead[:-1] < 0) & (ahead[1:] >= 0))
    share = ahead[before] / (ahead[before] - ahead[before + 1])
    crossings = offsets[before] + share[:, None] * (offsets[before + 1] - offsets[before])
    reach = np.maximum.accumulate(abs(offsets).max(axis=1))[before]
    return times[before] + share * np.diff(times)[before], abs(crossings).max(axis=1) / reach


def shoot(flow: Flow, start: np.ndarray, guess: float) -> Orbit | None:
    """The isolated periodic orbit near this start and period, if there is one."""
    r, period = len(start), guess
    for _ in range(16):
        times = np.linspace(0, period, SAMPLES)
        path = flow.run(start, times)
        nudged = [
            flow.run(start + nudge, times[-1:]) for nudge in _NUDGE * np.vstack([np.eye(r), -np.eye(r)])
        ]
        if len(path) < SAMPLES or not all(map(len, nudged)):
            return None
        gap, size, ends = path[-1] - start, extent(path), np.vstack(nudged)
        if size < SMALLEST * flow.size:
            return None
        monodromy = (ends[:r] - ends[r:]).T / (2 * _NUDGE)
        rate, jacobian, _ = flow.expand(start)
        if abs(gap).max() < 1e-9 * size:
            return _isolated(flow, times, path, monodromy)
        # An equilibrium closes any period. Solving gap / speed = 0 keeps the iteration from sinking into one.
        by_start = monodromy - np.eye(r) - np.outer(gap, rate @ jacobian) / (rate @ rate)
        system = np.block([[by_start, flow.expand(path[-1])[0][:, None]], [rate, 0]])
        step = np.linalg.lstsq(system, np.append(-gap, 0))[0]
        step /= max(1, 4 * abs(step[:r]).max() / size, 5 * abs(step[r]) / period)
        start, period = start + step[:r], period + step[r]
        if not guess / 2 < period < 2 * guess:
            break
    return None


def _isolated(flow: Flow, times: np.ndarray, path: np.ndarray, monodromy: np.ndarray) -> Orbit | None:
    """Nothing for several turns of one orbit, or for one of a family of closed orbits, as round a centre.

    A fit's errors single out some of such a family, but they attract too slowly for the data to show it.
    """
    chart = flow.manifold.chart(path[0], flow.standard_drive, monodromy)
    across = np.linalg.svd([chart.projection @ flow.expand(path[0])[0]])[2][1:]
    multipliers = np.linalg.eigvals(across @ chart.restrict(monodromy) @ across.T).astype(complex)
    when, gaps = returns(times, path)
    neutral = np.clip(flow.resolution * times[-1], _NEUTRAL, _SLIGHT)
    if (abs(multipliers - 1) < neutral).any() or (gaps[when < 0.9 * times[-1]] < 1e-3).any():
        return None
    return Orbit(float(times[-1]), path, multipliers[np.argsort(-abs(multipliers), kind="stable")])

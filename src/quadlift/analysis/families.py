"""Follow limit cycles from value to value of a swept input or parameter."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from quadlift.analysis.cycles import find_orbits, leading_direction, orbits_from
from quadlift.analysis.equilibrium import find_equilibria, roots_from
from quadlift.analysis.flow import Flow
from quadlift.analysis.shooting import Orbit, extent, shoot

_SEARCHES = 3  # values at which cycles are sought afresh; from there they are followed


@dataclass(frozen=True, eq=False)
class SweptCycle:
    """A limit cycle at one value. `low` and `high` are the extremes of each latent coordinate."""

    value: float
    period: float
    stable: bool
    amplitude: float
    low: np.ndarray
    high: np.ndarray

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"low": self.low.tolist(), "high": self.high.tolist()}


def cycles_along(
    flow: Flow, column: int, grid: np.ndarray, births: list[tuple[float, np.ndarray, float]]
) -> tuple[SweptCycle, ...]:
    """The cycles that long runs find, and those born at Hopf points, given as (value, state, period)."""
    flows = [flow.with_value(column, value) for value in grid]
    orbits: list[list[Orbit]] = [[] for _ in grid]

    def follow(first_row: int, found: list[Orbit]) -> None:
        pending = [(first_row, orbit, [-1, 1]) for orbit in found]
        while pending:
            row, orbit, steps = pending.pop()
            if any(map(orbit.matches, orbits[row])):
                continue
            orbits[row].append(orbit)
            for step in steps:
                if 0 <= row + step < len(grid):
                    pending += [(row + step, moved, [step]) for moved in _moved_to(flows[row + step], orbit)]

    for value, state, period in births:
        above = int(grid.searchsorted(value))
        # Right beside the Hopf point a cycle is too nearly neutral to pin down, so two are tried a side.
        for row in range(max(above - 2, 0), min(above + 2, len(grid))):
            follow(row, _born_at(flows[row], state, period / flow.time_unit))
    for row in np.unique(np.linspace(0, len(grid) - 1, _SEARCHES).astype(int)):
        follow(row, find_orbits(flows[row], find_equilibria(flows[row])))
    return tuple(
        SweptCycle(
            float(value),
            orbit.period * flow.time_unit,
            orbit.stable,
            extent(orbit.states) / 2,
            there.latent(orbit.states).min(axis=0),
            there.latent(orbit.states).max(axis=0),
        )
        for value, there, here in zip(grid, flows, orbits, strict=True)
        for orbit in here
    )


def _moved_to(flow: Flow, orbit: Orbit) -> list[Orbit]:
    """A neighbouring value's cycle at this one. Where it changed too much for Newton, a long run decides."""
    moved = shoot(flow, orbit.states[0], orbit.period)
    found = [] if moved is None else [moved]
    if orbit.stable and not (moved and moved.stable):
        found += orbits_from(flow, orbit.states[:1])
    return found


def _born_at(flow: Flow, hopf_point: np.ndarray, period: float) -> list[Orbit]:
    found = [
        shoot(flow, centre + 0.05 * flow.size * leading_direction(flow, centre, 2j * np.pi / period), period)
        for centre in roots_from(flow, hopf_point[None])
    ]
    return [orbit for orbit in found if orbit is not None]

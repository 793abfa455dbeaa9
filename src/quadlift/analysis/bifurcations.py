"""Sweep one parameter: where the equilibrium changes its stability, and which cycles exist."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from quadlift.analysis import wording
from quadlift.analysis.continuation import Branch, Point
from quadlift.analysis.equilibrium import NEUTRAL, find_equilibria
from quadlift.analysis.families import SweptCycle, cycles_along
from quadlift.analysis.flow import Flow, announce
from quadlift.errors import OptionError
from quadlift.model import Model
from quadlift.model.drive import finite_numbers

_VALUES, _MOST_VALUES = 41, 10_000
_MOST_CYCLES_SHOWN = 9


@dataclass(frozen=True, eq=False)
class Bifurcation:
    kind: str  # "Hopf", "fold" or "branch point"
    value: float
    latent: np.ndarray
    period: float | None  # of the oscillation that is born at a Hopf point
    change: str  # what happens to the equilibrium, in words

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"latent": self.latent.tolist()}


@dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """`values`, `latent` and `eigenvalues` run along the followed equilibrium, and turn back at a fold."""

    values: np.ndarray
    latent: np.ndarray
    eigenvalues: np.ndarray
    bifurcations: tuple[Bifurcation, ...]
    cycles: tuple[SweptCycle, ...]
    branch: Branch

    @property
    def name(self) -> str:
        return self.branch.flow.names[self.branch.column]

    @property
    def trained(self) -> tuple[float, float]:
        return tuple(self.branch.flow.model.ranges.drive[:, self.branch.column].tolist())

    @property
    def growth(self) -> np.ndarray:
        """The largest real part of the eigenvalues."""
        return self.eigenvalues[:, 0].real

    @property
    def stable(self) -> np.ndarray:
        return self.growth * self.branch.flow.time_unit < -NEUTRAL

    @property
    def warnings(self) -> list[str]:
        """Reasons not to take the results for those of the real system."""
        flow, column = self.branch.flow, self.branch.column
        ends = [flow.with_value(column, value) for value in (self.branch.low, self.branch.high)]
        far = [
            f"{found.value:.6g}"
            for found in self.bifurcations
            if not flow.with_value(column, found.value).is_near(found.latent[: flow.dim])
        ]
        notes = [f"At {', '.join(far)} the equilibrium lies {wording.place(False)}."] if far else []
        return [*dict.fromkeys(note for end in ends for note in end.doubts()), *notes]

    def to_dict(self) -> dict[str, Any]:
        along = {name: getattr(self, name).tolist() for name in ("values", "latent", "growth", "stable")}
        return {
            "name": self.name,
            "trained": list(self.trained),
            "held": self._held(),
            "bifurcations": [found.to_dict() for found in self.bifurcations],
            "equilibrium": along,
            "cycles": [cycle.to_dict() for cycle in self.cycles],
            "warnings": self.warnings,
        }

    def __repr__(self) -> str:
        layout, held = self.branch.flow.model.layout, self._held()
        title = f"Sweep of {self.name} from {self.branch.low:.6g} to {self.branch.high:.6g}"
        lines = [f"{title}, with {wording.settings(held, held.values())}" if held else title]
        for found in self.bifurcations:
            period = f" (period {wording.duration(layout, found.period)})" if found.period else ""
            lines.append(f"  {found.kind} at {self.name} = {found.value:.6g}{period}: {found.change}")
        if not self.bifurcations:
            state = "stable" if self.stable.any() else "not stable"
            lines.append(
                f"  the equilibrium is {state} from {self.values.min():.6g} to {self.values.max():.6g}"
            )
        if self.cycles:
            lines += ["", "Limit cycles", f"  {'value':>12}{'period':>12}{'amplitude':>12}"]
            for row in np.unique(np.linspace(0, len(self.cycles) - 1, _MOST_CYCLES_SHOWN).astype(int)):
                cycle = self.cycles[row]
                state = "stable" if cycle.stable else "unstable"
                lines.append(f"  {cycle.value:12.6g}{cycle.period:12.6g}{cycle.amplitude:12.4g}  {state}")
        return "\n".join([*lines, "", *self.warnings]).rstrip()

    def _held(self) -> dict[str, float]:
        flow = self.branch.flow
        return {n: float(flow.drive[i]) for i, n in enumerate(flow.names) if i != self.branch.column}


def sweep(
    model: Model,
    parameter: str | int | None = None,
    values: ArrayLike | None = None,
    inputs: ArrayLike | None = None,
    parameters: ArrayLike | None = None,
) -> Sweep:
    """Follow the equilibrium nearest to the training data from the least of `values` to the greatest.

    `parameter` is the name of a parameter or an input, or the index of a parameter. Cycles are sought at each
    of `values`, which default to the trained range. The rest are held at `inputs` and `parameters`.
    """
    flow = Flow.of(model, inputs, parameters)
    column = _column(flow, parameter)
    grid = _grid(flow, column, values)
    branch = Branch(flow, column, float(grid[0]), float(grid[-1]))
    points = branch.through(*_first_equilibrium(flow, column, grid))
    bifurcations = tuple(_classify(branch, *pair) for pair in branch.crossings(points))
    births = [(found.value, found.latent[: flow.dim], found.period) for found in bifurcations if found.period]
    result = Sweep(
        np.array([branch.value(point) for point in points]),
        np.array([branch.latent(point) for point in points]),
        np.array([point.eigenvalues for point in points]) / flow.time_unit,
        bifurcations,
        cycles_along(flow, column, grid, births),
        branch,
    )
    announce(result.warnings)
    return result


def _column(flow: Flow, parameter: str | int | None) -> int:
    names, m = flow.names, len(flow.inputs)
    if not names:
        raise OptionError("This model has no parameter or input to sweep. Fit it to runs that vary in one.")
    if parameter is None and (len(flow.parameters) == 1 or len(names) == 1):
        return len(names) - 1
    if isinstance(parameter, str) and parameter in names:
        return names.index(parameter)
    if isinstance(parameter, int | np.integer) and 0 <= parameter < len(flow.parameters):
        return m + int(parameter)
    raise OptionError(f"Name the parameter or input to sweep: one of {list(names)}, not {parameter!r}.")


def _grid(flow: Flow, column: int, values: ArrayLike | None) -> np.ndarray:
    low, high = flow.model.ranges.drive[:, column]
    given = np.linspace(low, high, _VALUES) if values is None else finite_numbers(values, "values")
    grid = np.unique(given)
    if given.ndim != 1 or not 2 <= len(grid) <= _MOST_VALUES:
        raise OptionError(
            f"A sweep of {flow.names[column]}, trained from {low:.6g} to {high:.6g}, needs a 1D array "
            f"of 2 to {_MOST_VALUES:,} different `values`, and got {len(grid):,} in shape {given.shape}."
        )
    for end in grid[[0, -1]]:
        flow.with_value(column, end).check_reach()
    return grid


def _first_equilibrium(flow: Flow, column: int, grid: np.ndarray) -> tuple[np.ndarray, float]:
    """One near the training data if there is any, at a value as close to the held one as may be."""
    held = np.clip(flow.drive[column], grid[0], grid[-1])
    tried = np.append(held, np.linspace(grid[0], grid[-1], 6))
    found = []
    for value in tried[np.argsort(abs(tried - held))]:
        for point in find_equilibria(flow.with_value(column, value)):
            # Two curves may cross at a singular point, where neither can be picked out.
            if abs(point.eigenvalues).min() * flow.time_unit > NEUTRAL:
                found.append((point.base, value))
                if point.near:
                    return found[-1]
    if not found:
        raise OptionError(
            f"The model has no isolated equilibrium for {flow.names[column]} from {grid[0]:.6g} to "
            f"{grid[-1]:.6g}, so there is none to follow. Try other values."
        )
    return min(found, key=lambda candidate: flow.excess(candidate[0]))


def _classify(branch: Branch, first: Point, last: Point) -> Bifurcation:
    value, latent = branch.value(first), branch.latent(first)
    crossing = first.eigenvalues[min(first.growing, last.growing)]
    if min(first.growing, last.growing):
        change = "the equilibrium is unstable on both sides"
    elif (last.growing > 0) == (first.tangent[-1] > 0):
        change = "the equilibrium is stable below and unstable above"
    else:
        change = "the equilibrium is unstable below and stable above"
    if abs(crossing.imag) > NEUTRAL:
        period = float(2 * np.pi * branch.flow.time_unit / abs(crossing.imag))
        return Bifurcation("Hopf", value, latent, period, change)
    if abs(first.tangent[-1]) < 1e-3:
        return Bifurcation("fold", value, latent, None, "the equilibrium meets another, and both vanish")
    return Bifurcation("branch point", value, latent, None, change)

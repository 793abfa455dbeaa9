"""The equilibria and limit cycles at one setting of the inputs and parameters."""

import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from quadlift.analysis import wording
from quadlift.analysis.cycles import LimitCycle, as_cycle, find_orbits
from quadlift.analysis.equilibrium import Equilibrium, find_equilibria
from quadlift.analysis.flow import Flow, announce
from quadlift.model import Model

_MOST_FAR_SHOWN = 3


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    equilibria: list[Equilibrium]
    cycles: list[LimitCycle]
    flow: Flow

    @property
    def inputs(self) -> np.ndarray:
        return self.flow.inputs

    @property
    def parameters(self) -> np.ndarray:
        return self.flow.parameters

    @property
    def warnings(self) -> list[str]:
        """Reasons not to take the results for those of the real system."""
        return self.flow.doubts()

    def to_dict(self) -> dict[str, Any]:
        return {
            **self.flow.to_dict(),
            "equilibria": [point.to_dict() for point in self.equilibria],
            "limit_cycles": [cycle.to_dict() for cycle in self.cycles],
            "warnings": self.warnings,
        }

    def __repr__(self) -> str:
        shown = sum(point.near for point in self.equilibria) + _MOST_FAR_SHOWN
        points = [str(point) for point in self.equilibria[:shown]]
        if len(self.equilibria) > shown:
            points.append(f"and {len(self.equilibria) - shown} more, farther away")
        held = [f"With {wording.settings(self.flow.names, self.flow.drive)}"] if self.flow.names else []
        sections = [_section("Equilibria", points), _section("Limit cycles", list(map(str, self.cycles)))]
        return "\n\n".join([*held, *sections, *self.warnings])


def analyse(model: Model, inputs: ArrayLike | None = None, parameters: ArrayLike | None = None) -> Analysis:
    """Both `equilibria` and `limit_cycles`, as one result that prints readably."""
    flow = Flow.of(model, inputs, parameters)
    announce(flow.doubts())
    resting = find_equilibria(flow)
    return Analysis(resting, [as_cycle(flow, orbit) for orbit in find_orbits(flow, resting)], flow)


def _section(title: str, entries: list[str]) -> str:
    return f"{title}\n" + textwrap.indent("\n".join(entries) or "none found", "  ")

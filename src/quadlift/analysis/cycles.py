"""Find limit cycles: run on from the training data until paths repeat, then close the loops exactly."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from quadlift.analysis import wording
from quadlift.analysis.equilibrium import Equilibrium, find_equilibria
from quadlift.analysis.flow import Flow, announce
from quadlift.analysis.shooting import SMALLEST, Orbit, extent, returns, shoot
from quadlift.model import Forecast, Model

_HORIZON = (200.0, 2000.0)  # the shortest and longest run, in the model's time unit
_SPACING = 0.05
_FASTEST = 100.0
_LOOSE, _TIGHT = 0.3, 0.01  # gaps of a loop that is worth closing, and of one that repeats


@dataclass(frozen=True, eq=False, repr=False)
class LimitCycle:
    """`multipliers` are Floquet's: the 1 that every cycle has along itself, then the others, largest first.

    `orbit` is one period from time 0, with `.times`, `.latent` and `.states`. `amplitude` is half the range
    of the latent coordinate that swings most, among the base states where the lift is constructed.
    """

    period: float
    multipliers: np.ndarray
    stable: bool
    near: bool
    orbit: Forecast
    amplitude: float

    def to_dict(self) -> dict[str, Any]:
        return {
            "period": self.period,
            "stable": self.stable,
            "near": self.near,
            "amplitude": self.amplitude,
            "multipliers": wording.pairs(self.multipliers),
            "latent": self.orbit.latent[0].tolist(),
        }

    def __repr__(self) -> str:
        return f"<{self._title()}>"

    def __str__(self) -> str:
        return (
            f"{self._title()}, {wording.place(self.near)}\n"
            f"  Floquet multipliers {wording.spectrum(self.multipliers)}\n"
            f"  latent amplitude {self.amplitude:.5g}"
        )

    def _title(self) -> str:
        period = wording.duration(self.orbit.model.layout, self.period)
        return f"{'stable' if self.stable else 'unstable'} limit cycle of period {period}"


def limit_cycles(
    model: Model, inputs: ArrayLike | None = None, parameters: ArrayLike | None = None
) -> list[LimitCycle]:
    """The cycles that attract the training runs or surround an unstable equilibrium, nearest first.

    Inputs are held constant. They and the parameters default to their means in the training data.
    """
    flow = Flow.of(model, inputs, parameters)
    announce(flow.doubts())
    return [as_cycle(flow, orbit) for orbit in find_orbits(flow, find_equilibria(flow))]


def as_cycle(flow: Flow, orbit: Orbit) -> LimitCycle:
    period, rows = orbit.period * flow.time_unit, len(orbit.states)
    inputs = np.tile(flow.inputs, (rows, 1)) if flow.inputs.size else None
    parameters = flow.parameters if flow.parameters.size else None
    forecast = Forecast(
        flow.model, np.linspace(0, period, rows), flow.latent(orbit.states), inputs, parameters
    )
    return LimitCycle(
        period,
        np.append(1, orbit.multipliers),
        orbit.stable,
        flow.is_near(orbit.states),
        forecast,
        extent(orbit.states) / 2,
    )


def find_orbits(flow: Flow, resting: list[Equilibrium]) -> list[Orbit]:
    return orbits_from(flow, _seeds(flow, resting)) if flow.dim > 1 else []


def orbits_from(flow: Flow, seeds: np.ndarray) -> list[Orbit]:
    """The cycles that long runs from these states end on or start on, nearest first."""
    times = np.arange(0, np.clip(3 * flow.span, *_HORIZON), _SPACING)
    # Far outside the trained range the dynamics can be so fast that the usual run would take minutes.
    # A stiff system is as fast within that range, and needs the whole run.
    fastest = max(_FASTEST, 10 * _fastest_rate(flow.as_trained(), flow.visited))
    times /= max(1, _fastest_rate(flow, seeds) / fastest)
    found: list[Orbit] = []
    for seed in flow.manifold.nearest(seeds, flow.standard_drive):
        path = flow.run(seed, times)
        settled = len(path) == len(times) and not any(orbit.passes(path[-1]) for orbit in found)
        orbit = _attracting(flow, times, path) if settled else None
        if orbit is None and not any(orbit.passes(path[0]) for orbit in found):
            orbit = _repeated(flow, times, path)
        if orbit is not None and not any(map(orbit.matches, found)):
            found.append(orbit)
    return sorted(found, key=lambda orbit: (not flow.is_near(orbit.states), flow.excess(orbit.states)))


def _seeds(flow: Flow, resting: list[Equilibrium]) -> np.ndarray:
    """Where training runs end, and beside the unstable equilibria among them."""
    paths = flow.trained_paths
    ends = [path.latent[-1, : flow.dim] for path in paths[:: -(-len(paths) // 5)]]
    sources = [point.base for point in resting if flow.is_in_range(point.base) and not point.stable][:3]
    return np.array(
        ends + [source + 0.02 * flow.size * leading_direction(flow, source) for source in sources]
    )


def leading_direction(flow: Flow, state: np.ndarray, eigenvalue: complex | None = None) -> np.ndarray:
    """A unit vector in the plane of this eigenvalue, by default the one that grows fastest."""
    jacobian = flow.expand(state)[1]
    chart = flow.manifold.chart(state, flow.standard_drive, jacobian)
    values, vectors = np.linalg.eig(chart.restrict(jacobian))
    vectors = chart.tangents @ vectors
    vector = vectors[:, values.real.argmax() if eigenvalue is None else abs(values - eigenvalue).argmin()]
    return vector.real / np.linalg.norm(vector.real)


def _fastest_rate(flow: Flow, states: np.ndarray) -> float:
    return float(abs(np.linalg.eigvals(flow.expand(states[:: -(-len(states) // 50)])[1])).max())


def _attracting(flow: Flow, times: np.ndarray, path: np.ndarray) -> Orbit | None:
    """The stable cycle that the path ends near. Chaos passes near countless unstable ones."""
    if extent(path[len(path) // 2 :]) < SMALLEST * flow.size or (path[-1] == path[-2]).all():
        return None
    when, gaps = returns(times, path[::-1])
    # After a period doubling the first return is near, but only a later one is exact.
    for guess in np.union1d(when[gaps < _LOOSE][:2], when[gaps < _TIGHT / 10][:1]):
        orbit = shoot(flow, path[-1], guess)
        if orbit is not None and orbit.stable:
            return orbit
    return None


def _repeated(flow: Flow, times: np.ndarray, path: np.ndarray) -> Orbit | None:
    """The cycle, stable or not, that the path follows for its first three turns."""
    if len(path) < 3:
        return None
    when, gaps = returns(times[: len(path)], path)
    close = when[gaps < _TIGHT][:3]
    if len(close) == 3 and np.allclose(close / close[0], [1, 2, 3], atol=_TIGHT):
        return shoot(flow, path[0], close[0])
    return None

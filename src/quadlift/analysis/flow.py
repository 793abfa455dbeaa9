"""The system's equation with its inputs and parameters held constant.

A state is a latent state or, where the lift is constructed, only its base states.
Time is counted in the model's own unit here, so that no tolerance depends on the user's.
"""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from quadlift.analysis.manifold import Manifold
from quadlift.dynamics.polynomial import extended, to_tensor
from quadlift.dynamics.signal import NO_INPUTS
from quadlift.dynamics.solution import solve
from quadlift.errors import ExtrapolationWarning, OptionError
from quadlift.model import Model
from quadlift.model.drive import checked_values
from quadlift.model.model import check_is_model
from quadlift.model.summary import LatentPath

_NEAR = 0.25  # how far outside the trained box a state may lie, as a share of the box's longest side
_LEG = 10.0  # after which a run is put back on its constructed manifold, as nothing else pulls it there
_FARTHEST_DRIVE = 1e6  # in standard deviations of the trained values


@dataclass(frozen=True, eq=False)
class Flow:
    model: Model
    drive: np.ndarray  # inputs, then parameters, in the user's units
    tensor: np.ndarray  # the equation's rows for the states
    manifold: Manifold

    @classmethod
    def of(cls, model: Model, inputs: ArrayLike | None, parameters: ArrayLike | None) -> "Flow":
        """Inputs or parameters that are not given take their mean in the training data."""
        check_is_model(model)
        layout = model.layout
        means = np.split(model.dynamics.drive_mean, [len(layout.input_names)])
        held = checked_values(means[0] if inputs is None else inputs, "inputs", layout, None)
        chosen = means[1] if parameters is None else parameters
        fixed = checked_values(chosen, "parameters", layout, None)
        rows = model.dynamics.weights[: model.base_dim]
        flow = cls(model, np.concatenate([held, fixed]), to_tensor(rows), Manifold.of(model))
        flow.check_reach()
        return flow

    def check_reach(self) -> None:
        """Refuse values so far from the trained ones that rounding would swamp the equation."""
        if (abs(self.standard_drive) > _FARTHEST_DRIVE).any():
            raise OptionError(f"{' '.join(self._untrained())} That is too far to analyse. Check the unit.")

    def with_value(self, column: int, value: float) -> "Flow":
        return replace(self, drive=np.where(np.arange(len(self.drive)) == column, value, self.drive))

    def as_trained(self) -> "Flow":
        """With each input and parameter brought within its trained range."""
        return replace(self, drive=np.clip(self.drive, *self.model.ranges.drive))

    @property
    def names(self) -> tuple[str, ...]:
        return self.model.layout.input_names + self.model.layout.parameter_names

    @property
    def inputs(self) -> np.ndarray:
        return self.drive[: len(self.model.layout.input_names)]

    @property
    def parameters(self) -> np.ndarray:
        return self.drive[len(self.model.layout.input_names) :]

    @property
    def time_unit(self) -> float:
        return self.model.dynamics.time_unit

    @cached_property
    def standard_drive(self) -> np.ndarray:
        return self.model.dynamics.standardise(self.drive)

    @property
    def dim(self) -> int:
        return len(self.tensor)

    def latent(self, states: np.ndarray) -> np.ndarray:
        """The latent states (..., r) that these states (..., dim) stand for."""
        if self.model.lift is None:
            return states
        rows = states.reshape(-1, self.dim)
        lifted = self.model.lift(rows, np.tile(self.standard_drive, (len(rows), 1)))
        return lifted.reshape(*states.shape[:-1], self.model.latent_dim)

    def expand(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """At states (..., dim): the rate, and its derivatives by the state and by the standardised drive."""
        n, lift = self.dim, self.model.lift
        drive = np.broadcast_to(self.standard_drive, (*states.shape[:-1], len(self.drive)))
        v = extended(self.latent(states), drive)
        slopes = 2 * np.tensordot(v, self.tensor, (-1, -1))
        rate, slopes = (slopes @ v[..., None])[..., 0] / 2, slopes[..., 1:]
        if lift is not None:  # the chain rule, with the lift's derivatives from complex steps
            nudged = np.concatenate([states, drive], -1)[..., None, :] + 1e-30j * np.eye(n + len(self.drive))
            base, driven = np.hsplit(nudged.reshape(-1, nudged.shape[-1]), [n])
            moves = np.hstack([lift(base, driven), driven]).imag * 1e30
            slopes = slopes @ moves.reshape(*nudged.shape[:-1], slopes.shape[-1]).mT
        return rate, slopes[..., :n], slopes[..., n:]

    def restrict(self, state: np.ndarray, matrix: np.ndarray) -> np.ndarray:
        """A linear map of departures from `state`, without the directions that only a learned lift has."""
        return self.manifold.chart(state, self.standard_drive, matrix).restrict(matrix)

    def run(self, start: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The path from `start` at time 0. One that blows up stops short."""
        longest = np.inf if self.model.lift is None else _LEG
        weights, drive = self.model.dynamics.weights, self.standard_drive[None]
        path, begin = [], 0.0
        for leg in np.split(times, np.flatnonzero(np.diff(times // longest)) + 1):
            solution = solve(weights, self.latent(start)[None], leg - begin, NO_INPUTS, drive)
            path.append(solution.latent[0, :, : self.dim])
            if solution.failure_time is not None:
                break
            start, begin = path[-1][-1], leg[-1]
        return np.concatenate(path)

    @cached_property
    def trained_paths(self) -> list[LatentPath]:
        """The training runs whose parameters are nearest to these."""
        paths = self.model.summary.paths
        scale = self.model.dynamics.drive_scale[len(self.inputs) :]
        apart = np.array([np.linalg.norm((path.parameters - self.parameters) / scale) for path in paths])
        return [path for path, distance in zip(paths, apart, strict=True) if distance <= apart.min() + 0.1]

    @cached_property
    def visited(self) -> np.ndarray:
        return np.concatenate([path.latent[:, : self.dim] for path in self.trained_paths])

    @cached_property
    def span(self) -> float:
        """The length of the longest of those runs."""
        return max(np.ptp(path.times) for path in self.trained_paths) / self.time_unit

    @cached_property
    def resolution(self) -> float:
        """A growth rate whose effect over a training run is within a few times the model's error."""
        summary = self.model.summary
        return min(1, 5 * max(summary.model_error, summary.noise / 3)) / self.span

    @cached_property
    def size(self) -> float:
        """The longest side of the box that the training data spans."""
        return float(np.ptp(self.model.ranges.latent[:, : self.dim], axis=0).max()) or 1.0

    def excess(self, states: np.ndarray) -> float:
        """How far one state, or the farthest of several, lies outside that box, as a share of its size."""
        low, high = self.model.ranges.latent[:, : self.dim]
        return float(np.maximum(low - states, states - high).max(initial=0)) / self.size

    def is_in_range(self, states: np.ndarray) -> bool:
        return self.excess(states) <= _NEAR

    def is_near(self, states: np.ndarray) -> bool:
        return self.is_in_range(states) and self.manifold.holds(states, self.standard_drive)

    def remoteness(self, state: np.ndarray) -> tuple[bool, float, float]:
        """Orders states, the near ones first, by how far outside the box or else off its middle they lie."""
        off_middle = float(np.linalg.norm(state - self.visited.mean(axis=0)))
        return not self.is_near(state), max(self.excess(state), 0.05), off_middle

    def doubts(self, moves_inputs: bool = False) -> list[str]:
        """A sentence for a model that failed its test, and for each way of leaving its trained range."""
        return [*self.model.doubts, *self._untrained(), *self._broken_ties(moves_inputs)]

    def _broken_ties(self, moves_inputs: bool) -> list[str]:
        """Holding an input that followed the state breaks that tie, and so does moving one of a pair."""
        ranges = self.model.ranges
        if ranges.ties is None:
            return []
        constant, of_state, of_drive = np.hsplit(ranges.ties, [1, 1 + self.model.latent_dim])
        broken = of_state.any(axis=1) | (abs(constant[:, 0] + of_drive @ self.drive) > 1)
        broken |= moves_inputs & of_drive[:, : len(self.inputs)].any(axis=1)
        return list(compress(ranges.tie_notes(self.model.layout), broken))

    def _untrained(self) -> list[str]:
        return [
            f"{name} = {value:.6g} lies outside the trained range {low:.6g} to {high:.6g}."
            for name, value, low, high in zip(self.names, self.drive, *self.model.ranges.drive, strict=True)
            if abs(value - np.clip(value, low, high)) > 1e-9 * (high - low) + 1e-12 * abs(high)
        ]

    def to_dict(self) -> dict[str, Any]:
        layout = self.model.layout
        return {
            "inputs": dict(zip(layout.input_names, self.inputs.tolist(), strict=True)),
            "parameters": dict(zip(layout.parameter_names, self.parameters.tolist(), strict=True)),
            "time_unit": layout.clock.unit,
        }


def announce(doubts: list[str]) -> None:
    """Warn whoever called the public function that calls this."""
    if doubts:
        warnings.warn(" ".join(doubts), ExtrapolationWarning, stacklevel=3)

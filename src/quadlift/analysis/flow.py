"""The latent equation with its inputs and parameters held constant.

Time is counted in the model's own unit here, so that no tolerance depends on the user's.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from quadlift.dynamics.polynomial import extended, to_tensor
from quadlift.dynamics.signal import interpolate
from quadlift.dynamics.solution import Solution, solve
from quadlift.errors import OptionError
from quadlift.model import Model
from quadlift.model.drive import checked_values
from quadlift.model.summary import LatentPath

_NEAR = 0.25  # how far outside the trained box a state may lie, as a share of the box's longest side
_FEWEST_LANES = 8
_FARTHEST_DRIVE = 1e6  # in standard deviations of the trained values


@dataclass(frozen=True, eq=False)
class Flow:
    model: Model
    drive: np.ndarray  # inputs, then parameters, in the user's units

    @classmethod
    def of(cls, model: Model, inputs: ArrayLike | None, parameters: ArrayLike | None) -> "Flow":
        """Inputs or parameters that are not given take their mean in the training data."""
        if not isinstance(model, Model):
            raise OptionError(f"Expected a model, got a {type(model).__name__}. `fit` and `load` give one.")
        layout = model.layout
        means = np.split(model.dynamics.drive_mean, [len(layout.input_names)])
        held = checked_values(means[0] if inputs is None else inputs, "inputs", layout.input_names, None)
        chosen = means[1] if parameters is None else parameters
        fixed = checked_values(chosen, "parameters", layout.parameter_names, None)
        flow = cls(model, np.concatenate([held, fixed]))
        flow.check_reach()
        return flow

    def check_reach(self) -> None:
        """Refuse values so far from the trained ones that rounding would swamp the equation."""
        if (abs(self.standard_drive) > _FARTHEST_DRIVE).any():
            raise OptionError(f"{' '.join(self._untrained())} That is too far to analyse. Check the unit.")

    def with_value(self, column: int, value: float) -> "Flow":
        return replace(self, drive=np.where(np.arange(len(self.drive)) == column, value, self.drive))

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

    @cached_property
    def tensor(self) -> np.ndarray:
        return to_tensor(self.model.dynamics.weights)

    def expand(self, latent: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """At states (..., r): the rate, and its derivatives by the state and by the standardised drive."""
        r = latent.shape[-1]
        v = extended(latent, np.broadcast_to(self.standard_drive, (*latent.shape[:-1], len(self.drive))))
        slopes = 2 * np.tensordot(v, self.tensor, (-1, -1))
        return (slopes @ v[..., None])[..., 0] / 2, slopes[..., 1 : 1 + r], slopes[..., 1 + r :]

    def run(self, starts: np.ndarray, times: np.ndarray) -> Solution:
        """Paths from up to `lanes` starts. Always solving that many means compiling only once."""
        filled = np.resize(starts, (self.lanes, starts.shape[1]))
        no_inputs = interpolate(np.zeros(1), np.zeros((1, 0)))
        drives = np.tile(self.standard_drive, (self.lanes, 1))
        latent, failure_time, failed = solve(self.model.dynamics.weights, filled, times, no_inputs, drives)
        return Solution(latent[: len(starts)], failure_time, failed % len(starts))

    @property
    def lanes(self) -> int:
        return max(_FEWEST_LANES, self.model.latent_dim + 1)

    @cached_property
    def trained_paths(self) -> list[LatentPath]:
        """The training runs whose parameters are nearest to these."""
        paths = self.model.summary.paths
        scale = self.model.dynamics.drive_scale[len(self.inputs) :]
        apart = np.array([np.linalg.norm((path.parameters - self.parameters) / scale) for path in paths])
        return [path for path, distance in zip(paths, apart, strict=True) if distance <= apart.min() + 0.1]

    @cached_property
    def visited(self) -> np.ndarray:
        return np.concatenate([path.latent for path in self.trained_paths])

    @cached_property
    def size(self) -> float:
        """The longest side of the box that the training data spans in latent space."""
        return float(np.ptp(self.model.ranges.latent, axis=0).max()) or 1.0

    def excess(self, latent: np.ndarray) -> float:
        """How far one state, or the farthest of several, lies outside that box, as a share of its size."""
        low, high = self.model.ranges.latent
        return float(np.maximum(low - latent, latent - high).max(initial=0)) / self.size

    def is_near(self, latent: np.ndarray) -> bool:
        return self.excess(latent) <= _NEAR

    def remoteness(self, latent: np.ndarray) -> tuple[float, float]:
        """Orders states by how far outside the box they lie, and those in it by how far off its middle."""
        return max(self.excess(latent), 0.05), float(np.linalg.norm(latent - self.visited.mean(axis=0)))

    def doubts(self) -> list[str]:
        """A sentence for a model that failed its test, and for each value outside its trained range."""
        summary = self.model.summary
        return ([] if summary.can_forecast else [summary.verdict]) + self._untrained()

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

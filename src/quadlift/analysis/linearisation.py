"""The linear state-space model that holds near one state."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from quadlift.analysis import wording
from quadlift.analysis.equilibrium import Equilibrium, find_equilibria
from quadlift.analysis.flow import Flow, announce
from quadlift.atomic import PathLike
from quadlift.data import Dataset
from quadlift.errors import DataError, OptionError
from quadlift.matrices import write_matrices
from quadlift.model import Model
from quadlift.model.drive import finite_numbers

_ARRAYS = ("A", "B", "C", "D", "latent", "rate", "projection")
# Fourth-order differences allow a step wide enough for decoders that work in single precision.
_OFFSETS = 1e-3 * np.array([-2, -1, 1, 2])
_STENCIL = np.array([1, -8, 8, -1]) / 12e-3


@dataclass(frozen=True, eq=False, repr=False)
class Linearisation:
    """d(δx)/dt = rate + A δx + B δu and δy = C δx + D δu, about z = `latent`. It unpacks as (A, B, C, D).

    δx = projection @ (z - latent) holds the system's states, which are fewer than z's where that is a lift.
    y is the flat state in the user's units, which `model.layout.unflatten` puts in the user's form.
    A model without inputs gets one that does nothing, as control libraries need at least one.
    """

    A: np.ndarray
    B: np.ndarray
    C: np.ndarray
    D: np.ndarray
    latent: np.ndarray
    rate: np.ndarray  # 0 at an equilibrium
    projection: np.ndarray
    flow: Flow

    @property
    def eigenvalues(self) -> np.ndarray:
        return np.sort_complex(np.linalg.eigvals(self.A))[::-1]

    @property
    def warnings(self) -> list[str]:
        """Reasons not to take the matrices for those of the real system."""
        far = ["The state lies outside the trained range."]
        return self.flow.doubts(moves_inputs=True) + (
            [] if self.flow.is_near(self.latent[: self.flow.dim]) else far
        )

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter((self.A, self.B, self.C, self.D))

    def save(self, path: PathLike) -> None:
        """Write the matrices and the point (latent, inputs, parameters, y, rate) as .mat or .npz."""
        model, inputs, parameters = self.flow.model, self.flow.inputs, self.flow.parameters
        y = model.layout.flatten(model.decode(self.latent, inputs, parameters))
        point = {"inputs": inputs, "parameters": parameters, "y": y}
        write_matrices(path, {name: getattr(self, name) for name in _ARRAYS} | point)

    def to_dict(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name).tolist() for name in _ARRAYS}
        return {
            **self.flow.to_dict(),
            **arrays,
            "eigenvalues": wording.pairs(self.eigenvalues),
            "warnings": self.warnings,
        }

    def __repr__(self) -> str:
        held = f" with {wording.settings(self.flow.names, self.flow.drive)}" if self.flow.names else ""
        matrices = [
            f"{name} = {np.array2string(matrix, 100, 5, prefix='A = ', threshold=40)}"
            for name, matrix in zip("ABCD", self, strict=True)
            if self.flow.inputs.size or name in "AC"
        ]
        title = f"Linearised at z = {wording.vector(self.latent[: self.flow.dim])}{held}"
        return "\n".join([title, f"eigenvalues {wording.spectrum(self.eigenvalues)}", *matrices])


def linearise(
    model: Model,
    state: Any = None,
    inputs: ArrayLike | None = None,
    parameters: ArrayLike | None = None,
    *,
    latent: ArrayLike | None = None,
) -> Linearisation:
    """Linearise at `state`, at the `latent` state, or by default at the nearest equilibrium.

    `state` is a snapshot, an `Equilibrium`, or a one-run Dataset, whose last row is meant. The last two bring
    their own inputs and parameters; otherwise these default to their means in the training data.
    """
    if state is not None and latent is not None:
        raise OptionError("Both `state` and `latent` were given. Pass one of them.")
    if isinstance(state, Equilibrium | Dataset) and not (inputs is None and parameters is None):
        raise OptionError("An equilibrium or a Dataset brings its own inputs and parameters. Leave them out.")
    flow = Flow.of(model, inputs, parameters)
    if isinstance(state, Equilibrium):
        flow, latent = Flow.of(model, state.flow.inputs, state.flow.parameters), state.latent
    elif isinstance(state, Dataset):
        latent, run = _last_latent(model, state), Dataset.of(state, model.layout)[0]
        flow = Flow.of(model, None if run.inputs is None else run.inputs[-1], run.parameters)
    elif state is not None:
        latent = model.encode(state, flow.inputs, flow.parameters)
    elif latent is None:
        latent = _nearest_equilibrium(flow)
    point = finite_numbers(latent, "latent")
    if point.shape != (model.latent_dim,):
        raise DataError(
            f"Expected a latent state of shape ({model.latent_dim},), got {point.shape}. Pass one state."
        )
    result = _about(flow, point[: flow.dim])
    announce(result.warnings)
    return result


def _last_latent(model: Model, history: Dataset) -> np.ndarray:
    encoded = model.encode(history)
    if not len(encoded):
        raise DataError(f"The history must span at least {model.history_span:.6g}. Pass a longer one.")
    return encoded[-1]


def _nearest_equilibrium(flow: Flow) -> np.ndarray:
    found = find_equilibria(flow)
    if not found or not flow.is_in_range(found[0].base):
        raise OptionError(
            "The model has no equilibrium near its training data. Name the state to linearise at: "
            "a snapshot, a latent state or one of `equilibria(model)`."
        )
    return found[0].latent


def _about(flow: Flow, state: np.ndarray) -> Linearisation:
    model, m = flow.model, len(flow.inputs)
    rate, by_state, by_drive = (part / flow.time_unit for part in flow.expand(state))
    tangents, projection = chart = flow.manifold.chart(state, flow.standard_drive, by_state)
    drives = np.tile(flow.standard_drive, (len(_OFFSETS), 1))

    def slope(move: np.ndarray | float, push: np.ndarray | float) -> np.ndarray:
        nudged = flow.latent(state + _OFFSETS[:, None] * move)
        scaled = model.decoder.decode(nudged, drives + _OFFSETS[:, None] * push)
        return _STENCIL @ (scaled - scaled[0]) * model.scaling.scale

    C = np.column_stack([slope(tangent, 0) for tangent in tangents.T])
    B, D = np.zeros((len(projection), 1)), np.zeros((len(C), 1))
    if m:
        input_scale = model.dynamics.drive_scale[:m]
        B = projection @ by_drive[:, :m] / input_scale
        D = np.column_stack([slope(0, push) for push in np.eye(m, len(flow.drive))]) / input_scale
    from_latent = projection @ np.eye(flow.dim, model.latent_dim)
    return Linearisation(
        chart.restrict(by_state), B, C, D, flow.latent(state), projection @ rate, from_latent, flow
    )

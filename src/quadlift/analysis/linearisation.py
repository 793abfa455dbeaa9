"""The linear state-space model that holds near one state."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from quadlift.analysis import wording
from quadlift.analysis.equilibrium import Equilibrium, eigenvalues_at, find_equilibria
from quadlift.analysis.flow import Flow
from quadlift.atomic import PathLike
from quadlift.data import Dataset
from quadlift.errors import DataError, OptionError
from quadlift.matrices import write_matrices
from quadlift.model import Model
from quadlift.model.drive import finite_numbers

_ARRAYS = ("A", "B", "C", "D", "latent", "rate")
# Fourth-order differences allow a step wide enough for decoders that work in single precision.
_OFFSETS = 1e-3 * np.array([-2, -1, 1, 2])
_STENCIL = np.array([1, -8, 8, -1]) / 12e-3


@dataclass(frozen=True, eq=False, repr=False)
class Linearisation:
    """d(δz)/dt = rate + A δz + B δu and δy = C δz + D δu, about z = `latent`. It unpacks as (A, B, C, D).

    y is the flat state in the user's units, which `model.layout.unflatten` puts in the user's form.
    A model without inputs gets one that does nothing, as control libraries need at least one.
    """

    A: np.ndarray
    B: np.ndarray
    C: np.ndarray
    D: np.ndarray
    latent: np.ndarray
    rate: np.ndarray  # 0 at an equilibrium
    flow: Flow

    @property
    def eigenvalues(self) -> np.ndarray:
        return eigenvalues_at(self.flow, self.latent) / self.flow.time_unit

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
        return {**self.flow.to_dict(), **arrays, "eigenvalues": wording.pairs(self.eigenvalues)}

    def __repr__(self) -> str:
        held = f" with {wording.settings(self.flow.names, self.flow.drive)}" if self.flow.names else ""
        matrices = [
            f"{name} = {np.array2string(matrix, 100, 5, prefix='A = ', threshold=40)}"
            for name, matrix in zip("ABCD", self, strict=True)
            if self.flow.inputs.size or name in "AC"
        ]
        title = f"Linearised at z = {wording.vector(self.latent)}{held}"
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
        latent, run = _last_latent(model, state), state[0]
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
    return _about(flow, point)


def _last_latent(model: Model, history: Dataset) -> np.ndarray:
    encoded = model.encode(history)
    if not len(encoded):
        raise DataError(f"The history must span at least {model.history_span:.6g}. Pass a longer one.")
    return encoded[-1]


def _nearest_equilibrium(flow: Flow) -> np.ndarray:
    found = find_equilibria(flow)
    if not found or not found[0].near:
        raise OptionError(
            "The model has no equilibrium near its training data. Name the state to linearise at: "
            "a snapshot, a latent state or one of `equilibria(model)`."
        )
    return found[0].latent


def _about(flow: Flow, latent: np.ndarray) -> Linearisation:
    model, r, m = flow.model, len(latent), len(flow.inputs)
    rate, by_state, by_drive = (part / flow.time_unit for part in flow.expand(latent))
    point = np.concatenate([latent, flow.standard_drive])
    columns = []
    for direction in np.eye(r + m, len(point)):
        nudged = point + np.outer(_OFFSETS, direction)
        scaled = model.decoder.decode(nudged[:, :r], nudged[:, r:])
        columns.append(_STENCIL @ (scaled - scaled[0]) * model.scaling.scale)
    slopes, input_scale = np.column_stack(columns), model.dynamics.drive_scale[:m]
    B, D = by_drive[:, :m] / input_scale, slopes[:, r:] / input_scale
    if not m:
        B, D = np.zeros((r, 1)), np.zeros((len(slopes), 1))
    return Linearisation(by_state, B, slopes[:, :r], D, latent, rate, flow)

"""The latent equation as named matrices."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from quadlift.model import Model
from quadlift.model.drive import checked_values

_EQUATION = "dz/dt = A*z + H*kron(z,z) + b"
_INPUT_TERMS = " + B*u + N*kron(u,z) + G*kron(u,u)"
_PARAMETER_TERMS = " + P*q + Pz*kron(q,z) + Pq*kron(q,q)"


def operator_entries(model: Model, parameters: ArrayLike | None) -> dict[str, Any]:
    """The operators at `parameters`, and the exact terms in q, the departure from those."""
    layout, dynamics = model.layout, model.dynamics
    r, m, p = model.latent_dim, len(layout.input_names), len(layout.parameter_names)
    given = dynamics.drive_mean[m:] if parameters is None else parameters
    reference = checked_values(given, "parameters", layout, None)
    operators = asdict(model.operators(reference))
    entries: dict[str, Any] = {name: operators[name] for name in ("AHbBNG" if m else "AHb")}
    equation = _EQUATION + (_INPUT_TERMS if m else "")
    if m:
        entries["input_names"] = layout.input_names
    if p:
        # Counting q among the inputs gives its terms.
        shifted = replace(dynamics, drive_mean=dynamics.drive_mean - np.append(np.zeros(m), reference))
        joint = shifted.system(np.zeros(0))
        pairs = joint.G.reshape(r, m + p, m + p)
        entries |= {"P": joint.B[:, m:], "Pz": joint.N[:, m * r :], "Pq": pairs[:, m:, m:].reshape(r, -1)}
        entries |= {"parameters": reference, "parameter_names": layout.parameter_names}
        equation += _PARAMETER_TERMS
        if m:
            entries["Pu"] = 2 * pairs[:, m:, :m].reshape(r, -1)
            equation += " + Pu*kron(q,u)"
        equation += ", where q = p - parameters"
    return entries | {"equation": equation, "time_unit": layout.clock.unit or ""}

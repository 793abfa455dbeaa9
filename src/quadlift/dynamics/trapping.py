"""Check, on the finished operators alone, that they keep every path inside a ball."""

import numpy as np

from quadlift.dynamics.polynomial import in_coordinates, products, to_tensor, to_weights


def trapping_radius(weights: np.ndarray, centre: np.ndarray, largest_drive: np.ndarray) -> float:
    """The radius about `centre` outside which ‖z - centre‖ always falls, or infinity if none is shown.

    It holds for any drive that is no larger, entry by entry, than `largest_drive`.
    """
    r = len(weights)
    tensor, y = in_coordinates(to_tensor(weights), np.eye(r), centre), slice(1, 1 + r)
    # With y = z - centre, d‖y‖²/dt / 2 is a cubic in (1, y, drive), whose cubic terms in y must cancel.
    cubic = tensor[:, y, y]
    leak = cubic + cubic.transpose(1, 2, 0) + cubic.transpose(2, 0, 1)
    driven = tensor[:, y, 1 + r :] + tensor[:, y, 1 + r :].transpose(1, 0, 2)
    damping, axes = np.linalg.eigh(-tensor[:, 0, y] - tensor[:, 0, y].T)
    if damping[0] <= 0 or max(abs(leak).max(), abs(driven).max(initial=0)) > 1e-10 * abs(tensor).max():
        return np.inf
    # ‖y‖ can grow only inside the ellipsoid yᵀRy < cᵀy. How far that reaches is a norm of the forcing c.
    forcing = to_weights(tensor).T @ axes
    reach = np.linalg.norm(forcing / damping, axis=1) + np.sqrt(forcing**2 @ (1 / damping) / damping[0])
    return float(reach @ products(np.zeros(r), largest_drive) / 2)

"""Least squares for a network whose output layer is eliminated (variable projection).

For any hidden weights and inputs, the best output layer is a ridge regression. What is left to optimise
is small, and with one hidden layer its Gauss-Newton matrix factors, so that no Jacobian with a row for
every output is ever formed for the hidden weights.
"""

from typing import Any, NamedTuple

import numpy as np

from quadlift.autoencoders.compressed import Network
from quadlift.training.cholesky import Cholesky
from quadlift.training.tangents import Tangents

AFFINE = np.empty((1, 0))  # a hidden layer with no units


class Ridge(NamedTuple):
    """Penalties on the output weights of the linear path and of the hidden units."""

    linear: float
    hidden: float

    def times(self, factor: float) -> "Ridge":
        return Ridge(self.linear * factor, self.hidden * factor)


class Regression:
    """The output layer that minimises Σ share ‖network(x) - y‖² + level · ridge ‖output‖²."""

    def __init__(
        self, hidden: np.ndarray, x: np.ndarray, y: np.ndarray, share: np.ndarray, ridge: Ridge, level: float
    ) -> None:
        self.root, self._hidden, self.linear = np.sqrt(share)[:, None], hidden, 1 + x.shape[1]
        self._features = Network(hidden, np.empty(0)).features(x)
        self.design, self._targets = self.root * self._features, self.root * y
        self._gram, self._moment = self.design.T @ self.design, self.design.T @ self._targets
        self._ridge = np.where(np.arange(len(self._gram)) < self.linear, *ridge)
        self.solve(level)

    def solve(self, level: float) -> None:
        penalty = level * self._ridge
        penalty += 1e-14 * self._gram.diagonal().max()
        self.penalty = penalty
        self.factor = Cholesky(self._gram + np.diag(penalty))
        output = self.factor.solve(self._moment)
        self.network = Network(self._hidden, output)
        self.residual = self.design @ output - self._targets
        self.misfit = float(np.vdot(self.residual, self.residual))
        self.cost = self.misfit + float(penalty @ (output**2).sum(axis=1))

    def slopes(self, count: int) -> np.ndarray:
        """The derivatives (rows, outputs, count) of the outputs by the first `count` inputs."""
        output = self.network.output
        if self.linear == len(output):
            return np.broadcast_to(output[1 : 1 + count].T, (len(self.design), output.shape[1], count))
        through = output[self.linear :, :, None] * self._hidden[1 : 1 + count].T[:, None, :]
        return output[1 : 1 + count].T + np.tensordot(self.bends(), through, 1)

    def linearise(self, slopes: np.ndarray, tangents: Tangents) -> "Linearised":
        """`slopes` (rows, outputs, r) are the derivatives of network(x) - y by the latent state."""
        return Linearised(self, slopes * self.root[:, :, None], tangents)

    def bends(self) -> np.ndarray:
        """The slope of each hidden unit at each row."""
        return 1 - self._features[:, self.linear :] ** 2


class Linearised:
    """A regression's Jacobian J by the path's unknowns and by the hidden weights, unit by unit.

    JᵀJ has the blocks `hidden`, `mixed` and, for the path, Σ ‖`slopes` dz‖² - `absorbed`. Each is a plain
    product less the part that a new output layer would absorb.
    """

    def __init__(self, regression: Regression, slopes: np.ndarray, tangents: Tangents) -> None:
        design, (width, units) = regression.design, regression.network.hidden.shape
        outgoing, incoming = regression.network.output[regression.linear :], design[:, :width]
        basis = design @ regression.factor.inverse_root()
        bends = regression.bends()
        self._regression, self.slopes, self._tangents = regression, slopes, tangents
        self._outgoing, self._incoming, self._bends = outgoing, incoming, bends

        path_absorbed = tangents.summed(basis, slopes)
        flat = path_absorbed.reshape(-1, tangents.unknowns)
        self.absorbed = flat.T @ flat

        moves = (bends[:, :, None] * incoming[:, None, :]).reshape(len(design), units * width)
        absorbed = basis.T @ moves
        overlap = (outgoing @ outgoing.T).repeat(width, axis=0).repeat(width, axis=1)
        self.hidden = (moves.T @ moves - absorbed.T @ absorbed) * overlap

        mixed = tangents.summed(incoming, bends[:, :, None] * (outgoing @ slopes)).transpose(1, 0, 2)
        by_unit = absorbed.reshape(len(absorbed), units, width).transpose(1, 2, 0)
        mixed = mixed - by_unit @ (outgoing @ path_absorbed).transpose(1, 0, 2)
        self.mixed = mixed.reshape(units * width, tangents.unknowns)

    def gradient(self, other: Any) -> tuple[np.ndarray, np.ndarray]:
        """Jᵀ times the residuals of this or a nearby regression: the path's part and the hidden weights'."""
        own = self._regression
        pull = own.design.T @ other.residual + own.penalty[:, None] * other.network.output
        residual = other.residual - own.design @ own.factor.solve(pull)
        hidden = (self._bends * (residual @ self._outgoing.T)).T @ self._incoming
        return self._tangents.pulled(np.einsum("ik,ikr->ir", residual, self.slopes)), hidden.ravel()


class Anchor:
    """The misfit Σ share ‖sizes (y - z)‖² to given coordinates: a regression with nothing to fit."""

    def __init__(self, path: np.ndarray, y: np.ndarray, share: np.ndarray, sizes: np.ndarray) -> None:
        self._root = np.sqrt(share)[:, None] * sizes
        self.residual = self._root * (y - path)
        self.cost = self.misfit = float(np.vdot(self.residual, self.residual))

    def solve(self, level: float) -> None:
        """There is no output layer."""

    def linearise(self, slopes: np.ndarray, tangents: Tangents) -> "LinearisedAnchor":
        return LinearisedAnchor(slopes * self._root[:, :, None], tangents)


class LinearisedAnchor:
    def __init__(self, slopes: np.ndarray, tangents: Tangents) -> None:
        self.slopes, self._tangents = slopes, tangents
        self.hidden, self.mixed, self.absorbed = np.empty((0, 0)), np.empty((0, tangents.unknowns)), 0.0

    def gradient(self, other: Any) -> tuple[np.ndarray, np.ndarray]:
        return self._tangents.pulled(np.einsum("ik,ikr->ir", other.residual, self.slopes)), np.empty(0)

"""Least squares for a network whose output layer is eliminated (variable projection).

For any hidden weights and inputs, the best output layer is a ridge regression. What is left to optimise
is small, and with one hidden layer its Gauss-Newton matrix factors, so that no Jacobian with a row for
every output is ever formed for the hidden weights.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular

from quadlift.autoencoders.compressed import Network
from quadlift.training.tangents import Tangents

_LINEAR_RIDGE = 1e-2  # the linear path is cheaper than the hidden units, so that they do only what it cannot


class Linearised(NamedTuple):
    """JᵀJ and JᵀR over the path's unknowns, then the hidden weights unit by unit.

    The path's block of JᵀJ still lacks Σ dzᵀ `metric` dz, which is costly and so is added once for all terms.
    """

    matrix: np.ndarray
    gradient: np.ndarray
    metric: np.ndarray


class Regression:
    """The network with these hidden weights that minimises Σ share ‖network(x) - y‖² + ridge ‖output‖²."""

    def __init__(
        self, hidden: np.ndarray, x: np.ndarray, y: np.ndarray, share: np.ndarray, ridge: float
    ) -> None:
        self._root, self._hidden, self._linear = np.sqrt(share)[:, None], hidden, 1 + x.shape[1]
        self._features = Network(hidden, np.empty(0)).features(x)
        self._design, self._targets = self._root * self._features, self._root * y
        self._gram, self._moment = self._design.T @ self._design, self._design.T @ self._targets
        self.solve(ridge)

    def solve(self, ridge: float) -> None:
        penalty = ridge * np.where(np.arange(len(self._gram)) < self._linear, _LINEAR_RIDGE, 1)
        penalty += 1e-14 * self._gram.diagonal().max()
        self._factor = cho_factor(self._gram + np.diag(penalty), lower=True, check_finite=False)
        output = cho_solve(self._factor, self._moment, check_finite=False)
        self.network = Network(self._hidden, output)
        self._residual = self._design @ output - self._targets
        self.misfit = float(np.vdot(self._residual, self._residual))
        self.cost = self.misfit + float(penalty @ (output**2).sum(axis=1))

    def input_slopes(self, count: int) -> np.ndarray:
        """The derivatives (rows, outputs, count) of the outputs by the first `count` inputs."""
        output = self.network.output
        through = output[self._linear :, :, None] * self._hidden[1 : 1 + count].T[:, None, :]
        return output[1 : 1 + count].T + np.tensordot(self._bends(), through, 1)

    def linearise(self, slopes: np.ndarray, tangents: Tangents) -> Linearised:
        """`slopes` (rows, outputs, r) are the derivatives of network(x) - y by the latent state."""
        rows, (width, units) = len(self._design), self._hidden.shape
        outgoing, incoming = self.network.output[self._linear :], self._design[:, :width]
        basis = solve_triangular(self._factor[0], self._design.T, lower=True, check_finite=False).T
        slopes, bends = slopes * self._root[:, :, None], self._bends()

        # Each block is a plain product, less the part that a new output layer would absorb.
        path_absorbed = tangents.summed(basis, slopes)
        flat = path_absorbed.reshape(-1, tangents.unknowns)

        moves = (bends[:, :, None] * incoming[:, None, :]).reshape(rows, units * width)
        absorbed = basis.T @ moves
        overlap = (outgoing @ outgoing.T).repeat(width, axis=0).repeat(width, axis=1)
        hidden = (moves.T @ moves - absorbed.T @ absorbed) * overlap

        mixed = tangents.summed(incoming, bends[:, :, None] * (outgoing @ slopes)).transpose(1, 0, 2)
        by_unit = absorbed.reshape(len(absorbed), units, width).transpose(1, 2, 0)
        mixed = mixed - by_unit @ (outgoing @ path_absorbed).transpose(1, 0, 2)
        mixed = mixed.reshape(units * width, tangents.unknowns)

        path_gradient = tangents.summed(np.ones((rows, 1)), self._residual[:, None, :] @ slopes)
        hidden_gradient = (bends * (self._residual @ outgoing.T)).T @ incoming
        return Linearised(
            np.block([[-(flat.T @ flat), mixed.T], [mixed, hidden]]),
            np.concatenate([path_gradient.ravel(), hidden_gradient.ravel()]),
            slopes.transpose(0, 2, 1) @ slopes,
        )

    def _bends(self) -> np.ndarray:
        return 1 - self._features[:, self._linear :] ** 2

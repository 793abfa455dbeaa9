"""LAPACK's Cholesky routines without SciPy's checks, which cost more than the small solves themselves."""

import numpy as np
from scipy.linalg import lapack


class Cholesky:
    def __init__(self, matrix: np.ndarray) -> None:
        self._lower, failed = lapack.dpotrf(matrix.T, lower=True)
        if failed:
            raise np.linalg.LinAlgError("a matrix of normal equations is not positive")

    def solve(self, right: np.ndarray) -> np.ndarray:
        return lapack.dpotrs(self._lower, right, lower=True)[0]

    def inverse_root(self) -> np.ndarray:
        """The triangular R with R Rᵀ the inverse."""
        return lapack.dtrtri(self._lower, lower=True)[0].T

"""The Cholesky factor of a curvature matrix."""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from glmfit.arrays import Array

#: Below this `least_pivot`, rounding in a solve is large enough to keep a fit from its tolerance.
ILL_CONDITIONED = 1e-6
# Multiples of the diagonal to add until a matrix is positive definite: from just above rounding to near overflow.
_DAMPINGS = 10.0 ** np.arange(-12, 300, 3)
# LAPACK's own solve treats a vector as a matrix, which beyond this length takes up to twice as long.
_LONG_VECTOR = 100


def stiffened(curvature: Array, directions: Array) -> Array:
    """The curvature, raised along some directions so that a Newton step hardly moves in them.

    The directions are rows, in the axes that give the curvature a unit diagonal. In those axes each gets 1 added.
    """
    added = np.linalg.qr(directions.T)[0].T * np.sqrt(np.abs(curvature.diagonal()))
    return curvature + added.T @ added


class Cholesky:
    """H = L L'. A matrix that is not positive definite has its diagonal raised until it is, and is marked `damped`."""

    def __init__(self, matrix: Array) -> None:
        self.diagonal = matrix.diagonal().copy()
        self.lower: Array
        self.lower, failed = lapack.dpotrf(matrix.T, lower=1) if len(matrix) else (matrix, 0)
        self.damped = bool(failed)
        if failed:
            matrix = np.nan_to_num(matrix, posinf=0, neginf=0)
            sizes = np.where(matrix.diagonal() != 0, np.abs(matrix.diagonal()), 1.0)
            for damping in _DAMPINGS:
                self.lower, failed = lapack.dpotrf(matrix + np.diag(damping * sizes), lower=1)
                if not failed:
                    break

    def whiten(self, values: Array) -> Array:
        """L⁻¹ v, for a vector or the columns of a matrix."""
        return lapack.dtrtrs(self.lower, values, lower=1)[0] if values.size else values

    def unwhiten(self, values: Array) -> Array:
        """L'⁻¹ v."""
        return lapack.dtrtrs(self.lower, values, lower=1, trans=1)[0] if values.size else values

    def solve(self, values: Array) -> Array:
        if values.ndim == 1 and len(values) > _LONG_VECTOR:
            return self.unwhiten(self.whiten(values))
        return lapack.dpotrs(self.lower, values, lower=1)[0] if values.size else values

    @cached_property
    def root(self) -> Array:
        """R = L⁻¹, so that H⁻¹ = R'R."""
        return lapack.dtrtri(self.lower, lower=1)[0] if self.lower.size else self.lower

    def inverse(self) -> Array:
        return self.root.T @ self.root

    @property
    def least_pivot(self) -> float:
        """The smallest share of a column's sum of squares that earlier columns leave; 0 where H is singular."""
        return 0.0 if self.damped else float((self.lower.diagonal() ** 2 / self.diagonal).min(initial=1))

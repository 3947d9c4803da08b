"""Jacobian: the derivatives of some estimates in the coefficients."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from glmfit.arrays import Array


@dataclass(frozen=True, eq=False)
class Jacobian:
    """Its rows are made when they are asked for, as a million predictions have too many to hold."""

    size: int
    #: Positions → those rows, (m, P).
    rows: Callable[[Array], Array]

    @classmethod
    def of(cls, matrix: Array) -> "Jacobian":
        return cls(len(matrix), matrix.__getitem__)

    def matrix(self) -> Array:
        return self.rows(np.arange(self.size))

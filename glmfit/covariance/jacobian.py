"""Jacobian: the derivatives of some estimates in the coefficients."""

from collections.abc import Callable, Mapping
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


#: A linear combination, as pairs of a coefficient's position and its weight.
Combination = tuple[tuple[int, float], ...]


def combination(weights: Mapping[int, float]) -> Combination:
    """Rounded, so that the same combination is the same key on any machine."""
    return tuple((int(j), float(f"{weight:.12g}")) for j, weight in sorted(weights.items()) if weight)

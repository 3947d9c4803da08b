"""Leverages without the p × p inverse, where most columns are the dummies of one factor.

Their block of X'WX is diagonal. Eliminating it centres the other columns within the levels, as for absorbed effects.
"""

from dataclasses import dataclass

import numpy as np

from glmfit.arrays import Array
from glmfit.design.cholesky import ILL_CONDITIONED, Cholesky
from glmfit.design.layout import dense
from glmfit.design.matrix import Design, cell_sums

# A pass over one value of the other columns takes about as long as this many multiplications in a matrix product.
_PASS_COST = 50


@dataclass(frozen=True, eq=False)
class Elimination:
    #: Which dummy is 1 in each row, counting from 1. It is 0 in rows that have none.
    levels: Array
    dummies: int
    #: The other columns, as a dense panel.
    others: Array

    @classmethod
    def of(cls, design: Design) -> "Elimination | None":
        """None unless the design's widest coding consists of dummies, and eliminating them saves time."""
        coded = [coding for coding, by in zip(design.layout.codings, design.multipliers) if by is None]
        if not coded:
            return None
        coding = max(coded, key=lambda coding: len(coding.columns))
        dummies = len(coding.columns)
        left = design.width - dummies
        if len(design) * left * (left + _PASS_COST) > design.width**3:
            return None
        matrix = dense(coding.matrix)
        if not (np.isin(matrix, (0, 1)).all() and matrix.sum(axis=1).max() == 1):
            return None
        levels = (matrix @ np.arange(1, dummies + 1)).astype(np.intp)[design.codes[coding.key]]
        units = np.delete(np.eye(design.width), coding.columns, axis=0)
        return cls(levels, dummies, design.dot(units))

    def leverages(self, weights: Array) -> tuple[float, Array] | None:
        """½ log det X'WX, and the hat values. None where X'WX is too near to singular."""
        sizes = cell_sums(self.levels, weights, self.dummies + 1)
        # Rows without a dummy are not centred.
        sizes[0] = np.inf
        means = cell_sums(self.levels, self.others * weights, len(sizes)) / sizes
        centred = self.others - means.take(self.levels, axis=1)
        factor = Cholesky((centred * weights) @ centred.T)
        if not (factor.least_pivot > ILL_CONDITIONED and sizes.min() > 0):
            return None
        white = factor.root @ centred
        variances = (1 / sizes).take(self.levels) + np.einsum("ij,ij->j", white, white)
        return float(np.log(sizes[1:]).sum() / 2 + np.log(factor.lower.diagonal()).sum()), weights * variances

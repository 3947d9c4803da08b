"""Coefficients: the estimates of a fit, and what they leave open."""

from dataclasses import dataclass

import numpy as np

from glmfit.arrays import Array
from glmfit.covariance.jacobian import Combination
from glmfit.models.index import CoefficientIndex

# A product this small beside the sum of its terms' sizes is rounding.
_ROUNDING = 1e-8
#: Among rows of unit length, a smaller singular value is rounding.
RANK_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Coefficients:
    index: CoefficientIndex
    #: As reported: NaN where aliased, ±inf or NaN where separated and not penalised.
    params: Array
    #: As computed with: always finite.
    values: Array
    #: Rows of coefficients that change no fitted value: one for each aliased coefficient.
    aliases: Array
    rank: int

    def __len__(self) -> int:
        return len(self.params)

    def dense(self, combination: Combination) -> Array:
        row = np.zeros(len(self))
        for j, weight in combination:
            row[j] = weight
        return row

    def estimable(self, rows: Array, sizes: Array) -> Array:
        """Independent rows that span all the combinations of these that no aliased coefficient enters.

        `sizes` are the coefficients' natural units, so that neither a column's own nor rounding passes for a direction.
        """
        used = np.flatnonzero(rows.any(axis=0))
        sizes = np.where(sizes[used] > 0, sizes[used], 1)
        _, values, axes = np.linalg.svd(rows[:, used] * sizes, full_matrices=False)
        axes = axes[values > RANK_TOLERANCE * values.max(initial=0)]
        if len(aliases := (self.aliases[:, used] / sizes)[self.aliases[:, used].any(axis=1)]):
            _, values, mixes = np.linalg.svd(aliases / np.linalg.norm(aliases, axis=1)[:, None] @ axes.T)
            axes = mixes[np.count_nonzero(values > RANK_TOLERANCE) :] @ axes
        found = np.zeros((len(axes), len(self)))
        found[:, used] = axes / sizes
        return found


def touches(rows: Array, directions: Array) -> Array:
    """For each row, whether any of the directions changes its product with the coefficients."""
    return (np.abs(rows @ directions.T) > _ROUNDING * (np.abs(rows) @ np.abs(directions).T)).any(axis=-1)

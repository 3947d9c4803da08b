"""Constraints: what each row asks of a direction, if the likelihood is never to fall along it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from glmfit.arrays import Array
from glmfit.design.block import Block
from glmfit.design.matrix import Design

#: For a block of constraints, how far beyond the boundary each lies along the separating direction; 0 for the rest.
Margins = Callable[["Constraints"], Array]


@dataclass(frozen=True, eq=False, slots=True)
class Constraints:
    """What a direction d must satisfy if the likelihood is never to fall along it.

    Each row x of the design needs side × x·d ≥ 0, or x·d = 0 where its side is 0. The score is Σ residual × x,
    and each of these score residuals has the sign of its side.
    """

    design: Design
    sides: Array
    residuals: Array
    #: Positive weights for the rows with side 0.
    weights: Array | None
    #: The block that they come from, and the row or rows in it behind each (None where they are its rows).
    block: Block
    owners: Array | None = None

    def rows_behind(self, chosen: Array) -> Array:
        """Which of the block's rows have any of the chosen constraints."""
        if self.owners is None:
            return chosen
        return np.bincount(self.owners[..., chosen].ravel(), minlength=len(self.block)) > 0

"""ClassWeights: factors on the classes' rows, which shape a fit but say nothing of how common the classes are."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from glmfit.design.block import Block

# Multiplying a whole weight by a factor, and dividing again, moves it by less than this share.
_ROUNDING = 1e-14


class ClassWeights(NamedTuple):
    """They are part of the model's `var_weights`."""

    #: For each of the outcome's classes.
    factors: tuple[float, ...]
    #: Whether they are all of it, so that the rows have no weights of their own.
    are_alone: bool

    def removed(self, block: Block) -> Block:
        """Rows of the fit, with the weights that they really have."""
        if block.weights is None:
            return block
        weights = block.weights / np.array(self.factors)[block.y.astype(np.intp)]
        whole = np.rint(weights)
        return replace(block, weights=np.where(np.abs(weights - whole) < _ROUNDING * whole, whole, weights))

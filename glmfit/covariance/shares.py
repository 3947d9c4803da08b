"""A cluster's share of the information, B_g = L⁻¹ I_g L⁻ᵀ for I = LL', as eigenvalues and eigenvectors.

The shares add up to the identity. An eigenvalue of 1 marks a direction that the cluster determines alone.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from glmfit.arrays import Array

#: A cluster with all but this much of the information in some direction has it alone.
ALONE = 1e-5


class Shares(NamedTuple):
    """Those of some clusters, each with r eigenvalues."""

    #: Their positions among the chosen clusters.
    members: Array
    #: Clusters × r, and clusters × r × p.
    values: Array
    vectors: Array


def own_directions(shares: Sequence[Shares]) -> Array:
    """The whitened directions that single clusters determine alone. They are orthonormal."""
    return np.vstack([part.vectors[part.values > 1 - ALONE] for part in shares])


def gains(values: Array, power: float) -> Array:
    """(1 − eigenvalue)^(−power), or 0 where the cluster has that direction alone."""
    return np.where(values > 1 - ALONE, 0, np.maximum(1 - values, ALONE) ** -power)

"""A likelihood as it is, and at its limit under separation."""

from dataclasses import dataclass, replace

import numpy as np

from glmfit.arrays import Array
from glmfit.objectives.likelihood import Likelihood
from glmfit.objectives.objective import Point

# A free coefficient with less information than this, as a share of the scale, has only what vanished rows left it.
_NO_INFORMATION = 1e-18


@dataclass(frozen=True, eq=False)
class Plain:
    """The likelihood as it is."""

    likelihood: Likelihood

    @property
    def scale(self) -> float:
        return self.likelihood.scale

    @property
    def curvature_cost(self) -> float:
        return self.likelihood.curvature_cost

    @property
    def is_exact(self) -> bool:
        return self.likelihood.is_exact

    def __call__(self, coef: Array, curvature: bool) -> Point:
        return self.likelihood(coef, curvature)


@dataclass(frozen=True, eq=False)
class Limit(Plain):
    """The likelihood infinitely far along a separating direction, where it is flat in the `free` directions."""

    shift: Array
    free: Array

    def __call__(self, coef: Array, curvature: bool) -> Point:
        point = self.likelihood(coef + self.shift, curvature)
        if point.curvature is None:
            return replace(point, coef=coef)
        # Curvature along the flat directions holds them still, and changes nothing that the rows determine.
        diagonal = point.curvature.diagonal()
        least = np.where(self.free.any(axis=0), _NO_INFORMATION * self.scale, 0.0)
        sizes = np.sqrt(np.where(diagonal > least, diagonal, 1.0))
        flat = np.linalg.qr((self.free * sizes).T)[0].T * sizes
        return Point(coef, point.value, point.score, point.curvature + flat.T @ flat)

"""One correlation α for all pairs of a cluster's n rows.

R has the eigenvalue 1 + (n − 1) α along the cluster's mean, and 1 − α across it, so any power of R takes one sum.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from glmfit.arrays import Array, weighted
from glmfit.models.gee.clusters import Clusters
from glmfit.models.gee.correlation import (
    LEAST_EIGENVALUE,
    Residuals,
    WorkingCorrelation,
    not_positive_definite,
    positions_shown,
)


@dataclass(frozen=True, eq=False)
class Exchangeable(WorkingCorrelation):
    #: The size of the largest cluster.
    largest: float
    alpha: float = 0.0

    def estimated(self, residuals: Residuals, dispersion: float) -> Self:
        products, pairs = residuals.sum(_pair_sums)
        alpha = float(products / (dispersion * pairs))
        if not min(1 - alpha, 1 + (self.largest - 1) * alpha) > LEAST_EIGENVALUE:
            raise not_positive_definite(
                "exchangeable",
                f"its estimate is {alpha:.3g}, and a cluster of {self.largest:,.0f} rows needs one between "
                f"{-1 / (self.largest - 1):.3g} and 1",
            )
        return replace(self, alpha=alpha)

    def whiten(self, runs: Clusters, values: Array) -> Array:
        return self._power(runs, values, -0.5)

    def solve(self, runs: Clusters, values: Array) -> Array:
        return self._power(runs, values, -1.0)

    def _power(self, runs: Clusters, values: Array, power: float) -> Array:
        across, along = (1 - self.alpha) ** power, (1 + (runs.counts - 1) * self.alpha) ** power
        result = weighted(
            runs.repeated(runs.frequency_totals(values) * ((along - across) / runs.counts)), runs.root_frequencies
        )
        result += across * values
        return result

    def shown(self) -> tuple[list[Any], Array]:
        labels = positions_shown(self.largest)
        return labels, np.where(np.eye(len(labels)), 1, self.alpha)

    def words(self) -> str:
        return f"exchangeable, {self.alpha:.3g}"


def _pair_sums(part: tuple[Clusters, Array]) -> tuple[float, float]:
    """The residuals' products over all ordered pairs within clusters, and the number of those."""
    runs, residuals = part
    totals = runs.frequency_totals(residuals)
    return totals @ totals - residuals @ residuals, runs.weights @ (runs.counts * (runs.counts - 1))

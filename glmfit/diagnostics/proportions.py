"""Intervals for a share of the rows."""

import numpy as np

from glmfit.arrays import Array
from glmfit.diagnostics.scored import Scored
from glmfit.formula.crossing import Crossing
from glmfit.hypotheses.distributions import critical_value

# A smaller error is rounding, as where the share is 0 or 1.
_NO_ERROR = 1e-14


def wilson(rates: Array, size: Array, level: float, df: Array | float = np.inf) -> dict[str, Array]:
    """Wilson's score interval for a proportion."""
    prior = critical_value(level, df) ** 2 / size
    middle, half_width = rates + prior / 2, np.sqrt(prior * rates * (1 - rates) + prior**2 / 4)
    return {
        "conf_low": np.maximum((middle - half_width) / (1 + prior), 0),
        "conf_high": np.minimum((middle + half_width) / (1 + prior), 1),
    }


def effective_size(scored: Scored, hits: Array, weights: Array) -> tuple[float, float]:
    """How many independent rows would give a share its sandwich error, and the error's degrees of freedom.

    Each row adds its `weights` to the denominator, and its `hits` to the numerator.
    """
    if not (size := weights.sum()):
        return np.nan, np.inf
    rate = hits.sum() / size
    error, df = scored.error_of_sum((hits - rate * weights) / size)
    if error > _NO_ERROR:
        return rate * (1 - rate) / error**2, df
    # Rows that all agree show nothing of their correlation, so each cluster counts as one: Kish's size of the units.
    if clusters := scored.sampling.clusters:
        squares = max(
            (np.bincount(Crossing.of(scored.block.rows, way).groups.codes, weights) ** 2).sum() for way in clusters
        )
    else:
        squares = (weights * scored.block.precision).sum()
    return size**2 / squares, np.inf

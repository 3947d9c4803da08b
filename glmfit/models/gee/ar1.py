"""A correlation that falls by the same factor in each unit of time.

Such rows form a Markov chain: given the row before, a row is independent of the earlier ones. So whitening takes one
neighbour, and sums over all pairs of rows follow from a recursion. Neither grows with the square of a cluster.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Self

import numpy as np
import scipy
from scipy.linalg import lapack

from glmfit.arrays import Array
from glmfit.errors import DataError
from glmfit.models.gee.clusters import Clusters
from glmfit.models.gee.correlation import (
    LEAST_EIGENVALUE,
    MOST_TIMES,
    Residuals,
    WorkingCorrelation,
    not_positive_definite,
)
from glmfit.models.gee.times import Times

# A gap this near a whole number of the shortest gap is one, but for the rounding of the times.
_WHOLE = 1e-6
# A usual gap of more steps than this leaves the grid mostly empty, as with dates of visits. Its steps mean nothing.
_MOST_STEPS = 2
# The estimate is bracketed among these values or their negatives. One nearer to 0 than the first is taken as 0.
# The tiny ones matter where some gaps are far shorter than the usual one.
_BRACKETS = np.array([1e-200, 1e-20, 1e-3, *np.arange(1, 10) / 10, 1 - LEAST_EIGENVALUE])
# Close to rounding, so that the search adds no noise to the estimating equations.
_ROOT_TOLERANCE = 1e-14
# The rows and columns shown where the times are too many to list.
_LAGS_SHOWN = 10


@dataclass(frozen=True, eq=False)
class Autoregressive(WorkingCorrelation):
    times: Times
    positions: Array
    #: The median gap between neighbouring rows. `alpha` is the correlation at that distance, whatever the units.
    usual_gap: float
    shortest_gap: float
    #: Whether the times lie on a grid whose step is the shortest gap. Only then can the correlation alternate in sign.
    is_regular: bool
    alpha: float = 0.0

    @classmethod
    def of(cls, times: Times, blocks: Sequence[Clusters]) -> "Autoregressive":
        if times.positions is None:
            raise DataError(
                f"correlation='ar1' needs distances, but {times.name} holds labels without an order. Give numbers, "
                "dates, or pd.Categorical(..., categories=[first, ..., last], ordered=True)."
            )
        gaps = np.concatenate([_gaps(times.positions, runs) for runs in blocks])
        gaps = gaps[gaps > 0]
        usual, shortest = np.quantile(gaps, 0.5, method="lower"), gaps.min()
        steps = gaps / shortest
        is_regular = np.abs(steps - np.rint(steps)).max() < _WHOLE and round(usual / shortest) <= _MOST_STEPS
        return cls(times, times.positions, usual, shortest, bool(is_regular))

    def _at_distances(self, distances: Array) -> Array:
        sizes = abs(self.alpha) ** (distances / self.usual_gap)
        if self.alpha >= 0:
            return sizes
        return np.where(np.rint(distances / self.shortest_gap) % 2, -sizes, sizes)

    def _adjacent_correlations(self, gaps: Array) -> Array:
        """Each row's correlation with the row before it."""
        return np.where(gaps > 0, self._at_distances(gaps), 0)

    def estimated(self, residuals: Residuals, dispersion: float) -> Self:
        def prepared(part: tuple[Clusters, Array]) -> tuple[Array, Array, Array]:
            runs, values = part
            return _gaps(self.positions, runs), values / np.sqrt(dispersion), runs.repeated(np.sqrt(runs.weights))

        parts = residuals.kept(prepared)

        def slope(alpha: float) -> float:
            return parts.sum(replace(self, alpha=alpha)._least_squares_slope) * np.sign(alpha)

        products, pairs = parts.sum(partial(_neighbour_sums, self.shortest_gap if self.is_regular else self.usual_gap))
        grid = np.concatenate([-_BRACKETS[::-1], _BRACKETS]) if self.is_regular else _BRACKETS
        found = replace(self, alpha=_nearest_root(cache(slope), grid, products / pairs))
        if not 1 - abs(closest := found._at_distances(np.array(self.shortest_gap))) > LEAST_EIGENVALUE:
            cause = f"its estimate reaches {closest:.0f} between the closest times, {self.shortest_gap:.3g} apart"
            raise not_positive_definite("AR(1)", cause)
        return found

    def _least_squares_slope(self, part: tuple[Array, Array, Array]) -> float:
        """Σ d c (r_j r_k − c) over all pairs, at distance d and with correlation c."""
        gaps, residuals, root_weights = part
        adjacent = self._adjacent_correlations(gaps)
        return _pair_sum(gaps, adjacent, residuals) - _pair_sum(gaps, adjacent * adjacent, root_weights)

    def whiten(self, runs: Clusters, values: Array) -> Array:
        adjacent = self._adjacent_correlations(_gaps(self.positions, runs))
        return _innovations(adjacent, values) / np.sqrt(1 - adjacent * adjacent)

    def solve(self, runs: Clusters, values: Array) -> Array:
        adjacent = self._adjacent_correlations(_gaps(self.positions, runs))
        result = _innovations(adjacent, values) / (1 - adjacent * adjacent)
        result[..., :-1] -= adjacent[1:] * result[..., 1:]
        return result

    def shown(self) -> tuple[list[Any], Array]:
        if len(self.positions) <= MOST_TIMES:
            labels, positions = self.times.labels(), self.positions
        else:
            positions = np.arange(_LAGS_SHOWN) * self.usual_gap
            labels = positions.tolist()
        return labels, self._at_distances(np.abs(positions[:, None] - positions))

    def words(self) -> str:
        gap, unit = self.usual_gap, self.times.unit
        if unit:
            unit = f" {unit}" if gap == 1 else f" {unit}s"
        return f"AR(1), {self._at_distances(np.array(gap)):.3g} at a distance of {gap:.4g}{unit}"


def _nearest_root(slope: Callable[[float], float], grid: Array, start: float) -> float:
    """Follow the slope along the grid until it changes its sign. Without a change, it ends at 0, 1 or −1."""
    here = int(np.abs(grid - start).argmin())
    way = 1 if slope(grid[here]) > 0 else -1
    while 0 <= here + way < len(grid) and way * slope(grid[here + way]) > 0:
        here += way
    if not 0 <= here + way < len(grid) or grid[here] == -grid[here + way]:
        return float(round(grid[here]))
    sign, ends = np.sign(grid[here]), np.log(np.abs(grid[[here, here + way]]))
    return sign * np.exp(scipy.optimize.brentq(lambda log: slope(sign * np.exp(log)), *ends, xtol=_ROOT_TOLERANCE))


def _gaps(positions: Array, runs: Clusters) -> Array:
    """Each row's distance from the row before it; 0 for the first of a cluster."""
    gaps = np.diff(positions[runs.times], prepend=0)
    gaps[runs.starts] = 0
    return gaps


def _innovations(adjacent: Array, values: Array) -> Array:
    """What the row before does not predict."""
    result = values.copy()
    result[..., 1:] -= adjacent[1:] * values[..., :-1]
    return result


def _neighbour_sums(gap: float, part: tuple[Array, Array, Array]) -> tuple[float, float]:
    gaps, residuals, root_weights = part
    near = np.flatnonzero((gaps > 0) & (gaps <= gap))
    return float(residuals[near] @ residuals[near - 1]), float(root_weights[near] @ root_weights[near])


def _pair_sum(gaps: Array, adjacent: Array, values: Array) -> float:
    """Σ d c v_j v_k over all pairs j < k, where d is the sum of the gaps between them, and c their correlation.

    Each recursion x_k = adjacent_k x_(k−1) + u_k is a bidiagonal system, which LAPACK solves in one sweep.
    """
    band = np.zeros((2, len(adjacent)), order="F")
    band[1, :-1] = -adjacent[1:]

    def carried(inputs: Array) -> Array:
        return lapack.dtbtrs(band, inputs, uplo="L", diag="U")[0]

    earlier = carried(values) - values
    return float(values @ carried(gaps * earlier))

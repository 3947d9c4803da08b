"""A correlation that falls by the same factor in each unit of time.

Such rows form a Markov chain: given the row before, a row is independent of the earlier ones. So whitening takes one
neighbour, and sums over all pairs of rows follow from a recursion. Neither grows with the square of a cluster.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Self

import numpy as np
import scipy
from scipy.linalg import lapack

from glmfit.arrays import Array
from glmfit.errors import DataError
from glmfit.models.gee.clusters import Runs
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
# The estimate is bracketed among these values or their negatives. One nearer to 0 than the first is taken as 0.
_BRACKETS = np.array([1e-10, *np.arange(1, 10) / 10, 1 - LEAST_EIGENVALUE])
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
    #: The shortest gap, if all are multiples of it. Only then can the correlation alternate in sign.
    step: float | None
    alpha: float = 0.0

    @classmethod
    def of(cls, times: Times, blocks: Sequence[Runs]) -> "Autoregressive":
        if times.positions is None:
            raise DataError(
                f"correlation='ar1' needs distances, but {times.name} holds labels without an order. Give numbers, "
                "dates, or pd.Categorical(..., categories=[first, ..., last], ordered=True)."
            )
        gaps = np.concatenate([_gaps(times.positions, runs) for runs in blocks])
        gaps = gaps[gaps > 0]
        steps = gaps / gaps.min()
        is_regular = np.abs(steps - np.rint(steps)).max() < _WHOLE
        return cls(times, times.positions, np.quantile(gaps, 0.5, method="lower"), gaps.min() if is_regular else None)

    def _at(self, distances: Array) -> Array:
        sizes = abs(self.alpha) ** (distances / self.usual_gap)
        if self.alpha >= 0 or self.step is None:
            return sizes
        return np.where(np.rint(distances / self.step) % 2, -sizes, sizes)

    def _with_previous(self, gaps: Array) -> Array:
        """Each row's correlation with the row before it."""
        return np.where(gaps > 0, self._at(gaps), 0)

    def estimated(self, residuals: Residuals, dispersion: float) -> Self:
        def prepared(part: tuple[Runs, Array]) -> tuple[Array, Array, Array]:
            runs, values = part
            return _gaps(self.positions, runs), values / np.sqrt(dispersion), runs.spread(np.sqrt(runs.weights))

        parts = residuals.kept(prepared)

        @cache
        def slope(alpha: float) -> float:
            return parts.sum(replace(self, alpha=alpha)._least_squares_slope) / alpha

        grid = _BRACKETS if self.step is None else np.concatenate([-_BRACKETS[::-1], _BRACKETS])
        products, pairs = parts.sum(partial(_neighbour_sums, self.usual_gap))
        # Downhill from the neighbours' own correlation, until the slope changes its sign.
        here = int(np.abs(grid - products / pairs).argmin())
        way = 1 if slope(grid[here]) > 0 else -1
        while 0 <= here + way < len(grid) and way * slope(grid[here + way]) > 0:
            here += way
        if not 0 <= here + way < len(grid):
            if abs(grid[here]) == _BRACKETS[-1]:
                raise not_positive_definite("AR(1)", f"its estimate reaches {grid[here]:.0f}")
            return replace(self, alpha=0.0)
        if grid[here] * grid[here + way] < 0:
            return replace(self, alpha=0.0)
        return replace(self, alpha=scipy.optimize.brentq(slope, grid[here], grid[here + way], xtol=_ROOT_TOLERANCE))

    def _least_squares_slope(self, part: tuple[Array, Array, Array]) -> float:
        """Σ d c (r_j r_k − c) over all pairs, at distance d and with correlation c."""
        gaps, residuals, root_weights = part
        links = self._with_previous(gaps)
        return _pair_sum(gaps, links, residuals) - _pair_sum(gaps, links * links, root_weights)

    def whiten(self, runs: Runs, values: Array) -> Array:
        links = self._with_previous(_gaps(self.positions, runs))
        return _innovations(links, values) / np.sqrt(1 - links * links)

    def solve(self, runs: Runs, values: Array) -> Array:
        links = self._with_previous(_gaps(self.positions, runs))
        result = _innovations(links, values) / (1 - links * links)
        result[..., :-1] -= links[1:] * result[..., 1:]
        return result

    def shown(self) -> tuple[list[Any], Array]:
        if len(self.positions) <= MOST_TIMES:
            labels, positions = self.times.labels(), self.positions
        else:
            positions = np.arange(_LAGS_SHOWN) * self.usual_gap
            labels = positions.tolist()
        return labels, self._at(np.abs(positions[:, None] - positions))

    def words(self) -> str:
        gap, unit = self.usual_gap, self.times.unit
        if unit:
            unit = f" {unit}" if gap == 1 else f" {unit}s"
        return f"AR(1), {self._at(np.array(gap)):.3g} at a distance of {gap:.4g}{unit}"


def _gaps(positions: Array, runs: Runs) -> Array:
    """Each row's distance from the row before it; 0 for the first of a cluster."""
    gaps = np.diff(positions[runs.times], prepend=0)
    gaps[runs.starts] = 0
    return gaps


def _innovations(links: Array, values: Array) -> Array:
    """What the row before does not predict."""
    result = values.copy()
    result[..., 1:] -= links[1:] * values[..., :-1]
    return result


def _neighbour_sums(gap: float, part: tuple[Array, Array, Array]) -> tuple[float, float]:
    gaps, residuals, root_weights = part
    near = np.flatnonzero((gaps > 0) & (gaps <= gap))
    return float(residuals[near] @ residuals[near - 1]), float(root_weights[near] @ root_weights[near])


def _pair_sum(gaps: Array, links: Array, values: Array) -> float:
    """Σ d c v_j v_k over all pairs j < k, where d is the sum of the gaps between them, and c the product of the links.

    Each recursion x_k = link_k x_(k−1) + u_k is a bidiagonal system, which LAPACK solves in one sweep.
    """
    band = np.zeros((2, len(links)), order="F")
    band[1, :-1] = -links[1:]

    def carried(inputs: Array) -> Array:
        return lapack.dtbtrs(band, inputs, uplo="L", diag="U")[0]

    earlier = carried(values) - values
    return float(values @ carried(gaps * earlier))

"""The small linear program behind the separation verdict, with its rounding errors accounted for."""

from dataclasses import dataclass

import numpy as np

from glmfit.arrays import Array
from glmfit.design.matrix import Design
from glmfit.progress import tick
from glmfit.separation.support import Support

# How far an entry of a direction may be off, relatively: from the rounding of the data alone, or after a solve.
_ROUNDED, _SOLVED = 1e-15, 1e-12
# Each further metric gets past the outliers of one set of rows.
_MOST_METRICS = 4
# A hull this far from the origin surely misses it: least squares finds the squared distance, here 1e-10, with ease.
_CLEAR_GAP = 1e-5
# A narrower gap is stretched towards this width, by at most this factor at a time, and so often for each dimension.
_STRETCHED_GAP, _LARGEST_STRETCH, _STRETCHES = 1e-2, 1e5, 4
# A row whose share is within this factor of the gap is there only to fit the rounding. The cut-off, as a share of the
# largest, stays between these bounds.
_GAP_FACTOR, _LEAST_CUT, _LARGEST_CUT = 1e3, 1e-9, 0.1
# For each row and column. SciPy's default of 3 for each column can run out on nearly parallel rows.
_NNLS_ITERATIONS = 50
# The columns have about unit length, so a residual that is off by more than the first is no rounding.
_MISREPORTED, _BVLS_TOLERANCE = 1e-8, 1e-14


@dataclass(frozen=True, eq=False)
class Directions:
    """Rows of coefficients, with a bound on the error of each entry."""

    vectors: Array
    slack: Array

    @classmethod
    def solved(cls, vectors: Array) -> "Directions":
        """A direction along one axis is exact."""
        is_exact = np.count_nonzero(vectors, axis=1, keepdims=True) == 1
        return cls(vectors, np.where(is_exact, _ROUNDED, _SOLVED) * np.abs(vectors))

    def __len__(self) -> int:
        return len(self.vectors)

    def mixed(self, weights: Array, errors: Array | None = None) -> "Directions":
        """Combinations, in which an entry that should be zero is zero. `errors` bound those of the weights."""
        vectors, slack = weights @ self.vectors, np.abs(weights) @ self.slack
        slack = slack if errors is None else slack + errors @ np.abs(self.vectors)
        return Directions(np.where(np.abs(vectors) > slack, vectors, 0), slack)

    def applied(self, design: Design) -> Array:
        """X d for each direction, with exact zeros where only rounding is left."""
        values = design.dot(self.vectors)
        if self.vectors.any():
            values[np.abs(values) <= abs(design).dot(self.slack)] = 0
        return values

    def along(self, rows: Array) -> Array:
        """The rows in the coordinates of these directions."""
        return self.applied(Design.of(rows.T)).T


def unit(rows: Array) -> Array:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1)


def separate(working: Array, free: Directions) -> tuple[Directions, Directions]:
    """Narrow `free` until the working rows that it still moves can all be separated, and find one such direction.

    The point of the rows' convex hull that is nearest the origin decides: if it is the origin, the rows that make
    it up cancel and so overlap; if not, it points the way to the widest margin.
    """
    while len(free) and (moved := (rows := free.along(working)).any(axis=1)).any():
        tick()
        sizes = np.array([np.median(column[column > 0]) if column.any() else 1.0 for column in np.abs(rows).T])
        free = Directions(free.vectors / sizes[:, None], free.slack / sizes[:, None])
        rows, errors = rows[moved] / sizes, np.abs(working[moved]) @ free.slack.T
        metric = np.eye(len(free))
        for _ in range(_MOST_METRICS):
            widest, shares = _widest(rows, errors, metric)
            if widest is not None:
                return free, free.mixed(widest[None])
            if (support := Support(rows[shares > 0], errors[shares > 0])).is_dependent:
                break
            # The rows only looked as if they cancelled, as an outlier can make them.
            metric = support.whitening()
        free = free.mixed(*support.circuit().null_space())
    return free, free.mixed(np.zeros((1, len(free))))


def _widest(rows: Array, errors: Array, stretch: Array) -> tuple[Array | None, Array]:
    """A u with rows @ u > 0, or None and the weights with which the rows cancel. `stretch` is the first metric."""
    for _ in range(_STRETCHES * (len(stretch) + 1)):
        stretched = rows @ stretch
        lengths = np.linalg.norm(stretched, axis=1)
        stretched /= lengths[:, None]
        shares = _nearest_point(stretched)
        nearest, support = shares @ stretched, shares > 0
        gap = float(np.linalg.norm(nearest))
        if gap <= shares @ (np.linalg.norm(errors @ np.abs(stretch), axis=1) / lengths):
            break
        if gap > _CLEAR_GAP:
            return stretch @ np.linalg.lstsq(stretched[support], np.ones(support.sum()), rcond=None)[0], shares
        # Too narrow to judge: stretch the space across the gap, and look again.
        factor = min(_STRETCHED_GAP / gap, _LARGEST_STRETCH)
        stretch = stretch + (factor - 1) * np.outer(stretch @ nearest, nearest) / gap**2
    cut = min(max(_LEAST_CUT, _GAP_FACTOR * gap), _LARGEST_CUT)
    return None, np.where(shares > cut * shares.max(), shares, 0)


def _nearest_point(rows: Array) -> Array:
    """The weights, summing to 1, of the shortest convex combination of the rows, by non-negative least squares."""
    if len(rows) == 1:
        return np.ones(1)
    target = np.append(np.zeros(rows.shape[1]), 1)
    shares = nonnegative_least_squares(np.vstack([rows.T, np.ones(len(rows))]), target)
    return shares / shares.sum()


def nonnegative_least_squares(columns: Array, target: Array) -> Array:
    """The weights, none negative, whose sum of the columns is nearest the target."""
    from scipy.optimize import lsq_linear, nnls

    weights, reported = nnls(columns, target, maxiter=_NNLS_ITERATIONS * sum(columns.shape))
    # Among dependent columns, SciPy 1.15 can report a residual that its weights do not have.
    if np.linalg.norm(columns @ weights - target) > reported + _MISREPORTED:
        return np.maximum(lsq_linear(columns, target, (0, np.inf), "bvls", tol=_BVLS_TOLERANCE).x, 0)
    return weights

"""Whether some rows are dependent but for their rounding errors, and which directions they leave free.

An outlier makes a row look parallel to an axis. So the rank is taken after the rows and the columns have been
equilibrated, where each entry counts by its own digits.
"""

import numpy as np

from glmfit.arrays import Array

# A singular value, or an entry of a singular vector, counts if it is this many times the bound on its error.
_ABOVE_NOISE = 3
# A direction's errors are taken to be at most this, so that a loose bound never wipes out real entries.
_LARGEST_ERROR = 1e-9
# Sinkhorn's iteration need not converge: the orders of magnitude are enough.
_SWEEPS = 20


def _equilibration(rows: Array) -> tuple[Array, Array]:
    """Divisors of the rows and of the columns that give the rows unit length, and the columns about equal lengths."""
    squares, by_row = rows**2, np.ones(len(rows))
    for _ in range(_SWEEPS):
        by_column = (1 / by_row) @ squares
        by_row = squares @ (1 / by_column)
    return np.sqrt(by_row), np.sqrt(by_column)


class Support:
    """The rows that make up the point of a convex hull nearest the origin, with a bound on the error of each entry."""

    def __init__(self, rows: Array, errors: Array) -> None:
        self.rows, self.errors, self.used = rows, errors, np.asarray(rows.any(axis=0))
        rows, errors = rows[:, self.used], errors[:, self.used]
        by_row, self.by_column = _equilibration(rows)
        divisors = np.outer(by_row, self.by_column)
        self.left, self.values, self.axes = np.linalg.svd(rows / divisors)
        noise = np.linalg.norm(errors / divisors)
        rank = int(np.count_nonzero(self.values > _ABOVE_NOISE * noise))
        self.is_dependent = rank < len(rows)
        # Rows that no metric could part are taken to be dependent all the same.
        self.rank = max(min(rank, len(rows) - 1), 1)
        #: A bound on the error of the singular vectors.
        self.error = noise / self.values[self.rank - 1]

    def whitening(self) -> Array:
        """The metric in which these rows, if they are independent, are at right angles."""
        metric = np.eye(len(self.used))
        values = np.pad(self.values, (0, len(self.axes) - len(self.values)), "maximum")
        metric[np.ix_(self.used, self.used)] = self.axes.T / values / self.by_column[:, None]
        return metric

    def circuit(self) -> "Support":
        """Without the rows that take no part in the dependence."""
        takes_part = np.linalg.norm(self.left[:, self.rank :], axis=1) > _ABOVE_NOISE * self.error
        if takes_part.all() or not takes_part.any():
            return self
        fewer = Support(self.rows[takes_part], self.errors[takes_part])
        return fewer.circuit() if fewer.is_dependent else self

    def null_space(self) -> tuple[Array, Array]:
        """A basis of the directions that move none of the rows, and its errors. Coordinates they lack stay exact."""
        axes, whole = self.axes[self.rank :], np.eye(len(self.used))
        unscaled = whole[self.used] / self.by_column[:, None]
        basis = np.vstack([axes @ unscaled, whole[~self.used]])
        errors = np.outer(np.arange(len(basis)) < len(axes), unscaled.sum(axis=0))
        return basis, errors * min(self.error, _LARGEST_ERROR)

"""The small linear program behind the separation verdict, with its rounding errors accounted for."""

from dataclasses import dataclass

import numpy as np

from glmfit.arrays import Array
from glmfit.design.matrix import Design

# How far an entry of a direction may be off, relatively: from the rounding of the data alone, or after a solve.
_ROUNDED, _SOLVED = 4e-15, 1e-12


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

    def mixed(self, weights: Array, error: float = 0.0) -> "Directions":
        """Combinations, in which an entry that should be zero is zero. Each weight may be off by `error`."""
        vectors, slack = weights @ self.vectors, np.abs(weights) @ self.slack + error * np.abs(self.vectors).sum(axis=0)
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
        sizes = np.array([np.median(column[column > 0]) if column.any() else 1.0 for column in np.abs(rows).T])
        free = Directions(free.vectors / sizes[:, None], free.slack / sizes[:, None])
        rows, errors = rows[moved] / sizes, np.abs(working[moved]) @ free.slack.T
        widest, shares = _widest(rows, errors)
        if widest is not None:
            return free, free.mixed(widest[None])
        lengths = np.linalg.norm(rows, axis=1)
        cancelling = shares > 0
        noise = np.linalg.norm(errors[cancelling] / lengths[cancelling, None])
        _, values, axes = np.linalg.svd(unit(rows[cancelling]))
        rank = int(np.clip(np.count_nonzero(values > 3 * noise), 1, max(np.count_nonzero(cancelling) - 1, 1)))
        free = free.mixed(axes[rank:], min(noise / values[rank - 1], 1e-9))
    return free, free.mixed(np.zeros((1, len(free))))


def _widest(rows: Array, errors: Array) -> tuple[Array | None, Array]:
    """A u with rows @ u > 0, or None and the weights with which the rows cancel."""
    stretch = np.eye(rows.shape[1])
    for _ in range(4 * len(stretch) + 4):
        stretched = rows @ stretch
        lengths = np.linalg.norm(stretched, axis=1)
        stretched /= lengths[:, None]
        shares = _nearest_point(stretched)
        nearest, support = shares @ stretched, shares > 0
        gap = float(np.linalg.norm(nearest))
        if gap <= shares @ (np.linalg.norm(errors @ np.abs(stretch), axis=1) / lengths):
            break
        if gap > 1e-5:
            return stretch @ np.linalg.lstsq(stretched[support], np.ones(support.sum()), rcond=None)[0], shares
        # Too narrow to judge: stretch the space across the gap, and look again.
        stretch = stretch + (min(1e-2 / gap, 1e5) - 1) * np.outer(stretch @ nearest, nearest) / gap**2
    # A row whose share is as small as the gap is there only to fit the rounding.
    return None, np.where(shares > min(max(1e-9, 1e3 * gap), 0.1) * shares.max(), shares, 0)


def _nearest_point(rows: Array) -> Array:
    """The weights, summing to 1, of the shortest convex combination of the rows."""
    if len(rows) == 1:
        return np.ones(1)
    from scipy.optimize import nnls

    target = np.append(np.zeros(rows.shape[1]), 1)
    shares = nnls(np.vstack([rows.T, np.ones(len(rows))]), target, maxiter=50 * sum(rows.shape))[0]
    return shares / shares.sum()

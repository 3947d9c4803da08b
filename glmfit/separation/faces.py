"""Which linear combinations of the coefficients have a limit under separation.

The separating directions form a cone, whose faces are the separated rows. A combination grows without end along all
of them just if it is a sum of faces with positive weights, apart from what the other rows determine (Farkas's lemma).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from glmfit.arrays import Array
from glmfit.design.source import Source
from glmfit.objectives.abilities import Separable
from glmfit.progress import tick
from glmfit.separation.hull import Directions, nonnegative_least_squares, unit
from glmfit.separation.rows import Marked

#: A product this small beside the sum of its terms' sizes is rounding.
ROUNDING = 1e-11
# A unit vector this near the cone of the faces lies in it. Spreading out faces that are nearly parallel, as those of
# timestamps are, magnifies their rounding, which is then the limit.
_TOUCHING, _MAGNIFIED = 1e-9, 1e-14
# What is learned from one combination is tried on this many others.
_BATCH = 1024
# Dask's rows are never collected, so each block gives only this many faces: those nearest the boundary.
_MOST_FROM_DASK = 500
# Unit vectors that agree to this many decimals are taken for the same face.
_KEY_DECIMALS = 11


def probes(undetermined: Array) -> Array:
    """Two random mixtures of these directions, which tell combinations apart, and a bound on their entries."""
    mixtures = np.random.default_rng(0).uniform(1, 2, (2, len(undetermined))) @ undetermined
    return np.vstack([mixtures, 2 * np.abs(undetermined).sum(axis=0)])


def separated_faces(
    marked: Source[Marked], likelihood: Separable, values: Array, undetermined: Array, direction: Array
) -> Array:
    """The distinct separated constraints, as rows of weights for the coefficients that are undetermined."""
    most = None if marked.in_memory else _MOST_FROM_DASK
    found = marked.collect(partial(_block_faces, likelihood, values, undetermined, direction, most))
    return np.unique(np.vstack(found), axis=0)


def _block_faces(
    likelihood: Separable, values: Array, undetermined: Array, direction: Array, most: int | None, marked: Marked
) -> Array:
    if not marked.rows.any():
        return np.zeros((0, len(values)))
    with np.errstate(all="ignore"):
        constraints = likelihood.constraints(values, marked.block)
    design, sides = constraints.design, constraints.sides
    margins = sides * Directions.solved(direction[None]).applied(design)[0]
    first, second = sides * design.dot(probes(undetermined)[:2])
    rows = np.flatnonzero(margins > 0)
    rows = rows[np.unique(first[rows] + 1j * second[rows], return_index=True)[1]]
    rows = rows[np.argsort(margins[rows])[:most]]
    return design.take(rows).toarray() * sides[rows, None] * undetermined.any(axis=0)


def evident_faces(params: Array, undetermined: Array, direction: Array) -> Array:
    """The faces that need no rows: each infinite estimate, or the direction itself where there is no other."""
    if len(undetermined) == 1:
        return direction[None]
    infinite = np.flatnonzero(np.isinf(params))
    return (infinite[:, None] == np.arange(len(params))) * np.sign(params[infinite, None])


def impersonal_faces(faces: Array, undetermined: Array, direction: Array, variables: Sequence[Sequence[str]]) -> Array:
    """The faces that may be saved, as they say no more than the verdict does. `variables` are each coefficient's.

    They are the cells of one or two factors, and the two edges of a gap in one variable.
    """

    def count(face: Array) -> int:
        return len({name for j in np.flatnonzero(face).tolist() for name in variables[j]})

    if len(undetermined) == 2 and len(faces) and count(np.abs(faces).sum(axis=0)) == 1:
        slopes = faces @ probes(undetermined)[0] / (faces @ direction)
        return faces[[slopes.argmin(), slopes.argmax()]]
    cells = faces[np.isin(faces, (-1, 0, 1)).all(axis=1)]
    return cells[np.array([count(face) <= 2 for face in cells], dtype=bool)]


@dataclass(frozen=True, eq=False)
class Faces:
    """With only some of the faces, fewer limits are found, and none is wrong."""

    rows: Array
    undetermined: Array
    direction: Array

    def signs(self, combinations: Array, rounding: float = ROUNDING) -> Array:
        """For each row of weights: 0 if its limit is finite, ±1 if that is ±∞, and NaN if it has none."""
        moved = _product(combinations, self.undetermined, rounding)
        along = np.sign(_product(combinations, self.direction[None], rounding)[:, 0])
        signs = np.where(moved.any(axis=1), np.nan, 0.0)
        asked = np.flatnonzero(moved.any(axis=1) & (along != 0))
        if len(asked) and len(self.rows):
            inside = self._contains(unit(along[asked, None] * moved[asked] @ self._metric[0]))
            signs[asked[inside]] = along[asked[inside]]
        return signs

    @cached_property
    def _coordinates(self) -> Array:
        """The faces in the undetermined directions, each with a margin of 1, so those near the boundary are long."""
        return _product(self.rows, self.undetermined, ROUNDING) / (self.rows @ self.direction)[:, None]

    @cached_property
    def _metric(self) -> tuple[Array, float]:
        """What spreads the faces evenly, whatever the variables' scales; and the distance that then counts as 0."""
        sizes = np.abs(self._coordinates).max(axis=0)
        sizes[sizes == 0] = 1
        _, values, axes = np.linalg.svd(self._coordinates / sizes, full_matrices=len(self.rows) < len(sizes))
        values = np.append(values, np.zeros(len(sizes) - len(values)))
        values = np.where(values > ROUNDING * values[0], values, values[0])
        return axes.T / values / sizes[:, None], max(_TOUCHING, _MAGNIFIED * values[0] / values.min())

    @cached_property
    def _spread(self) -> tuple[Array, Array, set[bytes]]:
        """The faces as unit vectors, the margin of each along the known direction, and their keys."""
        faces = self._coordinates @ self._metric[0]
        margins = 1 / np.linalg.norm(faces, axis=1)
        return unit(faces), margins, set(_keys(unit(faces)))

    def _contains(self, points: Array) -> Array:
        (faces, margins, keys), touching = self._spread, self._metric[1]
        inside = np.array([key in keys for key in _keys(points)], dtype=bool)
        corners, others = [int(margins.argmin())], np.flatnonzero(~inside)
        for start in range(0, len(others), _BATCH):
            left = others[start : start + _BATCH]
            while len(left):
                tick()
                support, gap = _nearest(faces, margins, corners, points[left[0]], touching)
                if gap is None:
                    weights = points[left] @ np.linalg.pinv(support)
                    settled = np.linalg.norm(np.maximum(weights, 0) @ support - points[left], axis=1) <= touching
                else:
                    settled = points[left] @ gap > touching
                settled[0] = True
                inside[left[settled]] = gap is None
                left = left[~settled]
        return inside


def _nearest(
    faces: Array, margins: Array, corners: list[int], point: Array, touching: float
) -> tuple[Array, Array | None]:
    """The faces that sum to the point, or else a direction that parts it from all. Adds to the `corners` in use."""
    while True:
        weights = nonnegative_least_squares(faces[corners].T, point)
        support, gap = faces[corners][weights > 0], point - weights @ faces[corners]
        if (distance := np.linalg.norm(gap)) <= touching:
            return support, None
        reach = faces @ gap / distance
        reach[corners] = 0
        if reach.max() <= touching:
            return support, gap / distance
        corners.append(int(np.where(reach > touching, reach / margins, -np.inf).argmax()))


def _product(rows: Array, directions: Array, rounding: float) -> Array:
    values = rows @ directions.T
    return np.where(np.abs(values) > rounding * (np.abs(rows) @ np.abs(directions).T), values, 0)


def _keys(points: Array) -> list[bytes]:
    # Adding 0 turns −0 into 0, whose bytes differ.
    return [row.tobytes() for row in points.round(_KEY_DECIMALS) + 0.0]

"""The cone of separating directions, found exactly.

Rows that can be given positive multipliers which cancel (Stiemke's lemma) can never be separated. A Newton step
supplies such multipliers for most rows, and usually for all. Any separating direction must then be orthogonal to
those rows, which leaves a small linear program in few dimensions. It is solved on a working set of the remaining
rows, and its answer is checked on all of them.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from glmfit.arrays import Array
from glmfit.design.basis import find_basis
from glmfit.design.matrix import Design
from glmfit.design.source import Source
from glmfit.engine.cholesky import Cholesky
from glmfit.engine.newton import Solution
from glmfit.engine.objective import Constraints, Likelihood

# A sum this small, relative to the sizes of its terms, is zero.
_ZERO = 1e-10
# Rows with a pull this far below the average would be lost in the rounding of the others.
_FAINT = 1e-8
_MOST_ROUNDS = 5


def proves_overlap(likelihood: Likelihood, solution: Solution) -> bool:
    """Whether a fit's last point shows that no separating direction exists.

    The linearised pulls after an exact Newton step solve the score equations. If they keep their signs, they are
    Stiemke's multipliers. Asking for half their size, and a curvature far from singular, leaves room for rounding.
    """
    point = solution.point
    if point.curvature is None or point.value == -np.inf or solution.factor.least_pivot < 1e-9:
        return False
    return all(
        likelihood.blocks.collect(partial(likelihood.keeps_signs, point.theta, solution.factor.solve(point.score)))
    )


def cleaned_dot(design: Design, directions: Array) -> Array:
    """X d, with exact zeros where only rounding is left."""
    values = design.dot(directions)
    if not directions.any():
        return values
    values[np.abs(values) <= _ZERO * abs(design).dot(np.abs(directions))] = 0
    return values


@dataclass(frozen=True, eq=False)
class Cone:
    #: Rows that span the directions which the overlapping rows leave undetermined.
    free: Array
    #: A direction along which every separated row improves.
    direction: Array
    #: The constraints that shaped it, each as side × x.
    working: Array
    #: All the constraints that might be separated.
    suspects: Source[Constraints]

    def margins(self, constraints: Constraints) -> Array:
        return np.maximum(constraints.sides * cleaned_dot(constraints.design, self.direction), 0)

    def sign(self, functional: Array) -> float:
        """+1 or −1 if every separating direction moves `functional @ θ` that way, else NaN."""
        sign = float(np.sign(_cleaned(functional[None], self.direction[None])[0, 0]))
        if not sign:
            return np.nan
        wanted = _unit(_cleaned(sign * functional[None], self.free))
        if np.abs(_unit(_cleaned(self.working, self.free)) - wanted).max(axis=1).min() < 1e-12:
            return sign
        against = -sign * functional[None]
        other = _search(self.suspects, self.free, np.vstack([self.working, against]))
        return sign if other is None or not _cleaned(against, other.free).any() else np.nan


def find_cone(likelihood: Likelihood, theta: Array) -> Cone | None:
    """None if the maximum-likelihood estimate exists. Any feasible θ will do; a better one is quicker."""
    constraints = likelihood.blocks.kept(partial(likelihood.constraints, theta))
    pull, count = constraints.sum(lambda c: (np.abs(c.pulls) @ (c.sides != 0), np.count_nonzero(c.sides)))
    if not count:
        return None
    trusted = constraints.kept(partial(_trust, _FAINT * pull / count))
    for rounds in range(_MOST_ROUNDS + 1):
        if rounds == _MOST_ROUNDS:
            trusted = trusted.kept(lambda c: _doubt(c.sides != 0, c))
        basis, gram = find_basis(trusted, lambda c: c.weights)
        score = basis.over(trusted).sum(lambda c: c.design.tdot(c.pulls))
        step = basis.expand(Cholesky(gram).solve(score))
        checked = trusted.kept(partial(_check, step))
        doubted, left = checked.sum(lambda pair: (pair[1], np.sum(pair[0].weights != 0)))
        if not doubted:
            break
        trusted = checked.kept(lambda pair: pair[0])
        if doubted > 0.1 * left > 1000:
            # So many rows are in doubt that further rounds would only peel off a few more.
            trusted = trusted.kept(lambda c: _doubt(c.sides != 0, c))
    if not len(basis.null):
        return None
    suspects = trusted.kept(_untrusted)
    return _search(suspects, basis.null, np.zeros((0, len(theta))), theta)


def _trust(faint: float, c: Constraints) -> Constraints:
    """Weight each one-sided row by its pull. A weight of 0 marks a row that is in doubt."""
    weights = np.abs(c.pulls) if c.weights is None else np.where(c.sides == 0, c.weights + 1e-300, np.abs(c.pulls))
    return _doubt((c.sides != 0) & ~(weights > faint), replace(c, weights=weights))


def _doubt(rows: Array, c: Constraints) -> Constraints:
    assert c.weights is not None
    return replace(c, pulls=np.where(rows, 0, c.pulls), weights=np.where(rows, 0, c.weights)) if rows.any() else c


def _check(step: Array, c: Constraints) -> tuple[Constraints, int]:
    """The multiplier |pull| × (1 − side × x·step) must stay well above 0."""
    failing = ~(c.sides * c.design.dot(step) < 0.5) & (c.pulls != 0) & (c.sides != 0)
    return _doubt(failing, c), int(np.count_nonzero(failing))


def _untrusted(c: Constraints) -> Constraints:
    rows = np.flatnonzero(c.weights == 0)
    if len(rows) == len(c.sides):
        return replace(c, weights=None)
    return Constraints(c.design.take(rows), c.sides[rows], c.pulls[rows], None, c.block)


def _cleaned(rows: Array, directions: Array) -> Array:
    return cleaned_dot(Design.of(rows.T), directions).T


def _unit(rows: Array) -> Array:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1)


def _search(suspects: Source[Constraints], free: Array, working: Array, hint: Array | None = None) -> Cone | None:
    """Solve on the working set, add the rows that the answer fails, and repeat."""
    while True:
        free, direction = _solve(working, free)
        if not len(free):
            return None
        batch = max(150, 4 * len(free))
        probes = np.random.default_rng(0).uniform(1, 2, (2, len(free))) @ free
        found = suspects.collect(partial(_failures, direction, hint if not len(working) else None, probes, batch))
        badness, keys, rows = (np.concatenate(parts) for parts in zip(*found))
        rows = rows[_worst_distinct(badness, keys, batch)]
        known = {row.tobytes() for row in working}
        rows = rows[np.array([row.tobytes() not in known for row in rows], dtype=bool)]
        if not len(rows):
            return Cone(free, direction, working, suspects) if direction.any() else None
        working = np.vstack([working, rows])


def _failures(
    direction: Array, hint: Array | None, probes: Array, batch: int, c: Constraints
) -> tuple[Array, Array, Array]:
    """The worst rows that the free directions move but that `direction` does not separate."""
    margins = c.sides * cleaned_dot(c.design, direction)
    rows = np.flatnonzero(margins <= 0)
    design, sides = (c.design, c.sides) if len(rows) == len(margins) else (c.design.take(rows), c.sides[rows])
    first, second = sides * cleaned_dot(design, probes)
    moved = np.flatnonzero((first != 0) | (second != 0))
    badness = (margins[rows] if hint is None else sides * design.dot(hint))[moved]
    # Rows that are positive multiples of each other in the free directions share a key.
    keys = np.arctan2(first[moved], second[moved]).round(13)
    chosen = _worst_distinct(badness, keys, batch)
    return badness[chosen], keys[chosen], design.take(moved[chosen]).toarray() * sides[moved[chosen], None]


def _worst_distinct(badness: Array, keys: Array, count: int) -> Array:
    order = np.argpartition(badness, 20 * count)[: 20 * count] if len(badness) > 20 * count else np.arange(len(keys))
    order = order[np.argsort(badness[order], kind="stable")]
    return order[np.sort(np.unique(keys[order], return_index=True)[1])[:count]]


def _solve(working: Array, free: Array) -> tuple[Array, Array]:
    """Narrow `free` until the working rows that it still moves can all be separated, and find the direction.

    The point of the rows' convex hull that is nearest the origin decides: if it is the origin, the rows that make
    it up cancel and so overlap; if not, it points the way to the widest margin.
    """
    noise = 1e-13
    while len(free):
        rows = _cleaned(working, free)
        rows = rows[rows.any(axis=1)]
        if not len(rows):
            break
        if noise == 1e-13:
            sizes = np.array([np.median(column[column > 0]) if column.any() else 1.0 for column in np.abs(rows).T])
            free, rows = free / sizes[:, None], rows / sizes
        rows = _unit(rows)
        shares = _nearest_point(rows)
        nearest = shares @ rows
        gap = float(np.linalg.norm(nearest))
        if gap > 1e-6:
            return free, _combine(np.linalg.lstsq(rows[shares > 0], np.ones(np.count_nonzero(shares)))[0][None], free)[
                0
            ]
        if gap > 10 * noise:
            # Too narrow to judge: stretch the space across the gap, and look again.
            stretch = 1e-3 / gap
            free = _combine(np.eye(len(free)) + (stretch - 1) * np.outer(nearest, nearest) / gap**2, free)
            noise *= stretch
            continue
        _, sizes, axes = np.linalg.svd(rows[shares > 1e-6 * shares.max()])
        free = _combine(axes[np.count_nonzero(sizes > max(1e-9, 10 * noise)) :], free)
    return free, np.zeros(free.shape[1])


def _combine(weights: Array, directions: Array) -> Array:
    """Combinations of directions, in which an entry that should be zero is zero."""
    weights = np.where(np.abs(weights) > 1e-13 * np.abs(weights).max(axis=1, keepdims=True), weights, 0)
    result = weights @ directions
    return np.where(np.abs(result) > 1e-12 * (np.abs(weights) @ np.abs(directions)), result, 0)


def _nearest_point(rows: Array) -> Array:
    """The weights, summing to 1, of the shortest convex combination of the rows."""
    if len(rows) == 1:
        return np.ones(1)
    from scipy.optimize import nnls

    target = np.append(np.zeros(rows.shape[1]), 1)
    shares = nnls(np.vstack([rows.T, np.ones(len(rows))]), target, maxiter=50 * sum(rows.shape))[0]
    return shares / shares.sum()

"""The cone of separating directions, found exactly.

Rows that can be given positive multipliers which cancel (Stiemke's lemma) can never be separated. A Newton step
supplies such multipliers for most rows, and usually for all. Any separating direction must then be orthogonal to
those rows, which leaves a small linear program in few dimensions. It is solved on a working set of the remaining
rows, and its answer is checked on all of them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from glmfit.arrays import TINY, Array
from glmfit.design.basis import find_basis
from glmfit.design.cholesky import Cholesky
from glmfit.design.source import Source
from glmfit.objectives.abilities import LARGEST_LOSS, Separable
from glmfit.objectives.constraints import Constraints, Margins
from glmfit.separation.hull import Directions, separate, unit
from glmfit.solvers.newton import Solution

# Rows with a score residual this far below the average would be lost in the rounding of the others.
_FAINT = 1e-8
# Below this pivot, a Newton step has too few correct digits to prove anything.
_LEAST_PIVOT = 1e-9
# Rounds of Newton steps that look for multipliers. After them, every one-sided row is left to the linear program.
_MOST_ROUNDS = 5
# That happens at once if one round doubts over this share of the rows, and over this many: more rounds would not help.
_MANY_SHARE, _MANY_ROWS = 0.1, 1000
# Unit vectors that differ by less than this are the same, but for rounding. Their angles agree to this many decimals.
_SAME_VECTOR, _ANGLE_DECIMALS = 1e-12, 13
# The working set grows by this many rows at a time, or by this many for each free direction, so that passes are few.
_LEAST_BATCH, _BATCH_PER_DIRECTION = 150, 4
# To spare a sort of all the rows, distinct ones are sought only among this many times as many of the worst.
_SHORTLIST = 20


def proves_overlap(likelihood: Separable, solution: Solution) -> bool:
    """Whether a fit's last point shows that no separating direction exists.

    The linearised score residuals after an exact Newton step solve the score equations. If they keep their signs,
    they are the multipliers of Stiemke's lemma. Asking for half their size, and a curvature far from singular, leaves
    room for rounding.
    """
    point = solution.point
    if point.curvature is None or point.value == -np.inf or solution.factor.least_pivot < _LEAST_PIVOT:
        return False
    step = solution.factor.solve(point.score)
    return all(likelihood.blocks.collect(partial(likelihood.keeps_signs, point.coef, step)))


@dataclass(frozen=True, eq=False)
class Cone:
    #: They span what the overlapping rows leave undetermined.
    open: Directions
    #: One direction along which every separated row improves.
    inside: Directions
    #: The constraints that shaped it, each as side × x.
    working: Array
    #: All the constraints that might be separated.
    suspects: Source[Constraints]

    @property
    def free(self) -> Array:
        return self.open.vectors

    @property
    def direction(self) -> Array:
        return self.inside.vectors[0]

    @property
    def margins(self) -> Margins:
        return partial(_margins, self.inside)

    @cached_property
    def _faces(self) -> Array:
        return unit(self.open.along(self.working))

    def sign(self, j: int) -> float:
        """+1 or −1 if every separating direction moves coefficient j that way, else NaN."""
        sign = float(np.sign(self.direction[j]))
        if not sign:
            return np.nan
        against = -sign * np.eye(1, len(self.direction), j)
        if np.abs(self._faces + unit(self.open.along(against))).max(axis=1).min() < _SAME_VECTOR:
            return sign
        other = _search(self.suspects, self.open, np.vstack([self.working, against]))
        return sign if other is None or not other.free[:, j].any() else np.nan


def _margins(inside: Directions, constraints: Constraints) -> Array:
    return np.maximum(constraints.sides * inside.applied(constraints.design)[0], 0)


def find_cone(likelihood: Separable, coef: Array, step: Array, aliased: Sequence[int]) -> Cone | None:
    """None if the maximum-likelihood estimate exists. Any feasible b will do, with any step to pick the first suspects.

    The likelihood must be on the design's own columns, where the size of a number shows how it was rounded.
    """
    constraints = likelihood.blocks.kept(partial(likelihood.constraints, coef))
    residual, count = constraints.sum(lambda c: (np.abs(c.residuals) @ (c.sides != 0), np.count_nonzero(c.sides)))
    if not count:
        return None
    trusted = constraints.kept(partial(_trust, _FAINT * residual / count, step))
    for rounds in range(_MOST_ROUNDS + 1):
        if rounds == _MOST_ROUNDS:
            trusted = trusted.kept(lambda c: _doubt(c.sides != 0, c))
        basis, gram = find_basis(trusted, lambda c: c.weights, aliased)
        score = basis.over(trusted).sum(lambda c: c.design.tdot(c.residuals))
        step = basis.expand(Cholesky(gram).solve(score))
        checked = trusted.kept(partial(_check, step))
        doubted, left = checked.sum(lambda pair: (pair[1], np.sum(pair[0].weights != 0)))
        if not doubted:
            break
        trusted = checked.kept(lambda pair: pair[0])
        if doubted > _MANY_SHARE * left > _MANY_ROWS:
            trusted = trusted.kept(lambda c: _doubt(c.sides != 0, c))
    if not len(basis.null):
        return None
    return _search(trusted.kept(_untrusted), Directions.solved(basis.null), np.zeros((0, len(coef))), coef)


def complete_cone(
    likelihood: Separable, feasible: Array, tries: Iterable[Array], aliased: Sequence[int]
) -> Cone | None:
    """The cone of complete separation, if one of these directions separates every row; no linear program is needed."""
    constraints = likelihood.blocks.kept(partial(likelihood.constraints, feasible))
    for direction in tries:
        if constraints.every(partial(_separates_all, inside := Directions.solved(direction[None]))):
            axes = np.delete(np.eye(len(direction)), aliased, axis=0)
            return Cone(Directions.solved(axes), inside, np.zeros((0, len(direction))), constraints)
    return None


def _separates_all(inside: Directions, c: Constraints) -> bool:
    # The plain product is the cheaper test, and most tries fail it.
    return bool((c.sides * c.design.dot(inside.vectors[0]) > 0).all() and (_margins(inside, c) > 0).all())


def _trust(faint: float, step: Array, c: Constraints) -> Constraints:
    """Weight each one-sided row by its score residual. A weight of 0 marks a row that is in doubt."""
    weights = np.abs(c.residuals)
    if c.weights is not None:
        weights = np.where(c.sides == 0, c.weights + TINY, weights)
    return _check(step, _doubt((c.sides != 0) & ~(weights > faint), replace(c, weights=weights)))[0]


def _doubt(rows: Array, c: Constraints) -> Constraints:
    assert c.weights is not None
    if not rows.any():
        return c
    return replace(c, residuals=np.where(rows, 0, c.residuals), weights=np.where(rows, 0, c.weights))


def _check(step: Array, c: Constraints) -> tuple[Constraints, int]:
    """The multiplier |score residual| × (1 − side × x·step) must stay well above 0."""
    failing = ~(c.sides * c.design.dot(step) < LARGEST_LOSS) & (c.residuals != 0) & (c.sides != 0)
    return _doubt(failing, c), int(np.count_nonzero(failing))


def _untrusted(c: Constraints) -> Constraints:
    rows = np.flatnonzero(c.weights == 0)
    if len(rows) == len(c.sides):
        return replace(c, weights=None)
    return Constraints(c.design.take(rows), c.sides[rows], c.residuals[rows], None, c.block)


def _search(suspects: Source[Constraints], free: Directions, working: Array, hint: Array | None = None) -> Cone | None:
    """Constraint generation: solve on the working set, add the rows that the answer fails, and repeat."""
    while True:
        free, direction = separate(working, free)
        if not len(free):
            return None
        batch = max(_LEAST_BATCH, _BATCH_PER_DIRECTION * len(free))
        probes = free.mixed(np.random.default_rng(0).uniform(1, 2, (2, len(free))))
        found = suspects.collect(partial(_failures, direction, hint if not len(working) else None, probes, batch))
        badness, keys, rows = (np.concatenate(parts) for parts in zip(*found))
        rows = rows[_worst_distinct(badness, keys, batch)]
        known = {row.tobytes() for row in working}
        rows = rows[np.array([row.tobytes() not in known for row in rows], dtype=bool)]
        if not len(rows):
            return Cone(free, direction, working, suspects) if direction.vectors.any() else None
        working = np.vstack([working, rows])


def _failures(
    direction: Directions, hint: Array | None, probes: Directions, batch: int, c: Constraints
) -> tuple[Array, Array, Array]:
    """The worst rows that the free directions move but that `direction` does not separate."""
    margins = c.sides * direction.applied(c.design)[0]
    rows = np.flatnonzero(margins <= 0)
    design, sides = (c.design, c.sides) if len(rows) == len(margins) else (c.design.take(rows), c.sides[rows])
    first, second = sides * probes.applied(design)
    moved = np.flatnonzero((first != 0) | (second != 0))
    badness = (margins[rows] if hint is None else sides * design.dot(hint))[moved]
    # Rows that are positive multiples of each other in the free directions share a key.
    keys = np.arctan2(first[moved], second[moved]).round(_ANGLE_DECIMALS)
    chosen = _worst_distinct(badness, keys, batch)
    return badness[chosen], keys[chosen], design.take(moved[chosen]).toarray() * sides[moved[chosen], None]


def _worst_distinct(badness: Array, keys: Array, count: int) -> Array:
    most = _SHORTLIST * count
    order = np.argpartition(badness, most)[:most] if len(badness) > most else np.arange(len(keys))
    order = order[np.argsort(badness[order], kind="stable")]
    return order[np.sort(np.unique(keys[order], return_index=True)[1])[:count]]

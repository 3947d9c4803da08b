"""Dummies: the matrix D with a column for each level of each absorbed factor, held as the rows' codes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from glmfit.arrays import Array
from glmfit.design.groups import Groups, is_nested
from glmfit.design.threads import in_order

# So many random links for each level connect nearly all of them.
_LINKS_PER_LEVEL = 10


@dataclass(frozen=True, eq=False)
class Dummies:
    """Levels run along the first axis, one factor after another. A level may have no rows."""

    factors: Sequence[Groups]

    def __len__(self) -> int:
        return len(self.factors[0].codes)

    @cached_property
    def spans(self) -> list[slice]:
        ends = np.cumsum([0, *(factor.count for factor in self.factors)]).tolist()
        return list(map(slice, ends, ends[1:]))

    @property
    def width(self) -> int:
        return self.spans[-1].stop

    @cached_property
    def used(self) -> list[int]:
        """How many levels of each factor have rows."""
        return [int(np.count_nonzero(factor.sizes)) for factor in self.factors]

    @cached_property
    def needed(self) -> list[int]:
        """The factors that no other is nested in, which span all the rest. That with the most levels comes first."""
        kept: list[int] = []
        for k in sorted(range(len(self.factors)), key=lambda k: -self.used[k]):
            if not any(is_nested(self.factors[finer], self.factors[k]) for finer in kept):
                kept.append(k)
        return kept

    def take(self, rows: Array) -> "Dummies":
        return Dummies([Groups(factor.codes[rows], factor.count) for factor in self.factors])

    def dot(self, effects: Array, rows: slice = slice(None)) -> Array:
        """D α, for effects that are 0 in the factors that are not needed."""
        first, *others = (effects[self.spans[k]].take(self.factors[k].codes[rows], axis=0) for k in self.needed)
        for other in others:
            first += other
        return first

    @cached_property
    def _indices(self) -> tuple[list[Array], Array]:
        return [factor.codes.astype(np.int32) for factor in self.factors], np.arange(len(self) + 1, dtype=np.int32)

    def sums(self, weights: Array, values: Array | None = None) -> Array:
        """D'w, or D'WX for values of rows × columns, in the needed factors."""
        result = np.zeros(self.width if values is None else (self.width, values.shape[1]))
        codes, pointers = self._indices

        def add(k: int) -> None:
            factor = self.factors[k]
            if values is None:
                result[self.spans[k]] = np.bincount(factor.codes, weights, factor.count)
            else:
                result[self.spans[k]] = (
                    sparse.csc_array((weights, codes[k], pointers), (factor.count, len(self))) @ values
                )

        list(in_order(add, self.needed))
        return result

    @cached_property
    def others(self) -> Array:
        """The levels of the needed factors after the first."""
        levels = np.arange(self.width)
        return np.concatenate([levels[:0], *(levels[self.spans[k]] for k in self.needed[1:])])

    @cached_property
    def _other_places(self) -> Array:
        """Rows × other factors: positions among `others`, with the rows in the order of the first factor."""
        first, *rest = (self.factors[k] for k in self.needed)
        starts = np.cumsum([0, *(factor.count for factor in rest)])
        return np.column_stack([(f.codes[first.order] + start).astype(np.int32) for f, start in zip(rest, starts)])

    def crossed(self, weights: Array) -> tuple[Any, Any]:
        """Two blocks of D'WD: the first needed factor against the others, and the others against themselves."""
        first, places = self.factors[self.needed[0]], self._other_places
        count, width, ordered = places.shape[1], len(self.others), weights.take(first.order)
        values = ordered.repeat(count) if count > 1 else ordered
        pointers = (np.append(first.starts, len(self)) * count).astype(np.int32)
        cross = sparse.csr_array((values, places.ravel(), pointers), (first.count, width))
        if count == 1:
            return cross, sparse.diags_array(cross.T @ np.ones(first.count), format="csr")
        by_row = sparse.csr_array(
            (np.sqrt(values), places.ravel(), np.arange(len(self) + 1) * count), (len(self), width)
        )
        return cross, sparse.csr_array(by_row.T @ by_row)

    def connected_sets(self, a: int, b: int) -> tuple[int, Array, Array]:
        """How many sets of two factors' levels no row links, and the set of each level of either."""
        first, second = self.factors[a], self.factors[b]
        # Each level of the first factor links all its partners to one of them, which leaves a far smaller graph.
        partner = np.zeros(first.count, np.intp)
        partner[first.codes] = second.codes
        sets, starts, ends = np.arange(second.count), partner[first.codes], second.codes
        # A few of the links join most levels, and then only the links between different sets are left to look at.
        for most in (_LINKS_PER_LEVEL * second.count, None):
            if len(starts):
                links = sparse.coo_array((np.ones(len(starts[:most])), (starts[:most], ends[:most])), (len(sets),) * 2)
                joined = csgraph.connected_components(links, directed=False)[1]
                sets, starts, ends = joined[sets], joined[starts], joined[ends]
                starts, ends = starts[starts != ends], ends[starts != ends]
        return len(np.unique(sets[second.sizes > 0])), sets[partner], sets

"""Structure: how the rows share random effects."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.design.groups import Groups
from glmfit.design.threads import in_order
from glmfit.models.mixed.cells import Cells
from glmfit.models.mixed.elimination import Crossed, Effects, Nested, elimination


@dataclass(frozen=True, eq=False)
class Structure:
    pieces: tuple[Cells, ...]
    #: From the largest to the smallest.
    factors: tuple[Effects, ...]
    #: For each random term, in formula order: the level of each cell.
    terms: tuple[Groups, ...]

    @cached_property
    def plan(self) -> Nested | Crossed:
        return elimination(self.factors)

    @cached_property
    def shares(self) -> Array:
        """(m, N): one over the number of cells that share each effect."""
        each = [1 / levels.sizes.take(levels.codes) for levels, _ in self.factors]
        return np.repeat(each, [width for _, width in self.factors], axis=0)

    @cached_property
    def sets(self) -> Groups:
        return self.plan.independent_sets(self.shares.shape[1])

    @cached_property
    def largest_cell(self) -> int:
        """Its number of rows."""
        return max(int(cells.sizes.max()) for cells in self.pieces)

    def each(self, function: Callable[..., Any], *by_piece: Iterable[Any]) -> list[Any]:
        """The function's result for each piece, with its own item of each further argument."""
        return list(in_order(lambda items: function(*items), list(zip(self.pieces, *by_piece))))

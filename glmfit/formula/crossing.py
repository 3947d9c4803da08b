"""Crossing: the combinations of some columns' values that occur in a chunk of rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.design.groups import Groups
from glmfit.formula.columns import as_labels
from glmfit.formula.rows import Rows


@dataclass(frozen=True, eq=False)
class Crossing:
    #: Each row's combination.
    groups: Groups
    #: Each column's levels, and for each combination its position among them.
    levels: list[Sequence[Any]]
    positions: list[Array]

    @classmethod
    def of(cls, rows: Rows, names: Sequence[str]) -> "Crossing":
        first, *others = (as_labels(rows[name]) for name in names)
        if first.origin == "number":
            # These are numbered in order of appearance already.
            codes, positions = first.codes, [np.arange(len(first.levels))]
        else:
            codes, used = pd.factorize(first.codes)
            positions = [used]
        for column in others:
            codes, positions = crossed(codes, positions, column.codes, max(len(column.levels), 1))
        return cls(Groups(codes, len(positions[0])), [column.levels for column in (first, *others)], positions)

    def labels(self) -> pd.Index:
        """What names each combination in every chunk."""
        columns = [pd.Index(own).take(at) for own, at in zip(self.levels, self.positions)]
        # A MultiIndex is many times slower to merge.
        return columns[0] if len(columns) == 1 else pd.MultiIndex.from_arrays(columns)


def crossed(
    codes: Array, positions: list[Array], other: Array, width: int, sort: bool = False
) -> tuple[Array, list[Array]]:
    """Each row's combination, and their positions, after one more column whose codes are below `width`."""
    codes, pairs = pd.factorize(codes.astype(np.int64) * width + other, sort=sort)
    return codes, [*(earlier[pairs // width] for earlier in positions), pairs % width]

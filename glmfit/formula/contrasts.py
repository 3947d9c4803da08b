"""How a factor's levels become columns. Indicator coding is kept implicit, since a factor may have thousands."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from patsy.contrasts import code_contrast_matrix

from glmfit.arrays import Array
from glmfit.errors import FormulaError, listing, plain
from glmfit.formula.factor import Factor, is_treatment

# A coding with more entries than this is held as a sparse matrix.
DENSE_ENTRIES = 20_000


@dataclass(frozen=True, eq=False)
class Contrast:
    #: What patsy appends to the factor's name for each column.
    suffixes: tuple[str, ...]
    #: The level without a column. None for one indicator to each level, or for a matrix.
    reference: int | None = None
    #: Levels × columns; None for indicators.
    matrix: Array | None = None

    @property
    def level_count(self) -> int:
        return len(self.suffixes) + (self.reference is not None) if self.matrix is None else len(self.matrix)

    @property
    def levels_of_columns(self) -> list[int]:
        """For indicators, the level that each column marks."""
        return [i for i in range(self.level_count) if i != self.reference]

    def coding(self, as_sparse: bool) -> Any:
        """The levels × columns matrix."""
        width = len(self.suffixes)
        if not as_sparse:
            return np.eye(self.level_count)[:, self.levels_of_columns] if self.matrix is None else self.matrix
        from scipy import sparse

        if self.matrix is not None:
            return sparse.csr_array(self.matrix)
        entries = np.ones(width), (self.levels_of_columns, np.arange(width))
        return sparse.csr_array(entries, shape=(self.level_count, width))


def learn_contrast(factor: Factor, asked: Any, full_rank: bool) -> Contrast:
    assert factor.levels is not None
    levels = list(factor.levels)
    if is_treatment(asked):
        names = [level if isinstance(level, str) else repr(plain(level)) for level in levels]
        if full_rank:
            return Contrast(tuple(f"[{name}]" for name in names))
        return Contrast(tuple(f"[T.{name}]" for i, name in enumerate(names) if i != factor.reference), factor.reference)
    try:
        coded = code_contrast_matrix(full_rank, levels, asked)
    except Exception as error:
        raise FormulaError(
            f"The contrast in {factor.name} cannot code the levels {listing(levels)} ({error}). "
            "To choose the reference level, write C(x, Treatment('level'))."
        ) from error
    if len(coded.matrix) != len(levels):
        raise FormulaError(
            f"The contrast in {factor.name} has {len(coded.matrix)} rows, but the data have {len(levels)} levels: "
            f"{listing(levels)}. Give it one row for each."
        )
    return Contrast(tuple(coded.column_suffixes), matrix=np.asarray(coded.matrix, dtype=float))

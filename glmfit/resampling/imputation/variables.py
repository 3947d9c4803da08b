"""The columns as chained equations see them.

Every imputed value is one that its column has elsewhere. So an imputation is a donor row for each gap, and any dtype
is kept.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from glmfit.arrays import Array
from glmfit.design.groups import Groups
from glmfit.design.matrix import cell_sums
from glmfit.errors import DataError, listing
from glmfit.estimands.summary_choice import read_variable, why_unfit
from glmfit.formula import text
from glmfit.formula.columns import (
    Column,
    Labels,
    Numbers,
    as_labels,
    gaps_of,
    ordered_levels,
)

Method = Literal["matching", "logit", "multinomial", "ordinal"]
ONE_VALUE = "only one value"

# A column belongs to the cluster if so many values repeat an earlier one of their cluster, and none differs.
_REPEATS = 10
# A number that more than this share of the rows have is no point on a smooth scale.
_HEAP = 0.1


def why_left_out(name: str, column: Column, is_named: bool) -> str:
    """Why the column can be neither imputed nor used, or "". One that `is_named` is not taken for an identifier."""
    values = column.codes if isinstance(column, Labels) else column.floats()
    present = np.delete(values, gaps_of(column))
    if not len(present):
        return "empty"
    if isinstance(column, Labels) and column.origin == "date":
        return "dates or times"
    if present.min() == present.max():
        # A box that is either ticked or blank would be imputed as always ticked.
        return ONE_VALUE
    return why_unfit(name, *read_variable(name, column), is_named)


def require_labels(name: str, column: Column, is_used: bool) -> None:
    """Refuses the text that a model refuses. A "." among numbers would pass for a value that was observed.

    A column that is left out anyway may be an identifier, and is refused only if it has such a mark.
    """
    if not isinstance(column, Labels) or not (is_used or text.has_missing_mark(column.used())):
        return
    try:
        text.check_is_factor(name, name, column.used(), column.origin)
    except DataError:
        examples = listing(sorted(column.used(), key=str), 4)
        raise DataError(
            f"Column {name!r} looks like numbers or dates, but holds text ({examples}). "
            "Convert it with pd.to_numeric(errors='coerce'), so that its gaps are seen, or name it in exclude=. If its "
            "values are labels, make them a category of text."
        ) from None


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    method: Method
    #: Each row's number, standardised, or the code of its level. Gaps hold nothing of use.
    values: Array
    gaps: Array
    #: The levels that the codes stand for; or the mean and SD by which a number is standardised.
    levels: Sequence[Any] = ()
    moments: tuple[float, float] = (0, 1)
    #: The clusters within which it is constant, if it belongs to them. Its cases are then those, and not the rows.
    clusters: Groups | None = None
    #: Numbers that no row has, but a gap may take. They stand in `values` after the rows' own.
    tails: Array = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def of(cls, name: str, column: Column, groupings: Sequence[Groups], is_factor: bool = False) -> "Variable":
        gaps = gaps_of(column)
        method: Method = "matching"
        levels, moments = [], (0.0, 1.0)
        if isinstance(column, Numbers) and not is_factor and len(np.unique(x := np.delete(column.floats(), gaps))) > 2:
            moments = x.mean(), x.std()
            values = np.nan_to_num((column.floats() - moments[0]) / moments[1])
        else:
            labels = as_labels(column)
            levels = ordered_levels(labels, name)
            values = np.maximum(labels.codes_in(levels), 0).astype(np.intp)
            method = "logit" if len(levels) == 2 else "ordinal" if labels.origin == "ordered" else "multinomial"
        holding = (groups for groups in groupings if len(gaps) and _is_constant(values, gaps, groups))
        return cls(
            name, method, values, gaps, levels, moments, min(holding, key=lambda groups: groups.count, default=None)
        )

    def extended(self, tails: Array) -> "Variable":
        mean, sd = self.moments
        return replace(self, values=np.append(self.values, (tails - mean) / sd), tails=tails)

    @property
    def size(self) -> int:
        return len(self.values) - len(self.tails)

    @cached_property
    def present(self) -> Array:
        return np.delete(np.arange(self.size), self.gaps)

    @cached_property
    def is_heaped(self) -> Array:
        """For each donor, whether its number is so common as to be a state of its own, as 0 cigarettes is."""
        distinct, counts = np.unique(self.values[self.present], return_counts=True)
        return np.isin(self.values, distinct[counts > max(_HEAP * len(self.present), 1)])

    @cached_property
    def shares(self) -> Array:
        """Of each level."""
        return np.bincount(self.values[self.present]) / len(self.present)

    @property
    def width(self) -> int:
        return 1 if self.method == "matching" else len(self.shares) - 1

    def coded(self, donors: Array) -> Array:
        """These rows' values as centred predictors: (width, rows)."""
        values = self.values[donors]
        if self.method == "matching":
            return values[None]
        return (values == np.arange(1, len(self.shares))[:, None]) - self.shares[1:, None]

    @cached_property
    def level_donors(self) -> Array:
        """A row that has each level."""
        return self.present[np.unique(self.values[self.present], return_index=True)[1]]

    @cached_property
    def ascending(self) -> Array:
        """A donor of each number, in their order."""
        donors = np.delete(np.arange(len(self.values)), self.gaps)
        return donors[np.unique(self.values[donors], return_index=True)[1]]

    @cached_property
    def case_of(self) -> Array:
        """Each row's case."""
        return np.arange(self.size) if self.clusters is None else self.clusters.codes

    @cached_property
    def known_donors(self) -> Array:
        """For each case, a row that has its value; −1 if it is to be drawn."""
        donors = np.full(self.case_of.max() + 1, -1)
        donors[self.case_of[self.present]] = self.present
        return donors

    @cached_property
    def known(self) -> Array:
        return np.flatnonzero(self.known_donors >= 0)

    @cached_property
    def unknown(self) -> Array:
        return np.flatnonzero(self.known_donors < 0)

    @property
    def commonest(self) -> Any:
        return self.levels[int(self.shares.argmax())] if self.levels else None

    def mean_of(self, donors: Array) -> float:
        """Of these rows' numbers, or the share of them that have the commonest level."""
        if self.levels:
            return float(np.mean(self.values[donors] == self.shares.argmax()))
        return float(self.moments[0] + self.moments[1] * self.values[donors].mean())

    def rows_of(self, cases: Array) -> Array:
        return cases if self.clusters is None else np.flatnonzero(np.isin(self.case_of, cases))

    def by_case(self, values: Array) -> Array:
        """Means along the last axis."""
        groups = self.clusters
        return values if groups is None else cell_sums(groups.codes, values, groups.count) / groups.sizes


def _is_constant(values: Array, gaps: Array, groups: Groups) -> bool:
    values, codes = np.delete(values, gaps), np.delete(groups.codes, gaps)
    own = np.zeros(groups.count, values.dtype)
    own[codes] = values
    return len(codes) - len(np.unique(codes)) >= _REPEATS and bool((own[codes] == values).all())

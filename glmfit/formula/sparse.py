"""The model frame of a sparse matrix, each of whose columns is a term; and new rows that come as a matrix."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
import scipy

from glmfit.design.block import Block
from glmfit.design.sparse import by_column, sparse_design
from glmfit.errors import DataError, counted, listing
from glmfit.formula.columns import LARGEST_VALUE, Column, Numbers
from glmfit.formula.expression import Expression
from glmfit.formula.factor import Factor
from glmfit.formula.quoting import quote
from glmfit.formula.rows import Rows
from glmfit.formula.spec import Spec
from glmfit.formula.terms import Term

# Where a sparse matrix must be dense to be scored, this many values (8 MB) are at a time.
_BATCH_VALUES = 2**20


def matrix_names(width: int) -> list[str]:
    return [f"x{j}" for j in range(width)]


def named_columns(spec: Spec, matrix: Any) -> list[str]:
    """The names of a new matrix's columns, which must be those of the fit."""
    names = matrix_names(matrix.shape[1])
    if named := [name for name in spec.kinds if not (name[:1] == "x" and name[1:].isdecimal())]:
        raise DataError(
            f"The model needs columns by name ({listing(named)}), which a matrix lacks. Pass a pandas DataFrame."
        )
    if not spec.kinds.keys() <= set(names) or (spec.formula.endswith("~ .") and len(names) != len(spec.kinds)):
        raise DataError(
            f"The matrix has {counted(len(names), 'column')}, but the model reads {listing(spec.kinds, 4, False)}. "
            "Pass the columns that the fit had."
        )
    return names


def as_design(spec: Spec, matrix: Any, names: list[str]) -> Block | None:
    """The block of a new sparse matrix, if its columns are the model's own and all its values are ordinary."""
    if not scipy.sparse.issparse(matrix) or spec.names != ["Intercept", *names]:
        return None
    matrix = by_column(matrix)
    if spec.offsets or spec.absorbed or spec.random or not (np.abs(matrix.data) < LARGEST_VALUE).all():
        return None
    return Block(sparse_design(matrix), None, Rows({}, range(matrix.shape[0])))


def dense_batches(matrix: Any, names: list[str]) -> Iterator[dict[str, Any]]:
    """The rows of a matrix, as named columns."""
    if not scipy.sparse.issparse(matrix):
        yield dict(zip(names, np.asarray(matrix).T))
        return
    by_row, size = matrix.tocsr(), max(_BATCH_VALUES // len(names), 1)
    for start in range(0, max(matrix.shape[0], 1), size):
        yield dict(zip(names, by_row[start : start + size].toarray().T))


class WithMatrix(dict[str, Any]):
    """The data for a formula such as "y ~ 1", and a sparse matrix whose columns, so named, are to follow it."""

    def __init__(self, columns: Mapping[str, Any], matrix: Any, names: list[str]) -> None:
        super().__init__(columns)
        self.matrix, self.names = by_column(matrix), names
        values = self.matrix.data
        if max(values.max(initial=0), -values.min(initial=0)) >= LARGEST_VALUE:
            place = np.abs(values).argmax()
            name = names[np.searchsorted(self.matrix.indptr, place, "right") - 1]
            raise DataError(f"{name} holds {values[place]:g}, which is too large to fit. Correct it, or rescale X.")

    def joined(self, spec: Spec, block: Block, most_columns: int) -> tuple[Spec, Block]:
        """From the Spec and block of the intercept alone, those with the matrix."""
        count = len(self.names)
        if count >= most_columns:
            raise DataError(f"X has {count:,} columns, and a model can have {most_columns:,} in all.")
        index = block.rows.index
        matrix = self.matrix if len(index) == self.matrix.shape[0] else self.matrix[index.to_numpy()]
        spec = replace(
            spec,
            formula=spec.formula.removesuffix("1") + ".",
            factors=_on_demand(count, partial(_factor, self.names)),
            terms=_on_demand(count + 1, partial(_term, spec.terms[0], self.names)),
            written=_on_demand(count + 1, _members),
            kinds=dict.fromkeys(self.names, "float"),
            _builders={},
        )
        # Left to itself, this cached property would make every term.
        vars(spec)["names"] = ["Intercept", *self.names]
        rows = Rows(_Columns(matrix, self.names, block.rows.columns), index)
        return spec, replace(block, design=sparse_design(matrix), rows=rows)


def _factor(names: list[str], j: int) -> Factor:
    return Factor(Expression(quote(names[j]), (names[j],)))


def _members(k: int) -> tuple[int, ...]:
    return (k - 1,) if k else ()


def _term(intercept: Term, names: list[str], k: int) -> Term:
    return Term(names[k - 1], (k - 1,), (((k - 1, None),),), k, k + 1) if k else intercept


@dataclass(frozen=True, eq=False)
class _OnDemand(Sequence[Any]):
    """Items that are made when first read. To make a term of every word would take longer than the fit."""

    size: int
    make: Callable[[int], Any]
    made: dict[int, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, at: Any) -> Any:
        chosen = range(self.size)[at]
        if isinstance(chosen, range):
            return tuple(self[k] for k in chosen)
        return self.made[chosen] if chosen in self.made else self.made.setdefault(chosen, self.make(chosen))


def _on_demand(size: int, make: Callable[[int], Any]) -> tuple[Any, ...]:
    return cast(tuple[Any, ...], _OnDemand(size, make))


@dataclass(frozen=True, eq=False)
class _Columns(Mapping[str, Column]):
    """The matrix's columns by name, each made dense only while a table reads it; and some others."""

    matrix: Any
    names: list[str]
    others: Mapping[str, Column]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.names)}

    def __getitem__(self, name: str) -> Column:
        if name in self.others:
            return self.others[name]
        matrix, j = self.matrix, self._places[name]
        held, values = slice(*matrix.indptr[j : j + 2]), np.zeros(matrix.shape[0])
        values[matrix.indices[held]] = matrix.data[held]
        return Numbers(values, clean=True)

    def __iter__(self) -> Iterator[str]:
        return iter([*self.names, *self.others])

    def __len__(self) -> int:
        return len(self.names) + len(self.others)

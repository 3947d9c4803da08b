"""Rows: the used columns of one chunk of a frame. A selection of rows is applied only when a column is asked for."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.design.matrix import Selector
from glmfit.formula.columns import Column, Labels, Numbers


class Rows:
    __slots__ = ("_labels", "_selection", "cache", "columns", "size")

    def __init__(self, columns: Mapping[str, Column], index: Any, selection: Selector | None = None) -> None:
        self.columns, self._labels, self._selection = columns, index, selection
        #: Values of expressions on these rows, kept between learning the Spec and building the design.
        self.cache: dict[str, Any] = {}
        if isinstance(selection, slice):
            self.size = len(range(len(index))[selection])
        else:
            self.size = len(index if selection is None else selection)

    def __getitem__(self, name: str) -> Column:
        column = self.columns[name]
        return column if self._selection is None else column.take(self._selection)

    def floats(self, name: str) -> Array:
        """A column of numbers or booleans."""
        column = self[name]
        return column.floats() if isinstance(column, Numbers) else column.codes.astype(float)

    @property
    def index(self) -> pd.Index:
        return pd.Index(self._labels) if self._selection is None else pd.Index(self._labels)[self._selection]

    @property
    def positions(self) -> Array:
        """Where these rows stand in their chunk."""
        if isinstance(self._selection, np.ndarray):
            return self._selection
        return np.arange(*(self._selection or slice(None)).indices(len(self._labels)))

    def take(self, rows: Selector) -> "Rows":
        if self._selection is None:
            return Rows(self.columns, self._labels, rows)
        return Rows(self.columns, self._labels, self.positions[rows])

    def having(self, names: Iterable[str], values: Mapping[str, Column]) -> "Rows":
        """The named columns, with some replaced."""
        return Rows({name: values[name] if name in values else self[name] for name in names}, range(self.size))

    def others(self) -> "Rows":
        """The rows of the chunk that are not among these."""
        return Rows(self.columns, self._labels, np.delete(np.arange(len(self._labels)), self.positions))

    def complete(
        self, names: Iterable[str], unfilled: Mapping[str, Array] | None = None
    ) -> tuple["Rows", dict[str, int]]:
        """The rows that have all the named columns, and how many rows lack each.

        `unfilled` marks, for other columns, the missing values that no term makes up for.
        """
        counts, lacking = {}, None
        for name, missing in {**(unfilled or {}), **{name: self[name].missing() for name in names}}.items():
            if missing is not None and (count := int(np.count_nonzero(missing))):
                counts[name] = count
                lacking = missing if lacking is None else lacking | missing
        return self if lacking is None else self.take(np.flatnonzero(~lacking)), counts

    def detached(self, names: Iterable[str], held: Mapping[str, Column]) -> "Rows":
        """A copy that shares nothing with the user's frame. `held` has columns that are copied already."""
        columns = {name: held[name] if name in held else self[name].copy() for name in names}
        return Rows(columns, self._labels if self._selection is None else self.index)


def constant(column: Column, size: int) -> Column:
    """A column of one row, repeated without taking memory."""
    if isinstance(column, Numbers):
        return Numbers(np.broadcast_to(column.values, size), column.whole, column.clean)
    return Labels(np.broadcast_to(column.codes, size), column.levels, column.origin)

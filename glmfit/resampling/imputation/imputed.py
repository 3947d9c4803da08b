"""Imputed: the result of the chains, as a donor for each gap; and the completed frames that it makes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.formula.columns import Column, Numbers
from glmfit.formula.frames import Frame, as_frame
from glmfit.formula.rows import Rows
from glmfit.resampling.imputation.tails import with_tails
from glmfit.resampling.imputation.variables import Method


class Fill(NamedTuple):
    """One imputation of one column."""

    #: The rows that are filled, and the row whose value each takes.
    gaps: Array
    donors: Array
    #: Donors beyond the last row stand for these numbers.
    tails: Array

    def sources(self, size: int) -> Array:
        """For each of so many rows, the one whose value it has."""
        rows = np.arange(size)
        rows[self.gaps] = self.donors
        return rows

    def applied(self, column: Column, size: int) -> Column:
        column = with_tails(column, self.tails).take(self.sources(size))
        if isinstance(column, Numbers) and column.absent is not None and not column.absent.any():
            return replace(column, absent=None)
        return column


@dataclass(frozen=True, eq=False)
class Filling:
    """All the imputations of one column."""

    method: Method
    is_by_cluster: bool
    #: As in `Fill`, with a row of donors for each imputation.
    gaps: Array
    donors: Array
    tails: Array
    #: After each sweep, the mean of the imputed numbers, or the share of them that have this level: (m, sweeps).
    trace: Array
    level: Any
    #: The predictors that have values at which it was never observed, and the share of its cases that have those.
    #: "" stands for the clusters.
    unseen: Mapping[str, float]

    def fill(self, number: int) -> Fill:
        return Fill(self.gaps, self.donors[number], self.tails)


@dataclass(frozen=True, eq=False)
class Imputed:
    m: int
    sweeps: int
    fillings: Mapping[str, Filling]
    #: The columns that informed the draws; and why each of the others did not.
    used: Sequence[str]
    left_out: Mapping[str, str]
    #: The columns of each way in which the rows are grouped.
    groupings: Sequence[Sequence[str]]
    #: The model that the draws agree with, if any: its formula, and the factors of each of its terms.
    formula: str = ""
    terms: Collection[frozenset[str]] = ()

    def take(self, which: slice) -> "Imputed":
        fillings = {
            name: replace(one, donors=one.donors[which], trace=one.trace[which]) for name, one in self.fillings.items()
        }
        return replace(self, m=len(range(self.m)[which]), fillings=fillings)

    def frames(self, frame: Frame) -> list[Frame]:
        return [Refilled(frame, {name: one.fill(k) for name, one in self.fillings.items()}) for k in range(self.m)]

    def completed(self, data: pd.DataFrame, number: int) -> pd.DataFrame:
        """A copy of the data with one imputation in its gaps, and every dtype kept."""
        frame, data = as_frame(data), data.copy()
        for name, filling in self.fillings.items():
            column = data[frame.label(name)]
            if len(filling.tails):
                column = pd.concat([column, pd.Series(filling.tails).astype(column.dtype)])
            rows = filling.fill(number).sources(len(data))
            data[frame.label(name)] = pd.Series(column.array.take(rows), data.index, column.dtype)
        return data


class Refilled(Frame):
    """A frame in which some columns' gaps hold the values of other rows. It copies a column only when it is read."""

    def __init__(self, frame: Frame, fills: Mapping[str, Fill]) -> None:
        vars(self).update(vars(frame))
        self._frame, self._fills = frame, fills

    def rows(self, names: Sequence[str], given: Mapping[str, Any]) -> Rows:
        rows = self._frame.rows(names, given)
        filled = {name: self._fills[name].applied(rows[name], rows.size) for name in names if name in self._fills}
        return Rows({**rows.columns, **filled}, rows.index)

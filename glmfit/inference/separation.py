"""Separation: the verdict of a fit."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.design.source import Source
from glmfit.errors import listing
from glmfit.separation.rows import Marked


@dataclass(frozen=True, eq=False)
class Separation:
    """Whether some rows are predicted perfectly, so that a maximum-likelihood estimate is infinite."""

    #: "none", "quasi-complete" or "complete".
    kind: str = "none"
    #: The coefficients that the other rows cannot determine.
    terms: tuple[Any, ...] = ()
    #: How many rows are separated.
    count: int = 0
    #: The cause, such as "all 13 rows with NV = 1 have HG = 1".
    cause: str = ""
    #: The terms as a reader would name them.
    labels: tuple[str, ...] = ()
    marked: Source[Marked] | None = field(default=None, repr=False)
    #: Rows of coefficients that span what the other rows leave open, and one direction that separates.
    undetermined: Array = field(default_factory=lambda: np.zeros((0, 0)), repr=False)
    direction: Array = field(default_factory=lambda: np.zeros(0), repr=False)
    #: Without the rows: as many of the separated constraints as are known.
    faces: Array | None = field(default=None, repr=False)

    @classmethod
    def none(cls, coefficients: int) -> "Separation":
        return cls(undetermined=np.zeros((0, coefficients)))

    @property
    def rows(self) -> pd.Index:
        """The index labels of all perfectly predicted rows."""
        if not self.count:
            return pd.Index([])
        if self.marked is None:
            raise ValueError("A saved model holds no training rows or their labels. Refit it to list them.")
        first, *others = self.marked.collect(lambda pair: pair.block.rows.take(np.flatnonzero(pair.rows)).index)
        return first.append(others)

    def __bool__(self) -> bool:
        return self.kind != "none"

    def __repr__(self) -> str:
        if not self:
            return "No separation: the maximum-likelihood estimates exist and are finite."
        one = len(self.labels) == 1
        return (
            f"{self.kind.capitalize()} separation: {self.cause}, so the maximum-likelihood "
            f"{'estimate' if one else 'estimates'} of {listing(self.labels, 5, quote=False)} "
            f"{'is infinite' if one else 'are infinite or undetermined'}."
        )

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
    """Whether some rows are predicted perfectly, so that a maximum-likelihood estimate is infinite.

    It prints in plain words, and is true if there is any separation.

    Attributes:
        kind: `"none"`, `"quasi-complete"` or `"complete"`.
        terms: The coefficients that the other rows cannot determine, named as in `params`.
        count: How many rows are separated.
        cause: The reason in words, such as "all 13 rows with NV = 1 have HG = 1".
        labels: The terms as a reader would name them.

    Example:
        >>> data = glmfit.datasets.load("endometrial")
        >>> fit = glmfit.logit("HG ~ NV + PI + EH", data)  # Gives a SeparationWarning.
        >>> fit.separation.kind, fit.separation.terms, fit.separation.count
        ('quasi-complete', ('NV',), 13)
    """

    kind: str = "none"
    terms: tuple[Any, ...] = ()
    count: int = 0
    cause: str = ""
    labels: tuple[str, ...] = ()
    # The other fields serve the limits of predictions, and are not for users.
    #: The training rows, with the separated ones marked. None in a saved model.
    marked: Source[Marked] | None = field(default=None, repr=False)
    #: Each row is a change of the coefficients that moves the prediction of separated rows only.
    undetermined: Array = field(default_factory=lambda: np.zeros((0, 0)), repr=False)
    #: A change of the coefficients along which the likelihood rises without end.
    direction: Array = field(default_factory=lambda: np.zeros(0), repr=False)
    #: In place of `marked`: the constraints on such changes, as far as they are known without the rows.
    faces: Array | None = field(default=None, repr=False)

    @classmethod
    def none(cls, coefficients: int) -> "Separation":
        """The verdict of a fit that has no separation.

        Args:
            coefficients: How many the model has.

        Returns:
            A `Separation` that is false.

        Example:
            >>> from glmfit.inference.separation import Separation
            >>> Separation.none(3).kind
            'none'
        """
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

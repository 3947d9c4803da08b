"""Block: some rows of the design, with everything else that belongs to those rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glmfit.arrays import Array, product
from glmfit.design.matrix import Design, Selector, select


@dataclass(frozen=True, eq=False, slots=True)
class Block:
    """Arrays run over the rows. None stands for no offset, or for weights that are all 1."""

    design: Design
    #: A number, a proportion of events, or the code of a class. New data without an outcome have None.
    y: Any
    #: The variables' own values: a `formula.rows.Rows`.
    rows: Any
    offset: Array | None = None
    #: What multiplies a row's log-likelihood: the product of all kinds of weights.
    weights: Array | None = None
    #: Frequency weights.
    frequencies: Array | None = None
    #: How many units a row counts for in an average: frequency × sampling weight × trials.
    averaging_weights: Array | None = None

    #: Whether any choice of its rows makes a block that the likelihood can take.
    has_separate_rows = True

    def __len__(self) -> int:
        return len(self.design)

    def take(self, rows: Selector) -> "Block":
        per_row = (
            select(values, rows) for values in (self.offset, self.weights, self.frequencies, self.averaging_weights)
        )
        return Block(self.design.take(rows), select(self.y, rows), self.rows.take(rows), *per_row)

    def where(self, mask: Array) -> "Block":
        return self if mask.all() else self.take(np.flatnonzero(mask))

    def reweighted(self, factors: Array) -> "Block":
        """The block in which each row is repeated `factors` times."""
        weights, frequencies, averaging_weights = (
            product(factors, kind) for kind in (self.weights, self.frequencies, self.averaging_weights)
        )
        return replace(self, weights=weights, frequencies=frequencies, averaging_weights=averaging_weights)

    def repeated(self, factors: Array) -> "Block":
        """`reweighted`, without the rows whose factor is 0."""
        rows = np.flatnonzero(factors)
        return self.take(rows) if (factors[rows] == 1).all() else self.take(rows).reweighted(factors[rows])

    def predictor(self, coefficients: Array) -> Array:
        """The linear predictor, offset included."""
        eta = self.design.dot(coefficients)
        if self.offset is not None:
            eta += self.offset
        return eta

    @property
    def precision(self) -> Array | float:
        """The weight of one of a row's repeats."""
        if self.weights is None:
            return 1.0
        return self.weights if self.frequencies is None else self.weights / self.frequencies

    def dealt(self, count: int, rng: np.random.Generator) -> list["Block"]:
        """The rows dealt at random into so many blocks."""
        return [self.take(np.sort(rows)) for rows in np.array_split(rng.permutation(len(self)), count)]

    def pieces(self) -> list["Block"]:
        """The block in equal pieces that suit the cache."""
        count = -(-len(self) // self.design.layout.block_rows)
        if count <= 1:
            return [self]
        size = -(-len(self) // (count + count % 2))
        return [self.take(slice(start, start + size)) for start in range(0, len(self), size)]

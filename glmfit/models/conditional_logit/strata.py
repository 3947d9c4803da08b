"""Matched sets, in batches of one size."""

from dataclasses import dataclass, fields

import numpy as np

from glmfit.arrays import Array
from glmfit.design.block import Block
from glmfit.design.groups import Groups

# A batch has at most this many rows, and this many rows × cases, to bound the recursion's memory.
_BATCH_ROWS, _BATCH_STATES = 32_768, 2_000_000


@dataclass(frozen=True, eq=False, slots=True)
class Batch(Block):
    """Strata of one size: first the first row of each, then the second row of each, and so on."""

    strata: int = 1

    has_separate_rows = False

    def grid(self, values: Array) -> Array:
        """Values for the rows, with the last axis split into size × strata."""
        return values.reshape(*values.shape[:-1], len(self) // max(self.strata, 1), self.strata)

    @property
    def stratum_weights(self) -> Array:
        return np.ones(self.strata) if self.weights is None else self.weights[: self.strata]

    def columns(self) -> Array:
        """The design, as p × size × strata."""
        return self.grid(self.design.toarray().T)

    def of_strata(self, strata: Array) -> "Batch":
        taken = self.take(self.grid(np.arange(len(self)))[:, strata].ravel())
        return Batch(**{part.name: getattr(taken, part.name) for part in fields(Block)}, strata=len(strata))

    def dealt(self, count: int, rng: np.random.Generator) -> list[Block]:
        return list(map(self.of_strata, np.array_split(rng.permutation(self.strata), min(count, self.strata))))

    def where(self, mask: Array) -> "Batch":
        """The whole strata of the chosen rows."""
        return self.of_strata(np.flatnonzero(self.grid(mask).any(axis=0)))


def batches(strata: Array, cases: Array) -> list[Array]:
    """The rows of the strata that have both cases and controls, as arrays of size × strata."""
    counts, found = np.bincount(strata, cases), []
    for alike, rows in Groups(strata, len(counts)).by_size():
        size, own = rows.shape[1], counts[alike]
        # The recursion's cost grows with a batch's most cases, so strata with as many go together.
        order = np.argsort(own, kind="stable")
        informative = order[(own[order] > 0) & (own[order] < size)]
        if len(informative):
            step = max(min(_BATCH_ROWS // size, int(_BATCH_STATES // (size * own[informative[-1]]))), 1)
            found += [rows[some].T.copy() for some in np.split(informative, range(step, len(informative), step))]
    return found

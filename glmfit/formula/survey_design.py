"""SurveyDesign: how a sum over some of a survey's rows would vary from one sample to the next."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from glmfit.arrays import Array
from glmfit.design.block import Block
from glmfit.design.layout import dense
from glmfit.design.matrix import Design, cell_sums
from glmfit.formula.columns import Numbers
from glmfit.formula.rows import Rows

#: The column of a block's rows that holds each one's place in the design.
PLACE = "survey="
# The rows of one unit have the same replicate factors, up to the rounding of published weights.
_SAME_FACTOR = 1e-4
#: The pattern of replicates is judged on about this many rows.
ROWS_JUDGED = 2000


@dataclass(frozen=True, eq=False)
class SurveyDesign(ABC):
    """It is learned from the whole sample, and its arrays run over the rows in use. It is never saved."""

    df: float
    #: The design, for a summary; and how it gives errors, for a footnote.
    words: str
    method: str

    @property
    @abstractmethod
    def width(self) -> int:
        """How many units or replicates there are."""

    @property
    @abstractmethod
    def most_directions(self) -> float:
        """In how many directions a sum of 0 can vary."""

    @abstractmethod
    def totals(self, places: Array, design: Design, values: Array) -> Array:
        """How the sum of value × row changes with each unit or replicate: width × p. It is linear in the rows."""

    @abstractmethod
    def deviations(self, totals: Array, corrected: bool = True) -> Array:
        """D, such that D'D is the covariance of those sums. `corrected` is for a finite population."""

    @abstractmethod
    def is_one_unit(self, places: Array) -> bool:
        """Whether these rows are all sampled together."""


@dataclass(frozen=True, eq=False)
class Linearised(SurveyDesign):
    """Units are drawn within strata. Only the first stage counts, as in the ultimate-cluster estimator."""

    #: Each row's unit, and each unit's stratum. Units without a row in use are here too.
    units: Array
    strata: Array
    #: The share of each stratum's units that was sampled.
    fractions: Array

    @property
    def width(self) -> int:
        return len(self.strata)

    @property
    def most_directions(self) -> float:
        in_use = np.bincount(self.strata, np.bincount(self.units, minlength=self.width) > 0)
        return float(min(np.minimum(in_use, np.bincount(self.strata) - 1).sum(), in_use.sum() - 1))

    def totals(self, places: Array, design: Design, values: Array) -> Array:
        return dense(design.group_sums(values, self.units[places], self.width))

    def deviations(self, totals: Array, corrected: bool = True) -> Array:
        sizes = np.bincount(self.strata)
        means = (cell_sums(self.strata, totals.T, len(sizes)) / sizes).T
        # A lone unit has no other to differ from, so it is set against the grand mean.
        means[sizes == 1] = totals.mean(axis=0)
        scales = sizes / np.maximum(sizes - 1, 1) * (1 - self.fractions if corrected else 1)
        return (totals - means[self.strata]) * np.sqrt(scales)[self.strata, None]

    def is_one_unit(self, places: Array) -> bool:
        return not np.ptp(self.units[places])


@dataclass(frozen=True, eq=False)
class Replicated(SurveyDesign):
    """Each replicate weights the rows anew, and its estimate varies about that of the full sample."""

    names: tuple[str, ...]
    #: Replicates × rows: the replicate's weight over the row's own, less 1.
    changes: Array
    scales: Array

    @property
    def width(self) -> int:
        return len(self.scales)

    @property
    def most_directions(self) -> float:
        # Replicates can outnumber the units that they were made from, above all in a domain.
        some = self.changes[:, :: max(self.changes.shape[1] // ROWS_JUDGED, 1)]
        some = some - some.mean(axis=1, keepdims=True)
        sizes = np.linalg.eigvalsh(some @ some.T)
        return int(np.count_nonzero(sizes > _SAME_FACTOR**2 * sizes.max()))

    def totals(self, places: Array, design: Design, values: Array) -> Array:
        return design.scaled(values).tdot(self._changes_of(places))

    def deviations(self, totals: Array, corrected: bool = True) -> Array:
        return totals * np.sqrt(self.scales)[:, None]

    def is_one_unit(self, places: Array) -> bool:
        return all(np.ptp(changes[places]) < _SAME_FACTOR for changes in self.changes)

    def _changes_of(self, places: Array) -> Array:
        is_all = len(places) == self.changes.shape[1] and (np.diff(places) == 1).all()
        return self.changes if is_all else self.changes.take(places, axis=1)


def with_places(block: Block) -> Block:
    """The block of all the rows in use, marked so that any part of it finds its rows in the design."""
    places = Numbers(np.arange(len(block)), True, True)
    return replace(block, rows=Rows({**block.rows.columns, PLACE: places}, block.rows.index))


def places_of(rows: Rows) -> Array:
    column = rows[PLACE]
    assert isinstance(column, Numbers)
    return column.values

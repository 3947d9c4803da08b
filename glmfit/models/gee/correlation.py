"""WorkingCorrelation: the matrix R of each cluster, known only by what it does to that cluster's rows.

Its parameters are fitted by least squares to the products r_j r_k / φ of all pairs of Pearson residuals within
clusters, where φ = Σ r² / N (Prentice 1988), as in geepack.
"""

from abc import ABC, abstractmethod
from typing import Any, Self

from glmfit.arrays import Array
from glmfit.design.source import Source
from glmfit.errors import DataError
from glmfit.models.gee.clusters import Clusters

#: The most rows and columns of a working correlation that is shown, and the most times of an unstructured one.
MOST_TIMES = 50
#: A working correlation with an eigenvalue below this is singular, as far as the estimates can tell.
LEAST_EIGENVALUE = 1e-8

#: For each block, its clusters and its Pearson residuals. Those hold the root of any frequency or sampling weight.
Residuals = Source[tuple[Clusters, Array]]


class WorkingCorrelation(ABC):
    @abstractmethod
    def estimated(self, residuals: Residuals, dispersion: float) -> Self:
        """With its parameters fitted anew. Raises DataError unless every cluster's R is positive definite."""

    @abstractmethod
    def whiten(self, runs: Clusters, values: Array) -> Array:
        """A v along the last axis, for some A with A'A = R⁻¹."""

    @abstractmethod
    def solve(self, runs: Clusters, values: Array) -> Array:
        """R⁻¹ v along the last axis."""

    @abstractmethod
    def shown(self) -> tuple[list[Any], Array]:
        """Labels, and the matrix for them."""

    @abstractmethod
    def words(self) -> str:
        """For the summary."""


def not_positive_definite(structure: str, cause: str, simpler: str = "correlation='independence'") -> DataError:
    return DataError(
        f"The {structure} working correlation is not positive definite: {cause}. Use {simpler}; "
        "the clustered errors allow for any correlation."
    )


def positions_shown(largest: float) -> list[int]:
    """Labels for the rows of a cluster that have no times."""
    return list(range(1, int(min(largest, MOST_TIMES)) + 1))

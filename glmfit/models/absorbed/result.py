"""Absorption: what a fit keeps of its rows, for averages and for the errors of whatever involves the effects."""

from dataclasses import dataclass
from typing import Any

from glmfit.arrays import Array
from glmfit.design.basis import Basis
from glmfit.design.block import Block
from glmfit.models.absorbed.dummies import Dummies
from glmfit.models.absorbed.likelihood import AbsorbedLikelihood


@dataclass(frozen=True, eq=False)
class Estimate:
    likelihood: AbsorbedLikelihood
    #: For the design's own columns.
    values: Array
    effects: Array


@dataclass(frozen=True, eq=False)
class Absorption:
    reported: Estimate
    #: The maximum, which differs from the reported estimate by any correction of bias.
    uncorrected: Estimate
    basis: Basis
    #: All complete rows, also those that were set aside, and their levels.
    everyone: Block
    dummies: Dummies
    is_kept: Array
    #: The factors that are nested in the clusters.
    nested: list[int]

    def saved(self) -> dict[str, Any]:
        """Nothing, as all of it belongs to single rows."""
        return {}

"""Panel: the rows of a fit with absorbed effects, and their likelihood at any η."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from glmfit.arrays import Array, total, weighted, weighted_mean
from glmfit.design.block import Block
from glmfit.design.matrix import select
from glmfit.families import Family
from glmfit.models.absorbed.dummies import Dummies
from glmfit.models.absorbed.least_squares import Parameters, by_pieces, fitted


class Terms(NamedTuple):
    """The log-likelihood up to a constant, the size of its parts, and each row's score in η and Fisher weight."""

    value: float
    size: float
    scores: Array
    weights: Array


@dataclass(frozen=True, eq=False)
class Panel:
    """The rows of a fit. `x` is rows × columns, and stands in for the block's own design."""

    family: Family
    block: Block
    x: Array
    dummies: Dummies

    @property
    def mean_outcome(self) -> float:
        return weighted_mean(self.block.y, self.block.weights)

    def eta(self, parameters: Parameters) -> Array:
        eta = fitted(self.x, self.dummies, parameters)
        return eta if self.block.offset is None else eta + self.block.offset

    def terms(self, eta: Array) -> Terms:
        scores, weights = np.empty(len(eta)), np.empty(len(eta))

        def part(rows: slice) -> tuple[float, float]:
            own = select(self.block.weights, rows)
            values, score, weight = self.family.kernel(eta[rows], self.block.y[rows])
            scores[rows], weights[rows] = weighted(score, own), weighted(weight, own)
            return total(values, own), total(np.abs(values), own)

        value, size = np.sum(by_pieces(part, len(eta)), axis=0)
        return Terms(float(value) if np.isfinite(value + scores.sum()) else -np.inf, size, scores, weights)

    def curvature(self, eta: Array, terms: Terms) -> tuple[Array, bool]:
        """The observed weights if all are positive, or else Fisher's; and whether they are the observed ones."""
        if self.family.link.name == self.family.canonical:
            return terms.weights, True
        observed = weighted(self.family.observed_weight(eta, self.block.y), self.block.weights)
        is_usable = bool(np.isfinite(observed).all() and ((observed > 0) | (terms.weights == 0)).all())
        return (np.maximum(observed, 0) if is_usable else terms.weights), is_usable

"""Loadings: the variance parameters λ, and the matrices that they fill.

All the random effects, in formula order, are b = S L u. S makes each term's columns orthonormal, so that units and
origins do not matter, and λ are the free entries of the triangular L. They may have any sign, which makes a variance
of 0 and a correlation of ±1 ordinary points of the likelihood.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import qr

from glmfit.arrays import Array, weight_of, weighted
from glmfit.design.block import Block
from glmfit.errors import DataError
from glmfit.formula.random import RandomTerm, effect_slices
from glmfit.formula.rows import Rows
from glmfit.formula.spec import Spec

# A column with less than this share of its size left, after the earlier ones, is a combination of them.
_COLLINEAR = 1e-10


@dataclass(frozen=True, eq=False)
class Loadings:
    #: S, and which entries of L are free: (m, m).
    scaling: Array
    is_free: Array
    #: (r, m): what each row of L multiplies, among the cells' columns z.
    placing: Array
    #: The effects in the order of elimination.
    order: Array

    @cached_property
    def size(self) -> int:
        return int(self.is_free.sum())

    def lower(self, values: Array) -> Array:
        """λ (..., size) → L (..., m, m)."""
        result = np.zeros((*values.shape[:-1], *self.is_free.shape))
        result[..., self.is_free] = values
        return result

    def reported(self, values: Array) -> Array:
        """S L, a root of the effects' covariance."""
        return self.scaling @ self.lower(values)

    def in_cells(self, values: Array) -> Array:
        """T, which takes a cell's u to the coefficients of its columns z."""
        return self.placing @ self.lower(values)[:, self.order]

    def gradient(self, in_cells: Array) -> Array:
        """In λ, from that in T."""
        result = np.empty(self.is_free.shape)
        result[:, self.order] = self.placing.T @ in_cells
        return result[self.is_free]

    def rotated(self, effects: list[int], values: Array) -> tuple["Loadings", Array]:
        """The same covariance, with the columns of one term rotated so that these effects of it come first."""
        term = np.flatnonzero((self.is_free | self.is_free.T)[effects[0]])
        rotation, lower, block = np.eye(len(self.order)), self.lower(values), np.ix_(term, term)
        rotation[block] = qr(self.scaling[effects][:, term].T)[0]
        lower[block] = qr((rotation.T @ lower)[block].T)[1].T
        return replace(self, scaling=self.scaling @ rotation, placing=self.placing @ rotation), lower[self.is_free]


def effect_columns(spec: Spec, term: RandomTerm, rows: Rows) -> Array:
    """(width, n)."""
    return spec.with_terms(term.terms).design(rows).toarray().T


def standardised(spec: Spec, block: Block, order: Array) -> tuple[Loadings, list[Array | None]]:
    """The loadings, and the columns z. All the intercepts share one, which is None."""
    size, has_ones = len(order), any(not term.terms[0].factors for term in spec.random)
    scaling, is_free, places = np.eye(size), np.eye(size, dtype=bool), np.zeros(size, np.intp)
    columns: list[Array | None] = [None] if has_ones else []
    for term, own in zip(spec.random, effect_slices(spec.random)):
        if term.is_intercept:
            continue
        z = effect_columns(spec, term, block.rows)
        scaling[own, own] = _scaling(spec, term, z, block.weights)
        is_free[own, own] |= np.tri(term.width, dtype=bool) & term.is_correlated
        first = int(not term.terms[0].factors)
        places[own][first:] = len(columns) + np.arange(term.width - first)
        columns += list(scaling[own, own].T[first:] @ z)
    return Loadings(scaling, is_free, np.eye(len(columns))[:, places], order), columns


def _scaling(spec: Spec, term: RandomTerm, z: Array, weights: Array | None) -> Array:
    """Independent effects are only rescaled, as mixing them would change the model."""
    z = weighted(z, None if weights is None else np.sqrt(weights)) / np.sqrt(weight_of(z.shape[1], weights))
    sizes = np.linalg.norm(z, axis=1)
    triangle = np.zeros((len(z), len(z)))
    triangle[: z.shape[1]] = np.linalg.qr(z.T, mode="r")
    if (is_collinear := np.abs(triangle.diagonal()) <= _COLLINEAR * sizes).any():
        name = spec.with_terms(term.terms).names[is_collinear.argmax()]
        raise DataError(
            f"The random effect of {name} by {term.name} cannot be told from the term's others, as that column is "
            "constant or a combination of them. Remove it from the random term."
        )
    if not term.is_correlated:
        return np.diag(1 / sizes)
    return np.linalg.inv(triangle * np.sign(triangle.diagonal())[:, None])

"""Firth's objective for few rows, where a loop over the pairs of classes would be all overhead.

With xx' kept for each row, the information is one matrix product, and so are the variances of all the pairs' log odds.
Symmetric matrices, over the columns or the classes, are packed as their upper triangles.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from glmfit.arrays import Array, total, weighted
from glmfit.design.block import Block
from glmfit.design.cholesky import ILL_CONDITIONED, Cholesky
from glmfit.models.softmax import class_pairs, without_best_references
from glmfit.objectives.objective import Point

# With no more coefficients than this, it is as fast to form the curvature at every step.
_FEW_COEFFICIENTS = 30


def _packed_places(size: int) -> Array:
    """For each entry of a symmetric matrix, its place in the packed one."""
    places = np.zeros((size, size), np.intp)
    places[np.triu_indices(size)] = np.arange(size * (size + 1) // 2)
    return np.maximum(places, places.T)


def _packed_squares(rows: Array) -> Array:
    first, second = np.triu_indices(rows.shape[1])
    return rows[:, first] * rows[:, second]


class PackedFirth:
    def __init__(self, block: Block, classes: int, rows: Callable[[Array, Block], tuple[Array, Array, Array]]):
        """`rows` gives each row's log-likelihood, probabilities and residuals."""
        self.block, self.rows, width = block, rows, block.design.width
        self.products = _packed_squares(block.design.toarray())
        self.first, self.second = class_pairs(classes)
        contrasts = np.eye(classes)[self.first] - np.eye(classes)[self.second]
        #: For each pair, which classes it has, and the square of its contrast.
        self.members, self.squares = np.abs(contrasts.T), _packed_squares(contrasts)
        places = _packed_places(classes)[:, None, :, None] * self.products.shape[1] + _packed_places(width)[:, None]
        #: For each entry of all the classes' information, its place in the table of packed classes × packed columns.
        self.all_places = places.reshape(classes * width, -1)
        self.places = self.all_places[width:, width:].copy()
        self.has_cheap_score = len(self.places) > _FEW_COEFFICIENTS
        # Only one triangle of the inverse is found, so an entry off its diagonal stands for two.
        self.counts = (2 * np.tri(len(self.places)).T - np.eye(len(self.places))).ravel()

    def _table(self, by_pair: Array) -> Array:
        return self.squares.T @ (by_pair @ self.products)

    def __call__(self, coef: Array, curvature: bool, strength: float) -> Point:
        block, places = self.block, self.places
        values, p, residuals = self.rows(coef, block)
        pairs = p[self.first] * p[self.second]
        table = self._table(weights := weighted(pairs, block.weights))
        exact = factor = Cholesky(information := table.take(places))
        if factor.least_pivot < ILL_CONDITIONED:
            kept = without_best_references(table.take(self.all_places.diagonal()).reshape(len(p), -1))
            exact = Cholesky(table.take(places := self.all_places[kept[:, None], kept]))
        if exact.damped:
            return Point(coef, -np.inf, np.zeros(len(coef)), information if curvature else None)
        value = float(total(values, block.weights) + strength * np.log(exact.lower.diagonal()).sum())
        inverse = lapack.dpotri(exact.lower, lower=1)[0].T.ravel()
        forms = self.squares @ np.bincount(places.ravel(), inverse * self.counts, table.size).reshape(table.shape)
        hats = self.members @ (weights * (0.5 * strength * forms @ self.products.T))
        each_row = hats.sum(axis=0)
        score = block.design.tdot(weighted(residuals, block.weights) + (hats - each_row * p)[1:]).ravel()
        if not curvature:
            return Point(coef, value, score)
        return Point(coef, value, score, information + self._table(pairs * each_row).take(self.places), factor)

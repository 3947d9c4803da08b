"""Firth's value and score for few rows, where a loop over the pairs of classes would be all overhead.

With xx' kept for each row, the information is one matrix product, and so are the variances of all the predictors.
Symmetric matrices, over the columns or the classes, are packed as their upper triangles.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from glmfit.arrays import Array, total, weighted
from glmfit.design.block import Block
from glmfit.design.cholesky import ILL_CONDITIONED, Cholesky
from glmfit.objectives.objective import Point


def _packed_places(size: int) -> Array:
    """For each entry of a symmetric matrix, its place in the packed one."""
    places = np.zeros((size, size), np.intp)
    places[np.triu_indices(size)] = np.arange(size * (size + 1) // 2)
    return np.maximum(places, places.T)


class PackedFirth:
    def __init__(self, block: Block, predictors: int, rows: Callable[[Array, Block], tuple[Array, Array, Array]]):
        """`rows` gives each row's log-likelihood, probabilities and residuals."""
        self.block, self.rows = block, rows
        x = block.design.toarray()
        first, second = np.triu_indices(x.shape[1])
        self.products = x[:, first] * x[:, second]
        self.pairs, self.classes = np.triu_indices(predictors), _packed_places(predictors)
        places = self.classes[:, None, :, None] * len(first) + _packed_places(x.shape[1])[:, None, :]
        #: For each entry of the information, its place in the table of pairs of classes × pairs of columns.
        self.places = places.reshape(predictors * x.shape[1], -1)
        # Only one triangle of the inverse is found. Within a class, an entry off its diagonal stands for two.
        same_class = np.kron(np.eye(predictors), np.ones((x.shape[1], x.shape[1])))
        self.counts = (np.triu(1 + same_class) - np.eye(len(same_class))).ravel()

    def __call__(self, coef: Array) -> Point | None:
        block, (k, m) = self.block, self.pairs
        values, every_class, residuals = self.rows(coef, block)
        p = every_class[1:]
        weights = weighted(p[k] * ((k == m)[:, None] - p[m]), block.weights)
        factor = Cholesky((weights @ self.products).take(self.places))
        if factor.least_pivot < ILL_CONDITIONED:
            return None
        value = total(values, block.weights) + np.log(factor.lower.diagonal()).sum()
        inverse = lapack.dpotri(factor.lower, lower=1, overwrite_c=1)[0].T.ravel()
        forms = np.bincount(self.places.ravel(), inverse * self.counts).reshape(len(k), -1)
        covariances = (forms @ self.products.T)[self.classes]
        # The penalty's gradient is that of ½ Σ V_km p_k (δ_km − p_m), with the predictors' covariances V held.
        slopes = p * (covariances.diagonal().T - 2 * np.einsum("kmi,mi->ki", covariances, p))
        scores = residuals + 0.5 * (slopes - p * slopes.sum(axis=0))
        return Point(coef, float(value), block.design.tdot(weighted(scores, block.weights)).ravel())

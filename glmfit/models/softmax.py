"""The softmax and its derivatives, for every model of several classes."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from glmfit.arrays import Array


def with_reference(eta: Array) -> Array:
    return np.concatenate([np.zeros((1, eta.shape[1])), eta])


def softmax(eta: Array) -> tuple[Array, Array]:
    """The probabilities (J, n), and the log of their normaliser."""
    top = eta.max(axis=0)
    p = np.exp(eta - top)
    size = p.sum(axis=0)
    p /= size
    return p, top + np.log(size)


def uncertain(p: Array) -> Array:
    """The probabilities, but 0 in rows where one class is certain, whose gradient is then 0 without rounding."""
    return np.where(np.count_nonzero(p, axis=0) > 1, p, 0.0)


def softmax_change(p: Array, change: Array) -> Array:
    """How the probabilities move along a change of η."""
    return p * (change - (p * change).sum(axis=0))


@cache
def class_pairs(count: int) -> tuple[Array, ...]:
    """The first and the second class of each pair."""
    return np.triu_indices(count, 1)


def without_best_references(diagonal: Array) -> Array:
    """Which coefficients to keep for a well-conditioned information, given its diagonal as classes × columns.

    Where a column rules out the reference class, the others' coefficients can only move together. So each column takes
    as its reference the class of which it tells most.
    """
    return np.flatnonzero(np.arange(len(diagonal))[:, None] != diagonal.argmax(axis=0))


def softmax_information(pair_grams: Sequence[Array]) -> Array:
    """The information for all classes' coefficients, from X' diag(p_k p_l) X for each pair k < l in turn.

    It is Σ (e_k − e_l)(e_k − e_l)' ⊗ X' diag(p_k p_l) X. Written so, it has no 1 − p to lose digits.
    """
    count, width = math.isqrt(2 * len(pair_grams)) + 1, len(pair_grams[0])
    first, second = class_pairs(count)
    blocks = np.zeros((count, count, width, width))
    blocks[first, second] = blocks[second, first] = np.negative(pair_grams)
    blocks[range(count), range(count)] = -blocks.sum(axis=1)
    return blocks.transpose(0, 2, 1, 3).reshape(count * width, count * width)

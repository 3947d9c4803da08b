"""The distribution of a stratum's cases, given their number.

Think of going through a stratum's rows in turn, and making each a case with the probability that fits the number
of cases still to be placed. A backward recursion gives those probabilities, and a forward one each row's chance of
being a case and the covariance of the cases' summed x. Both run over all strata of one size at once.
The backward recursion is that of Gail, Lubin and Rubinstein (1981), in logarithms.
"""

import numpy as np

from glmfit.arrays import Array

# Stands for log 0. It is finite, so that the difference of two is not NaN.
_IMPOSSIBLE = -1e200


def case_probabilities(eta: Array, cases: Array, x: Array | None = None) -> tuple[Array, Array, Array | None]:
    """For η of size × strata: each stratum's log normaliser, and each row's probability of being a case.

    Given x (p × size × strata), also E[row i is a case × the sum of x over earlier cases], or None where that is 0.
    """
    size, strata = eta.shape
    most = int(cases.max())
    if most == 1:
        odds = np.exp(eta - (top := eta.max(axis=0)))
        return top + np.log(odds.sum(axis=0)), odds / odds.sum(axis=0), None
    normaliser, takes = _backward_recursion(eta, cases)

    # waiting[k]: the chance that k + 1 cases are still to be placed; carried[:, k]: the same times the sum so far.
    waiting = (np.arange(1, most + 1)[:, None] == cases).astype(float)
    carried = np.zeros((0 if x is None else len(x), most, strata))
    p_case, earlier = np.empty((size, strata)), np.empty((len(carried), size, strata))
    for i in range(size):
        taken = waiting * takes[i]
        p_case[i] = taken.sum(axis=0)
        waiting -= taken
        waiting[:-1] += taken[1:]
        if x is not None:
            moved = carried * takes[i]
            earlier[:, i] = moved.sum(axis=1)
            carried -= moved
            carried[:, :-1] += moved[:, 1:] + x[:, i, None] * taken[1:]
    return normaliser, p_case, None if x is None else earlier


def _backward_recursion(eta: Array, cases: Array) -> tuple[Array, Array]:
    """Each stratum's log normaliser, and at [i, k] the chance that row i is a case if k + 1 are still to be placed."""
    (size, strata), most = eta.shape, int(cases.max())
    # ways[k]: the log of the summed odds of placing k cases among the rows not yet passed.
    ways = np.full((most + 1, strata), _IMPOSSIBLE)
    ways[0] = 0
    takes = np.empty((size, most, strata))
    for i in reversed(range(size)):
        taking = ways[:-1] + eta[i]
        ways[1:] = np.logaddexp(ways[1:], taking)
        takes[i] = np.exp(taking - ways[1:])
    return ways[cases.astype(np.intp), np.arange(strata)], takes


def length_moments(eta: Array, cases: Array, z: Array) -> tuple[Array, Array]:
    """E[|T|²] and E[|T|² T] in each stratum, for T the sum of z (p × size × strata) over its cases, less its mean."""
    p_case = case_probabilities(eta, cases)[1]
    z = z - np.einsum("pis,is->ps", z, p_case)[:, None] / cases
    if (most := int(cases.max())) == 1:
        squares = (z * z).sum(axis=0) * p_case
        return squares.sum(axis=0), np.einsum("pis,is->ps", z, squares)

    # At [..., k, :]: E[T], E[TT'] and E[|T|² T] over the rows not yet passed, given that k of them are cases.
    takes, strata = _backward_recursion(eta, cases)[1], eta.shape[1]
    first, second, third = (np.zeros((*[len(z)] * axes, most + 1, strata)) for axes in (1, 2, 1))
    for i in reversed(range(len(eta))):
        # If row i is a case, T is its z plus the T of one case fewer.
        own, mean, square = z[:, i, None], first[:, :-1], second[:, :, :-1]
        taken_square = square + own[:, None] * (mean + own) + mean[:, None] * own
        taken_third = third[:, :-1] + (own * own).sum(axis=0) * mean + 2 * (square * own).sum(axis=1)
        taken_third += own * np.trace(taken_square)
        for moment, taken in ((first, mean + own), (second, taken_square), (third, taken_third)):
            moment[..., 1:, :] += takes[i] * (taken - moment[..., 1:, :])
    at = cases.astype(np.intp), np.arange(strata)
    return np.trace(second)[at], third[:, *at]

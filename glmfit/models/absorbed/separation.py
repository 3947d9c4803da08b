"""Rows that are fitted perfectly only at infinity: by their group alone, or by columns and effects together.

A row's side is ±1 if its likelihood rises all the way to η = ±∞, and otherwise 0. Rows are separated by a combination
of the columns and the effects that has their side's sign in them, and is 0 in all others (Correia, Guimarães and
Zylkin 2019).
"""

import numpy as np

from glmfit.arrays import Array
from glmfit.models.absorbed.dummies import Dummies
from glmfit.models.absorbed.least_squares import LeastSquares, fitted
from glmfit.models.absorbed.projection import Projection

# As shares of a candidate's largest value: what is surely not 0, and what is the error of a solve.
_CLEAR, _ROUNDING = 1e-5, 1e-9
# A candidate is projected at most this often, on fewer suspects each time. The fit's next steps give better ones.
_MOST_PROJECTIONS = 4


def infinite_groups(dummies: Dummies, sides: Array) -> tuple[Array, Array]:
    """Which rows are in groups with all their rows on one side, once earlier such groups have gone; and the pulls.

    A level's pull has its side's sign, and is the larger the earlier it was found.
    """
    is_aside, rounds = np.zeros(len(sides), bool), np.zeros(dummies.width, int)
    counts = [factor.sizes.copy() for factor in dummies.factors]
    totals = [np.bincount(factor.codes, sides, factor.count) for factor in dummies.factors]
    number = 0
    while True:
        number, found = number + 1, np.zeros(len(sides), bool)
        for factor, span, count, total in zip(dummies.factors, dummies.spans, counts, totals):
            if (is_infinite := (count > 0) & (np.abs(total) == count)).any():
                rounds[span][is_infinite] = number * np.sign(total[is_infinite])
                found |= is_infinite[factor.codes]
        if not len(rows := np.flatnonzero(found & ~is_aside)):
            return is_aside, np.sign(rounds) * (number - np.abs(rounds))
        is_aside[rows] = True
        for factor, count, total in zip(dummies.factors, counts, totals):
            count -= np.bincount(factor.codes[rows], minlength=factor.count)
            total -= np.bincount(factor.codes[rows], sides[rows], factor.count)


def proven_separated(x: Array, dummies: Dummies, sides: Array, candidate: Array, suspects: Array) -> Array | None:
    """Some of the suspects, if a separating combination near the candidate (itself a combination) proves them so."""
    for _ in range(_MOST_PROJECTIONS):
        if not (suspects.any() and candidate.any()):
            break
        others = (~suspects).astype(float)
        fit = LeastSquares(x, Projection(dummies, others, is_strict=False)).solve(
            others * candidate, float(others @ candidate**2)
        )
        left = (candidate - fitted(x, dummies, fit)) / np.abs(candidate).max()
        margins = sides * left
        if np.abs(left[~suspects]).max(initial=0) > _ROUNDING:
            break
        if margins.min() >= -_ROUNDING:
            return margins > _CLEAR if margins.max() > _CLEAR else None
        suspects = suspects & (margins >= -_ROUNDING)
    return None

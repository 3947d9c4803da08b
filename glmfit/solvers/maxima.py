"""Iterated local search for the highest of several maxima, as Firth's objective can have.

The maxima differ in which rows carry the leverage. Outlying rows do so where the slopes are flat, and rows near the
boundary between the outcomes where they are steep. So the search restarts from flatter and steeper versions of the
best maximum so far, and from random points near it.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from glmfit.arrays import Array
from glmfit.objectives.firth import Firth
from glmfit.solvers.newton import Solution, newton

#: On 700 small designs with heavy tails, further restarts found nothing higher.
MOST_RESTARTS = 20
_SLOPE_FACTORS = (0.4, 2.5, 0.12, 6.0)
# In standard errors: far enough to cross a valley between two maxima.
_RESTART_DISTANCE = 2.0
# In standard errors: enough to break a symmetry in the data, which would lead Newton's method to a saddle point.
_JITTER = 0.05
# Two maxima whose values are closer than this are taken to be one.
_SAME_HEIGHT = 1e-5
# The share of Firth's penalty that still keeps the estimates finite. Its maximum is only a start, so it may be rough.
_WEAK_PENALTY, _ROUGH_TOLERANCE, _ROUGH_ITERATIONS = 0.1, 1e-4, 30


def jittered(solution: Solution) -> Array:
    """A start beside the solution."""
    return solution.coef + _JITTER * _random_step(solution, np.random.default_rng(0)) / np.sqrt(len(solution.coef))


def highest_maximum(climb: Callable[[Array], Solution], found: Solution, null: Array, restarts: int) -> Solution:
    """The best of `found` and the maxima that `climb` reaches from other starts. `null` has no effects.

    The restarts begin again from each higher maximum.
    """
    rng = np.random.default_rng(0)
    while True:
        others = map(climb, itertools.islice(_starts(found, null, rng), restarts))
        if (higher := next((other for other in others if is_higher(other, found)), None)) is None:
            return found
        found = higher


def is_higher(other: Solution, found: Solution) -> bool:
    if other.converged and not found.converged:
        return other.value > found.value - _SAME_HEIGHT
    return other.converged and other.value > found.value + _SAME_HEIGHT


def is_same(other: Solution, found: Solution) -> bool:
    return other.converged and found.converged and abs(other.value - found.value) <= _SAME_HEIGHT


def _starts(found: Solution, null: Array, rng: np.random.Generator) -> Iterator[Array]:
    effects = found.coef - null
    for factor in _SLOPE_FACTORS:
        yield null + factor * effects
    while True:
        step = _RESTART_DISTANCE * _random_step(found, rng)
        yield found.coef + step
        yield null + effects * np.exp(rng.normal(size=len(null)))
        yield found.coef - step


def _random_step(solution: Solution, rng: np.random.Generator) -> Array:
    """A draw from the estimates' sampling distribution, less their value."""
    return solution.information.unwhiten(rng.normal(size=len(solution.coef)))


def widest_margin(firth: Firth, start: Array, held: Array | None = None) -> Array:
    """A start near the boundary between the outcomes, where the maximum lies if the penalty is weak."""
    weak = replace(firth, strength=_WEAK_PENALTY * firth.strength)
    return newton(weak, start, tol=_ROUGH_TOLERANCE, max_iter=_ROUGH_ITERATIONS, held=held).coef

"""Profile-likelihood tests and intervals, for any linear combination of the coefficients."""

from dataclasses import replace

import numpy as np

from glmfit.arrays import Array
from glmfit.covariance.jacobian import Combination
from glmfit.design.threads import numerical
from glmfit.errors import ConvergenceWarning, warn
from glmfit.fitting.maximum import Maximum
from glmfit.hypotheses.distributions import critical_value
from glmfit.hypotheses.restricted import (
    accuracy_for,
    held_fit,
    highest_branch,
    is_wide_firth,
    likelihood_ratio,
    quadratic_start,
    restricted,
)
from glmfit.inference.coefficients import touches
from glmfit.inference.model import Model
from glmfit.inference.row_results import remembered
from glmfit.objectives.wrappers import Plain
from glmfit.solvers.contour import Reach, contour_reach
from glmfit.solvers.newton import Solution, newton

# The search for a limit makes at most so many refits, of which so many may fail.
_MOST_REFITS, _MOST_FAILURES = 80, 25
# Newton's last step errs by its square times the root's second derivative. That is bounded by the first of these times
# the root's departure from a straight line, plus the second, up to the third.
_PER_DEPARTURE, _LEAST_BOUND, _LARGEST_BOUND = 30, 0.1, 10
# A refit starts from the last one, unless its root was this many times the critical value.
_OVERSHOT = 1.5
# A proposal may be at most the first of these times as far. Past a lower branch, the search goes on the second as far.
_LONGEST_LEAP, _PAST_BRANCH = 4, 1.1
# A profile is nearly symmetric if one limit is within this share of Wald's.
_NEARLY_WALD = 0.2
# Wald's error is huge on the way to an infinite estimate, so the first try is this share of it.
_FIRST_TRY = 0.3
# A bracket that is this share of its distance has found the limit, if rounding hides the root itself.
_NARROW, _ROOT_ROUNDING = 1e-4, 0.01
# The share of the critical fall in the likelihood that a profile may start from.
_NEAR_SUPREMUM = 0.05
# A search along the contour that ends within this decrement has the limit to about 1e-5 standard errors.
_CONTOUR_ACCURACY = 3e-6
# With more rows a profile is so nearly quadratic that one or two refits find its limit sooner.
_MANY_ROWS = 30_000


def profile_statistic(model: Model, tested: Combination) -> float:
    """The likelihood-ratio χ² for the combination being 0."""

    def compute() -> float:
        maximum = model.maximum_for("A profile test", "Use ci='wald', or refit.")
        held = model.coefficients.dense(tested) @ maximum.functionals
        return float(likelihood_ratio(model, restricted(model, held[None]), maximum.solution))

    return remembered(model.results.profile_tests, tested, compute)


def profile_limits(model: Model, profiled: Combination, level: float) -> list[float]:
    def compute() -> list[float]:
        row = model.coefficients.dense(profiled)
        functional = row @ model.maximum_for("A profile interval", "Use ci='wald', or refit.").functionals
        if model.is_limit and touches(row, model.separation.undetermined):
            return _unbounded_interval(model, functional, np.sign(row @ model.separation.direction), level)
        return _interval(model, functional, level)

    return list(remembered(model.results.profile_limits, (profiled, level), compute))


@numerical
def _interval(model: Model, functional: Array, level: float) -> list[float]:
    """The limits for `functional` times the reported b."""
    maximum, critical = model.maximum_for("A profile interval"), critical_value(level, model.covariance.df)
    best = maximum.solution
    centre = float(functional @ (best.coef + maximum.shift))
    reach = critical * float(np.sqrt(model.covariance.dispersion * functional @ best.factor.solve(functional)))

    def distance(direction: Array, guess: float) -> float:
        direct = Reach(np.nan, False)
        if is_wide_firth(maximum) and model.estimation.observations[0] <= _MANY_ROWS:
            root = critical * np.sqrt(model.covariance.dispersion)
            direct = contour_reach(maximum.objective, best, direction, root, _CONTOUR_ACCURACY)
        if direct.is_smooth:
            return direct.distance
        # Each has found a point on the contour, so the interval reaches at least to the further one.
        return float(np.fmax(direct.distance, limit_distance(model, maximum, best.value, direction, critical, guess)))

    below = distance(-functional, reach)
    # To first order, what one side loses to skewness the other gains.
    guess = 2 * reach - below if abs(below - reach) < _NEARLY_WALD * reach else reach
    return checked_limits([centre - below, centre + distance(functional, guess)])


@numerical
def _unbounded_interval(model: Model, functional: Array, sign: float, level: float) -> list[float]:
    """The limits for a combination whose estimate is infinite with this sign. One of them is finite."""
    maximum, critical = model.maximum_for("A profile interval"), critical_value(level, model.covariance.df)
    gap, supremum = _NEAR_SUPREMUM * critical**2 * model.covariance.dispersion, maximum.solution.value
    anchor = remembered(maximum.finite_points, gap, lambda: _near_supremum(maximum, gap))
    distance, finite = np.nan, replace(maximum, objective=Plain(maximum.likelihood), solution=anchor)
    if supremum - anchor.value < gap:
        guess = _FIRST_TRY * float(np.sqrt(model.covariance.dispersion * functional @ anchor.factor.solve(functional)))
        distance = limit_distance(model, finite, supremum, -sign * functional, critical, guess)
    limit = float(functional @ anchor.coef - sign * distance)
    return checked_limits([limit, np.inf] if sign > 0 else [-np.inf, limit])


def _near_supremum(maximum: Maximum, gap: float) -> Solution:
    """A finite point for a profile to start from: within `gap` of the likelihood's supremum, if one can be found."""
    likelihood = Plain(maximum.likelihood)
    for decrement in gap * np.logspace(-1, -9, 5):
        found = newton(likelihood, maximum.problem.start, tol=decrement / likelihood.scale)
        if maximum.solution.value - found.value < gap:
            break
    return found


def checked_limits(limits: list[float]) -> list[float]:
    if np.isnan(limits).any():
        warn("A profile could not be followed to its limit, which is left as NaN. Use ci='wald'.", ConvergenceWarning)
    return limits


def limit_distance(
    model: Model,
    maximum: Maximum,
    highest: float,
    functional: Array,
    critical: float,
    distance: float,
    outside: float = np.inf,
    furthest: float = np.inf,
) -> float:
    """How far `functional @ b` can rise until the signed root of the likelihood ratio reaches the critical value.

    Newton's method on that root, which is nearly linear, within a bracket that may be known to end at `outside`.
    A refit that fails says nothing of where the limit is: it only keeps the next try shorter, until one succeeds
    nearby. A limit past `furthest` is infinite.
    """
    nearest, held, accuracy = maximum.solution, functional[None], accuracy_for(model)
    centre, innermost = float(functional @ nearest.coef), nearest
    inside, failed, failures = 0.0, np.inf, 0
    for _ in range(_MOST_REFITS):
        target = np.array([centre + distance])
        found = held_fit(model, maximum, quadratic_start(nearest, held, target), held, accuracy, False)
        root, proposal = np.sqrt(max(2 * (highest - found.value), 0) / model.covariance.dispersion), np.nan
        if found.converged and root > 0:
            # The profile's slope is the constraint's Lagrange multiplier.
            along = found.factor.solve(functional)
            slope = -(along @ found.point.score) / (along @ functional) / (model.covariance.dispersion * root)
            proposal = distance + (critical - root) / slope if slope > 0 else np.nan
            bound = min(_PER_DEPARTURE * abs(slope * distance / root - 1) + _LEAST_BOUND, _LARGEST_BOUND)
            is_there = (critical - root) ** 2 * bound <= accuracy
            is_narrow = outside - inside < _NARROW * inside
            if (is_there and slope > 0) or (is_narrow and abs(critical - root) < _ROOT_ROUNDING):
                if (higher := highest_branch(model, maximum, found, held, target)) is found:
                    return float(proposal if is_there and slope > 0 else distance)
                nearest, outside = higher, np.inf
                continue
            if is_narrow:
                # A profile has no jumps, so the outer end of the bracket was on a lower branch.
                nearest, outside, distance = innermost, np.inf, _PAST_BRANCH * distance
                continue
        # Even a refit that stopped early shows that the profile is at least that high.
        if root < critical and distance >= furthest:
            return np.inf
        if root < critical:
            inside, failed, innermost = distance, distance + 2 * (failed - distance), found
        elif found.converged:
            outside = distance
        else:
            failed, failures = distance, failures + 1
        if failures > _MOST_FAILURES:
            return np.nan
        if found.converged and root < _OVERSHOT * critical:
            nearest = found
        if not inside < proposal < min(outside, failed, _LONGEST_LEAP * distance):
            proposal = 2 * distance if min(outside, failed) == np.inf else (inside + min(outside, failed)) / 2
        distance = min(proposal, furthest)
    return np.inf if min(outside, failed) == np.inf else np.nan


@numerical
def profile_curve(model: Model, j: int, values: Array) -> Array:
    """The likelihood-ratio χ² at each value of coefficient j."""
    maximum = model.maximum_for("A profile")
    held, result = maximum.functionals[[j]], np.full(len(values), np.nan)
    for side in (values < model.coefficients.values[j], values >= model.coefficients.values[j]):
        nearest = maximum.solution
        for k in sorted(np.flatnonzero(side), key=lambda k: abs(values[k] - model.coefficients.values[j])):
            start = quadratic_start(nearest, held, values[k] - held @ maximum.shift)
            if (found := held_fit(model, maximum, start, held, accuracy_for(model), False)).converged:
                result[k], nearest = 2 * (maximum.solution.value - found.value) / model.covariance.dispersion, found
    return result

"""Fits with some combinations of coefficients held fixed: likelihood-ratio statistics and profile intervals.

For a Firth fit the objective is the penalised likelihood, with the whole model's penalty throughout.
"""

from dataclasses import replace

import numpy as np

from glmfit.arrays import Array
from glmfit.design.threads import numerical
from glmfit.errors import ConvergenceWarning, warn
from glmfit.estimands.estimates import critical_value
from glmfit.inference.model import Model, Training
from glmfit.objectives.firth import Firth, Plain
from glmfit.solvers.maxima import highest_maximum, is_higher
from glmfit.solvers.newton import Solution, newton

# A fit that ends within a decrement of δ has its value corrected by δ/2. What error is left shrinks as the data grow
# and the objective becomes quadratic, so δ may grow with them. Limits are right to about 1e-5 standard errors.
_ACCURACY_AT_1000_ROWS, _LOOSEST = 1e-7, 5e-4
_RESTARTS = 3
# Beyond this Wald statistic, the null hypothesis is too far away for the quadratic start alone.
_FAR_WALD = 15
_SHORTEST_STRIDE, _MOST_FAILURES = 0.01, 25
# A bracket that is this share of its distance has found the limit, if rounding hides the root itself.
_NARROW, _ROOT_ROUNDING = 1e-4, 0.01
# The share of the critical fall in the likelihood that a profile may start from.
_NEAR_SUPREMUM = 0.05


def likelihood_obstacle(model: Model) -> str:
    """Why likelihood-based tests and intervals are invalid for this fit, or ""."""
    if "prob_weights" in model.spec.roles:
        return "sampling weights"
    return "clustered rows" if model.errors.kind == "cluster" else ""


def require_likelihood(model: Model, task: str, alternative: str) -> None:
    model.require_inference(task)
    if not model.dispersion > 0:
        raise ValueError(f"{task} needs some residual variation, but the model fits every row exactly.")
    if obstacle := likelihood_obstacle(model):
        raise ValueError(f"{task} rests on the likelihood, which is not valid with {obstacle}. Use {alternative}.")


def _accuracy(model: Model) -> float:
    """In units of the log-likelihood."""
    return min(_ACCURACY_AT_1000_ROWS * max((model.sample.nobs / 1000) ** 2, 0.1), _LOOSEST)


def _moved(solution: Solution, held: Array, targets: Array) -> Array:
    """The best b with `held @ b = targets`, were the objective quadratic."""
    axes, triangle = np.linalg.qr(solution.factor.whiten(held.T))
    return solution.coef + solution.factor.unwhiten(axes @ np.linalg.solve(triangle.T, targets - held @ solution.coef))


def _refit(model: Model, training: Training, start: Array, held: Array, accuracy: float, curvature: bool) -> Solution:
    objective = training.objective
    unit = model.dispersion / objective.scale
    return newton(
        objective,
        start,
        tol=accuracy * unit,
        floor=_LOOSEST * unit,
        guess=training.solution.factor,
        held=held,
        final_curvature=curvature,
    )


def _may_branch(model: Model, training: Training) -> bool:
    """Firth's objective can have several maxima where single rows have much leverage."""
    total, separated = model.observations
    is_small = model.rank <= 30 and not training.objective.curvature_cost and total - separated <= 15 * model.rank
    return isinstance(training.objective, Firth) and is_small


def _highest(model: Model, training: Training, found: Solution, held: Array, targets: Array) -> Solution:
    """`found`, or a higher maximum with the same `held @ b`."""

    def climb(start: Array) -> Solution:
        return _refit(model, training, _moved(replace(found, coef=start), held, targets), held, 1e-7, False)

    return highest_maximum(climb, found, training.null_coef, _RESTARTS if _may_branch(model, training) else 0)


@numerical
def restricted(model: Model, held: Array, curvature: bool = False) -> Solution:
    """The maximum at which `held` times the reported b is 0."""
    training = model.rows_for("A likelihood-based test")
    if not len(held):
        return training.solution
    best, targets = training.solution, -held @ training.shift
    start = _moved(best, held, targets)
    # A large statistic needs fewer decimals.
    wald = float(np.sum(((start - best.coef) @ best.factor.lower) ** 2)) / model.dispersion
    accuracy = 1e-14 * model.sample.nobs if curvature else max(_accuracy(model), min(1e-7 * wald * (wald > 100), 1e-3))
    found = _refit(model, training, start, held, accuracy, curvature)
    if not found.converged or isinstance(training.objective, Firth):
        found = _from_other_starts(model, training, found, held, targets, accuracy, wald > _FAR_WALD)
    return (
        _refit(model, training, found.coef, held, accuracy, True)
        if curvature and found.point.curvature is None
        else found
    )


def _from_other_starts(
    model: Model, training: Training, found: Solution, held: Array, targets: Array, accuracy: float, is_far: bool
) -> Solution:
    """The quadratic start may be out of range, or lead to a lower maximum."""
    if not found.converged or is_far or _may_branch(model, training):
        null = training.null_coef
        plain = null + np.linalg.lstsq(held, targets - held @ null, rcond=None)[0]
        other = _refit(model, training, plain, held, accuracy, False)
        found = other if is_higher(other, found) or (not found.converged and other.value > found.value) else found
    if not found.converged:
        # Walk there from the maximum, in strides that are halved when a refit fails.
        nearest, done, stride, origin = training.solution, 0.0, 0.25, held @ training.solution.coef
        while done < 1 and stride > _SHORTEST_STRIDE:
            share = min(done + stride, 1)
            trial = _refit(
                model, training, _moved(nearest, held, origin + share * (targets - origin)), held, accuracy, False
            )
            nearest, done, stride = (trial, share, 2 * stride) if trial.converged else (nearest, done, stride / 2)
        found = nearest if done == 1 else found
    return _highest(model, training, found, held, targets) if found.converged else found


def likelihood_ratio(model: Model, small: Solution, big: Solution) -> float:
    if not (small.converged and big.converged):
        warn(
            "A fit under a null hypothesis did not converge, so its test is missing. Use a Wald test.",
            ConvergenceWarning,
        )
        return np.nan
    return max(2 * (big.value - small.value), 0) / model.dispersion


def profile_statistic(model: Model, j: int) -> float:
    """The likelihood-ratio χ² for coefficient j being 0."""

    def compute() -> float:
        training = model.rows_for("A profile test")
        return likelihood_ratio(model, restricted(model, training.functionals[[j]]), training.solution)

    return float(model.remembered(f"profile test {j}", compute))


def profile_limits(model: Model, j: int, level: float) -> list[float]:
    def compute() -> list[float]:
        functional = model.rows_for("A profile interval").functionals[j]
        if np.isinf(model.params[j]):
            return unbounded_interval(model, functional, np.sign(model.params[j]), level)
        return profile_interval(model, functional, level)

    return list(model.remembered(f"profile limits {j} {level}", compute))


@numerical
def profile_interval(model: Model, functional: Array, level: float) -> list[float]:
    """The limits for `functional` times the reported b."""
    training, critical = model.rows_for("A profile interval"), critical_value(level, model.errors.df)
    best = training.solution
    centre = float(functional @ (best.coef + training.shift))
    reach = critical * float(np.sqrt(model.dispersion * functional @ best.factor.solve(functional)))
    below = _distance(model, training, best.value, -functional, critical, reach)
    # To first order, what one side loses to skewness the other gains.
    guess = 2 * reach - below if 0.8 * reach < below < 1.2 * reach else reach
    return _checked([centre - below, centre + _distance(model, training, best.value, functional, critical, guess)])


@numerical
def unbounded_interval(model: Model, functional: Array, sign: float, level: float) -> list[float]:
    """The limits for a combination whose estimate is infinite with this sign. One of them is finite."""
    training, critical = model.rows_for("A profile interval"), critical_value(level, model.errors.df)
    # The profile starts from a finite point that is nearly as high as the likelihood's supremum.
    likelihood = Plain(training.likelihood)
    gap, supremum = _NEAR_SUPREMUM * critical**2 * model.dispersion, training.solution.value
    for decrement in gap * np.logspace(-1, -9, 5):
        anchor = newton(likelihood, training.null_coef, tol=decrement / likelihood.scale)
        if supremum - anchor.value < gap:
            break
    distance, finite = np.nan, replace(training, objective=likelihood, solution=anchor)
    if supremum - anchor.value < gap:
        guess = 0.3 * float(np.sqrt(model.dispersion * functional @ anchor.factor.solve(functional)))
        distance = _distance(model, finite, supremum, -sign * functional, critical, guess)
    limit = float(functional @ anchor.coef - sign * distance)
    return _checked([limit, np.inf] if sign > 0 else [-np.inf, limit])


def _checked(limits: list[float]) -> list[float]:
    if np.isnan(limits).any():
        warn("A profile could not be followed to its limit, which is left as NaN. Use ci='wald'.", ConvergenceWarning)
    return limits


def _distance(
    model: Model, training: Training, highest: float, functional: Array, critical: float, distance: float
) -> float:
    """How far `functional @ b` can rise until the signed root of the likelihood ratio reaches the critical value.

    Newton's method on that root, which is nearly linear, within a bracket. A refit that fails says nothing of where
    the limit is: it only keeps the next try shorter, until one succeeds nearby.
    """
    nearest, held, accuracy = training.solution, functional[None], _accuracy(model)
    centre, innermost = float(functional @ nearest.coef), nearest
    inside, outside, failed, failures = 0.0, np.inf, np.inf, 0
    for _ in range(80):
        target = np.array([centre + distance])
        found = _refit(model, training, _moved(nearest, held, target), held, accuracy, False)
        root, proposal = np.sqrt(max(2 * (highest - found.value), 0) / model.dispersion), np.nan
        if found.converged and root > 0:
            # The profile's slope is the constraint's Lagrange multiplier.
            along = found.factor.solve(functional)
            slope = -(along @ found.point.score) / (along @ functional) / (model.dispersion * root)
            proposal = distance + (critical - root) / slope if slope > 0 else np.nan
            # Newton's last step errs by its square times the bend of the root.
            is_there = (critical - root) ** 2 * min(30 * abs(slope * distance / root - 1) + 0.1, 10) <= accuracy
            is_narrow = outside - inside < _NARROW * inside
            if (is_there and slope > 0) or (is_narrow and abs(critical - root) < _ROOT_ROUNDING):
                if (higher := _highest(model, training, found, held, target)) is found:
                    return float(proposal if is_there and slope > 0 else distance)
                nearest, outside = higher, np.inf
                continue
            if is_narrow:
                # A profile has no jumps, so the outer end of the bracket was on a lower branch.
                nearest, outside, distance = innermost, np.inf, 1.1 * distance
                continue
        # Even a refit that stopped early shows that the profile is at least that high.
        if root < critical:
            inside, failed, innermost = distance, distance + 2 * (failed - distance), found
        elif found.converged:
            outside = distance
        else:
            failed, failures = distance, failures + 1
        if failures > _MOST_FAILURES:
            return np.nan
        if found.converged and root < 1.5 * critical:
            nearest = found
        if not inside < proposal < min(outside, failed, 4 * distance):
            proposal = 2 * distance if min(outside, failed) == np.inf else (inside + min(outside, failed)) / 2
        distance = proposal
    return np.inf if min(outside, failed) == np.inf else np.nan


@numerical
def profile_curve(model: Model, j: int, values: Array) -> Array:
    """The likelihood-ratio χ² at each value of coefficient j."""
    training = model.rows_for("A profile")
    held, result = training.functionals[[j]], np.empty(len(values))
    for side in (values < model.values[j], values >= model.values[j]):
        nearest = training.solution
        for k in sorted(np.flatnonzero(side), key=lambda k: abs(values[k] - model.values[j])):
            found = _refit(
                model, training, _moved(nearest, held, values[k] - held @ training.shift), held, _accuracy(model), False
            )
            result[k] = 2 * (training.solution.value - found.value) / model.dispersion if found.converged else np.nan
            nearest = found if found.converged else nearest
    return result

"""Fits with some combinations of coefficients held fixed, and the likelihood-ratio and score statistics from them.

For a Firth fit the objective is the penalised likelihood, with the whole model's penalty throughout.
"""

from dataclasses import replace

import numpy as np

from glmfit.arrays import Array
from glmfit.design.cholesky import Cholesky
from glmfit.design.threads import numerical
from glmfit.errors import ConvergenceWarning, warn
from glmfit.fitting.maximum import Maximum
from glmfit.formula.sampling import SamplingDesign
from glmfit.inference.model import Model
from glmfit.models.glm.problem import models_risks
from glmfit.models.kind import Ability
from glmfit.objectives.firth import Firth
from glmfit.solvers.maxima import highest_maximum, is_higher, widest_margin
from glmfit.solvers.newton import TOLERANCE, Solution, newton, orthonormal

# A fit that ends within a decrement of δ has its value corrected by δ/2. What error is left shrinks as the data grow
# and the objective becomes quadratic, so δ may grow with them. Limits are right to about 1e-5 standard errors.
_ACCURACY_AT_1000_ROWS, _LOOSEST = 1e-7, 5e-4
# Several maxima have been seen only in small fits, with few rows that overlap for each coefficient.
_MOST_COEFFICIENTS, _ROWS_PER_COEFFICIENT, _FEW_ROWS = 30, 15, 100
# Each costs a refit for every test and limit. These try flatter and steeper slopes.
_RESTARTS = 3
# Beyond this Wald statistic, the null hypothesis is too far away for the quadratic start alone.
_FAR_WALD = 15
# The walk to a distant null hypothesis begins with the first share of the way, and gives up below the second.
_FIRST_STRIDE, _SHORTEST_STRIDE = 0.25, 0.01
# For each row. A score statistic errs by the distance to the restricted maximum, and not by its square.
_SCORE_ACCURACY = 1e-14
# A statistic above the first needs only so much relative accuracy, and never more than three decimals.
_LARGE_STATISTIC, _RELATIVE_ACCURACY, _THREE_DECIMALS = 100, 1e-7, 1e-3


def likelihood_obstacle(sampling: SamplingDesign) -> str:
    """Why likelihood-based tests and intervals are invalid for these rows, or ""."""
    if sampling.is_weighted:
        return "sampling weights"
    return "clustered rows" if sampling.clusters else ""


def require_likelihood(model: Model, task: str, alternative: str) -> None:
    model.require(Ability.LIKELIHOOD, task)
    model.require_inference(task)
    if model.is_bias_corrected:
        raise ValueError(
            f"{task} needs the likelihood's maximum, which bias-corrected estimates are not. Use {alternative}."
        )
    if not model.covariance.dispersion > 0:
        raise ValueError(f"{task} needs some residual variation, but the model fits every row exactly.")
    if obstacle := likelihood_obstacle(model.spec.sampling):
        raise ValueError(f"{task} rests on the likelihood, which is not valid with {obstacle}. Use {alternative}.")
    if model.covariance.is_robust and model.family is not None and models_risks(model.spec, model.family):
        raise ValueError(f"{task} rests on the Poisson variance, which a 0/1 outcome does not have. Use {alternative}.")


def accuracy_for(model: Model) -> float:
    """In units of the log-likelihood."""
    return min(_ACCURACY_AT_1000_ROWS * max((model.sample.nobs / 1000) ** 2, 0.1), _LOOSEST)


def quadratic_start(solution: Solution, held: Array, targets: Array) -> Array:
    """The best b with `held @ b = targets`, were the objective quadratic."""
    axes, triangle = np.linalg.qr(solution.factor.whiten(held.T))
    return solution.coef + solution.factor.unwhiten(axes @ np.linalg.solve(triangle.T, targets - held @ solution.coef))


def held_fit(model: Model, maximum: Maximum, start: Array, held: Array, accuracy: float, curvature: bool) -> Solution:
    objective = maximum.objective
    unit = model.covariance.dispersion / objective.scale
    return newton(
        objective,
        objective.likelihood.off_stationary(start, held),
        tol=accuracy * unit,
        # The dispersion of an exact fit is itself rounding.
        floor=max(_LOOSEST * unit, TOLERANCE),
        guess=maximum.solution.factor,
        held=held,
        final_curvature=curvature,
    )


def is_wide_firth(maximum: Maximum) -> bool:
    """Whether it is Firth's fit, with too many coefficients for a search among several maxima."""
    return isinstance(maximum.objective, Firth) and len(maximum.solution.coef) > _MOST_COEFFICIENTS


def _may_branch(model: Model, maximum: Maximum, fewest_rows: int = 0) -> bool:
    """Firth's objective can have several maxima where single rows have much leverage."""
    if not isinstance(maximum.objective, Firth):
        return False
    (total, separated), rank = model.estimation.observations, model.coefficients.rank
    has_few_rows = total - separated <= max(_ROWS_PER_COEFFICIENT * rank, fewest_rows)
    return has_few_rows and rank <= _MOST_COEFFICIENTS and not maximum.objective.curvature_cost


def highest_branch(model: Model, maximum: Maximum, found: Solution, held: Array, targets: Array) -> Solution:
    """`found`, or a higher maximum with the same `held @ b`."""
    objective, null = maximum.objective, maximum.problem.start
    if not (_may_branch(model, maximum, _FEW_ROWS) and isinstance(objective, Firth)):
        return found

    def onto_constraint(start: Array) -> Array:
        return quadratic_start(replace(found, coef=start), held, targets)

    def climb(start: Array) -> Solution:
        return held_fit(model, maximum, onto_constraint(start), held, _ACCURACY_AT_1000_ROWS, False)

    steep = climb(widest_margin(objective, onto_constraint(null), held))
    restarts = _RESTARTS if _may_branch(model, maximum) else 0
    return highest_maximum(climb, steep if is_higher(steep, found) else found, null, restarts)


@numerical
def restricted(model: Model, held: Array, curvature: bool = False) -> Solution:
    """The maximum at which `held` times the reported b is 0."""
    maximum = model.maximum_for("A likelihood-based test")
    if not len(held):
        return maximum.solution
    best, targets = maximum.solution, -held @ maximum.shift
    start = quadratic_start(best, held, targets)
    wald = float(np.sum(((start - best.coef) @ best.factor.lower) ** 2)) / model.covariance.dispersion
    accuracy = _SCORE_ACCURACY * model.sample.nobs if curvature else accuracy_for(model)
    if wald > _LARGE_STATISTIC and not curvature:
        accuracy = max(accuracy, min(_RELATIVE_ACCURACY * wald, _THREE_DECIMALS))
    found = held_fit(model, maximum, start, held, accuracy, curvature)
    if not found.converged or isinstance(maximum.objective, Firth):
        found = _from_other_starts(model, maximum, found, held, targets, accuracy, wald > _FAR_WALD)
    if curvature and found.point.curvature is None:
        return held_fit(model, maximum, found.coef, held, accuracy, True)
    return found


def _from_other_starts(
    model: Model, maximum: Maximum, found: Solution, held: Array, targets: Array, accuracy: float, is_far: bool
) -> Solution:
    """The quadratic start may be out of range, or lead to a lower maximum."""
    if not found.converged or is_far or _may_branch(model, maximum):
        null = maximum.problem.start
        plain = null + np.linalg.lstsq(held, targets - held @ null, rcond=None)[0]
        other = held_fit(model, maximum, plain, held, accuracy, False)
        found = other if is_higher(other, found) or (not found.converged and other.value > found.value) else found
    if not found.converged:
        # Walk there from the maximum, in strides that are halved when a refit fails.
        nearest, done, stride, origin = maximum.solution, 0.0, _FIRST_STRIDE, held @ maximum.solution.coef
        while done < 1 and stride > _SHORTEST_STRIDE:
            share = min(done + stride, 1)
            start = quadratic_start(nearest, held, origin + share * (targets - origin))
            trial = held_fit(model, maximum, start, held, accuracy, False)
            nearest, done, stride = (trial, share, 2 * stride) if trial.converged else (nearest, done, stride / 2)
        found = nearest if done == 1 else found
    return highest_branch(model, maximum, found, held, targets) if found.converged else found


def without_test() -> float:
    warn("A fit under a null hypothesis did not converge, so its test is missing. Use a Wald test.", ConvergenceWarning)
    return np.nan


def likelihood_ratio(model: Model, small: Solution, big: Solution) -> float:
    if not (small.converged and big.converged):
        return without_test()
    return max(2 * (big.value - small.value), 0) / model.covariance.dispersion


def score_statistic(model: Model, small: Solution, held_in_big: Array) -> float:
    """U' I⁻¹ U at the smaller fit, within the directions that the bigger model frees."""
    likelihood = model.maximum_for("A score test").objective
    point = small.point if small.point.curvature is not None else likelihood(small.coef, True)
    assert point.curvature is not None
    information = point.information or Cholesky(point.curvature)
    white = information.whiten(point.score)
    if len(held_in_big):
        fixed = orthonormal(information.whiten(held_in_big.T))
        white = white - fixed @ (white @ fixed)
    return float(np.divide(white @ white, model.covariance.dispersion)) if small.converged else np.nan

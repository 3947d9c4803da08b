"""Fits with some combinations of coefficients held fixed: likelihood-ratio statistics and profile intervals.

For a Firth fit the objective is the penalised likelihood, with the whole model's penalty throughout.
"""

from dataclasses import replace

import numpy as np

from glmfit.arrays import Array
from glmfit.design.threads import numerical
from glmfit.engine.newton import Solution, newton
from glmfit.engine.penalties import Firth
from glmfit.errors import ConvergenceWarning, warn
from glmfit.inference.estimates import critical_value
from glmfit.inference.model import Model, Training

# A fit that ends within a decrement of δ has its value corrected by δ/2. What error is left shrinks as the data grow
# and the objective becomes quadratic, so δ may grow with them. Limits are right to about 1e-5 standard errors.
_ACCURACY_AT_1000_ROWS, _LOOSEST = 1e-7, 5e-4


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
    return min(_ACCURACY_AT_1000_ROWS * max((model.census.nobs / 1000) ** 2, 0.1), _LOOSEST)


def _moved(solution: Solution, held: Array, targets: Array) -> Array:
    """The best θ with `held @ θ = targets`, were the objective quadratic."""
    axes, triangle = np.linalg.qr(solution.factor.whiten(held.T))
    return solution.theta + solution.factor.unwhiten(
        axes @ np.linalg.solve(triangle.T, targets - held @ solution.theta)
    )


def _refit(model: Model, training: Training, start: Array, held: Array, accuracy: float, curvature: bool) -> Solution:
    objective = training.objective
    tol = accuracy * model.dispersion / objective.scale
    return newton(objective, start, tol=tol, guess=training.solution.factor, held=held, final_curvature=curvature)


def _may_branch(model: Model, training: Training) -> bool:
    """Firth's objective can have several maxima where single rows have much leverage."""
    overlapping = model.census.used - model.separation.count
    is_small = model.rank <= 30 and not training.objective.curvature_cost and overlapping <= 15 * model.rank
    return isinstance(training.objective, Firth) and is_small


def _other_branch(model: Model, training: Training, found: Solution, held: Array) -> Solution | None:
    """A higher maximum with the same `held @ θ`, sought from steeper and flatter versions of this one."""
    if not _may_branch(model, training):
        return None
    targets, others = held @ found.theta, []
    for scale in (0.3, 2, 4):
        scaled = replace(found, theta=training.null_theta + scale * (found.theta - training.null_theta))
        others.append(_refit(model, training, _moved(scaled, held, targets), held, 1e-7, False))
    best = max(others, key=lambda other: other.value)
    return best if best.converged and best.value > found.value + 1e-5 else None


@numerical
def restricted(model: Model, held: Array, curvature: bool = False) -> Solution:
    """The maximum with `held @ θ = 0`."""
    training = model.rows_for("A likelihood-based test")
    if not len(held):
        return training.solution
    start = _moved(training.solution, held, np.zeros(len(held)))
    # A large statistic needs fewer decimals.
    wald = float(np.sum(((start - training.solution.theta) @ training.solution.factor.lower) ** 2)) / model.dispersion
    accuracy = 1e-14 * model.census.nobs if curvature else max(_accuracy(model), 1e-7 * wald * (wald > 100))
    found = _refit(model, training, start, held, accuracy, curvature)
    if not found.converged or _may_branch(model, training):
        # The quadratic start may be out of range, or on a lower branch.
        plain = training.null_theta - np.linalg.lstsq(held, held @ training.null_theta, rcond=None)[0]
        found = max(found, _refit(model, training, plain, held, accuracy, curvature), key=lambda fit: fit.value)
    return found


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
        training = model.rows_for("A profile interval")
        return profile_interval(model, training.functionals[j], level)

    return list(model.remembered(f"profile limits {j} {level}", compute))


@numerical
def profile_interval(model: Model, functional: Array, level: float) -> list[float]:
    """The limits for `functional @ θ`."""
    training, critical = model.rows_for("A profile interval"), critical_value(level, model.errors.df)
    centre = float(functional @ training.solution.theta)
    reach = critical * float(np.sqrt(model.dispersion * functional @ training.solution.factor.solve(functional)))
    below = _distance(model, training, -functional, critical, reach)
    # To first order, what one side loses to skewness the other gains.
    guess = 2 * reach - below if 0.8 * reach < below < 1.2 * reach else reach
    limits = [centre - below, centre + _distance(model, training, functional, critical, guess)]
    if np.isnan(limits).any():
        warn("A profile is too flat to follow to its limit, which is left as NaN. Use ci='wald'.", ConvergenceWarning)
    return limits


def _distance(model: Model, training: Training, functional: Array, critical: float, distance: float) -> float:
    """How far `functional @ θ` can rise until the signed root of the likelihood ratio reaches the critical value.

    Newton's method on that root, which is nearly linear, within a bracket.
    """
    best, held, accuracy = training.solution, functional[None], _accuracy(model)
    centre = float(functional @ best.theta)
    inside, outside, nearest = 0.0, np.inf, best
    for _ in range(80):
        found = _refit(model, training, _moved(nearest, held, np.array([centre + distance])), held, accuracy, False)
        root = np.sqrt(max(2 * (best.value - found.value), 0) / model.dispersion) if found.converged else np.inf
        proposal = np.nan
        if 0 < root < np.inf:
            # The profile's slope is the constraint's Lagrange multiplier.
            along = found.factor.solve(functional)
            slope = -(along @ found.point.score) / (along @ functional) / (model.dispersion * root)
            proposal = distance + (critical - root) / slope if slope > 0 else np.nan
            # Newton's last step errs by its square times the bend of the root.
            if (critical - root) ** 2 * min(30 * abs(slope * distance / root - 1) + 0.1, 10) <= accuracy and slope > 0:
                if (higher := _other_branch(model, training, found, held)) is None:
                    return float(proposal)
                nearest, outside = higher, np.inf
                continue
        inside, outside = (distance, outside) if root < critical else (inside, distance)
        if root < 1.5 * critical:
            nearest = found
        if not inside < proposal < min(outside, 4 * distance):
            proposal = 2 * distance if outside == np.inf else (inside + outside) / 2
        if outside - inside < 1e-9 * inside:
            return float(inside) if root < np.inf else np.nan
        distance = proposal
    return np.inf if outside == np.inf else np.nan


@numerical
def profile_curve(model: Model, j: int, values: Array) -> Array:
    """The likelihood-ratio χ² at each value of coefficient j."""
    training = model.rows_for("A profile")
    held, result = training.functionals[[j]], np.empty(len(values))
    for side in (values < model.values[j], values >= model.values[j]):
        nearest = training.solution
        for k in sorted(np.flatnonzero(side), key=lambda k: abs(values[k] - model.values[j])):
            found = _refit(model, training, _moved(nearest, held, values[[k]]), held, _accuracy(model), False)
            result[k] = 2 * (training.solution.value - found.value) / model.dispersion if found.converged else np.nan
            nearest = found if found.converged else nearest
    return result

"""Solving generalised estimating equations by Fisher scoring, from the fit to independent rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from glmfit.arrays import Array
from glmfit.design.cholesky import Cholesky
from glmfit.errors import DataError, counted
from glmfit.fitting.flic import Flic
from glmfit.fitting.maximum import Maximum
from glmfit.models.gee.equations import EstimatingEquations
from glmfit.models.gee.problem import as_gee, correlated_rows, estimating_equations
from glmfit.models.glm.likelihood import GlmLikelihood
from glmfit.objectives.objective import Point
from glmfit.objectives.wrappers import Limit, Plain
from glmfit.solvers.newton import MAX_ITER, MOST_HALVINGS, NOISE_FLOOR, TOLERANCE, Iteration, Solution

# A decrement this small beside the problem's scale comes from the rounding of the outcomes themselves.
_ROUNDING = 1e-29
# On large data the information is kept for as long as each step cuts the decrement to this share.
_FAST_RATE = 0.02
# Steps that overshoot are shortened, but to no less than this share.
_SHORTEST_STEP = 0.05
# Where Σ r² has grown by this factor, some fitted means are lost in rounding, and there is no way back.
_RUNAWAY = 1e16


def gee_maximum(structure: str, sizes: Array, verdict: Callable[[Maximum], str], independent: Maximum) -> Maximum:
    """`sizes` are the clusters'. `verdict` words the separation of a fit whose estimates are infinite."""
    maximum, problem, words = independent, independent.problem, structure
    if structure != "independence":
        rows = correlated_rows(problem.model_frame, structure)
        maximum = _solve_equations(independent, estimating_equations(problem, _start(independent, verdict), *rows))
        equations = maximum.objective.likelihood
        assert isinstance(equations, EstimatingEquations)
        words = equations.correlation.words()
    continuation = partial(gee_maximum, structure, sizes, verdict)
    return replace(maximum, problem=replace(as_gee(maximum.problem, words, sizes), continuation=continuation))


def _start(independent: Maximum, verdict: Callable[[Maximum], str]) -> GlmLikelihood:
    """The fitted likelihood of independent rows, if its maximum is a point to go on from."""
    likelihood, solution = independent.objective.likelihood, independent.solution
    assert isinstance(likelihood, GlmLikelihood)
    if isinstance(independent.objective, Limit):
        remedy = "Leave out firth=False" if independent.problem.has_firth else "Merge levels, remove those terms"
        raise DataError(
            f"{verdict(independent)} GEE has no limit at infinite estimates. "
            f"{remedy}, or use correlation='independence'."
        )
    if likelihood.rows_on_boundary(solution.coef):
        raise DataError(
            "Some fitted means are at the very edge of their range, where GEE has no solution. Use the family's "
            "default link with risk_ratios() or marginal_effects(), or family='poisson' for risk ratios."
        )
    if not solution.converged:
        raise _not_converged(len(solution.history) - 1)
    return likelihood


def _solve_equations(independent: Maximum, equations: EstimatingEquations) -> Maximum:
    """With Firth's penalty and intercept if the fit to independent rows has them."""
    objective, solution = _scoring(independent, equations)
    problem = replace(independent.problem, likelihood=objective.likelihood)
    flic = independent.flic and Flic.of(problem, objective.likelihood, solution.coef)
    return replace(independent, problem=problem, objective=objective, solution=solution, flic=flic)


def _scoring(independent: Maximum, equations: EstimatingEquations) -> tuple[Plain, Solution]:
    """Estimate the correlation and take one step, in turn. There is no objective, so no line search either."""
    settings, coef = independent.settings, independent.solution.coef
    history: list[Iteration] = []
    step, share, is_fresh, least_sum = np.zeros_like(coef), 1.0, True, np.inf
    for _ in range((settings.max_iter or MAX_ITER) + 1):
        if (found := _step_halving(independent.objective, equations, coef, share * step, is_fresh)) is None:
            break
        objective, point, squares, taken = found
        coef, share = point.coef, share * taken
        if point.curvature is not None:
            factor = Cholesky(point.curvature)
        previous, step = step, factor.solve(point.score)
        decrement = float(point.score @ step)
        last = history[-1].decrement if history else np.inf
        history.append(Iteration(np.nan, decrement, share, len(history) + 1, is_fresh))
        # Steps that run away inflate Σ r² even faster than the decrement, which would then look small beside it.
        if squares > _RUNAWAY * least_sum:
            break
        least_sum = min(squares, least_sum)
        is_stalled = last <= decrement <= NOISE_FLOOR * least_sum
        if is_stalled or decrement <= (settings.tol or TOLERANCE) * least_sum + _ROUNDING * equations.scale:
            if not is_fresh:
                point = objective(coef, True)
                assert point.curvature is not None
                factor = Cholesky(point.curvature)
            if factor.damped:
                break
            return objective, Solution(point, factor, coef + step, np.nan, True, tuple(history))
        is_fresh = not equations.curvature_cost or decrement > _FAST_RATE * last
        share = _next_share(share, previous @ factor.lower, step @ factor.lower)
    raise _not_converged(len(history) - 1)


def _step_halving(
    wrapper: Plain, equations: EstimatingEquations, coef: Array, step: Array, curvature: bool
) -> tuple[Plain, Point, float, float] | None:
    """The equations, their point and Σ r² after the longest share of a step that keeps all means in range."""
    for share in 0.5 ** np.arange(MOST_HALVINGS):
        trial = coef + share * step
        if (updated := equations.with_correlation_at(trial)) is not None:
            objective = replace(wrapper, likelihood=updated[0])
            if (point := objective(trial, curvature)).value > -np.inf:
                return objective, point, updated[1], float(share)
    return None


def _next_share(share: float, previous: Array, step: Array) -> float:
    """Aitken's relaxation: the share that the secant rule gives, from the last two whitened steps."""
    fall = previous @ (previous - step)
    return float(np.clip(share * (previous @ previous) / fall, _SHORTEST_STEP, 1)) if fall > 0 else 1.0


def _not_converged(iterations: int) -> DataError:
    return DataError(
        f"GEE did not converge in {counted(max(iterations, 0), 'iteration')}, so there are no estimates. Its equations "
        "may have no solution: use a simpler correlation= (the clustered errors allow for any), the family's default "
        "link, firth=True, or a higher max_iter=."
    )

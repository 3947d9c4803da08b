"""The way from a GLM's model frame to a Model by generalised estimating equations."""

from dataclasses import replace
from functools import partial

import numpy as np

from glmfit.api.options import Options
from glmfit.api.pipeline import find_maximum
from glmfit.arrays import Array
from glmfit.errors import DataError
from glmfit.families import Family
from glmfit.fitting.gee import not_converged, solve_equations
from glmfit.fitting.maximum import Maximum
from glmfit.fitting.qic import qic
from glmfit.formula.model_frame import ModelFrame
from glmfit.inference.estimation import estimate
from glmfit.inference.model import Model
from glmfit.models.gee.correlation import positions_shown
from glmfit.models.gee.equations import EstimatingEquations
from glmfit.models.gee.problem import as_gee, cluster_sizes, correlated_rows, estimating_equations
from glmfit.models.gee.result import GeeResult
from glmfit.models.glm.likelihood import GlmLikelihood
from glmfit.models.glm.problem import glm_problem
from glmfit.objectives.wrappers import Limit
from glmfit.report.fit_cautions import explained_separation, with_fit_cautions


def fit_gee(model_frame: ModelFrame, family: Family, options: Options) -> Model:
    """The fit to independent rows comes first. It settles aliasing, separation and θ, and gives the start."""
    assert options.correlation is not None
    # This also refuses a Dask frame before it is fitted.
    sizes = cluster_sizes(model_frame)
    independent = find_maximum(glm_problem(model_frame, family, options.is_ppml(family)), options)
    maximum = _continued(options.correlation, sizes, independent)
    model, equations = estimate(maximum, options.vcov, options.bread), maximum.objective.likelihood
    if isinstance(equations, EstimatingEquations):
        labels, matrix = equations.correlation.shown()
        if not model.is_firth:
            model = replace(model, estimation=replace(model.estimation, method="gee"))
    else:
        labels = positions_shown(sizes.max())
        matrix = np.eye(len(labels))
    criterion = np.nan if model.is_limit or model.estimation.no_inference else qic(independent, maximum)
    return with_fit_cautions(replace(model, details=GeeResult(labels, matrix.tolist(), criterion)))


def _continued(structure: str, sizes: Array, independent: Maximum) -> Maximum:
    maximum, problem, words = independent, independent.problem, structure
    if structure != "independence":
        rows = correlated_rows(problem.model_frame, structure)
        maximum = solve_equations(independent, estimating_equations(problem, _start(independent), *rows))
        equations = maximum.objective.likelihood
        assert isinstance(equations, EstimatingEquations)
        words = equations.correlation.words()
    problem = replace(as_gee(maximum.problem, words, sizes), continuation=partial(_continued, structure, sizes))
    return replace(maximum, problem=problem)


def _start(independent: Maximum) -> GlmLikelihood:
    """The fitted likelihood of independent rows, if its maximum is a point to go on from."""
    likelihood, solution = independent.objective.likelihood, independent.solution
    assert isinstance(likelihood, GlmLikelihood)
    if isinstance(independent.objective, Limit):
        remedy = "Leave out firth=False" if independent.problem.has_firth else "Merge levels, remove those terms"
        raise DataError(
            f"{explained_separation(estimate(independent, 'CR0'))} GEE has no limit at infinite estimates. "
            f"{remedy}, or use correlation='independence'."
        )
    if likelihood.rows_on_boundary(solution.coef):
        raise DataError(
            "Some fitted means are at the very edge of their range, where GEE has no solution. Use the family's "
            "default link with risk_ratios() or marginal_effects(), or family='poisson' for risk ratios."
        )
    if not solution.converged:
        raise not_converged(len(solution.history) - 1)
    return likelihood

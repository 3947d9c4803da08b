"""From an elastic net's problem to its path of penalties, cross-validated if the plan asks."""

from dataclasses import dataclass

import numpy as np

from glmfit.design.sparse import is_sparse
from glmfit.errors import DataError, listing
from glmfit.fitting.penalty_folds import Folds
from glmfit.fitting.unpenalised import FreePart
from glmfit.models.elastic_net.fitting import PenaltyPlan, solve_path
from glmfit.models.elastic_net.path import Penalty
from glmfit.models.elastic_net.problem import NetProblem
from glmfit.models.elastic_net.result import PenaltyPath
from glmfit.models.elastic_net.unpenalised import free_terms


@dataclass(frozen=True, eq=False)
class FittedPath:
    path: PenaltyPath
    null_deviance: float
    #: The columns that were held at 0 for being constant, and the penalties at which some fit did not converge.
    constants: list[str]
    failed: list[float]
    #: How many rows the cross-validation could not predict.
    unscored: int


def fit_path(problem: NetProblem, plan: PenaltyPlan, max_iter: int, tol: float | None) -> FittedPath:
    spec, design = problem.model_frame.spec, problem.block.design
    terms, free = free_terms(spec, plan.unpenalised), np.zeros(spec.width, bool)
    free[[j for term in terms for j in term.columns]] = True
    free_part = FreePart(problem, terms) if len(terms) > spec.has_intercept else None
    if free_part is not None:
        if free.all():
            raise DataError("unpenalised= names every term, so there is nothing to penalise. Use glmfit.logit or glm.")
        free_part.require_estimates()
    folds = Folds.of(problem, plan, free_part) if plan.validates else None
    penalty = Penalty(plan.l1_ratio, 1 - plan.l1_ratio, free, plan.standardises)
    solver = problem.path(problem.block, penalty, max_iter)
    is_constant = ~solver.varies & ~solver.free
    if is_sparse(design) and solver.varies.any():
        # Words that no text has, and the unused columns of a hash, are the usual thing.
        is_constant[np.delete(np.arange(spec.width), design.layout.positions)] = False
    constants = [spec.names[j] for j in np.flatnonzero(is_constant)]
    if not solver.varies.any():
        cause = f"Every {'other ' if free_part else ''}predictor is constant ({listing(constants, quote=False)})"
        raise DataError(
            f"{cause if constants else 'There is no predictor'}, so there is nothing to penalise. Add a predictor that "
            "varies to the formula."
        )
    alphas, optima = solve_path(solver, plan, problem.model_frame.sample.nobs, tol)
    failed = [alpha for alpha, optimum in zip(alphas, optima) if not optimum.converged]
    validation = None
    if folds is not None:
        validation, also = folds.validate(penalty, alphas, max_iter, tol)
        failed += also
    values = np.array([problem.params(optimum.coefficients, penalty) for optimum in optima])
    used, weight = np.flatnonzero(values.any(axis=0)), solver.likelihood.weight
    path = PenaltyPath(
        l1_ratio=plan.l1_ratio,
        alphas=alphas,
        used=used,
        values=values[:, used],
        spreads=solver.spreads[used % spec.width],
        deviances=[optimum.deviance * weight for optimum in optima],
        validation=validation,
        unpenalised=np.flatnonzero(free)[int(spec.has_intercept) :].tolist(),
        standardises=plan.standardises,
    )
    return FittedPath(path, solver.null_deviance * weight, constants, failed, 0 if folds is None else folds.unscored)

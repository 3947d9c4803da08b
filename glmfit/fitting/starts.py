"""The first fit: from the user's start, from a subsample's maximum, or from no effects."""

from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.design.cholesky import Cholesky
from glmfit.errors import listing
from glmfit.fitting.settings import FitSettings
from glmfit.fitting.solving import solver
from glmfit.models.problem import Problem
from glmfit.objectives.abilities import Separable
from glmfit.separation.cone import proves_overlap
from glmfit.solvers.newton import Solution, newton

# Slow iterations in a row before we look for separation. On small data a few more cost less than looking.
_PATIENCE_LARGE, _PATIENCE_SMALL, _PATIENCE_PILOT = 2, 7, 3
# A subsample's maximum is itself some standard errors from that of all the rows, so it need not be exact.
_PILOT_TOLERANCE = 1e-6
# A start that has not led to the maximum in this many iterations was a bad one.
_PILOT_ITERATIONS = 30
# A coefficient that has kept less than this share of its information is separated in the subsample.
_INFORMED = 0.3
# With fewer informed coefficients than this share, the subsample is no better a start than no effects.
_MOSTLY = 0.8


def first_fit(problem: Problem, settings: FitSettings) -> tuple[Solution, bool]:
    """The likelihood's maximum, or a point on the way to infinity; and whether overlap is proven already."""
    likelihood, solve = problem.likelihood, solver(settings)
    patience: int | None = _PATIENCE_LARGE if likelihood.curvature_cost else _PATIENCE_SMALL
    if settings.start is not None:
        return solve(likelihood, given_start(problem, settings.start), patience=patience), False
    rough: dict[str, Any] = {} if problem.curvature is None else {"guess": Cholesky(problem.curvature), "rough": True}
    pilot_limit = settings.max_iter or _PILOT_ITERATIONS
    pilot = problem.working.pilot
    if pilot is None or not likelihood.curvature_cost or settings.solver != "irls":
        return solve(likelihood, problem.start, patience=patience, **rough), False

    small = likelihood.on(pilot)
    near = newton(
        small, problem.start, tol=_PILOT_TOLERANCE, max_iter=_PILOT_ITERATIONS, patience=_PATIENCE_PILOT, **rough
    )
    # A direction that separates all the rows would separate these too.
    overlaps = near.converged and (not isinstance(small, Separable) or proves_overlap(small, near))
    if overlaps:
        patience = patience if likelihood.is_bounded else None
        found = solve(likelihood, near.coef, max_iter=pilot_limit, guess=near.factor, patience=patience)
    elif (start := _informed_part(problem, near)) is not None:
        found = solve(likelihood, start, max_iter=pilot_limit, patience=1, **rough)
    else:
        found = None
    # An outlier that the subsample missed can make its maximum a bad start.
    was_stopped = found is not None and (found.crawling or settings.max_iter) and found.value > near.history[0].value
    if found is not None and (found.converged or was_stopped):
        return found, overlaps
    return solve(likelihood, problem.start, patience=patience, **rough), overlaps


def _informed_part(problem: Problem, near: Solution) -> Array | None:
    """A subsample that is separated, or lacks a rare level, may still say much of the other coefficients."""
    if problem.curvature is None or problem.likelihood.is_bounded:
        return None
    kept = near.factor.diagonal / problem.curvature.diagonal()
    is_informed = kept > _INFORMED * np.median(kept)
    if is_informed.mean() > _MOSTLY and np.median(kept) > _INFORMED:
        return np.where(is_informed, near.coef, problem.start)
    return None


def given_start(problem: Problem, start: Any) -> Array:
    """b from coefficients in order or by name, or from an earlier fit. What that fit lacks starts at 0."""
    index = problem.index.for_pandas
    is_fit = hasattr(start, "params")
    values = start.params if is_fit else start
    if isinstance(values, dict):
        values = pd.Series(values)
    if isinstance(values, pd.Series):
        if not is_fit and len(unknown := values.index.difference(index)):
            raise ValueError(f"start= names {listing(unknown)}, but the coefficients are {listing(index, 12)}.")
        values = values.reindex(index).replace([np.inf, -np.inf], np.nan).fillna(0)
    params = np.asarray(values, dtype=float)
    if params.shape != (len(index),) or not np.isfinite(params).all():
        raise ValueError(f"start= needs {len(index)} finite numbers, for {listing(index, 12)}, or an earlier fit.")
    return problem.reduce(params)

"""The same model under each of a survey's replicate weights. Its columns are built once, and only weights change."""

from dataclasses import replace
from functools import partial

import numpy as np

from glmfit.arrays import Array, weighted
from glmfit.design.block import Block
from glmfit.design.threads import in_order
from glmfit.fitting.maximum import Maximum
from glmfit.fitting.solving import settle
from glmfit.formula.survey_design import Replicated, places_of
from glmfit.objectives.abilities import Separable, WithNuisance
from glmfit.objectives.firth import Firth
from glmfit.progress import progress
from glmfit.separation.cone import proves_overlap
from glmfit.solvers.newton import TOLERANCE, Solution, newton

# A replicate starts within a fraction of a standard error of its maximum. Many more steps mean that it has none.
_MOST_ITERATIONS = 50
# Only the coefficients are used, and Newton's last step squares their error. So from here it reaches `TOLERANCE`.
_BEFORE_EXACT_STEP = 1e-10
# With less than this share of the full sample's information in some direction, a replicate does not determine it.
_NO_INFORMATION = 1e-8


def replicate_maxima(maximum: Maximum, survey: Replicated, starts: Array) -> list[Array | None]:
    """Each replicate's b, or None where it is separated, lacks a level, or does not converge."""
    pairs = list(zip(survey.changes, starts))
    found = in_order(lambda pair: _refitted(maximum, *pair), pairs)
    return [next(found) for _ in progress(pairs, "Replicates")]


def _reweighted(changes: Array, block: Block) -> Block:
    """A negative weight keeps its sign, so that the score stays linear in the weights."""
    factors = 1 + changes[places_of(block.rows)]
    return replace(block, weights=weighted(factors, block.weights)).where(factors != 0)


def _refitted(maximum: Maximum, changes: Array, start: Array) -> Array | None:
    whole, full = maximum.objective.likelihood, maximum.solution
    objective = replace(maximum.objective, likelihood=whole.on(whole.blocks.kept(partial(_reweighted, changes))))
    solve = partial(newton, max_iter=_MOST_ITERATIONS, tol=_BEFORE_EXACT_STEP if objective.is_exact else TOLERANCE)
    found = solve(objective, start, guess=full.factor)
    if not found.converged:
        found = solve(objective, full.coef)
    objective, found = settle(objective, found, maximum.problem.start, solve)
    likelihood = objective.likelihood
    if not found.converged or (isinstance(likelihood, WithNuisance) and likelihood.rows_on_boundary(found.coef)):
        return None
    # With all the rows, a replicate has the full sample's rank and overlap.
    if changes.min() > -1:
        return found.coef
    is_finite = (
        isinstance(objective, Firth) or not isinstance(likelihood, Separable) or proves_overlap(likelihood, found)
    )
    return found.coef if is_finite and _is_determined(found, full) else None


def _is_determined(found: Solution, full: Solution) -> bool:
    relative = full.information.whiten(found.information.lower)
    return not found.information.damped and np.linalg.svd(relative, compute_uv=False).min() ** 2 > _NO_INFORMATION

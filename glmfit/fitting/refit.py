"""The one way to fit a model again: with other rows, or with some of its terms."""

from collections.abc import Sequence
from dataclasses import replace

from glmfit.design.threads import numerical
from glmfit.fitting.maximise import maximise
from glmfit.fitting.maximum import Maximum
from glmfit.formula.model_frame import ModelFrame
from glmfit.formula.terms import Term
from glmfit.models.problem import Problem


@numerical
def refit(maximum: Maximum, *, rows: ModelFrame | None = None, terms: Sequence[Term] | None = None) -> Maximum:
    """By the same method and fallback, with the same levels and knots.

    `rows` take the place of the fit's, with their own Spec.
    """
    problem, start = maximum.problem, None
    model_frame = rows or problem.model_frame
    if problem.continuation is not None and rows is not None:
        # Its frequencies would repeat rows within a cluster, where a resample means to repeat the cluster.
        raise ValueError(f"Resampling is not available for this model ({problem.wording.title}).")
    if terms is not None:
        model_frame = model_frame.with_terms(terms)
    elif maximum.marked is None and maximum.solution.converged and _can_start_warm(problem, model_frame):
        start = problem.expand(maximum.solution.coef)
    found = maximise(problem.rebuild(model_frame), replace(maximum.settings, start=start))
    return found if problem.continuation is None else problem.continuation(found)


def _can_start_warm(problem: Problem, model_frame: ModelFrame) -> bool:
    """Under other knots the old coefficients are still near, but could put a bounded mean out of range."""
    old, new = problem.model_frame.spec, model_frame.spec
    return new is old or (new.terms is old.terms and not problem.likelihood.is_bounded)

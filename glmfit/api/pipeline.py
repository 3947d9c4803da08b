"""The one way from a Problem to a Model, which every model with a likelihood takes."""

from dataclasses import replace

from glmfit.api.options import Options
from glmfit.errors import DataError
from glmfit.fitting.maximise import maximise
from glmfit.fitting.maximum import Maximum
from glmfit.fitting.settings import FitSettings
from glmfit.formula.spec import nothing_to_estimate
from glmfit.inference.estimation import estimate
from glmfit.inference.model import Model
from glmfit.models.kind import Ability
from glmfit.models.problem import Problem
from glmfit.objectives.wrappers import Limit
from glmfit.report.fit_cautions import explained_separation, with_fit_cautions


def fit_model(problem: Problem, options: Options, prefix: str = "") -> Model:
    """`prefix` begins each warning."""
    if problem.model_frame.spec.random:
        return with_fit_cautions(estimate(_mixed_maximum(problem, options), None), prefix)
    return with_fit_cautions(estimate(find_maximum(problem, options), options.vcov, options.bread), prefix)


def _mixed_maximum(problem: Problem, options: Options) -> Maximum:
    """The fit to independent rows comes first. The limits on iterations, and any start, are for what follows it."""
    from glmfit.fitting.mixed import mixed_maximum

    independent = find_maximum(problem, replace(options, max_iter=None, tol=None, start=None))
    limit = estimate(independent, None) if isinstance(independent.objective, Limit) else None
    if limit is not None and limit.separation.kind == "complete":
        remedy = "Leave out firth=False" if problem.has_firth else "Merge levels, or remove those terms"
        raise DataError(f"{explained_separation(limit)} No row is left to show a variance between groups. {remedy}.")
    settings = replace(independent.settings, max_iter=options.max_iter, tol=options.tol, start=options.start)
    return mixed_maximum(options.quadrature, replace(independent, settings=settings))


def find_maximum(problem: Problem, options: Options) -> Maximum:
    if not problem.working.basis.rank:
        raise nothing_to_estimate(problem.model_frame.spec)
    if options.vcov in ("HC2", "HC3"):
        problem.kind.require(Ability.LEVERAGE, f"vcov={options.vcov!r} (unlike 'HC1')", problem.wording.title)
    settings = FitSettings(options.firth, options.solver, options.start, options.max_iter, options.tol)
    return maximise(problem, settings)

"""The one way from a Problem to a Model, which every model with a likelihood takes."""

from glmfit.api.options import Options
from glmfit.fitting.maximise import maximise
from glmfit.fitting.maximum import Maximum
from glmfit.fitting.settings import FitSettings
from glmfit.formula.spec import nothing_to_estimate
from glmfit.inference.estimation import estimate
from glmfit.inference.model import Model
from glmfit.models.kind import Ability
from glmfit.models.problem import Problem
from glmfit.report.fit_cautions import described


def fit_model(problem: Problem, options: Options, prefix: str = "") -> Model:
    """`prefix` begins each warning."""
    return described(estimate(find_maximum(problem, options), options.vcov, options.bread), prefix)


def find_maximum(problem: Problem, options: Options) -> Maximum:
    if not problem.working.basis.rank:
        raise nothing_to_estimate(problem.model_frame.spec)
    if options.vcov in ("HC2", "HC3"):
        problem.kind.require(Ability.LEVERAGE, f"vcov={options.vcov!r} (unlike 'HC1')", problem.wording.title)
    settings = FitSettings(options.firth, options.solver, options.start, options.max_iter, options.tol)
    return maximise(problem, settings)

"""The maximum of a mixed model, from that of independent rows, which has settled aliasing and separation."""

from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from glmfit.arrays import Array
from glmfit.design.source import only
from glmfit.errors import DataError
from glmfit.fitting.marginal import maximise_marginal
from glmfit.fitting.maximum import Maximum
from glmfit.fitting.starts import given_start
from glmfit.models.mixed.groups import Grouped, grouped
from glmfit.models.mixed.likelihood import MixedLikelihood
from glmfit.models.mixed.penalty import FixedPartFirth
from glmfit.models.mixed.problem import as_mixed, mixed_likelihood
from glmfit.models.mixed.start import mixed_start
from glmfit.objectives.abilities import Separable
from glmfit.objectives.firth import Firth
from glmfit.objectives.wrappers import Limit, Plain

# The quadrature's points for each effect, by the number of effects. Each rule is checked by the next.
_POINTS = {1: (5, 9, 15, 25, 37, 55, 81, 121, 181, 271), 2: (5, 9, 15, 21, 29, 41, 57)}
# The most points for one group that `quadrature=` may ask for.
_MOST_NODES = 5_000
# A gap of this many errors between the last two rules earns a warning.
_UNSETTLED = 0.1


def mixed_maximum(points: int | None, independent: Maximum) -> Maximum:
    """`points` is as the user gave it."""
    problem, settings, fixed = independent.problem, independent.settings, independent.likelihood
    spec = problem.model_frame.spec
    if problem.vcov != "fisher":
        raise DataError(
            f"{spec.outcome.name} is 0 or 1, which varies less than a Poisson count, so a Poisson model with random "
            "effects would have wrong errors. Use logit() and then risk_ratios(), or cluster= for the groups."
        )
    rows = grouped(spec, only(problem.model_frame.chunks, "Random effects"))
    point_counts = _point_counts(points, rows)
    likelihood = mixed_likelihood(problem, fixed, rows)
    start = mixed_start(likelihood, independent.solution.coef, spec.has_intercept)
    if settings.start is not None:
        start[: likelihood.size] = given_start(problem, settings.start)
    objective, solution, unsettled = maximise_marginal(
        _objective(independent, likelihood), start, point_counts, settings
    )
    likelihood = cast(MixedLikelihood, objective.likelihood)
    known = (solution.coef, solution.value) if type(objective) is Plain else None
    likelihood = replace(likelihood, density=likelihood.split(solution.coef)[1], known=known)
    objective = replace(objective, likelihood=likelihood)
    mixed = as_mixed(problem, likelihood, rows, solution.coef, _method(likelihood.points, unsettled))
    wording = replace(mixed.wording, cautions=_cautions(likelihood, solution.coef, unsettled))
    mixed = replace(mixed, wording=wording, continuation=partial(mixed_maximum, points))
    return replace(independent, problem=mixed, objective=objective, solution=solution, flic=None)


def _point_counts(points: int | None, rows: Grouped) -> tuple[int, ...]:
    """The numbers of points to try, in turn."""
    factors = rows.structure.factors
    if points is None:
        return (1, *_POINTS.get(factors[0].width, ())) if len(factors) == 1 else (1,)
    if points > 1 and len(factors) > 1:
        raise ValueError(
            f"quadrature={points} needs one grouping factor, and this model has {len(factors)}. Leave it out for "
            "Laplace's approximation."
        )
    if points > _POINTS[1][-1] or points ** factors[0].width > _MOST_NODES:
        most = min(int(_MOST_NODES ** (1 / factors[0].width)), _POINTS[1][-1])
        raise ValueError(f"quadrature={points} is too many points for this model. Use at most {most}, or leave it out.")
    return (points,)


def _objective(independent: Maximum, likelihood: MixedLikelihood) -> Plain:
    problem, cone = independent.problem, independent.cone
    if isinstance(independent.objective, Firth):
        return FixedPartFirth(cast(Any, likelihood))
    if not isinstance(independent.objective, Limit) or cone is None:
        return Plain(likelihood)
    # The separated rows stay in their groups, so far out that they are fitted perfectly.
    original = cast(Separable, likelihood.fixed.on(problem.working.blocks))
    at = problem.expand(independent.solution.coef)
    shift = Separable.limit(original, at, cone.direction, cone.margins, original.blocks)[1]
    others = (0, len(likelihood.embed(np.eye(problem.working.basis.rank))) - likelihood.size)
    return Limit(
        likelihood, np.pad(problem.reduce(shift), others), np.pad(independent.objective.free, ((0, 0), others))
    )


def _cautions(likelihood: MixedLikelihood, coef: Array, unsettled: float) -> tuple[str, ...]:
    if likelihood.is_runaway(coef):
        cause = (
            "Within its group, nearly every row is predicted perfectly, so the variance and the coefficients could be "
            "any amount larger."
        )
    elif unsettled > _UNSETTLED:
        cause = f"The quadrature did not settle: its last increase moved the estimates by {unsettled:.2g} errors."
    else:
        return ()
    return (f"{cause} Use fewer terms, or cluster= in place of the random ones.",)


def _method(points: int, unsettled: float) -> str:
    if points == 1:
        return "Integrated by Laplace's approximation"
    moved = f"; the last increase moved the estimates by {unsettled:.2g} standard errors" if unsettled else ""
    return f"Integrated by adaptive quadrature, {points} points{moved}"

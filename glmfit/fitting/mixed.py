"""The maximum of a mixed model, from that of independent rows, which has settled aliasing and separation."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from glmfit.arrays import Array
from glmfit.design.source import only
from glmfit.errors import DataError
from glmfit.families import Binomial
from glmfit.fitting.maximum import Maximum
from glmfit.fitting.settings import FitSettings
from glmfit.fitting.solving import joined
from glmfit.fitting.starts import given_start
from glmfit.models.glm.likelihood import GlmLikelihood
from glmfit.models.mixed.groups import Grouped, grouped
from glmfit.models.mixed.likelihood import FixedPartFirth, MixedLikelihood
from glmfit.models.mixed.problem import as_mixed, mixed_likelihood
from glmfit.models.mixed.start import mixed_start
from glmfit.models.problem import Problem
from glmfit.objectives.abilities import Separable
from glmfit.objectives.firth import Firth
from glmfit.objectives.wrappers import Limit, Plain
from glmfit.progress import progress
from glmfit.solvers.newton import MAX_ITER, Solution, newton

#: The quadrature's points for each effect, by the number of effects. Each rule is checked by the next.
LADDERS = {1: (5, 9, 15, 25, 37, 55, 81, 121, 181, 271), 2: (5, 9, 15, 21, 29, 41, 57)}
#: The most points for one group that `quadrature=` may ask for.
MOST_NODES = 5_000
#: The estimates have settled when more points move them by less than this share of their errors. The finer rule is
#: kept, so what is left is well within a hundredth.
SETTLED = 0.005
# The same for the log-likelihood, which likelihood-ratio tests compare.
_SETTLED_VALUE = 0.02
# The Newton decrement to stop at, relative to the size of the data; and that of a fit which only leads to another.
_TOLERANCE, _ROUGH_DECREMENT = 1e-12, 1e-5
# A decrement that has stopped falling is the noise of the modes and differences, up to this size.
_NOISE = 1e-6
# Laplace's maximum is a poor start where a typical group's rows weigh less than this many times the prior.
_SMALL_GROUPS = 3
# From a saddle, the fit goes on from this many standard errors along the direction that rises, so many times at most.
_ESCAPE, _MOST_SADDLES = 0.3, 5
# Other starts are tried, for so many iterations, if an evaluation is no more work than this.
_FAR_ITERATIONS, _SMALL_WORK = 40, 5e4
# Standard deviations that count as none and as large, and the multiple of a large one to start again from.
_VANISHED, _LARGE_SD, _FURTHER = 0.01, 2.0, 3.0
# A gap of this many errors between the last two rules earns a warning.
_UNSETTLED = 0.1
_NO_START = (
    "The random effects could not be fitted, as some rows are impossible at the start. Look for huge values in the "
    "outcome, the offset and the predictors, and leave out start=."
)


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
    ladder = _ladder(points, rows)
    likelihood = mixed_likelihood(problem, fixed, rows)
    start = mixed_start(likelihood, independent.solution.coef, _constant(problem))
    if settings.start is not None:
        start[: likelihood.size] = given_start(problem, settings.start)
    objective, solution, unsettled = climbed(_objective(independent, likelihood), start, ladder, settings)
    likelihood = cast(MixedLikelihood, objective.likelihood)
    likelihood = replace(likelihood, density=likelihood.split(solution.coef)[1])
    objective = replace(objective, likelihood=likelihood)
    mixed = as_mixed(problem, likelihood, rows, solution.coef, _method(likelihood.points, unsettled))
    mixed = replace(mixed, wording=replace(mixed.wording, cautions=_cautions(likelihood, solution.coef, unsettled)))
    mixed = replace(mixed, continuation=partial(mixed_maximum, points))
    return replace(independent, problem=mixed, objective=objective, solution=solution, flic=None)


def _constant(problem: Problem) -> Array:
    return np.eye(1, len(problem.start))[0] * problem.model_frame.spec.has_intercept


def _ladder(points: int | None, rows: Grouped) -> tuple[int, ...]:
    factors = rows.structure.factors
    if points is None:
        return (1, *LADDERS.get(factors[0].width, ())) if len(factors) == 1 else (1,)
    if points > 1 and len(factors) > 1:
        raise ValueError(
            f"quadrature={points} needs one grouping factor, and this model has {len(factors)}. Leave it out for "
            "Laplace's approximation."
        )
    if points > LADDERS[1][-1] or points ** factors[0].width > MOST_NODES:
        most = min(int(MOST_NODES ** (1 / factors[0].width)), LADDERS[1][-1])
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


def climbed(
    objective: Plain, start: Array, ladder: Sequence[int], settings: FitSettings
) -> tuple[Plain, Solution, float]:
    """The maximum under the first rule that agrees with the one before; and their gap in errors, if none does."""
    likelihood, tolerance = cast(MixedLikelihood, objective.likelihood), settings.tol or _TOLERANCE
    climb = partial(newton, floor=_NOISE / objective.scale, max_iter=settings.max_iter or MAX_ITER)
    rough = tolerance if len(ladder) == 1 else _ROUGH_DECREMENT / objective.scale
    if len(ladder) > 1 and _has_small_groups(likelihood):
        ladder = ladder[2:]
    found: Solution | None = None
    gap = 0.0
    for points in progress(ladder, "Quadrature") if len(ladder) > 1 else ladder:
        objective, earlier = replace(objective, likelihood=replace(likelihood, points=points)), found
        coef, guess = (start, None) if earlier is None else (earlier.coef, earlier.factor)
        found = climb(objective, coef, tol=rough, guess=guess, final_curvature=False)
        if found.value == -np.inf:
            raise DataError(_NO_START)
        if settings.max_iter and not found.converged:
            return objective, found, 0.0
        if earlier is not None:
            found, gap = joined(earlier, found), _gap(earlier, found)
            if not gap:
                break
    assert found is not None
    found = _finished(partial(climb, objective, tol=tolerance), likelihood, found)
    for other in _other_starts(cast(MixedLikelihood, objective.likelihood), found.coef):
        far = climb(objective, other, tol=tolerance, final_curvature=False, max_iter=_FAR_ITERATIONS)
        if far.converged and far.value > found.value + _NOISE:
            found = _finished(partial(climb, objective, tol=tolerance), likelihood, far)
    return objective, found, gap


def _gap(earlier: Solution, found: Solution) -> float:
    """How many standard errors lie between two rules' maxima, or 0 if they agree."""
    gap = float(np.linalg.norm((found.coef - earlier.coef) @ found.factor.lower))
    return 0.0 if gap < SETTLED and abs(found.value - earlier.value) < _SETTLED_VALUE else max(gap, SETTLED)


def _finished(climb: Callable[[Array], Solution], likelihood: MixedLikelihood, near: Solution) -> Solution:
    """With the curvature at the maximum, which must not be a saddle."""
    found = joined(near, climb(near.coef))
    for _ in range(_MOST_SADDLES):
        if not found.converged or (rising := likelihood.rising_direction()) is None:
            break
        onward = climb(found.coef + _ESCAPE * rising)
        if not onward.value > found.value + _NOISE:
            break
        found = joined(found, onward)
    return found


def _other_starts(likelihood: MixedLikelihood, coef: Array) -> list[Array]:
    """Small data can give the likelihood a second peak, at larger variances."""
    if likelihood.work > _SMALL_WORK:
        return []
    loadings, starts = likelihood.loadings, []
    fixed, values = np.split(coef, [-loadings.size])
    if loadings.size > 1 and np.abs(loadings.lower(values).diagonal()).min() < _VANISHED:
        # One effect may have taken the place of another.
        starts.append(np.append(fixed, _LARGE_SD * np.eye(len(loadings.order))[loadings.is_free]))
    is_binary = isinstance(likelihood.fixed, GlmLikelihood) and isinstance(likelihood.fixed.family, Binomial)
    if is_binary and likelihood.points == 1 and (sd := np.linalg.norm(values)) > _LARGE_SD:
        # Where most groups have one outcome only, Laplace's approximation peaks again beside an extreme intercept.
        starts += [np.concatenate([[sign * sd * _FURTHER / 2], fixed[1:], _FURTHER * values]) for sign in (-1, 1)]
    return starts


def _has_small_groups(likelihood: MixedLikelihood) -> bool:
    modes = likelihood.latest.modes
    return modes is None or np.median(modes.information.diagonal().min(axis=-1)) < _SMALL_GROUPS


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


def _method(points: int, unsettled: float) -> list[str]:
    if points == 1:
        return ["Integrated by Laplace's approximation"]
    method = f"Integrated by adaptive quadrature, {points} points"
    return [
        f"{method}; the last increase moved the estimates by {unsettled:.2g} standard errors" if unsettled else method
    ]

"""Maximising a marginal likelihood: with more and more points, past saddles, and from other starts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from glmfit.arrays import Array
from glmfit.errors import DataError
from glmfit.families import Binomial
from glmfit.fitting.settings import FitSettings
from glmfit.fitting.solving import joined
from glmfit.models.glm.likelihood import GlmLikelihood
from glmfit.models.mixed.likelihood import MixedLikelihood
from glmfit.objectives.wrappers import Plain
from glmfit.progress import progress
from glmfit.solvers.newton import MAX_ITER, Solution, newton

# The estimates have settled when more points move them by less than this share of their errors. The finer rule is
# kept, so what is left is well within a hundredth.
_SETTLED = 0.005
# The same for the log-likelihood, which likelihood-ratio tests compare.
_SETTLED_VALUE = 0.02
# The Newton decrement to stop at, relative to the size of the data; and that of a fit which only leads to another.
_TOLERANCE, _ROUGH_DECREMENT = 1e-12, 1e-5
# A decrement that has stopped falling is the noise of the modes and differences, up to this size.
_NOISE = 1e-6
# Laplace's maximum is a poor start where a typical group's rows weigh less than this many times the prior.
_SMALL_GROUPS = 3
# With more points than this, a variance that runs away does so in the exact likelihood too.
_FINE = 50
# From a saddle, the fit goes on from this many standard errors along the direction that rises, so many times at most.
_ESCAPE, _MOST_SADDLES = 0.3, 5
# Other starts are tried, for so many iterations, if an evaluation is no more work than this.
_FAR_ITERATIONS, _SMALL_WORK = 40, 5e4
# Standard deviations that count as none and as large, and the multiple of a large one to start again from.
_VANISHED, _LARGE_SD, _FURTHER = 0.01, 2.0, 3.0
_NO_START = (
    "The random effects could not be fitted, as some rows are impossible at the start. Look for huge values in the "
    "outcome, the offset and the predictors, and leave out start=."
)


def maximise_marginal(
    objective: Plain, start: Array, point_counts: Sequence[int], settings: FitSettings
) -> tuple[Plain, Solution, float]:
    """The maximum under the first rule that agrees with the one before; and their gap in errors, if none does."""
    likelihood, tolerance = cast(MixedLikelihood, objective.likelihood), settings.tol or _TOLERANCE
    solve = partial(newton, floor=_NOISE / objective.scale, max_iter=settings.max_iter or MAX_ITER)
    rough = tolerance if len(point_counts) == 1 else _ROUGH_DECREMENT / objective.scale
    if len(point_counts) > 1 and _has_small_groups(likelihood):
        # Past Laplace's approximation and the coarsest rule.
        point_counts = point_counts[2:]
    found: Solution | None = None
    gap = 0.0
    for points in progress(point_counts, "Quadrature") if len(point_counts) > 1 else point_counts:
        rule = replace(likelihood, points=points, known=None)
        objective, earlier = replace(objective, likelihood=rule), found
        approximate = replace(objective, likelihood=replace(rule, is_rough=True))
        coef, guess = (start, None) if earlier is None else (earlier.coef, earlier.factor)
        found = solve(approximate, coef, tol=rough, guess=guess, final_curvature=False)
        if found.value == -np.inf:
            raise DataError(_NO_START)
        if settings.max_iter and not found.converged:
            return objective, found, 0.0
        if earlier is not None:
            found, gap = joined(earlier, found), _gap(earlier, found)
            runs_away = points > _FINE and likelihood.is_runaway(found.coef) and likelihood.is_runaway(earlier.coef)
            if not gap or runs_away:
                break
    assert found is not None
    found = _past_saddles(partial(solve, objective, tol=tolerance), likelihood, found)
    for other in _other_starts(rule, found.coef):
        modes = likelihood.latest.modes
        far = solve(objective, other, tol=tolerance, final_curvature=False, max_iter=_FAR_ITERATIONS)
        if far.converged and far.value > found.value + _NOISE:
            found = _past_saddles(partial(solve, objective, tol=tolerance), likelihood, far)
        else:
            likelihood.latest.modes = modes
    return objective, found, gap


def _gap(earlier: Solution, found: Solution) -> float:
    """How many standard errors lie between two rules' maxima, or 0 if they agree."""
    gap = float(np.linalg.norm((found.coef - earlier.coef) @ found.factor.lower))
    return 0.0 if gap < _SETTLED and abs(found.value - earlier.value) < _SETTLED_VALUE else max(gap, _SETTLED)


def _past_saddles(solve: Callable[[Array], Solution], likelihood: MixedLikelihood, near: Solution) -> Solution:
    """With the curvature at the maximum, which must not be a saddle."""
    found = joined(near, solve(near.coef))
    for _ in range(_MOST_SADDLES):
        if not found.converged or (rising := likelihood.rising_direction()) is None:
            break
        onward = solve(found.coef + _ESCAPE * rising)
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

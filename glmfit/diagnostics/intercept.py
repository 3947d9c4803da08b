"""Moving the intercept: for down-sampled non-events, or to make the mean prediction right after Firth's method."""

import copy
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from glmfit.arrays import total, weight_of
from glmfit.covariance.jacobian import combination
from glmfit.design.threads import numerical
from glmfit.families import LINKS
from glmfit.fitting.flic import Flic
from glmfit.inference.model import Estimation, Model
from glmfit.models.kind import Ability

_TASK = "correct_intercept()"


@numerical
def recentred(model: Model) -> Model:
    """Re-estimate the intercept with the slopes held (FLIC), unless that has been done."""
    _require_correctable(model)
    if model.estimation.is_recentred:
        return model
    maximum = model.maximum_for(_TASK)
    if (flic := Flic.of(maximum.problem, maximum.likelihood, maximum.solution.coef)) is None:
        raise ValueError("The intercept could not be re-estimated with the slopes held. Use the fit as it is.")
    moved = _shifted(model, float(flic.shift[0]), replace(model.estimation, is_recentred=True))
    problem = maximum.problem
    covariance = model.covariance.mapped(lambda rows: problem.expand(flic.adjusted(problem.reduce(rows))))
    results = replace(moved.results, statistics={})
    return replace(moved, covariance=covariance, maximum=replace(maximum, flic=flic), results=results)


@numerical
def for_population(model: Model, negatives_kept: Any, prevalence: Any) -> Model:
    """King and Zeng's (2001) prior correction of the intercept, for case-control sampling."""
    _require_correctable(model)
    if negatives_kept is not None and prevalence is not None:
        raise ValueError("Give either negatives_kept= or prevalence=, not both.")
    assert model.family is not None
    if model.family.link.name != "logit":
        raise ValueError(
            "Only under the logit link does down-sampling change the intercept alone. "
            "Refit with prob_weights=, giving each non-event the weight 1 / negatives_kept."
        )
    if negatives_kept is not None:
        if not (isinstance(negatives_kept, Real) and 0 < float(negatives_kept) <= 1):
            raise ValueError(f"negatives_kept={negatives_kept!r} is the share of non-events kept: above 0, at most 1.")
        if model.spec.sampling.is_weighted:
            raise ValueError("Sampling weights undo the sampling already. To match a known rate, give prevalence=.")
        shift = np.log(float(negatives_kept))
    else:
        if not (isinstance(prevalence, Real) and 0 < float(prevalence) < 1):
            raise ValueError(f"prevalence={prevalence!r} is the population's share of events: between 0 and 1.")
        blocks = model.rows_for("prevalence=", "Give negatives_kept=, or refit.")
        events, size = blocks.sum(lambda block: (total(block.y, block.weights), weight_of(len(block), block.weights)))
        shift = -np.diff(LINKS["logit"].apply(np.array([float(prevalence), events / size])))[0]
    moved = _shifted(model, float(shift), replace(model.estimation, sampling_shift=float(shift)))
    step = shift * np.eye(1, model.coefficients.rank)[0]
    return replace(moved, maximum=model.maximum and replace(model.maximum, sampling_shift=step))


def _require_correctable(model: Model) -> None:
    model.require(Ability.INTERCEPT_CORRECTION, _TASK)
    if not model.spec.has_intercept:
        raise ValueError(f"{_TASK} needs a logit() or glm() fit with an intercept.")
    if model.estimation.sampling_shift:
        raise ValueError("This fit's intercept is corrected already. Call correct_intercept() on the original fit.")
    model.require_finite(_TASK)


def _shifted(model: Model, shift: float, estimation: Estimation) -> Model:
    """The intercept's profile interval moves with it. Its test must be made again, which needs the rows."""
    coefficients, results, intercept = model.coefficients, copy.deepcopy(model.results), combination({0: 1})
    for (profiled, level), limits in results.profile_limits.items():
        if profiled == intercept:
            results.profile_limits[profiled, level] = [limit + shift for limit in limits]
    if results.profile_tests.pop(intercept, None) is not None and model.maximum is None:
        results.profile_tests[intercept] = np.nan
    step = shift * np.eye(1, len(coefficients))[0]
    coefficients = replace(coefficients, params=coefficients.params + step, values=coefficients.values + step)
    return replace(model, coefficients=coefficients, estimation=estimation, results=results)

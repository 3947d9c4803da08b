"""Uniform shrinkage: every slope times one factor, and the intercept estimated again."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from glmfit.arrays import Array, weighted_mean
from glmfit.covariance.covariance import Covariance
from glmfit.design.block import Block
from glmfit.design.source import only
from glmfit.design.threads import numerical
from glmfit.diagnostics.calibration import finite_maximum, recalibration
from glmfit.errors import DataError, choose
from glmfit.families import Family
from glmfit.inference.model import Model
from glmfit.inference.row_results import RowResults
from glmfit.inference.statistics import statistic
from glmfit.models.glm.problem import models_risks
from glmfit.models.kind import Ability
from glmfit.models.shrunk import KIND, NO_INFERENCE
from glmfit.resampling.recipe import Predicted
from glmfit.resampling.validation import BOOTSTRAP_REPEATS, Resampler, read_count

_TASK = "shrink()"


@numerical
def shrinkage_factor(model: Model, method: str, repeats: Any, seed: Any) -> tuple[float, int]:
    """The factor, and the number of resamples behind it."""
    choose("method", method, ("bootstrap", "heuristic"))
    model.require(Ability.SHRINKAGE, _TASK)
    if model.family is None:
        raise ValueError(
            f"{_TASK} is for a single mean, and not for several classes. The penalty shrinks them already."
        )
    if not model.spec.has_intercept or model.spec.width < 2:
        raise ValueError(
            f"{_TASK} needs a model with an intercept, and with slopes to shrink. Add them to the formula."
        )
    if model.estimation.sampling_shift:
        raise ValueError(f"Call {_TASK} on the fit before correct_intercept(), and then correct the shrunk fit.")
    if method == "bootstrap":
        repeats = read_count("repeats", repeats, BOOTSTRAP_REPEATS, 1)
        found = Resampler(model, seed, _TASK).bootstrap(partial(_slope, model.family), repeats, [0])
        factor, repeats = float(found.corrected[0]), repeats - found.undefined
    elif repeats is not None or seed != 0:
        raise ValueError("repeats= and seed= belong to method='bootstrap'. Use that, or leave them out.")
    else:
        factor, repeats = _heuristic(model), 0
    if np.isnan(factor) and model.separation:
        raise DataError(
            "The predictions part the outcomes perfectly, so they have no calibration slope to shrink by. "
            "Use shrink('heuristic'), or elastic_net()."
        )
    if not factor > 0:
        found_words = "has no value" if np.isnan(factor) else f"is {factor:.3g}"
        raise DataError(
            f"The shrinkage factor {found_words}, so the predictors do no better than chance and nothing would be left "
            "of them. Use fewer predictors or more rows."
        )
    return factor, repeats


def _heuristic(model: Model) -> float:
    """Van Houwelingen and le Cessie's (1990) 1 − df/χ²."""
    assert model.family is not None
    if not (model.can(Ability.LIKELIHOOD) and model.spec.sampling.is_simple) or models_risks(model.spec, model.family):
        raise ValueError(
            "The heuristic needs the model's likelihood-ratio χ², which does not hold with a penalty, clusters, "
            "sampling weights or a Poisson model of an event. Use shrink('bootstrap')."
        )
    model.require_finite(_TASK)
    model.require_inference(_TASK)
    chi2 = (statistic(model, "null_deviance") - statistic(model, "deviance")) / model.covariance.dispersion
    return 1 - (model.coefficients.rank - 1) / chi2 if chi2 > 0 else np.nan


def _centred(eta: Array, block: Block) -> Array:
    """The slopes' part of η, about its mean."""
    own = eta if block.offset is None else eta - block.offset
    return own - weighted_mean(own, block.weights)


def _slope(family: Family, predicted: Predicted) -> Array:
    """The calibration slope on the model's own link. An offset is known, so it is not shrunk."""
    eta, block = predicted.eta[0], predicted.block
    slopes = _centred(eta, block)
    found = finite_maximum(recalibration(family, block, eta, [slopes]), 2) if np.ptp(slopes) else None
    return np.array([np.nan if found is None else 1 + found.coef[1]])


@numerical
def shrunk(model: Model, factor: float) -> Model:
    """It keeps the rows, but has no maximum and no errors."""
    assert model.family is not None
    block, coefficients = only(model.rows_for(_TASK), _TASK), model.coefficients
    eta = block.predictor(coefficients.values)
    # Drawn towards its mean, η stays within any bounds that the link sets.
    start = eta + (factor - 1) * _centred(eta, block)
    likelihood = recalibration(model.family, block, start, [])
    if (found := finite_maximum(likelihood, 1)) is None:
        raise DataError("With the slopes shrunk, the intercept has no valid estimate. Use the family's default link.")
    values = factor * coefficients.values
    values[0] += np.mean(start + found.coef[0] - block.predictor(values))
    is_unknown = model.family.estimates_dispersion and model.can(Ability.PENALTY_PATH)
    dispersion = np.nan if is_unknown else model.covariance.dispersion
    statistics = {"deviance": likelihood.deviance(found.coef), "null_deviance": statistic(model, "null_deviance")}
    return replace(
        model,
        kind=KIND,
        coefficients=replace(
            coefficients, params=np.where(np.isnan(coefficients.params), np.nan, values), values=values
        ),
        covariance=Covariance.none(len(values), dispersion),
        estimation=replace(
            model.estimation, method="shrunk", no_inference=NO_INFERENCE, is_recentred=True, shrinkage=factor
        ),
        separation=replace(model.separation, marked=None),
        details=None,
        maximum=None,
        fit_again=None,
        results=RowResults(statistics=statistics),
    )

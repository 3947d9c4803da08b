"""The covariance of the coefficients together with some combinations of the absorbed effects."""

from dataclasses import replace

import numpy as np

from glmfit.arrays import Array
from glmfit.covariance.choice import covariance_at
from glmfit.covariance.covariance import Covariance, FittedPoint
from glmfit.covariance.null_space import with_model_variance
from glmfit.design.cholesky import Cholesky
from glmfit.design.matrix import Design
from glmfit.design.source import MemorySource
from glmfit.inference.model import Model
from glmfit.models.absorbed.dummies import Dummies
from glmfit.models.absorbed.least_squares import gram
from glmfit.models.absorbed.projection import Projection
from glmfit.models.absorbed.result import Absorption
from glmfit.models.glm.likelihood import GlmLikelihood

#: Among combinations of unit variance, a direction with less than this only repeats the others.
REPEATED = 1e-11
# Effects that cross the clusters add about 1/G to each of G clusters' leverage. CR2 and CR3 allow for that up to this
# many clusters, if those effects have at most this many levels, and their dummies this many numbers (80 MB).
_MOST_CLUSTERS, _MOST_LEVELS, _MOST_VALUES = 100, 200, 10_000_000


def counts_crossing_effects(model: Model, details: Absorption) -> bool:
    dummies, covariance = details.reported.likelihood.panel.dummies, model.covariance
    levels = sum(dummies.used[k] for k in dummies.needed if k not in details.nested)
    is_small = covariance.df < _MOST_CLUSTERS and levels <= _MOST_LEVELS and levels * len(dummies) <= _MOST_VALUES
    return covariance.is_bias_reduced and levels > 0 and is_small and not model.estimation.no_inference


def nested_part(details: Absorption, columns: Array, weights: Array) -> Array:
    """The projection of rows × columns on the factors that are nested in the clusters."""
    nested = Dummies([details.reported.likelihood.panel.dummies.factors[k] for k in details.nested])
    return nested.dot(Projection(nested, weights).fit(columns))


def covariance_with(model: Model, details: Absorption, further: Array) -> Covariance:
    """Of the working coefficients and those of further columns, by the fit's own estimator.

    The columns are sums of effects, orthonormal under the working weights, and orthogonal to the nested factors.
    """
    likelihood = details.reported.likelihood
    weights = likelihood.row_information(likelihood.point.coef, likelihood.panel.block)
    if not counts_crossing_effects(model, details):
        return _covariance(model, details, further, weights)
    crossing, count = _crossing_columns(details, weights), len(likelihood.point.coef)
    shares = crossing.T @ (further * weights[:, None])
    whole = _covariance(model, details, crossing, weights)
    return whole.mapped(lambda rows: np.hstack([rows[:, :count], rows[:, count:] @ shares]))


def _crossing_columns(details: Absorption, weights: Array) -> Array:
    """Orthonormal columns for all that the effects add to the nested ones."""
    dummies = details.reported.likelihood.panel.dummies
    factors = [dummies.factors[k] for k in dummies.needed if k not in details.nested]
    columns = np.hstack([factor.codes[:, None] == np.flatnonzero(factor.sizes) for factor in factors]).astype(float)
    columns /= np.sqrt(np.maximum(weights @ columns, REPEATED * weights.mean()))
    if details.nested:
        columns -= nested_part(details, columns, weights)
    values, vectors = np.linalg.eigh(gram(columns, weights))
    return columns @ (vectors[:, values > REPEATED] / np.sqrt(values[values > REPEATED]))


def _covariance(model: Model, details: Absorption, further: Array, weights: Array) -> Covariance:
    likelihood, own, absorbed = details.reported.likelihood, model.covariance, model.spec.absorbed
    assert absorbed is not None
    x = np.hstack([likelihood.panel.x, further])
    block = replace(likelihood.panel.block, design=Design.of(x.T))
    point = FittedPoint(
        GlmLikelihood(MemorySource([block]), likelihood.scale, 0.0, likelihood.family, likelihood.mean_outcome),
        np.append(likelihood.point.coef, np.zeros(further.shape[1])),
        Cholesky(gram(x, weights)),
        model.spec.sampling,
        model.sample.nobs,
        dispersion=own.dispersion,
        df=own.df,
        other_parameters=absorbed.counted - further.shape[1],
    )
    found = covariance_at(point, own.kind)
    if model.estimation.no_inference:
        return found.blanked()
    if found.null_space is None or not own.is_bias_reduced:
        return found
    return with_model_variance(found, point.information, found.null_space, np.zeros((0, len(point.coef))))

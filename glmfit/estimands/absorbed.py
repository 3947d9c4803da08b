"""Averages and predictions beside absorbed effects, whose errors count the effects' own.

A Jacobian has a column for each level after those of the coefficients. The effects move with the coefficients, and have
a noise of their own besides. Of that noise only a few combinations matter, so these join the demeaned design as further
columns. The fit's own estimator then gives the errors that the model with dummies would have.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from glmfit.arrays import TINY, Array, weight_of
from glmfit.covariance.covariance import Covariance
from glmfit.design.block import Block
from glmfit.design.source import MemorySource, Source, only
from glmfit.errors import DataError
from glmfit.formula.absorbed import UNMOVED, Absorbed, with_effects
from glmfit.inference.absorbed_errors import REPEATED, covariance_with, nested_part
from glmfit.inference.model import Model
from glmfit.models.absorbed.dummies import Dummies
from glmfit.models.absorbed.least_squares import gram
from glmfit.models.absorbed.panel import Terms
from glmfit.models.absorbed.projection import Projection
from glmfit.models.absorbed.result import Absorption

# The most combinations of effects, and the most numbers that they may take in all the rows (800 MB).
_MOST_COMBINATIONS, _MOST_VALUES = 3000, 100_000_000


def _parts(model: Model) -> tuple[Absorbed, Absorption]:
    assert model.spec.absorbed is not None
    if not isinstance(model.details, Absorption):
        raise DataError(
            "The errors of absorbed effects need the training rows, which a saved model does not hold. "
            "Use predict(), or refit."
        )
    return model.spec.absorbed, model.details


def for_averages(model: Model) -> Model:
    """The uncorrected fit. In an average its steeper slopes and its more scattered effects offset each other."""
    absorbed, details = _parts(model)
    maximum = details.uncorrected
    levels = replace(absorbed.known_levels(), effects=maximum.effects)
    return replace(
        model,
        spec=replace(model.spec, absorbed=replace(absorbed, levels=levels)),
        coefficients=replace(model.coefficients, values=maximum.values),
        details=replace(details, reported=maximum),
    )


def everyone(model: Model) -> Source[Block]:
    """The rows of the fit, and those set aside, whose means stay at their limits."""
    details = _parts(model)[1]
    block, dummies = details.everyone, details.dummies
    places = [span.start + factor.codes for span, factor in zip(dummies.spans, dummies.factors)]
    effects = np.sum([details.reported.effects[at] for at in places], axis=0)
    limits = np.copysign(np.inf, details.reported.likelihood.family.sides(block.y))
    return MemorySource([with_effects(block, places, np.where(details.is_kept, effects, limits))])


def own_rows(model: Model) -> Block:
    return only(everyone(model), "predictions()").where(_parts(model)[1].is_kept)


def row_errors(model: Model, block: Block, slopes: Array) -> tuple[Array, Covariance]:
    """`joint_errors` for each row's η times its slope."""
    absorbed, details = _parts(model)
    _require_room(details.dummies, len(block))
    places = np.column_stack(absorbed.places(block))
    count = places.shape[1]
    parts = slopes.repeat(count), places.ravel(), count * np.arange(len(block) + 1)
    in_effects = sparse.csr_array(parts, (len(block), details.dummies.width))
    return joint_errors(model, block.design.toarray()[:, 1:] * slopes[:, None], in_effects)


def joint_errors(model: Model, in_slopes: Array, in_effects: Any) -> tuple[Array, Covariance]:
    """From the two parts of a Jacobian: a short one, NaN for what the fit does not determine, and its covariance."""
    absorbed, details = _parts(model)
    levels, likelihood, recipes = absorbed.known_levels(), details.reported.likelihood, details.basis.recipes
    panel, in_effects = likelihood.panel, sparse.csr_array(in_effects)
    # How far each estimate moves with a unit of η. In a ratio of rates the effects cancel, and leave only rounding.
    sizes = np.abs(in_slopes @ recipes.T).sum(axis=1) * np.sqrt(weight_of(len(panel.x), panel.block.weights))
    sizes += abs(in_effects).sum(axis=1)
    moved = in_slopes @ levels.design_probe[1:] + in_effects @ levels.probe
    known = np.flatnonzero(np.abs(moved) <= UNMOVED * sizes)
    _require_room(panel.dummies, len(known))

    terms = panel.terms(panel.block.predictor(likelihood.point.coef))
    axes = _axes(Projection(panel.dummies, terms.weights), in_effects[known], sizes[known])
    noise, shares = panel.dummies.dot(axes), in_effects[known] @ axes
    along = likelihood.plain.design.tdot(noise.T * terms.weights)[:, 1:]
    if details.nested:
        covariance, mixes = _with_nested(model, noise, terms)
    else:
        covariance, mixes = covariance_with(model, details, noise), np.eye(len(axes.T))
    jacobian = np.full((len(sizes), covariance.root.shape[1]), np.nan)
    jacobian[known] = np.hstack([(in_slopes[known] - shares @ along) @ recipes.T, shares @ mixes])
    return jacobian, covariance


def _with_nested(model: Model, noise: Array, terms: Terms) -> tuple[Covariance, Array]:
    """The covariance with each further column in two parts; and what turns a Jacobian in the columns into theirs.

    The scores of a group within a cluster add up to 0, so clustered errors see none of its effect's noise. That part
    takes its variance from the single rows.
    """
    details, nobs = _parts(model)[1], model.sample.nobs
    panel = details.reported.likelihood.panel
    unseen = nested_part(details, noise, terms.weights)
    squares = terms.scores**2 if panel.block.frequencies is None else terms.scores**2 / panel.block.frequencies
    values, vectors = np.linalg.eigh(gram(unseen, squares) * nobs / max(nobs - model.parameters, 1))
    root = (vectors * np.sqrt(np.maximum(values, 0))).T
    values, vectors = np.linalg.eigh(gram(noise - unseen, terms.weights))
    lengths, vectors = np.sqrt(values[values > REPEATED]), vectors[:, values > REPEATED]
    seen = covariance_with(model, details, (noise - unseen) @ (vectors / lengths))
    return _beside(seen, root), np.hstack([vectors * lengths, np.eye(len(root))])


def _require_room(dummies: Dummies, count: int) -> None:
    width = min(count, dummies.width)
    if width > _MOST_COMBINATIONS or width * max(len(dummies), dummies.width, count) > _MOST_VALUES:
        most = min(_MOST_COMBINATIONS, _MOST_VALUES // max(len(dummies), dummies.width))
        raise DataError(
            f"With so many absorbed levels, errors can be had for {most:,} estimates at a time, and these are "
            f"{count:,}. Pass fewer rows as new=, average with at= or by=, or use predict(), which has no intervals."
        )


def _axes(projection: Projection, gradients: Any, scales: Array) -> Array:
    """Levels × combinations: effects whose rows are orthonormal under the weights, and span the gradients' noise."""
    dummies = projection.dummies
    if gradients.shape[0] < dummies.width:
        sums, floors = gradients.toarray().T, scales**2 / projection.weights.sum()
        spanning = projection.solve(sums, projection.inverse @ sums**2 + floors)
    else:
        spanning, floors = np.eye(dummies.width)[:, projection.totals > 0], np.zeros(1)
    products = gram(dummies.dot(spanning), projection.weights)
    sizes = np.sqrt(products.diagonal() + floors + TINY)
    values, vectors = np.linalg.eigh(products / np.outer(sizes, sizes))
    return spanning / sizes @ (vectors[:, values > REPEATED] / np.sqrt(values[values > REPEATED]))


def _beside(covariance: Covariance, root: Array) -> Covariance:
    """With further, independent coefficients. They add no degrees of freedom."""
    wider = covariance.mapped(lambda rows: np.pad(rows, ((0, 0), (0, len(root)))))
    return replace(wider, root=np.vstack([wider.root, np.pad(root, ((0, 0), (covariance.root.shape[1], 0)))]))

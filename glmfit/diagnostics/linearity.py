"""Is each numeric variable linear on the link scale? A score test against a restricted cubic spline.

The statistic is the Wald statistic of one Newton step from the fit into the wider model. That is Rao's test for an
ordinary fit and its generalisation for a sandwich, it is valid from Firth's estimates, and it needs no refit that
could be separated.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.covariance.choice import covariance_at
from glmfit.design.block import Block
from glmfit.design.cholesky import Cholesky
from glmfit.design.matrix import Design
from glmfit.design.source import Source
from glmfit.design.threads import numerical
from glmfit.errors import DataError
from glmfit.estimands.increments import is_flag, is_straight
from glmfit.estimands.variables import factor_samples
from glmfit.formula.factor import Factor, factor_values
from glmfit.formula.natural_splines import spline_columns
from glmfit.formula.quantiles import quantiles
from glmfit.hypotheses.distributions import Test, test_frame
from glmfit.hypotheses.wald import wald_of
from glmfit.inference.estimation import covariance_point
from glmfit.inference.model import Model
from glmfit.models.kind import Ability
from glmfit.progress import progress

#: Harrell's quantiles for four knots.
KNOTS = np.array([0.05, 0.35, 0.65, 0.95])
# Below this pivot, the spline's columns repeat the model's own but for rounding.
_ALIASED = 1e-11


def _widened(factor: Factor, knots: Array, block: Block) -> Block:
    added = Design.of(spline_columns(factor_values(factor, block)[0], knots))
    return replace(block, design=Design.side_by_side([block.design, added]))


def straight_factors(model: Model) -> list[Factor]:
    spec = model.spec
    own = [term.factors[0] for term in spec.terms if len(term.factors) == 1]
    return [spec.factors[i] for i in own if is_straight(spec, i) and not is_flag(model, i)]


@numerical
def linearity(model: Model) -> pd.DataFrame:
    task = "linearity()"
    model.require_finite(task)
    model.require_inference(task)
    model.rows_for(task)
    model.spec.require_rowwise()
    factors = straight_factors(model)
    found = [_test(model, factor) for factor in progress(factors, "Testing linearity")]
    return test_frame({"term": [f.name for f in factors]}, found)


def _knots_to_try(chunks: Source[Block], factor: Factor) -> list[Array]:
    """All the knots, and then just three, as few distinct values may not support every column. A spline needs three."""
    found = quantiles(factor_samples(chunks, factor, "frequencies"), np.array([*KNOTS, 0, 1]))
    knots = np.unique(found[: len(KNOTS)])
    if len(knots) < 3:
        # The data are so tied that the quantiles coincide, so add the extremes.
        knots = np.unique(found)
    if len(knots) < 3:
        return []
    return [knots] if len(knots) == 3 else [knots, knots[[0, len(knots) // 2, -1]]]


def _test(model: Model, factor: Factor) -> Test:
    maximum = model.maximum_for("linearity()")
    for tried in _knots_to_try(maximum.problem.model_frame.chunks, factor):
        widened = partial(_widened, factor, tried)
        wide = maximum.likelihood.on(maximum.likelihood.blocks.map(widened))
        rank = maximum.basis.rank
        embedded = maximum.likelihood.embed(np.eye(rank, rank + len(tried) - 2))
        coef, added = maximum.solution.coef @ embedded, ~embedded.any(axis=0)
        point = wide(coef, True)
        assert point.curvature is not None
        information = Cholesky(point.curvature)
        if information.least_pivot < _ALIASED:
            continue
        step = information.solve(point.score)
        # Scores taken before the step would count the curvature itself as noise, and few clusters could never show it.
        # Estimating equations have no value that the step should raise, so there it need only be feasible.
        least = point.value if model.can(Ability.LIKELIHOOD) else -np.inf
        is_centred = (model.spec.sampling.clusters or model.spec.survey) and wide(coef + step, False).value > least
        fitted = covariance_point(maximum)
        at = replace(
            fitted,
            likelihood=wide,
            coef=coef + step if is_centred else coef,
            information=information,
            chunks=fitted.chunks and fitted.chunks.map(widened),
        )
        try:
            covariance = covariance_at(at, model.covariance.kind if model.covariance.is_robust else "fisher")
        except DataError:
            continue
        return wald_of(covariance, np.eye(len(coef))[added], step[added])
    return Test(np.nan, 0, model.covariance.df)

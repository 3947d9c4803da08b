"""The effective sample size: the observations that limit how many slopes can be estimated."""

from typing import NamedTuple

import numpy as np

from glmfit.arrays import Array, total, weight_of
from glmfit.design.block import Block
from glmfit.families import Binomial
from glmfit.inference.model import Model


class LimitingSample(NamedTuple):
    size: float
    #: Such as "events" or "rows".
    unit: str
    slopes: int


def limiting_sample(model: Model) -> LimitingSample | None:
    """None without slopes."""
    spec, chunks = model.spec, model.rows_for("check()")
    # The rank leaves out aliased columns, and keeps separated ones, whose estimates may be NaN too.
    slopes = model.coefficients.rank - int((model.coefficients.index.columns < spec.has_intercept).sum())
    if slopes < 1:
        return None
    sizes, what = np.array([model.sample.nobs]), "rows"

    def units(block: Block) -> Array | None:
        return block.frequencies if spec.sampling.is_weighted else block.weights

    if (classes := model.predictor.outcomes) is not None:
        sizes = chunks.sum(lambda block: np.bincount(block.y, units(block), len(classes)).astype(float))
        if model.predictor.is_ordered:
            sizes, what = np.array([sizes.sum() - sizes.max()]), "rows outside the largest class"
        else:
            slopes, what = max(slopes // len(model.predictor.linear_names), 1), "rows in the smallest class"
    elif isinstance(model.family, Binomial) or model.spec.strata:
        events, size = chunks.sum(lambda block: (total(block.y, units(block)), weight_of(len(block), units(block))))
        sizes, what = np.array([events, size - events]), "events" if 2 * events <= size else "non-events"
    elif model.family is not None and model.family.log_ratio == "rate ratio":
        events = chunks.sum(lambda block: total(block.y, units(block)))
        sizes, what = np.append(sizes, events), "events" if events < sizes[0] else what
    return LimitingSample(sizes.min(), what, slopes)

"""What the sandwich estimators share: the inverse information on both sides of the scores' cross-product."""

from functools import partial
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.covariance.covariance import Covariance, FittedPoint
from glmfit.design.block import Block
from glmfit.design.gram import QuadraticForm
from glmfit.errors import DataError, DataWarning, warn
from glmfit.objectives.abilities import WithLeverages

# In units of the model's own variance, a smaller eigenvalue is rounding.
_FLAT = 1e-11
# A negative eigenvalue this small beside the largest is rounding.
_NEGATIVE = 1e-8
#: A row whose leverage is this near 1 determines a coefficient alone.
FULL_LEVERAGE = 1e-9


def correction(above: float, below: float) -> float:
    """A small-sample factor; NaN where there are no degrees of freedom."""
    return above / below if below > 0 else np.nan


def sandwich(
    point: FittedPoint, meat: Array, kind: str, description: str, df: float, most_directions: float = np.inf
) -> Covariance:
    """I⁻¹ meat I⁻¹, for the information I.

    A meat of lower rank than `most_directions` shows that some terms belong to single rows or clusters.
    """
    bread = (point.bread or point.information).root
    if point.bread is not None:
        description += ", with the observed information"
    covariance = partial(Covariance, kind=kind, description=description, df=df, dispersion=point.dispersion)
    if not np.isfinite(meat).all():
        return covariance(np.full_like(meat, np.nan))
    eigenvalues, eigenvectors = np.linalg.eigh(bread @ meat @ bread.T)
    if eigenvalues.min(initial=0) < -_NEGATIVE * eigenvalues.max(initial=0):
        warn(
            "The two-way clustered covariance had negative eigenvalues, which were set to 0. This happens with few "
            "clusters, or with dummies for them; consider clustering one way.",
            DataWarning,
        )
    flat = np.abs(eigenvalues) < _FLAT * point.dispersion
    # The scores of one logit for each class cancel among themselves, which hides nothing.
    hides = point.separate_fits == 1 and np.count_nonzero(~flat) < min(len(eigenvalues), most_directions)
    null_space = eigenvectors[:, flat].T @ bread if hides else None
    return covariance((eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))).T @ bread, null_space=null_space)


def row_meat(point: FittedPoint, power: int = 0) -> Array:
    """Σ s s' / (1 − h)^power, for scores s and leverages h. A row with frequency weight f counts as f rows."""
    likelihood, coef = point.with_scores, point.coef
    form = QuadraticForm(point.information.inverse()) if power else None

    def part(block: Block) -> tuple[Any, int]:
        design, scores = likelihood.row_scores(coef, block)
        squares = scores * scores if block.frequencies is None else scores * scores / block.frequencies
        if form is None:
            return design.gram(squares), 0
        assert isinstance(likelihood, WithLeverages)
        one_less_leverage = 1 - likelihood.leverages(coef, form, block)
        return design.gram(squares / one_less_leverage**power), int(np.count_nonzero(one_less_leverage < FULL_LEVERAGE))

    meat, alone = likelihood.blocks.sum(part)
    if alone:
        raise DataError(
            f"HC2 and HC3 divide by 1 − leverage, which is 0 in {alone:,} of the rows (such as a level with one row). "
            "Use vcov='HC1', or merge rare levels."
        )
    return meat

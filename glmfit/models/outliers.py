"""Values so far beyond the rest of their column, such as codes for "missing", that rounding hides the other rows."""

from collections.abc import Iterable

import numpy as np

from glmfit.design.block import Block
from glmfit.errors import DataError
from glmfit.formula.factor import Factor, factor_values
from glmfit.formula.model_frame import ModelFrame
from glmfit.formula.terms import Term

# The square of a value this many times the usual size leaves no digits of the others' squares in a sum.
HUGE = 1e9
# This many values of a chunk are enough to show their usual size.
_SAMPLE = 1000


def refuse_huge_values(model_frame: ModelFrame, terms: Iterable[Term], ratio: float = HUGE) -> None:
    """Raise a DataError if a numeric variable in these terms has a value above `ratio` times its usual size."""
    spec = model_frame.spec
    factors = [spec.factors[i] for i in sorted({i for term in terms for i in term.factors})]
    factors = [
        factor for factor in factors if factor.levels is None and factor.width == 1 and factor.expression.rowwise
    ]

    def sizes(factor: Factor, block: Block) -> tuple[float, float]:
        """The largest size, and the median of a sample's distinct sizes."""
        every = np.abs(factor_values(factor, block)[0])
        some = np.unique(every[:: len(every) // _SAMPLE + 1])
        some = some[some > 0]
        return every.max(initial=0), some[(len(some) - 1) // 2] if len(some) else np.inf

    found = model_frame.chunks.collect(lambda block: [sizes(factor, block) for factor in factors])
    for factor, by_chunk in zip(factors, zip(*found)):
        largest, usual = np.max(by_chunk, axis=0)[0], np.median(by_chunk, axis=0)[1]
        if largest > ratio * usual:
            raise DataError(
                f"{factor.label} reaches {largest:.6g} in size, where its usual size is {usual:.3g}, so the other rows "
                "are lost in rounding. If that is a code for a missing value, set it to NaN; otherwise transform it."
            )

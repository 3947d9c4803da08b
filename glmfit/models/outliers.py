"""Values so far beyond the rest of their column, such as codes for "missing", that rounding hides the other rows."""

from collections.abc import Iterable

import numpy as np

from glmfit.design.block import Block
from glmfit.errors import DataError
from glmfit.formula.intake import Intake
from glmfit.formula.terms import Term

# The square of a value this many times the usual size leaves no digits of the others' squares in a sum.
_HUGE = 1e9


def refuse_huge_values(intake: Intake, terms: Iterable[Term]) -> None:
    """For when a fit has gone wrong in these terms: if a huge value is to blame, say so."""
    spec = intake.spec
    factors = [spec.factors[i] for i in sorted({i for term in terms for i in term.factors})]
    factors = [factor for factor in factors if factor.levels is None and factor.width == 1 and factor.expression.rowwise]

    def sizes(block: Block) -> list[tuple[float, float]]:
        """Each factor's largest size, and the median of its distinct sizes."""
        rows = block.rows.having(spec.kinds, {})
        found = (np.unique(np.abs(factor.values(rows))) for factor in factors)
        return [(size[-1], size[size > 0][(len(size) - 2) // 2]) if len(size) > 1 else (0, np.inf) for size in found]

    for factor, found in zip(factors, zip(*intake.chunks.collect(sizes)) if factors else ()):
        largest, usual = np.max(found, axis=0)[0], np.median(found, axis=0)[1]
        if largest > _HUGE * usual:
            raise DataError(
                f"{factor.label} reaches {largest:.6g} in size, where its usual size is {usual:.3g}, so the other rows "
                "are lost in rounding. If that is a code for a missing value, set it to NaN; otherwise transform it."
            )

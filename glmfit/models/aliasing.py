"""Which column of a dependent set goes without an estimate.

The fitted values are the same for any choice, but the coefficients are not. Were one person's dummy left out in place
of `black`, the coefficient of `black` would compare that person with another, and look like an effect.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from glmfit.arrays import Array
from glmfit.design.basis import Basis, find_basis
from glmfit.design.block import Block
from glmfit.design.source import Source
from glmfit.formula.model_frame import ModelFrame
from glmfit.formula.terms import Term
from glmfit.models.outliers import refuse_huge_values

# A difference this much smaller than its two terms is rounding.
_CANCELLED = 1e-9


def model_basis(
    model_frame: ModelFrame, blocks: Source[Block], weights: Callable[[Block], Array | None]
) -> tuple[Basis, Array]:
    """`find_basis`, leaving out the columns that a factor determines and not the factor's own."""
    basis, gram = find_basis(blocks, weights)
    if not len(basis.null):
        return basis, gram
    spec = model_frame.spec
    # A conditional logit's design lacks the Spec's first column, the intercept.
    owners = [term for term in spec.terms for _ in term.columns][spec.width - basis.width :]
    # Beside one huge value all the other rows look like rounding, and so may seem dependent.
    refuse_huge_values(model_frame, {owners[j] for j in np.flatnonzero(basis.null.any(axis=0))})

    cells = {term: math.prod(len(spec.factors[i].levels or [0]) for i in term.factors) for term in spec.terms}
    null, dropped = basis.null.copy(), []
    for k, row in enumerate(null):
        dropped.append(_column_to_drop(np.flatnonzero(row), owners, cells))
        row /= row[dropped[-1]]
        for other in np.setdiff1d(np.flatnonzero(null[:, dropped[-1]]), [k]):
            left = null[other] - null[other, dropped[-1]] * row
            null[other] = np.where(np.abs(left) > _CANCELLED * np.abs(null[other]), left, 0)
    if sorted(dropped) == basis.dropped.tolist():
        return basis, gram
    chosen, chosen_gram = find_basis(blocks, weights, dropped)
    if len(chosen.null):
        return basis, gram
    return replace(chosen, null=null[np.argsort(dropped)]), chosen_gram


def _column_to_drop(columns: Array, owners: list[Term], cells: dict[Term, int]) -> int:
    """The last column of the term with the fewest cells. A term is kept before an interaction that contains it."""
    terms = {owners[j] for j in columns}
    highest = {term for term in terms if not any(set(term.factors) < set(other.factors) for other in terms)}
    return min((j for j in columns.tolist() if owners[j] in highest), key=lambda j: (cells[owners[j]], -j))

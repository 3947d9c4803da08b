"""How uncertain the random effects of any rows are, given the outcomes and the estimates."""

from collections.abc import Sequence

import numpy as np

from glmfit.arrays import Array, weighted
from glmfit.design.groups import Groups, outer_levels
from glmfit.models.mixed.batched import (
    concatenated,
    group_sums,
    sandwiched,
)
from glmfit.models.mixed.elimination import Effects, combinations, elimination
from glmfit.models.mixed.likelihood import MixedLikelihood


def conditional_variances(likelihood: MixedLikelihood, coef: Array, codes: Sequence[Array], y: Array) -> Array:
    """That of y'u in each row, for y (m, n) in formula order. `codes` has each term's level, or −1 where y is 0.

    The rows join those of the fit as cells without information, so that the elimination finds their part of H⁻¹.
    """
    structure, order = likelihood.structure, likelihood.loadings.order
    modes = likelihood.exact_modes(coef)
    # A level that is unknown is taken from a cell of the row's smallest known group, which keeps any nesting.
    cells = [np.where(own >= 0, term.examples[own], -1) for term, own in zip(structure.terms, codes)]
    like = np.zeros(y.shape[1], np.intp)
    for k in np.argsort([term.count for term in structure.terms]):
        like = np.where(cells[k] >= 0, cells[k], like)
    joint = []
    for levels, _ in structure.factors:
        own = next(own for own, term in zip(cells, structure.terms) if term is levels)
        joint.append(Groups(np.append(levels.codes, levels.codes[np.where(own >= 0, own, like)]), levels.count))
    merged, size = combinations(joint), modes.u.shape[1]
    factors = [Effects(outer_levels(merged, own), width) for own, (_, width) in zip(joint, structure.factors)]
    blocks = group_sums(
        Groups(merged.codes[:size], merged.count), sandwiched(modes.loadings.T, modes.precision.information)
    )
    inverse = elimination(factors).factor(blocks).inverse().take(merged.codes[size:], axis=-1)
    return np.einsum("in,ijn,jn->n", y[order], inverse, y[order])


def typical_information(likelihood: MixedLikelihood, coef: Array) -> list[float]:
    """For each random term, the median over its groups of the sum of their rows' weights."""
    modes, structure = likelihood.exact_modes(coef), likelihood.structure
    totals = structure.each(lambda cells, rows: cells.totals(weighted(rows.weight, cells.weights)), modes.rows)
    return [float(np.median(group_sums(levels, concatenated(totals)))) for levels in structure.terms]

"""The reference grid: where the other variables of an interaction are held while one changes, as rows of the design."""

from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.estimands.increments import five_numbers
from glmfit.estimands.variables import is_numeric, settings
from glmfit.formula.contrasts import Contrast
from glmfit.formula.spec import Spec
from glmfit.formula.terms import Term, cells
from glmfit.inference.model import Model

#: For some factors: a weight for each level, or a value for each numeric column.
States = dict[int, Array]
# A contrast's weights add up to 0. A larger sum than this is no rounding, so the column compares nothing.
_CONTRAST_SUM = 1e-8


def states_at(spec: Spec, point: Mapping[str, Any]) -> States:
    """The factors that these values of variables settle."""
    rows, states = settings(spec, [point]), {}
    for i, factor in enumerate(spec.factors):
        if set(factor.expression.columns) <= set(point):
            factor.expression.require_rowwise()
            values = factor.values(rows, warns=True)
            states[i] = values[:, 0] if factor.levels is None else np.eye(1, len(factor.levels), values[0])[0]
    return states


def design_row(spec: Spec, terms: Sequence[Term], states: States) -> Array:
    """One row of the design, in some terms. Other numbers are 0, and other factors at their reference or average."""

    def coded(i: int, contrast: Contrast | None) -> Array:
        if contrast is None:
            return states.get(i, np.zeros(spec.factors[i].width))
        size = contrast.level_count
        default = np.eye(1, size, spec.factors[i].reference)[0] if contrast.matrix is None else np.full(size, 1 / size)
        shares = states.get(i, default)
        return shares[contrast.levels_of_columns] if contrast.matrix is None else shares @ contrast.matrix

    row = np.zeros(spec.width)
    for term in terms:
        parts = [reduce(np.kron, [coded(i, contrast) for i, contrast in reversed(part)]) for part in term.parts]
        # A part that leaves out a factor is the same at all its levels, so it cancels from a difference of them.
        absent = [set(term.factors).difference(i for i, _ in part) for part in term.parts]
        sizes = [np.prod([states[i].sum() for i in left if i in states]) for left in absent]
        row[term.start : term.stop] = np.concatenate([size * part for size, part in zip(sizes, parts)])
    return row


def terms_above(spec: Spec, term: Term) -> list[Term]:
    """The interactions that contain the term."""
    return [other for other in spec.terms_with(term.factors[:1]) if set(other.factors) > set(term.factors)]


def curved_variables(spec: Spec, terms: Sequence[Term], free: Collection[str]) -> list[str]:
    """Those in the terms' splines and polynomials, apart from the `free` ones."""
    factors = [spec.factors[i] for term in terms for i in term.factors]
    names = (n for f in factors if f.width > 1 and f.expression.rowwise for n in f.expression.columns)
    return [name for name in dict.fromkeys(names) if name not in free and is_numeric(spec, name)]


def medians(model: Model, names: Sequence[str]) -> dict[str, float]:
    """Where curves are held. Setting their columns to 0 would mean the edge of the data, or no value at all."""
    return {name: five_numbers(model, name)[2] for name in names}


def level_weights(contrast: Contrast, k: int) -> Array:
    """The coefficient of a factor's column k, as a weighted sum of its levels' linear predictors."""
    if contrast.matrix is None:
        weights = np.zeros(contrast.level_count)
        weights[contrast.levels_of_columns[k]] = 1
        if contrast.reference is not None:
            weights[contrast.reference] = -1
        return weights
    levels, width = contrast.matrix.shape
    return np.linalg.pinv(np.column_stack([contrast.matrix, np.ones((levels, int(width < levels)))]))[k]


def baselines(spec: Spec) -> dict[int, Term]:
    """The columns that do a missing intercept's work, with their terms. They compare nothing, so give no ratio."""
    return {
        column: term
        for term in (() if spec.has_intercept else spec.terms)
        for column, cell in zip(term.columns, cells(term, spec.factors))
        if all(
            contrast is not None and abs(level_weights(contrast, k).sum()) > _CONTRAST_SUM for _, contrast, k in cell
        )
    }

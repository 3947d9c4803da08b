"""Where the other variables of an interaction are held while one changes, as rows of the design and in words."""

from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.estimands import variables as describe
from glmfit.estimands.increments import five_numbers
from glmfit.formula.contrasts import Contrast
from glmfit.formula.spec import Spec
from glmfit.formula.terms import Term
from glmfit.inference.model import Model
from glmfit.report.labels import DisplayNames

#: For some factors: a weight for each level, or a value for each numeric column.
States = dict[int, Array]


def states_at(spec: Spec, point: Mapping[str, Any]) -> States:
    """The factors that these values of variables settle."""
    rows, states = describe.settings(spec, [point]), {}
    for i, factor in enumerate(spec.factors):
        if set(factor.expression.columns) <= set(point):
            factor.expression.require_rowwise()
            values = factor.values(rows, warns=True)
            states[i] = values[:, 0] if factor.levels is None else np.eye(1, len(factor.levels), values[0])[0]
    return states


def design_row(spec: Spec, terms: Sequence[Term], states: States) -> Array:
    """One row of the design, in some terms. Other numbers are 0, and other factors at their reference or average."""
    references = {i: c for term in reversed(spec.terms) for part in term.parts for i, c in part if c}

    def coded(i: int, contrast: Contrast | None) -> Array:
        if contrast is None:
            return states.get(i, np.zeros(spec.factors[i].width))
        size, usual = len(spec.factors[i].levels or ()), references[i]
        default = np.eye(1, size, usual.reference or 0)[0] if usual.matrix is None else np.full(size, 1 / size)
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
    return [name for name in dict.fromkeys(names) if name not in free and describe.is_numeric(spec, name)]


def medians(model: Model, names: Sequence[str]) -> dict[str, float]:
    """Where curves are held. A basis of zeros is the edge of the data, or no value at all."""
    return {name: five_numbers(model, name)[2] for name in names}


def held_at(
    spec: Spec,
    terms: Sequence[Term],
    free: Collection[int],
    labels: DisplayNames,
    every: bool,
    middle: Mapping[str, float],
) -> str:
    """The values at which the terms' other factors are held. Only with `every` do fully coded factors count."""
    values: dict[int | str, str] = {}
    for i, contrast in (pair for term in terms for part in term.parts for pair in part if pair[0] not in free):
        factor, name = spec.factors[i], labels.factor(spec.factors[i])
        settled = [n for n in factor.expression.columns if n in middle]
        if settled and (factor.width > 1 or len(settled) == len(factor.expression.columns)):
            values |= {n: f"{labels.setting({n: middle[n]})} (its median)" for n in settled}
        elif factor.levels is None or contrast is None:
            values.setdefault(i, f"{name} = 0")
        elif contrast.matrix is not None:
            values.setdefault(i, f"the average over {name}")
        elif contrast.reference is not None or every:
            values.setdefault(i, f"{name} = {labels.level(factor.label, factor.levels[contrast.reference or 0])}")
    return " and ".join(values.values())


def condition(spec: Spec, term: Term, labels: DisplayNames, middle: Mapping[str, float]) -> list[str]:
    """For a term that is part of an interaction, the values of the other variables at which its ratio holds."""
    values = held_at(spec, terms_above(spec, term), term.factors, labels, False, middle)
    name = " × ".join(labels.factor(spec.factors[i]) for i in term.factors)
    return [f"The ratio for {name} holds at {values}."] if values else []


def coefficient_conditions(model: Model, terms: Sequence[Term]) -> list[str]:
    """The same for the coefficients as they are, which hold no curve at a real value."""
    spec, notes = model.spec, []
    call = "odds_ratios" if model.ratio == "odds ratio" else "ratios"
    for term in terms:
        own = spec.columns_of([term])
        if any(spec.factors[i].width > 1 for i in term.factors):
            continue
        if curved := curved_variables(spec, terms_above(spec, term), own):
            by = [*own[1:], *curved]
            notes.append(
                f"The coefficient of {spec.term_label(term)} does not give its ratio at a typical value of "
                f"{' and '.join(curved)}. Call {call}({own[0]!r}, by={by if by[1:] else by[0]!r})."
            )
        else:
            notes += condition(spec, term, DisplayNames(), {})
    return notes

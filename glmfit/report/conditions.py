"""Where a ratio holds: the values of the other variables of its interactions, in words."""

from collections.abc import Collection, Mapping, Sequence

from glmfit.estimands.reference_grid import curved_variables, terms_above
from glmfit.formula.spec import Spec
from glmfit.formula.terms import Term
from glmfit.inference.model import Model
from glmfit.report.labels import DisplayNames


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
            values.setdefault(i, f"{name} = {labels.level(factor.label, factor.levels[factor.reference])}")
    return " and ".join(values.values())


def condition(spec: Spec, term: Term, labels: DisplayNames, middle: Mapping[str, float]) -> list[str]:
    """For a term that is part of an interaction, the values of the other variables at which its ratio holds."""
    values = held_at(spec, terms_above(spec, term), term.factors, labels, False, middle)
    return [f"The ratio for {labels.crossing(spec, term.factors)} holds at {values}."] if values else []


def coefficient_conditions(model: Model, terms: Sequence[Term], labels: DisplayNames) -> list[str]:
    """`condition` for raw coefficients. They set a crossed spline's columns to 0, which is no typical value."""
    spec, notes = model.spec, []
    call = "odds_ratios" if model.wording.ratio == "odds ratio" else "ratios"
    for term in terms:
        own = spec.columns_of([term])
        if any(spec.factors[i].width > 1 for i in term.factors):
            continue
        if curved := curved_variables(spec, terms_above(spec, term), own):
            by, name = [*own[1:], *curved], labels.crossing(spec, term.factors)
            notes.append(
                f"The coefficient of {name} does not give its ratio at a typical value of "
                f"{' and '.join(map(labels.variable, curved))}. "
                f"Call {call}({own[0]!r}, by={by if by[1:] else by[0]!r})."
            )
        else:
            notes += condition(spec, term, labels, {})
    return notes

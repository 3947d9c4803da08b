"""Which terms the names in `unpenalised=` stand for."""

from collections.abc import Sequence

from glmfit.errors import FormulaError, listing, suggestion
from glmfit.formula.spec import Spec
from glmfit.formula.terms import Term


def free_terms(spec: Spec, names: Sequence[str]) -> list[Term]:
    """The terms that the penalty leaves alone: any intercept, and those named.

    A variable stands for the terms that are made of it alone, so an interaction is free only if it is named itself.
    """
    if not names:
        return list(spec.terms[: spec.has_intercept])
    by_name: dict[tuple[str, ...], list[Term]] = {}
    for term in spec.terms:
        variables = spec.columns_of([term])
        for key in {_key(term.name), *(map(_key, variables) if len(variables) == 1 else ())}:
            by_name.setdefault(key, []).append(term)
    named = set(spec.terms[: spec.has_intercept])
    for name in names:
        # Two columns may differ only in their spaces, so a variable's exact name comes first.
        found = by_name.get(_key(name), [])
        found = [term for term in found if spec.columns_of([term]) == [name]] or found
        if not found:
            raise _unknown(spec, name)
        named.update(found)
    return [term for term in spec.terms if term in named]


def _key(name: str) -> tuple[str, ...]:
    """The same for "a:b" and "b : a", and with or without backticks."""
    return tuple(sorted("".join(name.replace("`", "").split()).split(":")))


def _unknown(spec: Spec, name: str) -> FormulaError:
    if shared := [term.name for term in spec.terms_with(spec.factors_with([name]))]:
        return FormulaError(
            f"unpenalised= names {name!r}, which enters only together with other variables. Name the terms "
            f"themselves: {listing(shared)}."
        )
    terms = [term.name for term in spec.terms if term.factors]
    return FormulaError(
        f"unpenalised= names {name!r}, which is no term or variable of the formula."
        f"{suggestion(name, [*terms, *spec.variables])} The terms are {listing(terms, 12)}."
    )

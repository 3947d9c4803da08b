"""What a coefficient compares, where the coding of its term makes that other than it seems."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from glmfit.errors import listing
from glmfit.formula.contrasts import Contrast
from glmfit.formula.spec import Spec
from glmfit.formula.terms import Term, cells, column_labels
from glmfit.inference.model import Model
from glmfit.models.wording import Wording
from glmfit.report.labels import DisplayNames

#: For one column of a term: each factor, its contrast, and which of that factor's columns.
Cell = Sequence[tuple[int, Contrast | None, int]]


def baseline_name(wording: Wording) -> str:
    """What the exponential of an intercept is: odds, risk, rate or mean."""
    return (wording.ratio or "").removesuffix(" ratio")


def baseline_notes(model: Model, terms: Sequence[Term]) -> list[str]:
    if not terms or model.wording.ratio is None:
        return []
    name, which = baseline_name(model.wording), listing(dict.fromkeys(map(model.spec.term_label, terms)), 4, False)
    where = " where all other terms are 0" if len(model.spec.terms) > 1 else ""
    return [
        f"Without an intercept, each row of {which} marked ({name}) is that group's own {name}{where}, not a ratio, "
        f"and its p-value tests {name} = 1. Keep the intercept for {model.wording.ratio}s."
    ]


def simple_effect(spec: Spec, term: Term, cell: Cell, labels: DisplayNames) -> str | None:
    """Words such as "b vs a, at sex = f" for a column of an interaction that lacks some of its main effects."""
    coded = {i: (contrast, k) for i, contrast, k in cell}
    compared, held = [], []
    for i in term.factors:
        factor, (contrast, k) = spec.factors[i], coded.get(i, (None, 0))
        name, levels = labels.factor(factor), factor.levels or ()
        if i not in coded:
            # Later columns of the term measure from this factor's reference.
            usual = next(c for part in term.parts for j, c in part if j == i and c)
            at = f"{name} = {labels.level(factor.label, levels[usual.reference or 0])}"
            held.append(at if usual.matrix is None else f"the average over {name}")
        elif contrast is None:
            compared.append(f"{name} [{k + 1}]" if factor.width > 1 else name)
        elif contrast.matrix is not None:
            compared.append(f"{name} {contrast.suffixes[k]}")
        else:
            is_past_reference = contrast.reference is not None and k >= contrast.reference
            level = labels.level(factor.label, levels[k + 1 if is_past_reference else k])
            if contrast.reference is None:
                held.append(f"{name} = {level}")
            else:
                compared.append(f"{name}: {level} vs {labels.level(factor.label, levels[contrast.reference])}")
    has_base = any(c and (c.reference is not None or c.matrix is not None) for c, _ in coded.values())
    return f"{' × '.join(compared)}, at {' and '.join(held)}" if held and has_base else None


def coefficient_labels(model: Model, labels: DisplayNames) -> list[str]:
    """The name of each coefficient for a reader."""
    spec = model.spec
    renamed: list[Any] = [
        SimpleNamespace(
            label=labels.factor(f),
            width=f.width,
            levels=f.levels and [labels.given.get((f.label, str(level)), level) for level in f.levels],
        )
        for f in spec.factors
    ]
    texts = []
    for term in spec.terms:
        usual = column_labels(term, renamed)
        if len(term.factors) > 1:
            usual = [simple_effect(spec, term, c, labels) or text for c, text in zip(cells(term, spec.factors), usual)]
        texts += usual
    index = model.coefficients.index
    return [name if column < 0 else texts[column] for name, column in zip(index.names, index.columns)]

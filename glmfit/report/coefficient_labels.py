"""What a coefficient compares, where the coding of its term makes that other than it seems."""

import re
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

_CODE = re.compile(r"[(\[:*=]")
#: For one column of a term: each factor, its contrast, and which of that factor's columns.
Cell = Sequence[tuple[int, Contrast | None, int]]


def baseline_name(wording: Wording) -> str:
    """What the exponential of an intercept is: odds, risk, rate or mean."""
    return (wording.ratio or "").removesuffix(" ratio")


def baseline_notes(model: Model, terms: Sequence[Term], labels: DisplayNames) -> list[str]:
    if not terms or model.wording.ratio is None:
        return []
    name = baseline_name(model.wording)
    which = listing(dict.fromkeys(labels.crossing(model.spec, term.factors) for term in terms), 4, False)
    where = " where all other terms are 0" if len(model.spec.terms) > 1 else ""
    return [
        f"Without an intercept, each row of {which} marked ({name}) is that group's own {name}{where}, not a ratio, "
        f"and its p-value tests {name} = 1. Keep the intercept for {model.wording.ratio}s."
    ]


def basis_columns(spec: Spec) -> list[int]:
    """The columns of splines and polynomials, and of their interactions. Their exponentials are no ratios."""
    curves = [term for term in spec.terms if any(spec.factors[i].width > 1 for i in term.factors)]
    return [column for term in curves for column in term.columns]


def basis_notes(model: Model) -> list[str]:
    if model.wording.ratio is None or not basis_columns(model.spec):
        return []
    return [
        f"The coefficients of a curve mean nothing one by one, so they have no {model.wording.ratio}. "
        "Call ratios() to compare two values."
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
            at = f"{name} = {labels.level(factor.label, levels[factor.reference])}"
            held.append(at if usual.matrix is None else f"the average over {name}")
        elif contrast is None:
            compared.append(f"{name} [{k}]" if factor.width > 1 else name)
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
        usual = column_labels(term, renamed) if term.factors else [labels.variable("Intercept")]
        if len(term.factors) > 1:
            usual = [simple_effect(spec, term, c, labels) or text for c, text in zip(cells(term, spec.factors), usual)]
        texts += usual
    index = model.coefficients.index
    return [name if column < 0 else texts[column] for name, column in zip(index.names, index.columns)]


def in_words(text: str, model: Model, labels: DisplayNames) -> str:
    """A message, with a reader's names in place of those that are code, such as site[T.4] or I(x ** 2)."""
    if not _CODE.search(text):
        return text
    spec = model.spec
    names = {name: labels.factor(f) for f in spec.factors for name in (f.label, f.name)}
    names |= {term.name: labels.crossing(spec, term.factors) for term in spec.terms}
    names |= zip(model.coefficients.index.names, coefficient_labels(model, labels))
    # A plain name may also be a word of the sentence.
    code = sorted((name for name in names if name in text and _CODE.search(name)), key=len, reverse=True)
    if not code:
        return text
    return re.sub(rf"(?<!\w)(?:{'|'.join(map(re.escape, code))})(?!\w)", lambda found: names[found[0]], text)

"""A saved Spec: the formula, and all that turns new rows into columns."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from glmfit.formula.bars import split_random
from glmfit.formula.contrasts import Contrast
from glmfit.formula.factor import Factor
from glmfit.formula.outcome import Outcome
from glmfit.formula.random import RandomTerm
from glmfit.formula.spec import Spec
from glmfit.formula.terms import Term, widths
from glmfit.saving.absorbed import read_absorbed, write_absorbed
from glmfit.saving.code import read_expression, require_few, require_formula_agrees, write_expression
from glmfit.saving.probe import needs_categories


def write_design(spec: Spec, rows: int) -> dict[str, Any]:
    write = partial(write_expression, kinds=spec.kinds, rows=rows)
    contrasts = list(dict.fromkeys(c for term in spec.all_terms for part in term.parts for _, c in part if c))
    places = {None: None} | {contrast: place for place, contrast in enumerate(contrasts)}

    def written(terms: Sequence[Term]) -> list[dict[str, Any]]:
        return [
            {
                "name": term.name,
                "factors": list(term.factors),
                "parts": [[[i, places[contrast]] for i, contrast in part] for part in term.parts],
            }
            for term in terms
        ]

    fields: dict[str, Any] = {
        "formula": spec.formula,
        "columns": dict(spec.kinds),
        "categories": _needed_categories(spec, rows),
        "roles": dict(spec.roles),
        "sampling_scale": spec.sampling_scale,
        "outcome": {
            "kind": spec.outcome.kind,
            "classes": list(spec.outcome.classes),
            "expressions": list(map(write, spec.outcome.expressions)),
        },
        "factors": [
            {
                "expression": write(f.expression),
                "levels": f.levels and list(f.levels),
                "width": f.width,
                "left_out": i in spec.left_out,
                **({"twins": list(f.twins)} if f.twins else {}),
                **({"reference": f.reference} if f.reference else {}),
            }
            for i, f in enumerate(spec.factors)
        ],
        "offsets": [write(offset.expression) for offset in spec.offsets],
        "contrasts": [
            {
                "suffixes": list(contrast.suffixes),
                "reference": contrast.reference,
                "matrix": None if contrast.matrix is None else contrast.matrix.tolist(),
            }
            for contrast in contrasts
        ],
        "terms": written(spec.terms),
        "written": list(map(list, spec.written)),
    }
    require_formula_agrees(spec, is_saving=True)
    if spec.random:
        fields["random"] = [written(random.terms) for random in spec.random]
    return fields if spec.absorbed is None else fields | {"absorbed": write_absorbed(spec.absorbed)}


def _needed_categories(spec: Spec, rows: int) -> dict[str, list[Any]]:
    """The categories that the file names as levels anyway, or whose order some code needs. Others could be names."""
    needed = {}
    for name, categories in spec.categories.items():
        own = [f for f in spec.factors if f.levels and f.label == name]
        if any(set(categories) <= set(f.levels or ()) for f in own):
            needed[name] = categories
            continue
        for e in spec.expressions:
            is_code = name in e.columns and e.rowwise and e.reads_values
            if is_code and needs_categories(e, spec.kinds, spec.categories, name):
                require_few(e.code, f"the order of {name!r}", categories, rows // 10)
                needed[name] = categories
    return needed


def read_design(fields: Mapping[str, Any], functions: Mapping[str, Any]) -> Spec:
    read = partial(read_expression, kinds=fields["columns"], functions=functions)
    contrasts = [
        Contrast(tuple(c["suffixes"]), c["reference"], c["matrix"] and np.array(c["matrix"], dtype=float))
        for c in fields["contrasts"]
    ]
    # Older files hold a factor's reference only in its contrasts.
    coded = (pair for term in fields["terms"] for part in term["parts"] for pair in part if pair[1] is not None)
    references = {i: reference for i, c in coded if (reference := contrasts[c].reference) is not None}
    factors = tuple(
        Factor(
            read(f["expression"]),
            f["levels"] and tuple(f["levels"]),
            f["width"],
            tuple(f.get("twins", ())),
            references.get(i, f.get("reference", 0)),
        )
        for i, f in enumerate(fields["factors"])
    )

    def read_terms(saved: Sequence[Mapping[str, Any]]) -> tuple[Term, ...]:
        terms: list[Term] = []
        for term in saved:
            parts = tuple(tuple((i, None if c is None else contrasts[c]) for i, c in part) for part in term["parts"])
            start, width = terms[-1].stop if terms else 0, sum(math.prod(widths(part, factors)) for part in parts)
            terms.append(Term(term["name"], tuple(term["factors"]), parts, start, start + width))
        return tuple(terms)

    terms = read_terms(fields["terms"])
    outcome = fields["outcome"]
    spec = Spec(
        formula=fields["formula"],
        outcome=Outcome(tuple(map(read, outcome["expressions"])), outcome["kind"], tuple(outcome["classes"])),
        factors=factors,
        terms=terms,
        written=tuple(map(tuple, fields["written"])),
        offsets=tuple(Factor(read(offset)) for offset in fields["offsets"]),
        kinds=fields["columns"],
        categories=fields["categories"],
        roles=fields["roles"],
        sampling_scale=fields["sampling_scale"],
        left_out={i: None for i, f in enumerate(fields["factors"]) if f.get("left_out")},
        random=tuple(
            RandomTerm(bar.group, read_terms(own), bar.is_correlated)
            for bar, own in zip(split_random(fields["formula"])[1], fields.get("random", ()), strict=True)
        ),
        absorbed=read_absorbed(fields.get("absorbed"), fields["formula"], terms[-1].stop if terms else 0),
    )
    require_formula_agrees(spec, is_saving=False)
    return spec

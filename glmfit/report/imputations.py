"""The account of a set of imputations, and what a fit to them must say of how they were made."""

from dataclasses import replace

import pandas as pd

from glmfit.errors import counted, listing
from glmfit.formula.frames import Frame
from glmfit.formula.spec import Spec
from glmfit.formula.terms import Term
from glmfit.inference.model import Model
from glmfit.report import numbers
from glmfit.report.sheet import Sheet
from glmfit.report.table import Table
from glmfit.resampling.imputation.for_model import factors_of, groupings_of
from glmfit.resampling.imputation.imputed import Filling, Imputed
from glmfit.resampling.imputation.variables import ONE_VALUE

_METHODS = {"logit": "logistic", "multinomial": "multinomial", "ordinal": "ordinal logistic"}
_MOST_NAMED = 20


def summary(frame: Frame, imputed: Imputed) -> Table:
    size, names = frame.size or 0, [name for name in frame.names if name in imputed.fillings]
    counts = [len(imputed.fillings[name].gaps) for name in names]
    methods = [_method(imputed.fillings[name], bool(imputed.formula)) for name in names]
    rows = [
        [name, method, f"{count:,} ({numbers.fixed(100 * count / size, 1)})"]
        for name, count, method in zip(names, counts, methods)
    ]
    lead = [
        f"{counted(size, 'row')}; {counted(imputed.sweeps, 'sweep')} of chained equations"
        if rows
        else "No value was imputed"
    ]
    if imputed.formula:
        lead.append(f"Drawn to agree with {imputed.formula}, in the rows that it can use")
    notes = [f"Drawn from {listing([name.rstrip('=') for name in imputed.used], _MOST_NAMED, False)}."] if rows else []
    if imputed.groupings:
        ways = (":".join(name.rstrip("=") for name in way) for way in imputed.groupings)
        notes.append(f"Rows are grouped by {listing(ways, _MOST_NAMED, False)}.")
    for cause in dict.fromkeys(imputed.left_out.values()):
        own = [name for name, why in imputed.left_out.items() if why == cause]
        notes.append(f"Neither imputed nor used ({cause}): {listing(own, _MOST_NAMED, False)}.")
    sheet = Sheet(
        counted(imputed.m, "imputation"), ["", "method", "missing (%)"], rows, 2, tuple(lead), notes=tuple(notes)
    )
    return Table(pd.DataFrame({"variable": names, "missing": counts, "method": methods}), lambda: sheet)


def _method(filling: Filling, is_compatible: bool) -> str:
    name = _METHODS.get(filling.method, "linear" if is_compatible else "predictive mean matching")
    return f"{name}, by cluster" if filling.is_by_cluster else name


def with_provenance(model: Model, imputed: Imputed) -> Model:
    """With what was imputed. The draws weaken any part of the model that they did not know, so that is said too."""
    spec = model.spec
    outcome = [name for expression in spec.outcome.expressions for name in expression.columns]
    filled = [name for name in dict.fromkeys([*outcome, *spec.kinds]) if name in imputed.fillings]
    if not filled:
        return model
    counts = listing([f"{name} {len(imputed.fillings[name].gaps):,}" for name in filled], 10, False)
    facts = [*model.wording.facts[:-1], f"{model.wording.facts[-1]} (values imputed: {counts})"]
    if unknown := _unknown(spec, [*outcome, *spec.variables], imputed):
        facts.append(
            f"The imputations did not allow for {listing(unknown, 6, False)}, which can bias the estimates; "
            "impute(data, model=fit) does"
        )
    return replace(model, wording=replace(model.wording, facts=tuple(facts)))


def _unknown(spec: Spec, names: list[str], imputed: Imputed) -> list[str]:
    grouped = {name for way in imputed.groupings for name in way}
    known = {*imputed.used, *grouped, *(name for name, cause in imputed.left_out.items() if cause == ONE_VALUE)}
    groups = dict.fromkeys(name for way in groupings_of(spec) for name in way if name not in grouped)
    weights = spec.sampling.weights
    return [
        *(name for name in names if name not in known),
        *(spec.term_label(t) for t in spec.terms if _is_bent(spec, t) and factors_of(spec, t) not in imputed.terms),
        *(f"the groups of {name.rstrip('=')}" for name in groups),
        *(["the sampling weights"] if weights is not None and weights not in known else []),
    ]


def _is_bent(spec: Spec, term: Term) -> bool:
    """Whether it is an interaction or part of a curve. A variable that is only rescaled or grouped is neither."""
    columns, factors = spec.columns_of([term]), [spec.factors[i] for i in term.factors]
    is_further = len(spec.factors_with(columns)) > 1 and not all(factor.expression.is_bare for factor in factors)
    return len(columns) > 1 or is_further or any(factor.width > 1 for factor in factors)

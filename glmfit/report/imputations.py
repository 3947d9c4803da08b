"""The account of a set of imputations, and what a fit to them must say of how they were made."""

from dataclasses import replace

import pandas as pd

from glmfit.errors import counted, listing
from glmfit.formula.frames import Frame
from glmfit.inference.model import Model
from glmfit.report import numbers
from glmfit.report.sheet import Sheet
from glmfit.report.table import Table
from glmfit.resampling.imputation.plan import Filling, Imputed, groupings_of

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
    notes = [f"Drawn from {listing(imputed.used, _MOST_NAMED, False)}."] if rows else []
    if imputed.groupings:
        ways = (":".join(way).rstrip("=") for way in imputed.groupings)
        notes.append(f"Rows are grouped by {listing(ways, _MOST_NAMED, False)}.")
    if imputed.left_out:
        causes = [f"{name} ({cause})" for name, cause in imputed.left_out.items()]
        notes.append(f"Neither imputed nor used: {listing(causes, len(causes), False)}.")
    sheet = Sheet(
        counted(imputed.m, "imputation"), ["", "method", "missing (%)"], rows, 2, tuple(lead), notes=tuple(notes)
    )
    return Table(pd.DataFrame({"variable": names, "missing": counts, "method": methods}), lambda: sheet)


def _method(filling: Filling, is_compatible: bool) -> str:
    name = _METHODS.get(filling.method, "linear" if is_compatible else "predictive mean matching")
    return f"{name}, by cluster" if filling.is_by_cluster else name


def with_provenance(model: Model, imputed: Imputed) -> Model:
    """With what was imputed. Whatever the draws did not know of is pulled towards no effect, so that is said too."""
    spec = model.spec
    outcome = [name for expression in spec.outcome.expressions for name in expression.columns]
    filled = [name for name in dict.fromkeys([*outcome, *spec.kinds]) if name in imputed.fillings]
    if not filled:
        return model
    counts = listing([f"{name} {len(imputed.fillings[name].gaps):,}" for name in filled], 10, False)
    facts = [*model.wording.facts[:-1], f"{model.wording.facts[-1]} (values imputed: {counts})"]
    grouped = {name for way in imputed.groupings for name in way}
    unknown = [name for name in (*outcome, *spec.variables) if name not in {*imputed.used, *grouped}]
    unknown = [name for name in unknown if imputed.left_out.get(name) != "only one value"]
    for term in spec.terms:
        # A rescaled or grouped variable is still one whose straight line the draws knew.
        columns, factors = spec.columns_of([term]), [spec.factors[i] for i in term.factors]
        is_curve = any(f.width > 1 for f in factors) or any(
            not f.expression.is_bare and len(spec.factors_with(columns)) > 1 for f in factors
        )
        if (len(columns) > 1 or is_curve) and term.name not in imputed.terms:
            unknown.append(spec.term_label(term))
    groups = dict.fromkeys(name for way in groupings_of(spec) for name in way if name not in grouped)
    unknown += [f"the groups of {name.rstrip('=')}" for name in groups]
    if unknown:
        facts.append(
            f"The imputations did not allow for {listing(unknown, 6, False)}, which weakens "
            f"{'its' if len(unknown) == 1 else 'their'} effect; impute(data, model=fit) does"
        )
    return replace(model, wording=replace(model.wording, facts=tuple(facts)))

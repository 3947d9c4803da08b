"""The account of a set of imputations, and what a fit to them must say of how they were made."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.errors import DataError, counted, listing
from glmfit.formula.frames import Frame
from glmfit.formula.spec import Spec
from glmfit.formula.terms import Term
from glmfit.inference.model import Model
from glmfit.report import numbers
from glmfit.report.fit_cautions import with_added_cautions
from glmfit.report.sheet import Sheet
from glmfit.report.table import Table
from glmfit.resampling.imputation.for_model import factors_of, groupings_of
from glmfit.resampling.imputation.imputed import Filling, Imputed
from glmfit.resampling.imputation.variables import ONE_VALUE

_METHODS = {"logit": "logistic", "multinomial": "multinomial", "ordinal": "ordinal logistic"}
_MOST_NAMED = 20
# What is wrongly assumed of this share of the rows moves an estimate by about that share of the error, at most.
_FEW_ROWS = 0.05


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
    notes += [_unseen_note(name, unseen) for name in names if (unseen := imputed.fillings[name].unseen)]
    for cause in dict.fromkeys(imputed.left_out.values()):
        own = [name for name, why in imputed.left_out.items() if why == cause]
        notes.append(f"Neither imputed nor used ({cause}): {listing(own, _MOST_NAMED, False)}.")
    sheet = Sheet(
        counted(imputed.m, "imputation"), ["", "method", "missing (%)"], rows, 2, tuple(lead), notes=tuple(notes)
    )
    return Table(pd.DataFrame({"variable": names, "missing": counts, "method": methods}), sheet)


def _method(filling: Filling, is_compatible: bool) -> str:
    name = _METHODS.get(filling.method, "linear" if is_compatible else "predictive mean matching")
    return f"{name}, by cluster" if filling.is_by_cluster else name


def _unseen_note(name: str, predictors: Iterable[str]) -> str:
    where = listing([one.rstrip("=") or "the clusters" for one in predictors], 6, False)
    return (
        f"{name} is never observed at some values of {where}. It is drawn there without their effect, as if those "
        "rows were like the others."
    )


def unseen_cautions(imputed: Imputed, names: Iterable[str]) -> list[str]:
    """For those of the imputed columns in which that concerns more than a few rows."""
    unseen = {name: imputed.fillings[name].unseen for name in names}
    return [_unseen_note(name, own) for name, own in unseen.items() if max(own.values(), default=0) > _FEW_ROWS]


def as_copies(model: Model) -> Model:
    caution = (
        f"The {len(model.imputations)} frames are copies of one, so the errors allow for no imputation. If any value "
        "was imputed they are too small: pass frames that were each drawn anew."
    )
    return with_added_cautions(model, caution)


def with_unknown_draws(model: Model) -> Model:
    """For subgroups of a list of frames, which does not say how it was imputed."""
    return with_added_cautions(model, "Unless the imputations allowed for this interaction, they pull it towards none.")


def with_provenance(model: Model, imputed: Imputed, used: Array) -> Model:
    """With what was imputed in the rows that are `used`, which are those of the first imputation.

    The draws weaken any part of the model that they did not know, so every table says that too.
    """
    spec, outcome = model.spec, model.spec.outcome.columns
    names = [name for name in dict.fromkeys([*outcome, *spec.kinds]) if name in imputed.fillings]
    filled = {name: count for name in names if (count := np.isin(imputed.fillings[name].gaps, used).sum())}
    if not filled:
        return model
    counts = listing([f"{name} {count:,}" for name, count in filled.items()], 10, False)
    facts = (*model.wording.facts[:-1], f"{model.wording.facts[-1]} (values imputed: {counts})")
    cautions = unseen_cautions(imputed, filled)
    if unknown := _unknown(spec, [*outcome, *spec.variables], imputed):
        cautions.append(
            f"The imputations did not allow for {listing(unknown, 6, False)}, which can bias the estimates; "
            "impute(data, model=fit) does."
        )
    return with_added_cautions(replace(model, wording=replace(model.wording, facts=facts)), *cautions)


def require_interaction(model: Model, imputed: Imputed, arm: str, name: str) -> None:
    """Refuses subgroups that the draws took to be alike, unless few rows had their arm, subgroup or outcome drawn."""
    spec = model.spec
    crossed = [term for term in spec.terms if set(spec.columns_of([term])) == {arm, name}]
    if all(factors_of(spec, term) in imputed.terms for term in crossed):
        return
    for one in (arm, name, *spec.outcome.columns):
        if one in imputed.fillings and len(imputed.fillings[one].gaps) > _FEW_ROWS * model.sample.given:
            raise DataError(
                f"{one!r} was imputed as if the effect of {arm} were the same in all subgroups of {name}, which hides "
                "their differences. Fit the original data with missing='impute', which imputes anew for each "
                f"variable; or use impute(data, model=) with a fit of {spec.formula!r}."
            )


def _unknown(spec: Spec, names: list[str], imputed: Imputed) -> list[str]:
    grouped = {name for way in imputed.groupings for name in way}
    known = {*imputed.used, *grouped, *(name for name, cause in imputed.left_out.items() if cause == ONE_VALUE)}
    nonlinear = [term for term in spec.terms if _is_nonlinear(spec, term)]
    groups = dict.fromkeys(name for way in groupings_of(spec) for name in way if name not in grouped)
    weights = spec.sampling.weights
    return [
        *(name for name in names if name not in known),
        *(spec.term_label(term) for term in nonlinear if factors_of(spec, term) not in imputed.terms),
        *(f"the groups of {name.rstrip('=')}" for name in groups),
        *(["the sampling weights"] if weights is not None and weights not in known else []),
    ]


def _is_nonlinear(spec: Spec, term: Term) -> bool:
    """Whether it is an interaction or part of a curve. A variable that is only rescaled or grouped is neither."""
    columns, factors = spec.columns_of([term]), [spec.factors[i] for i in term.factors]
    is_further = len(spec.factors_with(columns)) > 1 and not all(factor.expression.is_bare for factor in factors)
    return len(columns) > 1 or is_further or any(factor.width > 1 for factor in factors)

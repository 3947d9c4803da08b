"""A paper's tables: ratios grouped by variable, for one model or several side by side."""

from dataclasses import replace
from typing import Any

from glmfit.estimands.increments import Increments, strata_of
from glmfit.estimands.interval_method import choose_method
from glmfit.estimands.level_counts import counts_events
from glmfit.estimands.ratios import ratios
from glmfit.estimands.risk_ratios import risk_ratios
from glmfit.estimands.variables import listed, names_of
from glmfit.formula.spec import Spec
from glmfit.inference.model import Model
from glmfit.report import numbers
from glmfit.report.cautions import cautions
from glmfit.report.grouped import GroupedLines
from glmfit.report.labels import DisplayNames
from glmfit.report.notes import (
    average_notes,
    covariates,
    delta_words,
    incomplete_notes,
    inestimable_notes,
    interval_words,
    lead_lines,
    mean_name,
    method_notes,
    no_interaction,
)
from glmfit.report.ratio_lines import ratio_lines, risk_ratio_lines
from glmfit.report.sheet import Sheet
from glmfit.report.table import Table


def counts_header(spec: Spec) -> str:
    return "events/N (%)" if counts_events(spec) else "N"


def with_model_notes(sheet: Sheet, model: Model, *notes: str, words: DisplayNames, on_new_rows: bool = False) -> Sheet:
    """The sheet with what a reader must know of the model behind it."""
    if model.spec.sampling.is_weighted and sheet.chart is not None and sheet.chart.counts:
        notes = ("Counts are unweighted.", *notes)
    lead = lead_lines(model, words)
    return replace(sheet, lead=lead, cautions=cautions(model, words, on_new_rows), notes=(*sheet.notes, *notes))


def require_ratio(model: Model) -> str:
    if model.wording.ratio is None:
        raise ValueError(
            f"The coefficients of this model ({model.wording.title}) are not logarithms of ratios. "
            "Call marginal_effects(), risk_ratios() or coefficients()."
        )
    return model.wording.ratio


def ratio_table(
    model: Model,
    variable: Any,
    per: Any,
    by: Any,
    level: float,
    ci: str | None,
    between: Any,
    labels: Any,
    digits: int | None,
) -> Table:
    name, method = require_ratio(model), choose_method(model, ci)
    numbers.check_digits(digits)
    names = names_of(model.spec, variable, "variable", model.spec.variables)
    words = DisplayNames.read(labels, [model.spec])
    increments, strata = Increments.read(model, names, per, between), strata_of(model, by)
    found = ratio_lines(model, ratios(model, names, increments, strata, level, method), increments, words)

    def layout() -> Sheet:
        grouped = GroupedLines(words)
        grouped.add("", model, found, method)
        sheet = grouped.sheet(f"{name.capitalize()}s", name, level, digits, counts=True)
        others = covariates(model, {*names, *strata}, words)
        adjusted = [f"Adjusted for {others}."] if names and others else []
        return with_model_notes(
            sheet, model, *adjusted, *method_notes(model, interval_words(model, method), named=True), words=words
        )

    return Table(found.estimates, layout)


def risk_ratio_table(
    model: Model, variable: Any, between: Any, by: Any, new: Any, level: float, labels: Any, digits: int | None
) -> Table:
    numbers.check_digits(digits)
    words = DisplayNames.read(labels, [model.spec])
    averaged = risk_ratios(model, variable, between, by, new, level)
    found = risk_ratio_lines(averaged, model.predictor.outcomes or [None], words)
    apart = no_interaction(model, listed(variable) or model.spec.variables, by)
    found.notes.extend([*inestimable_notes(averaged.causes), *apart, *incomplete_notes(model, averaged.estimates)])
    what = mean_name(model)

    def layout() -> Sheet:
        grouped = GroupedLines(words)
        grouped.add("", model, found, None)
        return with_model_notes(
            grouped.sheet(f"{what.capitalize()} ratios", f"{what} ratio", level, digits),
            model,
            f"Ratios of predicted {what}s, averaged over the {'rows' if new is None else 'new rows'}.",
            *average_notes(model, new),
            *method_notes(model, delta_words(found.estimates, " on the log scale"), named=True),
            on_new_rows=new is not None,
            words=words,
        )

    return Table(found.estimates, layout)

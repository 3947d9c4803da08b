"""Crude ratios beside adjusted ones. Each crude model is cut from the full one, so it has the same rows and knots."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from glmfit.api.docstrings import arguments_as_for
from glmfit.api.entry_point import entry_point
from glmfit.api.fit import Fit
from glmfit.api.frames import glm_frame
from glmfit.api.glm import logit
from glmfit.api.imputed import pooled_model
from glmfit.api.mixed import has_random_terms
from glmfit.api.options import Options, Start
from glmfit.api.pipeline import fit_model
from glmfit.design.threads import numerical
from glmfit.errors import FormulaError
from glmfit.estimands.increments import Increments
from glmfit.families import Family, Link, resolve_family
from glmfit.formula.frames import is_imputed
from glmfit.formula.functions import caller_scope
from glmfit.formula.survey import Survey
from glmfit.formula.terms import Term
from glmfit.inference.model import Model
from glmfit.inference.pooling import with_terms
from glmfit.models.glm.problem import glm_problem
from glmfit.progress import progress
from glmfit.report.fit_cautions import with_fit_cautions
from glmfit.report.labels import DisplayNames
from glmfit.report.numbers import check_digits
from glmfit.report.ratio_tables import require_ratio
from glmfit.report.side_by_side import crude_table
from glmfit.report.table import Table
from glmfit.typing import (
    Between,
    Bread,
    ClusterOption,
    Data,
    DisplayLabels,
    FamilyName,
    FirthOption,
    Interval,
    Level,
    LinkName,
    Missing,
    Per,
    PerRow,
    SolverName,
    Vcov,
)


@entry_point
@arguments_as_for(logit, Fit.odds_ratios)
@numerical
def crude_and_adjusted(
    formula: str,
    data: Data,
    family: FamilyName | Family = "binomial",
    link: LinkName | Link | None = None,
    *,
    per: Per | None = None,
    between: Between | None = None,
    level: float = 0.95,
    ci: Interval | None = None,
    labels: DisplayLabels | None = None,
    digits: int | None = None,
    event: Level | None = None,
    trials: PerRow | None = None,
    freq_weights: PerRow | None = None,
    var_weights: PerRow | None = None,
    prob_weights: PerRow | None = None,
    offset: PerRow | None = None,
    exposure: PerRow | None = None,
    vcov: Vcov | None = None,
    bread: Bread | None = None,
    cluster: ClusterOption | None = None,
    firth: FirthOption = "auto",
    survey: Survey | None = None,
    subset: PerRow | None = None,
    missing: Missing = "drop",
    solver: SolverName = "irls",
    start: Start | None = None,
    max_iter: int | None = None,
    tol: float | None = None,
    quadrature: int | None = None,
) -> Table:
    """A paper's main table: each variable's ratio alone, and adjusted for all the others.

    All the models use the same options, and the rows that are complete for the whole formula. Those that needed
    Firth's method are marked.

    Args:
        formula: The adjusted model. An interaction has no crude ratio, and random terms are in every model.
        data: As for `logit`.
        family: Any family of `glm`; by default `"binomial"`, which gives odds ratios.
        link: `"logit"` or `"log"`, the links that give ratios; by default the family's own.
        per, between, level, ci, labels, digits: As for `Fit.odds_ratios`.
        event, trials, freq_weights, var_weights, prob_weights, offset, exposure: As for `logit`.
        vcov, bread, cluster, firth, survey, subset, missing, solver, start, max_iter, tol, quadrature: As for `logit`.

    Returns:
        A `Table`. In its `to_frame()`, the column `model` tells the crude ratios from the adjusted.

    Example:
        >>> table = glmfit.crude_and_adjusted("low ~ lwt + smoke", glmfit.datasets.load("birthwt"))
        >>> table.to_frame().query("term != 'lwt'").set_index("model")["estimate"].round(2).to_dict()
        {'crude': 2.02, 'adjusted': 1.97}
    """
    check_digits(digits)
    chosen, options = resolve_family(family, link), Options.among(locals())
    scope, prefix = caller_scope(), "In the adjusted model: "
    if missing == "impute":
        options = replace(options, missing="drop")

    def fit(frame: Any) -> Model:
        is_mixed = has_random_terms(formula, frame, options, chosen)
        model_frame = glm_frame(formula, frame, chosen, options, scope, takes_random=is_mixed)
        if not model_frame.spec.has_intercept:
            raise FormulaError("Crude ratios need an intercept to compare with. Remove the '- 1' or '0 +'.")
        return fit_model(glm_problem(model_frame, chosen, options.is_ppml(chosen)), options, prefix)

    adjusted = (
        pooled_model(fit, data, missing, survey, prefix) if missing == "impute" or is_imputed(data) else fit(data)
    )
    spec = adjusted.spec
    require_ratio(adjusted)
    increments, words = Increments.read(adjusted, [], per, between), DisplayNames.read(labels, [spec])
    groups: dict[tuple[str, ...], list[Term]] = {}
    for term in spec.terms:
        if len(term.factors) == 1:
            groups.setdefault(tuple(spec.columns_of([term])), []).append(term)
    crude = []
    for names, terms in progress(groups.items(), "Crude models"):
        model = with_terms(adjusted, [spec.terms[0], *terms], options.vcov, options.bread, "A crude model")
        crude.append(with_fit_cautions(model, f"In the crude model of {', '.join(names)}: "))
    return crude_table(adjusted, crude, increments, level, ci, words, digits)

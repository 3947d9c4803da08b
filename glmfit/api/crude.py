"""Crude ratios beside adjusted ones. Each crude model is cut from the full one, so it has the same rows and knots."""

from collections.abc import Mapping
from typing import Any, Unpack

from glmfit.api.frames import glm_frame
from glmfit.api.options import Keywords, Options
from glmfit.api.pipeline import fit_model
from glmfit.design.threads import numerical
from glmfit.errors import FormulaError
from glmfit.estimands.increments import Increments
from glmfit.families import Family, Link, resolve_family
from glmfit.fitting.refit import refit
from glmfit.formula.functions import caller_scope
from glmfit.formula.terms import Term
from glmfit.inference.estimation import estimate
from glmfit.models.glm.problem import glm_problem
from glmfit.progress import progress
from glmfit.report.fit_cautions import described
from glmfit.report.labels import DisplayNames
from glmfit.report.numbers import check_digits
from glmfit.report.ratio_tables import require_ratio
from glmfit.report.side_by_side import crude_table
from glmfit.report.table import Table


@numerical
def crude_and_adjusted(
    formula: str,
    data: Any,
    family: str | Family = "binomial",
    link: str | Link | None = None,
    *,
    per: Any = None,
    between: Any = None,
    level: float = 0.95,
    ci: str | None = None,
    labels: Mapping[Any, str] | None = None,
    digits: int | None = None,
    **options: Unpack[Keywords],
) -> Table:
    """A paper's main table: each variable's ratio alone, and adjusted for all the others.

    All the models use the rows that are complete for the whole formula. Those that needed Firth's method are marked.

    Args:
        formula: The adjusted model. An interaction has no crude ratio.
        data: The rows, as for `logit`.
        family: As for `glm`. The default gives odds ratios.
        link: As for `glm`.
        per: As for `Fit.ratios`, and so are `between`, `level`, `ci`, `labels` and `digits`.
        **options: As for `logit`. They apply to every model.
    """
    check_digits(digits)
    chosen, settings = resolve_family(family, link), Options.read("crude_and_adjusted", options)
    model_frame = glm_frame(formula, data, chosen, settings, caller_scope())
    spec = model_frame.spec
    if not spec.has_intercept:
        raise FormulaError("Crude ratios need an intercept to compare with. Remove the '- 1' or '0 +'.")
    adjusted = fit_model(glm_problem(model_frame, chosen), settings, "In the adjusted model: ")
    require_ratio(adjusted)
    steps, words = Increments.read(adjusted, [], per, between), DisplayNames.read(labels, [spec])
    groups: dict[tuple[str, ...], list[Term]] = {}
    for term in spec.terms:
        if len(term.factors) == 1:
            groups.setdefault(tuple(spec.columns_of([term])), []).append(term)
    crude = []
    for names, terms in progress(groups.items(), "Crude models"):
        maximum = refit(adjusted.maximum_for("A crude model"), terms=[spec.terms[0], *terms])
        crude.append(described(estimate(maximum, settings.vcov), f"In the crude model of {', '.join(names)}: "))
    return crude_table(adjusted, crude, steps, level, ci, words, digits)

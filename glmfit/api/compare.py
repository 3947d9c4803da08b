"""Fits side by side."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Literal

from glmfit.api.base import BaseFit
from glmfit.api.docstrings import arguments_as_for
from glmfit.api.fit import Fit
from glmfit.errors import choose
from glmfit.hypotheses.distributions import DEFAULT_LEVEL
from glmfit.report.economics import economics_table
from glmfit.report.side_by_side import comparison
from glmfit.report.table import Table
from glmfit.typing import Between, DisplayLabels, Interval, Names, Per


@arguments_as_for(Fit.odds_ratios)
def compare(
    fits: Iterable[Fit | Table] | Mapping[str, Fit | Table],
    *,
    style: Literal["ratios", "economics"] = "ratios",
    drop: Names | None = None,
    per: Per | None = None,
    between: Between | None = None,
    level: float = 0.95,
    ci: Interval | None = None,
    labels: DisplayLabels | None = None,
    digits: int | None = None,
) -> Table:
    """Models side by side, with N, log-likelihood, AIC and BIC. The table says so if their samples differ.

    Args:
        fits: A list of fits, or a dict of them by the name to print. The economics style also takes their
            `marginal_effects()`.
        style: `"ratios"` (the default) for ratios with intervals, or `"economics"` for coefficients with stars, and
            standard errors in brackets beneath.
        drop: In the economics style, variables or terms to leave out; by default none. A row says which models have
            each.
        per, between, level, ci, labels, digits: As for `Fit.odds_ratios`.

    Returns:
        A `Table` of ratios if all the models have the same kind, and of coefficients otherwise or in the economics
        style.

    Example:
        >>> births = glmfit.datasets.load("birthwt")
        >>> small, big = glmfit.logit("low ~ lwt", births), glmfit.logit("low ~ lwt + age", births)
        >>> glmfit.compare({"Small": small, "Big": big}).to_frame()["model"].tolist()
        ['Small', 'Big', 'Big']
        >>> latex = glmfit.compare([small, big], style="economics", drop="age").to_latex()
    """
    choose("style", style, ("ratios", "economics"))
    numbered = "({})" if style == "economics" else "Model {}"
    if isinstance(fits, Mapping):
        named = {str(name): fit for name, fit in fits.items()}
    else:
        named = {numbered.format(k): fit for k, fit in enumerate(fits, 1)} if isinstance(fits, Iterable) else {}
    if penalised := [name for name, fit in named.items() if isinstance(fit, BaseFit) and not isinstance(fit, Fit)]:
        raise TypeError(
            f"compare() shows intervals and AIC, which a penalised fit ({penalised[0]}) does not have. Compare "
            "predictions with each fit's roc(new) or calibration(new), or join the frames of their coefficients()."
        )
    if not named or not all(isinstance(fit, Fit | Table) for fit in named.values()):
        raise TypeError("compare() takes a list or dict of fits, as in compare([small, big]).")
    models = {name: fit._model for name, fit in named.items() if isinstance(fit, Fit)}
    has_tables = len(models) < len(named)
    if style == "ratios":
        if has_tables or drop is not None:
            raise ValueError("Tables of effects and drop= are for the economics style. Add style='economics'.")
        return comparison(models, per, between, level, ci, labels, digits)
    if per is not None or between is not None:
        raise ValueError(
            "The economics style shows coefficients as fitted, so it takes no per= or between=. Rescale the variable "
            "in the formula, as in I(income / 1000)."
        )
    if has_tables and (ci is not None or level != DEFAULT_LEVEL):
        raise ValueError("A table of effects has its intervals already. Pass level= to marginal_effects() instead.")
    given = {name: fit._model if isinstance(fit, Fit) else fit for name, fit in named.items()}
    return economics_table(given, drop, level, ci, labels, digits)

"""Fits side by side."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from glmfit.api.base import BaseFit
from glmfit.api.docstrings import arguments_as_for
from glmfit.api.fit import Fit
from glmfit.report.side_by_side import comparison
from glmfit.report.table import Table
from glmfit.typing import (
    Between,
    Interval,
    Labels,
    Per,
)


@arguments_as_for(Fit.odds_ratios)
def compare(
    fits: Iterable[Fit] | Mapping[str, Fit],
    *,
    per: Per | None = None,
    between: Between | None = None,
    level: float = 0.95,
    ci: Interval | None = None,
    labels: Labels | None = None,
    digits: int | None = None,
) -> Table:
    """Models side by side, with N, log-likelihood, AIC and BIC. The table says so if their samples differ.

    Args:
        fits: A list of fits, or a dict of them by the name to print.
        per, between, level, ci, labels, digits: As for `Fit.odds_ratios`.

    Returns:
        A `Table` of ratios if all the models have the same kind, and of coefficients otherwise.

    Example:
        >>> births = glmfit.datasets.load("birthwt")
        >>> small, big = glmfit.logit("low ~ lwt", births), glmfit.logit("low ~ lwt + age", births)
        >>> glmfit.compare({"Small": small, "Big": big}).to_frame()["model"].tolist()
        ['Small', 'Big', 'Big']
    """
    if isinstance(fits, Mapping):
        named = {str(name): fit for name, fit in fits.items()}
    else:
        named = {f"Model {k}": fit for k, fit in enumerate(fits, 1)} if isinstance(fits, Iterable) else {}
    if penalised := [name for name, fit in named.items() if isinstance(fit, BaseFit) and not isinstance(fit, Fit)]:
        raise TypeError(
            f"compare() shows intervals and AIC, which a penalised fit ({penalised[0]}) does not have. Compare "
            "predictions with each fit's roc(new) or calibration(new), or join the frames of their coefficients()."
        )
    if not named or not all(isinstance(fit, Fit) for fit in named.values()):
        raise TypeError("compare() takes a list or dict of fits, as in compare([small, big]).")
    return comparison({name: fit._model for name, fit in named.items()}, per, between, level, ci, labels, digits)

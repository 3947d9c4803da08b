"""Logistic regression and the other generalised linear models."""

from collections.abc import Mapping
from typing import Any, Unpack

from glmfit.api.fit import Fit
from glmfit.api.frames import glm_frame
from glmfit.api.options import Keywords, Options
from glmfit.api.pipeline import fit_model
from glmfit.design.threads import numerical
from glmfit.families import Binomial, Family, Link, NegativeBinomial, resolve_family
from glmfit.formula.functions import caller_scope
from glmfit.models.glm.problem import glm_problem

_LOGISTIC = Binomial()


def logit(formula: str, data: Any, **options: Unpack[Keywords]) -> Fit:
    """Fit a logistic regression.

    Separation is decided on every fit. Where there is any, the model is refitted by Firth's method, and a
    `SeparationWarning` names the rows and variables.

    Args:
        formula: A patsy formula such as `"low ~ age + race * smoke"`. It is code, so it must be trusted.
        data: A pandas, Polars or Dask DataFrame, an Arrow table, or a dict of arrays.
        **options: `event`, `trials`, `freq_weights`, `var_weights`, `prob_weights`, `offset`, `exposure`, `vcov`,
            `cluster`, `firth`, `missing`, `solver`, `start`, `max_iter` and `tol`. Those with a value for each row
            take a column's name, a Series (matched by index) or an array (matched by position).
    """
    return fit_glm(formula, data, _LOGISTIC, Options.read("logit", options), caller_scope())


def glm(
    formula: str,
    data: Any,
    family: str | Family,
    link: str | Link | None = None,
    *,
    theta: float | None = None,
    **options: Unpack[Keywords],
) -> Fit:
    """Fit a generalised linear model.

    Args:
        formula: A patsy formula, as for `logit`.
        data: The rows, as for `logit`.
        family: `"binomial"`, `"quasibinomial"`, `"poisson"`, `"quasipoisson"`, `"negative_binomial"`,
            `"gaussian"`, `"gamma"`, `"inverse_gaussian"`, `Tweedie(power)`, or a `Family` of your own.
        link: A link's name, or a `Link` of your own. The default is R's.
        theta: The negative binomial's θ, if it is known.
        **options: As for `logit`.
    """
    chosen = resolve_family(family, link)
    if theta is not None:
        if not isinstance(chosen, NegativeBinomial):
            raise ValueError("theta= belongs to family='negative_binomial'. Leave it out.")
        chosen = NegativeBinomial(theta, chosen.link)
    return fit_glm(formula, data, chosen, Options.read("glm", options), caller_scope())


@numerical
def fit_glm(formula: str, data: Any, family: Family, options: Options, scope: Mapping[str, Any]) -> Fit:
    return Fit(fit_model(glm_problem(glm_frame(formula, data, family, options, scope), family), options))

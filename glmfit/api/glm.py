"""Logistic regression and the other generalised linear models."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from glmfit.api.absorbed import absorbs_effects, fit_absorbed
from glmfit.api.docstrings import arguments_as_for
from glmfit.api.entry_point import entry_point
from glmfit.api.fit import Fit
from glmfit.api.frames import glm_frame
from glmfit.api.mixed import has_random_terms
from glmfit.api.options import Options, Start
from glmfit.api.pipeline import fit_model
from glmfit.design.threads import numerical
from glmfit.families import Binomial, Family, Link, NegativeBinomial, resolve_family
from glmfit.formula.functions import caller_scope
from glmfit.formula.survey import Survey
from glmfit.models.glm.problem import glm_problem
from glmfit.typing import (
    Bread,
    ClusterOption,
    Correlation,
    Data,
    FamilyName,
    FirthOption,
    Level,
    LinkName,
    Missing,
    PerRow,
    SolverName,
    Vcov,
)

_LOGISTIC = Binomial()


@entry_point
def logit(
    formula: str,
    data: Data,
    *,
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
    correlation: Correlation | None = None,
    time: PerRow | None = None,
    firth: FirthOption = "auto",
    survey: Survey | None = None,
    subset: PerRow | None = None,
    missing: Missing = "drop",
    solver: SolverName = "irls",
    start: Start | None = None,
    max_iter: int | None = None,
    tol: float | None = None,
    quadrature: int | None = None,
    bias_correction: bool | None = None,
) -> Fit:
    """Fit a logistic regression.

    Separation is decided on every fit. Where there is any, the model is refitted by Firth's method, and a
    `SeparationWarning` names the rows and variables.

    An option with a value for each row takes a column's name, a Series (matched by index) or an array (matched by
    position).

    Args:
        formula: A patsy formula, `"outcome ~ terms"`. Add `(1 | site)` or `(1 + time | patient)` for random
            effects, or end it with `| firm + year` to absorb factors. It is code, so it must be trusted.
        data: A pandas, Polars or Dask DataFrame, an Arrow table, or a dict of arrays. The result of `impute`, or a
            list of completed frames, gives a fit that is pooled over them.
        event: The value of a binary outcome that is modelled. By default 1, true or yes; other values need it.
        trials: Each row's number of trials, if the outcome counts events among them. By default a row is one trial.
        freq_weights: How many identical rows each row stands for; by default 1.
        var_weights: Each row's precision, if it is an average (R's `weights=` in `glm`); by default 1.
        prob_weights: Each row's sampling or inverse-probability weight; by default none. They give sandwich errors.
        offset: Each row's addition to the linear predictor; by default 0.
        exposure: Each row's time at risk, whose logarithm is an offset; by default 1. For the log and cloglog links.
        vcov: The standard errors: from the `"fisher"` or `"observed"` information; the sandwich `"HC0"`, `"HC1"`,
            `"HC2"` or `"HC3"` (the last two for `logit` and `glm`); or with clusters `"CR0"`, `"CR1"`, `"CR2"` or
            `"CR3"`. By default they come from the information, but are a sandwich with sampling weights or for a
            Poisson model of a 0/1 outcome. With clusters the default is CR2, or CR1 for two ways or sampling weights.
        bread: The information on either side of a sandwich: `"fisher"` (the default, as in R) or `"observed"` (as
            in Stata). They differ only under a link that is not the canonical one.
        cluster: Each row's cluster; `"a:b"` for the combinations of two columns; or a list of two for two-way
            clustering. By default none.
        correlation: The working correlation within clusters, for a fit by generalised estimating equations (GEE):
            `"exchangeable"`, `"ar1"`, `"unstructured"` or `"independence"`. By default the fit is not by GEE.
        time: Each row's time, for `"ar1"` and `"unstructured"`: numbers, dates or ordered categories. By default none.
        firth: When to use Firth's penalised likelihood: `"auto"` (the default) only under separation, `True` always,
            or `False` never, which leaves separated estimates infinite.
        survey: A `Survey`, whose design gives the weights and the standard errors; by default none.
        subset: True for the rows to fit; by default all. Levels and knots come from those rows alone. The others
            stay in a survey's design.
        missing: `"drop"` (the default) leaves out the rows with a missing value, and `"raise"` refuses them.
            `"impute"` pools the fits to 20 imputations of the model's own variables, which agree with the model.
        solver: `"irls"` (the default and the fastest), `"lbfgs"`, `"bfgs"`, `"cg"`, `"gd"` or `"sgd"`.
        start: Coefficients to start from: in order, by name, or an earlier fit. By default the model finds its own.
        max_iter: The most iterations; by default 200 for IRLS and 10,000 for the other solvers.
        tol: The Newton decrement at which to stop, relative to the size of the data; by default 1e-16.
        quadrature: With random effects, the points of the adaptive quadrature for each effect; 1 is Laplace's
            approximation. By default there are as many as it takes for the estimates to settle, where one factor
            has one or two effects, and otherwise 1.
        bias_correction: Whether a binary outcome's estimates beside absorbed effects are corrected for
            incidental-parameter bias. By default they are; other models take no correction.

    Returns:
        A `Fit`, which prints as its summary.

    Raises:
        FormulaError: The formula cannot be read.
        DataError: The data cannot be used as they are.

    Example:
        >>> births = glmfit.datasets.load("birthwt")
        >>> fit = glmfit.logit("low ~ age + lwt + smoke", births, vcov="HC1")
        >>> fit.params.round(2).to_dict()
        {'Intercept': 1.37, 'age': -0.04, 'lwt': -0.01, 'smoke[T.yes]': 0.67}
    """
    return fit_glm(formula, data, _LOGISTIC, Options.among(locals()), caller_scope())


@entry_point
@arguments_as_for(logit)
def probit(
    formula: str,
    data: Data,
    *,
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
    correlation: Correlation | None = None,
    time: PerRow | None = None,
    firth: FirthOption = "auto",
    survey: Survey | None = None,
    subset: PerRow | None = None,
    missing: Missing = "drop",
    solver: SolverName = "irls",
    start: Start | None = None,
    max_iter: int | None = None,
    tol: float | None = None,
    quadrature: int | None = None,
    bias_correction: bool | None = None,
) -> Fit:
    """Fit a probit regression: `glm` with the binomial family and the probit link.

    Args:
        formula, data: As for `logit`.
        event, trials, freq_weights, var_weights, prob_weights, offset, exposure: As for `logit`.
        vcov, bread, cluster, correlation, time, firth, survey, subset, missing: As for `logit`.
        solver, start, max_iter, tol, quadrature, bias_correction: As for `logit`.

    Returns:
        A `Fit`, which prints as its summary.

    Example:
        >>> fit = glmfit.probit("participation ~ income + age", glmfit.datasets.load("swisslabor"))
        >>> fit.family.link.name
        'probit'
    """
    return fit_glm(formula, data, resolve_family("binomial", "probit"), Options.among(locals()), caller_scope())


@entry_point
@arguments_as_for(logit)
def glm(
    formula: str,
    data: Data,
    family: FamilyName | Family,
    link: LinkName | Link | None = None,
    *,
    theta: float | None = None,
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
    correlation: Correlation | None = None,
    time: PerRow | None = None,
    firth: FirthOption = "auto",
    survey: Survey | None = None,
    subset: PerRow | None = None,
    missing: Missing = "drop",
    solver: SolverName = "irls",
    start: Start | None = None,
    max_iter: int | None = None,
    tol: float | None = None,
    quadrature: int | None = None,
    bias_correction: bool | None = None,
) -> Fit:
    """Fit a generalised linear model.

    Args:
        formula, data: As for `logit`.
        family: `"binomial"`, `"quasibinomial"`, `"poisson"`, `"quasipoisson"`, `"negative_binomial"`,
            `"gaussian"`, `"gamma"`, `"inverse_gaussian"`, `Tweedie(power)`, or a `Family` of your own.
        link: `"logit"`, `"probit"`, `"cloglog"`, `"cauchit"`, `"log"`, `"identity"`, `"sqrt"`, `"inverse"` or
            `"inverse_squared"`, as the family allows; or a `Link` of your own. The default is the family's in R.
        theta: The negative binomial's θ, if it is known. By default it is estimated.
        event, trials, freq_weights, var_weights, prob_weights, offset, exposure: As for `logit`.
        vcov, bread, cluster, correlation, time, firth, survey, subset, missing: As for `logit`.
        solver, start, max_iter, tol, quadrature, bias_correction: As for `logit`.

    Returns:
        A `Fit`, which prints as its summary.

    Example:
        >>> claims = glmfit.datasets.load("insurance")
        >>> fit = glmfit.glm("Claims ~ Group + Age", claims, "poisson", exposure="Holders")
        >>> print(f"{fit.deviance:.1f} on {fit.df_resid} df")
        65.3 on 57 df
    """
    options = Options.among(locals())
    chosen = resolve_family(family, link)
    if theta is not None:
        if not isinstance(chosen, NegativeBinomial):
            raise ValueError("theta= belongs to family='negative_binomial'. Leave it out.")
        chosen = NegativeBinomial(theta, chosen.link)
    return fit_glm(formula, data, chosen, options, caller_scope())


@numerical
def fit_glm(formula: str, data: Data, family: Family, options: Options, scope: Mapping[str, Any]) -> Fit:
    is_mixed = has_random_terms(formula, data, options, family)
    if absorbs_effects(formula):
        return Fit(fit_absorbed(formula, data, family, options, scope))
    if options.bias_correction is not None:
        raise ValueError("bias_correction= belongs to absorbed effects, as in 'y ~ x | person'. Leave it out.")
    model_frame = glm_frame(formula, data, family, options, scope, takes_random=is_mixed)
    if options.correlation is not None:
        from glmfit.api.gee import fit_gee

        return Fit(fit_gee(model_frame, family, options))
    return Fit(fit_model(glm_problem(model_frame, family, options.is_ppml(family)), options))

"""Ridge, lasso and their mix, with glmnet's objective."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral, Real
from typing import Any, get_args

import numpy as np

from glmfit.api.docstrings import arguments_as_for
from glmfit.api.entry_point import entry_point
from glmfit.api.frames import glm_frame, read_frame
from glmfit.api.glm import logit
from glmfit.api.options import Options
from glmfit.api.penalised import PenalisedFit
from glmfit.design.threads import numerical
from glmfit.errors import choose, plain
from glmfit.families import Family, Link, NegativeBinomial, resolve_family
from glmfit.fitting.elastic_net import fit_path
from glmfit.formula.functions import caller_scope
from glmfit.formula.model_frame import ModelFrame
from glmfit.formula.outcome import ResponseType
from glmfit.formula.sparse import WithMatrix
from glmfit.inference.model import Model
from glmfit.inference.penalised import penalised_model, placed
from glmfit.models.elastic_net.fitting import PenaltyPlan
from glmfit.models.elastic_net.path import MAX_ITER
from glmfit.models.elastic_net.problem import MOST_PENALISED_COLUMNS, NetProblem, net_problem
from glmfit.models.elastic_net.result import RULES
from glmfit.report.penalised import path_cautions, with_place_caution
from glmfit.typing import Data, Level, LinkName, Missing, PenalisedFamilyName, PenaltyRule, PerRow


@dataclass(frozen=True, eq=False)
class _Options(Options):
    #: Each row's fold, if the user gave them.
    fold_labels: PerRow | None = None

    def per_row(self) -> dict[str, Any]:
        return super().per_row() | {"folds": self.fold_labels}


@entry_point
@arguments_as_for(logit)
def elastic_net(
    formula: str,
    data: Data,
    family: PenalisedFamilyName | Family = "binomial",
    l1_ratio: float = 1.0,
    alpha: float | Sequence[float] | None = None,
    *,
    unpenalised: str | Sequence[str] | None = None,
    standardise: bool = True,
    link: LinkName | Link | None = None,
    rule: PenaltyRule | None = None,
    folds: int | PerRow | None = None,
    seed: int | None = None,
    event: Level | None = None,
    trials: PerRow | None = None,
    freq_weights: PerRow | None = None,
    var_weights: PerRow | None = None,
    prob_weights: PerRow | None = None,
    offset: PerRow | None = None,
    exposure: PerRow | None = None,
    subset: PerRow | None = None,
    missing: Missing = "drop",
    max_iter: int | None = None,
    tol: float | None = None,
) -> PenalisedFit:
    """Fit a lasso, a ridge or their mix. There may be far more columns than rows.

    It maximises the mean log-likelihood less `alpha * (l1_ratio * sum(|b|) + (1 - l1_ratio) * sum(b ** 2) / 2)`,
    where b are the coefficients of the standardised columns. The intercept is free, and coefficients are reported
    on the original scale. These are glmnet's conventions; its `lambda` is `alpha` here, and its `alpha` is `l1_ratio`.

    Args:
        formula: As for `logit`.
        data: A pandas or Polars DataFrame, an Arrow table, or a dict of arrays.
        family: `"binomial"` (the default), `"multinomial"`, `"poisson"`, `"gaussian"`, `"gamma"`, `"inverse_gaussian"`,
            `"quasibinomial"` or `"quasipoisson"`; or a `Family`, such as `Tweedie(1.5)`. The multinomial takes no
            `link`, `event`, `trials`, `offset` or `exposure`.
        l1_ratio: 1 (the default) for the lasso, 0 for ridge, or a mix between.
        alpha: The penalty; or several, to choose from by cross-validation. By default a path of up to 100 is tried.
        unpenalised: Terms that stay unshrunk, such as `["treatment", "age:sex"]`; by default none. A variable stands
            for every term that is made of it alone.
        standardise: Whether the penalty is on the standardised columns (the default), or on them as they are.
        link: As the family allows, `"logit"`, `"probit"`, `"cloglog"`, `"cauchit"`, `"log"`, `"identity"`, `"sqrt"`,
            `"inverse"`, `"inverse_squared"` or a `Link`. By default the family's own, which for gamma is the inverse.
        rule: `"min"` (the default) takes the least cross-validated deviance, and `"1se"` the largest penalty within
            one standard error of it. `fit.at(rule)` gives the other without refitting.
        folds: How many folds (10 by default), or each row's fold as a column's name, a Series or an array.
        seed: Seeds the dealing of rows into folds. The default is 0.
        event, trials, freq_weights, var_weights, offset, exposure, subset, missing: As for `logit`.
        prob_weights: Each row's sampling or inverse-probability weight; by default none.
        max_iter: The most Newton steps for each penalty; by default 100.
        tol: The Newton decrement at which to stop, as a share of the deviance; by default 1e-14, or 1e-10 for
            a very wide model.

    Returns:
        A `PenalisedFit`, which has no standard errors.

    Example:
        >>> fit = glmfit.elastic_net("diabetes ~ .", glmfit.datasets.load("pima"), alpha=0.1)
        >>> fit.selected
        ['glu', 'bmi', 'age']
        >>> glmfit.elastic_net("diabetes ~ .", glmfit.datasets.load("pima"), alpha=0.1, unpenalised=["bp"]).selected
        ['glu', 'bp', 'age']
    """
    chosen = _family(family, link)
    options = _Options.among(locals())
    if family == "multinomial":
        for name in ("event", "trials", "offset", "exposure"):
            if getattr(options, name) is not None:
                raise TypeError(f"elastic_net() has no option {name!r} for family='multinomial'. Leave it out.")
    choose("standardise", plain(standardise), (True, False))
    plan = _plan(l1_ratio, alpha, rule, folds, seed)
    plan = replace(plan, unpenalised=_names(unpenalised), standardises=bool(standardise))
    options = options if isinstance(plan.folds, Integral) else replace(options, fold_labels=plan.folds)
    return PenalisedFit(_fit(formula, data, chosen, plan, options, caller_scope()))


def _family(family: str | Family, link: LinkName | Link | None) -> str | Family:
    if family == "multinomial":
        if link is not None:
            raise TypeError("elastic_net() has no option 'link' for family='multinomial'. Leave it out.")
        return family
    if not isinstance(family, Family) and family not in ("negative_binomial", "tweedie"):
        # Those two are refused below, with how to give their parameter.
        choose("family", family, get_args(PenalisedFamilyName))
    resolved = resolve_family(family, link)
    if isinstance(resolved, NegativeBinomial) and resolved.estimates_theta:
        raise ValueError("elastic_net() does not estimate θ. Give it, as in family=glmfit.NegativeBinomial(theta=2).")
    return resolved


def _names(unpenalised: Any) -> tuple[str, ...]:
    if unpenalised is None:
        return ()
    is_several = isinstance(unpenalised, Iterable) and not isinstance(unpenalised, str | Mapping)
    names = tuple(unpenalised) if is_several else (unpenalised,)
    if not all(isinstance(name, str) for name in names):
        raise ValueError(f"unpenalised= takes the names of terms or variables, as in ['age'], but got {unpenalised!r}.")
    return names


def _plan(l1_ratio: Any, alpha: Any, rule: Any, folds: Any, seed: Any) -> PenaltyPlan:
    if not (isinstance(l1_ratio, Real) and 0 <= float(l1_ratio) <= 1):
        raise ValueError(f"l1_ratio={l1_ratio!r} must lie between 0 (ridge) and 1 (lasso).")
    alphas = None if alpha is None else np.asarray(alpha)
    if alphas is not None and not (
        alphas.dtype.kind in "iuf" and alphas.ndim <= 1 and alphas.size and (np.isfinite(alphas) & (alphas > 0)).all()
    ):
        raise ValueError(
            f"alpha={alpha!r} must be a number above 0, or a list of them. Leave it out to cross-validate a path; "
            "for no penalty, use glmfit.logit, glm or multinomial."
        )
    validates = alphas is None or alphas.ndim == 1
    given = [name for name, value in (("rule", rule), ("folds", folds), ("seed", seed)) if value is not None]
    if given and not validates:
        raise ValueError(f"{given[0]}= is for choosing a penalty, but alpha={alpha!r} fixes it. Leave out one of them.")
    rule, folds, seed = "min" if rule is None else rule, 10 if folds is None else folds, seed or 0
    choose("rule", rule, RULES)
    if isinstance(folds, Real) and not (isinstance(folds, Integral) and int(folds) >= 2):
        raise ValueError(f"folds={folds!r} must be a whole number, 2 or more, or give each row's fold.")
    if not (isinstance(seed, Integral) and int(seed) >= 0):
        raise ValueError(f"seed={seed!r} must be a whole number, 0 or more.")
    falling = None if alphas is None else np.unique(alphas.astype(float))[::-1]
    return PenaltyPlan(float(l1_ratio), falling, validates, rule, folds, int(seed))


@numerical
def _fit(
    formula: str, data: Data, family: str | Family, plan: PenaltyPlan, options: Options, scope: Mapping[str, Any]
) -> Model:
    problem, limit = _problem(formula, data, family, options, scope), options.max_iter or MAX_ITER
    fitted = fit_path(problem, plan, limit, options.tol)
    model = penalised_model(problem, fitted, path_cautions(fitted, limit))
    model = replace(model, fit_again=partial(_fit_again, family, plan, limit, options.tol))
    return with_place_caution(placed(model, plan.rule if plan.validates else fitted.path.alphas[-1]))


def _fit_again(
    family: str | Family, plan: PenaltyPlan, limit: int, tol: float | None, model_frame: ModelFrame, choice: str | float
) -> Model:
    if not isinstance(choice, str):
        plan = replace(plan, alphas=np.array([choice]), validates=False)
    problem = net_problem(model_frame, family)
    return placed(penalised_model(problem, fit_path(problem, plan, limit, tol), []), choice)


def _problem(formula: str, data: Data, family: str | Family, options: Options, scope: Mapping[str, Any]) -> NetProblem:
    most = sys.maxsize if isinstance(data, WithMatrix) else MOST_PENALISED_COLUMNS
    if family == "multinomial":
        model_frame = read_frame(formula, data, ResponseType("classes"), options, scope, most_columns=most)
    else:
        model_frame = glm_frame(formula, data, resolve_family(family), options, scope, most)
    return net_problem(model_frame, family)

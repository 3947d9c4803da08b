"""Type II tests of each term, and joint tests of ratios."""

import itertools
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.covariance.jacobian import combination
from glmfit.design.threads import numerical
from glmfit.errors import choose
from glmfit.hypotheses.distributions import TESTS, Test, test_frame
from glmfit.hypotheses.nesting import ratio_of_fits
from glmfit.hypotheses.restricted import likelihood_ratio, require_likelihood, restricted, score_statistic
from glmfit.hypotheses.wald import independent_rows, wald
from glmfit.inference.coefficients import Coefficients, touches
from glmfit.inference.model import Model
from glmfit.inference.pooling import with_terms
from glmfit.progress import progress
from glmfit.solvers.newton import Solution


def _dropping(coefficients: Coefficients, columns: Sequence[int], among: Array) -> Array:
    """The rows L for which L β = 0 says that the model does not need these columns of the design.

    Aliased columns outside them could take over part of their work. That part cannot be tested.
    """
    chosen = np.flatnonzero(np.isin(coefficients.index.columns, columns) & among)
    rows = (chosen[:, None] == np.arange(len(coefficients))) * 1.0
    if not coefficients.aliases[:, chosen].any():
        return rows
    return coefficients.estimable(rows, np.abs(coefficients.aliases).max(axis=0))


def default_test(model: Model) -> str:
    return "wald" if model.covariance.is_robust or model.is_bias_corrected or model.imputations else "lr"


@numerical
def anova(model: Model, test: str) -> pd.DataFrame:
    """Each term is tested in the model without the higher-order terms that contain it."""
    choose("test", test, TESTS)
    model.require_inference("anova()")
    if test != "wald":
        require_likelihood(model, f"A {TESTS[test]} test", "anova(test='wald')")
        if test == "score" or model.kind.fits_classes_apart:
            model.require_finite(f"A {TESTS[test]} test")
    terms = [term for term in model.spec.terms if term.factors]
    # Each class of one_vs_rest is a model of its own.
    outcomes = list(model.predictor.linear_names) if model.kind.fits_classes_apart else [None]
    fits: dict[bytes, Solution] = {}

    def held(rows: Array) -> Array:
        return rows @ model.maximum_for(f"A {TESTS[test]} test").functionals

    def fit(rows: Array) -> Solution:
        if (key := rows.any(axis=0).tobytes()) not in fits:
            fits[key] = restricted(model, held(rows), curvature=test == "score")
        return fits[key]

    @cache
    def without(names: frozenset[str]) -> Model:
        """Other rows are separated without some terms, so a fit at infinite estimates starts afresh."""
        kept = [term for term in model.spec.terms if term.name not in names]
        if not any(term.factors or not model.spec.strata for term in kept):
            model.require_finite("A test of the only term")
        return with_terms(model, kept, None, None, f"A {TESTS[test]} test") if names else model

    tests, coefficients = [], model.coefficients
    for part, term in progress(list(itertools.product(range(len(outcomes)), terms)), "Testing terms"):
        among = np.arange(len(coefficients)) * len(outcomes) // len(coefficients) == part
        higher = [other for other in terms if set(other.factors) > set(term.factors)]
        above = [j for other in higher for j in other.columns]
        big, small = _dropping(coefficients, above, among), _dropping(coefficients, [*above, *term.columns], among)
        if not (df := len(small) - len(big)):
            tests.append(Test(np.nan, 0, model.covariance.df))
        elif test == "wald":
            rows = np.vstack([big, small])
            tests.append(wald(model, rows[independent_rows(rows)] if len(big) else rows, leading=len(big)))
        elif test == "lr" and model.is_limit:
            names = frozenset(other.name for other in higher)
            tests.append(
                Test(ratio_of_fits(without(names | {term.name}), without(names), model), df, model.covariance.df)
            )
        elif test == "lr":
            tests.append(Test(likelihood_ratio(model, fit(small), fit(big)), df, model.covariance.df))
        else:
            tests.append(Test(score_statistic(model, fit(small), held(big)), df, model.covariance.df))
    keys: dict[str, Any] = {"term": [term.name for term in terms] * len(outcomes)}
    if model.kind.fits_classes_apart:
        keys = {"outcome": [outcome for outcome in outcomes for _ in terms]} | keys
    return test_frame(keys, tests)


def term_p_values(model: Model, test: str) -> dict[str, list[float]]:
    """Each term's p-value, or one for each class that is fitted apart. Empty where none can be had."""
    known = model.results.term_tests
    if test not in known and not model.estimation.no_inference and (test == "wald" or model.rows is not None):
        known[test] = {
            name: values.tolist() for name, values in anova(model, test).groupby("term", sort=False)["p_value"]
        }
    return known.get(test, {})


@numerical
def joint_p_value(model: Model, sums: Sequence[Mapping[int, float]], test: str, position: int) -> float:
    """That these weighted sums of the design's columns all have the coefficient 0, or NaN where it cannot be had.

    It is for all classes together, or for the one at `position` if they are fitted apart.
    """
    coefficients, known = model.coefficients, model.results.joint_tests
    classes = len(set(coefficients.index.outcomes or [None]))
    by_column = np.array([[weights.get(j, 0.0) for j in coefficients.index.columns.tolist()] for weights in sums])
    owners = np.repeat(np.arange(classes), len(coefficients) // classes)
    tested = [position] if model.kind.fits_classes_apart else range(classes)
    rows = np.vstack([by_column * (owners == k) for k in tested])
    is_open = model.is_limit and touches(rows, model.separation.undetermined).any()
    if model.estimation.no_inference or is_open or not rows.any():
        return np.nan
    if not len(held := coefficients.estimable(rows, np.nan_to_num(model.bse)) * np.isfinite(coefficients.params)):
        return np.nan
    if test == "wald":
        return float(test_frame({}, [wald(model, held)])["p_value"].item())
    key = tuple(combination(dict(enumerate(row))) for row in rows)
    if key not in known and (maximum := model.maximum) is not None:
        chi2 = likelihood_ratio(model, restricted(model, held @ maximum.functionals), maximum.solution)
        known[key] = float(test_frame({}, [Test(chi2, len(held), model.covariance.df)])["p_value"].item())
    return known.get(key, np.nan)

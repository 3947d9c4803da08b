"""Wald, likelihood-ratio and score tests of linear hypotheses, and type II tests of each term."""

import itertools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from patsy import PatsyError
from patsy.constraint import linear_constraint
from scipy import special

from glmfit.arrays import Array
from glmfit.design.cholesky import Cholesky
from glmfit.design.threads import numerical
from glmfit.errors import FormulaError, choose, listing, suggestion
from glmfit.hypotheses.profile import likelihood_ratio, require_likelihood, restricted
from glmfit.inference.model import Model, touches
from glmfit.progress import progress
from glmfit.solvers.newton import Solution, orthonormal

TESTS = {"lr": "likelihood-ratio", "wald": "Wald", "score": "score"}


def test_frame(model: Model, keys: dict[str, Any], chi2: Sequence[float], df: Sequence[int]) -> pd.DataFrame:
    """χ² tests, or F tests where the errors have finite degrees of freedom."""
    degrees = np.array(df, dtype=int)
    statistic = np.where(degrees > 0, chi2, np.nan)
    if model.errors.df == np.inf:
        return pd.DataFrame(
            keys | {"statistic": statistic, "df": degrees, "p_value": special.chdtrc(degrees, statistic)}
        )
    statistic = statistic / np.maximum(degrees, 1)
    p_value = special.fdtrc(degrees, model.errors.df, statistic)
    return pd.DataFrame(keys | {"statistic": statistic, "df": degrees, "p_value": p_value, "df_resid": model.errors.df})


def _wald(model: Model, rows: Array, gaps: Array, leading: int = 0) -> float:
    """gaps' V⁻¹ gaps for V the covariance of `rows @ params`, less that of the leading rows alone."""
    spread = model.root @ rows.T
    if (
        not np.isfinite(spread).all()
        or len(spread) < len(rows)
        or (model.is_limit and touches(rows, model.undetermined).any())
    ):
        return np.nan
    triangle = np.asarray(np.linalg.qr(spread, mode="r"))
    # Few clusters cannot support a test of many constraints.
    if (len(rows) > model.errors.df and model.errors.kind == "cluster") or not (
        abs(triangle.diagonal()) > 1e-12 * np.linalg.norm(spread, axis=0)
    ).all():
        return np.nan
    return float(np.sum(np.linalg.solve(triangle.T, gaps)[leading:] ** 2))


def read_hypothesis(model: Model, hypothesis: Any) -> tuple[Array, Array]:
    """L and c of L β = c, from text such as "a = 0, b = c", a dict, a matrix, or a pair (L, c)."""
    naming = model.naming
    names = naming.names if naming.outcomes is None else [f"{o}:{n}" for o, n in zip(naming.outcomes, naming.names)]
    if isinstance(hypothesis, str):
        # Names are matched whatever their spacing: I(x**2) is I(x ** 2).
        hypothesis = hypothesis.replace("`", "")
        for name in sorted((name for name in names if " " in name and "(" in name), key=len, reverse=True):
            hypothesis = re.sub(
                r"\s*".join(map(re.escape, name.replace(" ", ""))), name.replace("\\", r"\\"), hypothesis
            )
        # patsy takes the first name that matches, so a longer name must come before its own beginning.
        order = sorted((j for j, name in enumerate(names) if name in hypothesis), key=lambda j: -len(names[j]))
    else:
        order = list(range(len(names)))
    try:
        constraint = linear_constraint(hypothesis, [names[j] for j in order] or names[:1])
    except (PatsyError, ValueError, TypeError) as error:
        words = [word for word in re.split(r"[\s,=+*]+", str(hypothesis)) if word[:1].isalpha() and word not in names]
        raise FormulaError(
            f"Cannot read the hypothesis {hypothesis!r}.{suggestion(words[0], names) if words else ''} Write linear "
            f"equations such as 'a = 0, b = c' in the coefficients {listing(names, 12)}."
        ) from error
    rows = np.zeros((len(constraint.coefs), len(names)))
    rows[:, order] = constraint.coefs
    return rows, constraint.constants.ravel()


@numerical
def wald_test(model: Model, hypothesis: Any) -> pd.DataFrame:
    model.require_inference("A Wald test")
    rows, constants = read_hypothesis(model, hypothesis)
    aliased = np.isnan(model.params) & ~model.undetermined.any(axis=0) & rows.any(axis=0)
    if aliased.any():
        raise ValueError(f"{listing(np.array(model.naming.names)[aliased])} is aliased and has no estimate to test.")
    if model.is_limit and touches(rows, model.undetermined).any():
        model.require_finite("A Wald test of separated terms")
    independent = _independent(rows)
    if len(_independent(np.column_stack([rows, constants]))) > len(independent):
        raise ValueError(f"The equations of the hypothesis {hypothesis!r} contradict each other. Remove one.")
    rows, constants = rows[independent], constants[independent]
    chi2 = _wald(model, rows, rows @ model.values - constants)
    return test_frame(model, {"term": [hypothesis if isinstance(hypothesis, str) else "L β = c"]}, [chi2], [len(rows)])


def _independent(rows: Array) -> list[int]:
    """The rows that are no combination of earlier ones."""
    used = rows[:, rows.any(axis=0)]
    if np.count_nonzero(used) == len(used) == used.shape[1] and used.any(axis=1).all():
        return list(range(len(rows)))
    used = used / np.abs(used).max(axis=0, initial=0)
    kept: list[int] = []
    axes = np.zeros_like(used)
    for i, row in enumerate(used):
        rest = row - (axes[: len(kept)] @ row) @ axes[: len(kept)]
        if (length := np.linalg.norm(rest)) > 1e-9 * np.linalg.norm(row):
            axes[len(kept)] = rest / length
            kept.append(i)
    return kept


def _dropping(model: Model, columns: Sequence[int], among: Array) -> Array:
    """The rows L for which L β = 0 says that the model does not need these columns of the design.

    Aliased columns outside them could take over part of their work. That part cannot be tested.
    """
    chosen = np.flatnonzero(np.isin(model.naming.columns, columns) & among)
    local = np.eye(len(chosen))
    if (aliases := model.aliases[:, chosen]).any():
        sizes = np.abs(aliases).max(axis=0)
        sizes[sizes == 0] = 1
        _, values, axes = np.linalg.svd(aliases / sizes)
        local = axes[np.count_nonzero(values > 1e-9) :] / sizes
    rows = np.zeros((len(local), len(model.params)))
    rows[:, chosen] = local
    return rows


def score_statistic(model: Model, small: Solution, held_in_big: Array) -> float:
    """U' I⁻¹ U at the smaller fit, within the directions that the bigger model frees."""
    likelihood = model.rows_for("A score test").objective
    point = small.point if small.point.curvature is not None else likelihood(small.coef, True)
    assert point.curvature is not None
    information = point.information or Cholesky(point.curvature)
    white = information.whiten(point.score)
    if len(held_in_big):
        fixed = orthonormal(information.whiten(held_in_big.T))
        white = white - fixed @ (white @ fixed)
    return float(np.divide(white @ white, model.dispersion)) if small.converged else np.nan


def default_test(model: Model) -> str:
    return "wald" if model.errors.is_robust else "lr"


@numerical
def anova(model: Model, test: str) -> pd.DataFrame:
    """Each term is tested in the model without the higher-order terms that contain it."""
    choose("test", test, TESTS)
    model.require_inference("anova()")
    if test != "wald":
        require_likelihood(model, f"A {TESTS[test]} test", "anova(test='wald')")
        model.require_finite(f"A {TESTS[test]} test")
    terms = [term for term in model.spec.terms if term.factors]
    # Each class of one_vs_rest is a model of its own.
    outcomes = list(model.predictor.linear_names) if model.kind == "one_vs_rest" else [None]
    fits: dict[bytes, Solution] = {}

    def held(rows: Array) -> Array:
        return rows @ model.rows_for(f"A {TESTS[test]} test").functionals

    def fit(rows: Array) -> Solution:
        if (key := rows.any(axis=0).tobytes()) not in fits:
            fits[key] = restricted(model, held(rows), curvature=test == "score")
        return fits[key]

    chi2, df = [], []
    for part, term in progress(list(itertools.product(range(len(outcomes)), terms)), "Testing terms"):
        among = np.arange(len(model.params)) * len(outcomes) // len(model.params) == part
        above = [j for other in terms if set(other.factors) > set(term.factors) for j in other.columns]
        big, small = _dropping(model, above, among), _dropping(model, [*above, *term.columns], among)
        df.append(len(small) - len(big))
        if not df[-1]:
            chi2.append(np.nan)
        elif test == "wald":
            rows = np.vstack([big, small])
            rows = rows[_independent(rows)] if len(big) else rows
            chi2.append(_wald(model, rows, rows @ model.values, len(big)))
        elif test == "lr":
            chi2.append(likelihood_ratio(model, fit(small), fit(big)))
        else:
            chi2.append(score_statistic(model, fit(small), held(big)))
    keys: dict[str, Any] = {"term": [term.name for term in terms] * len(outcomes)}
    if model.kind == "one_vs_rest":
        keys = {"outcome": [outcome for outcome in outcomes for _ in terms]} | keys
    return test_frame(model, keys, chi2, df)

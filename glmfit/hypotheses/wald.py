"""Wald tests of linear hypotheses."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from patsy import PatsyError
from patsy.constraint import linear_constraint

from glmfit.arrays import TINY, Array
from glmfit.covariance.covariance import Covariance
from glmfit.covariance.rubin import Pooled, d1_df
from glmfit.covariance.satterthwaite import DegreesOfFreedom
from glmfit.design.threads import numerical
from glmfit.errors import FormulaError, listing, suggestion
from glmfit.hypotheses.distributions import Test, test_frame
from glmfit.inference.coefficients import RANK_TOLERANCE, touches
from glmfit.inference.model import Model
from glmfit.models.index import CoefficientIndex

# A row's variance, given the earlier rows, is rounding below this share of its own error.
_DEPENDENT = 1e-12


def wald(model: Model, rows: Array, constants: Array | float = 0.0, leading: int = 0) -> Test:
    """That `rows @ params = constants`, given that it holds for the first `leading` of them."""
    if model.is_limit and touches(rows, model.separation.undetermined).any():
        return Test(np.nan, len(rows) - leading, model.covariance.df)
    return wald_of(model.covariance, rows, rows @ model.coefficients.values - constants, leading)


def wald_of(covariance: Covariance, rows: Array, gaps: Array, leading: int = 0) -> Test:
    """gaps' V⁻¹ gaps for V the covariance of the rows' quantities, less that of the leading rows alone."""
    if len(rows) <= leading:
        return _plain_wald(covariance, rows, gaps, leading)
    if isinstance(covariance, Pooled):
        return _d1(covariance, rows, gaps, leading)
    if covariance.satterthwaite is not None:
        return _hotelling(covariance, covariance.satterthwaite, rows, gaps, leading)
    if covariance.kind == "survey":
        return _adjusted(covariance, rows, gaps, leading)
    return _plain_wald(covariance, rows, gaps, leading)


def _adjusted(covariance: Covariance, rows: Array, gaps: Array, leading: int) -> Test:
    """Korn and Graubard's (1990) adjusted Wald F, which is Hotelling's test; given leading rows, Rao's form of it."""
    test, df_resid = _plain_wald(covariance, rows, gaps, leading), covariance.df - len(rows) + 1
    if np.isnan(test.chi2):
        return Test(np.nan, test.df, np.nan)
    given = _plain_wald(covariance, rows[:leading], gaps[:leading], 0).chi2 if leading else 0
    return Test(test.chi2 * df_resid / (covariance.df + given), test.df, df_resid)


def require_testable(covariance: Covariance, count: int) -> None:
    if covariance.kind == "survey" and count > covariance.df:
        raise ValueError(
            f"The survey's design has {covariance.df:g} degrees of freedom, too few to test {count} values together. "
            "Test fewer at a time, or merge levels."
        )


def _hotelling(covariance: Covariance, degrees: DegreesOfFreedom, rows: Array, gaps: Array, leading: int) -> Test:
    """The approximate Hotelling test of Pustejovsky and Tipton (2018)."""
    if leading:
        # The model's own covariance takes the leading rows out, so that they cost none of the few degrees of freedom.
        rows, gaps = _given_leading(degrees.model_root, rows, gaps, leading)
    chi2 = _plain_wald(covariance, rows, gaps, 0).chi2
    if np.isnan(chi2):
        return Test(np.nan, len(rows), np.nan)
    wishart = min(degrees.of_all(rows), covariance.most_df)
    df_resid = wishart - len(rows) + 1
    return Test(chi2 * df_resid / wishart, len(rows), df_resid) if df_resid > 0 else Test(np.nan, len(rows), np.nan)


def _given_leading(root: Array, rows: Array, gaps: Array, leading: int) -> tuple[Array, Array]:
    """The other rows and their gaps, less their regression on the leading ones under this covariance."""
    white = root @ rows.T
    slopes = np.linalg.lstsq(white[:, :leading], white[:, leading:], rcond=None)[0].T
    return rows[leading:] - slopes @ rows[:leading], gaps[leading:] - slopes @ gaps[:leading]


def _d1(pooled: Pooled, rows: Array, gaps: Array, leading: int) -> Test:
    """The test of Li, Raghunathan and Rubin (1991), with whatever allowance each imputation makes for few clusters."""
    none = Test(np.nan, len(rows) - leading, np.nan)
    if not np.isfinite(pooled.within @ rows.T).all():
        return none
    if leading:
        rows, gaps = _given_leading(pooled.within, rows, gaps, leading)
    ones, each = np.ones(len(rows)), [(part, rows[:, own]) for part, own in zip(pooled.parts, pooled.columns)]
    tests = [wald_of(part, own, ones) for part, own in each]
    factor = np.mean([test.chi2 / _plain_wald(part, own, ones, 0).chi2 for test, (part, own) in zip(tests, each)])
    if np.isnan(factor):
        return none
    triangle = np.asarray(np.linalg.qr(pooled.within @ rows.T, mode="r"))
    increase = float(np.sum(np.linalg.solve(triangle.T, rows @ pooled.between.T) ** 2)) / len(rows)
    chi2 = factor * np.sum(np.linalg.solve(triangle.T, gaps) ** 2) / (1 + increase)
    complete_df = float(pooled.complete_df([test.df_resid for test in tests]))
    return Test(float(chi2), len(rows), d1_df(len(tests), len(rows), increase, complete_df))


def _plain_wald(covariance: Covariance, rows: Array, gaps: Array, leading: int) -> Test:
    spread, none = covariance.root @ rows.T, Test(np.nan, len(rows) - leading, covariance.df)
    if len(rows) > min(covariance.most_constraints, len(spread)) or not np.isfinite(spread).all():
        return none
    triangle = np.asarray(np.linalg.qr(spread, mode="r"))
    if not (abs(triangle.diagonal()) > _DEPENDENT * np.linalg.norm(spread, axis=0)).all():
        return none
    return none._replace(chi2=float(np.sum(np.linalg.solve(triangle.T, gaps)[leading:] ** 2)))


def hypothesis_names(index: CoefficientIndex) -> Sequence[str]:
    """The coefficients as a hypothesis names them: after their class, where each has its own."""
    return index.names if index.outcomes is None else [f"{o}:{n}" for o, n in zip(index.outcomes, index.names)]


def read_hypothesis(index: CoefficientIndex, hypothesis: Any) -> tuple[Array, Array]:
    """L and c of L β = c, from text such as "a = 0, b = c", a dict, a matrix, or a pair (L, c)."""
    names = hypothesis_names(index)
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
    if not (np.isfinite(constraint.coefs).all() and np.isfinite(constraint.constants).all()):
        raise ValueError("The hypothesis has a missing or infinite number. Give finite weights and constants.")
    rows = np.zeros((len(constraint.coefs), len(names)))
    rows[:, order] = constraint.coefs
    return rows, constraint.constants.ravel()


@numerical
def wald_test(model: Model, hypothesis: Any) -> pd.DataFrame:
    model.require_inference("A Wald test")
    rows, constants = read_hypothesis(model.coefficients.index, hypothesis)
    if (aliased := model.is_aliased & rows.any(axis=0)).any():
        raise ValueError(
            f"{listing(np.array(model.coefficients.index.names)[aliased])} is aliased and has no estimate to test."
        )
    if model.is_limit and touches(rows, model.separation.undetermined).any():
        model.require_finite("A Wald test of separated terms")
    independent = spanning_rows(rows)
    if len(spanning_rows(np.column_stack([rows, constants]))) > len(independent):
        raise ValueError(f"The equations of the hypothesis {hypothesis!r} contradict each other. Remove one.")
    rows, constants = rows[independent], constants[independent]
    require_testable(model.covariance, len(rows))
    test = wald(model, rows, constants)
    return test_frame({"term": [hypothesis if isinstance(hypothesis, str) else "L β = c"]}, [test])


def independent_rows(rows: Array) -> list[int]:
    """The rows that are no combination of earlier ones, for exact rows whose order matters."""
    used = rows[:, rows.any(axis=0)]
    if np.count_nonzero(used) == len(used) == used.shape[1] and used.any(axis=1).all():
        return list(range(len(rows)))
    used = used / np.abs(used).max(axis=0, initial=0)
    kept: list[int] = []
    axes = np.zeros_like(used)
    for i, row in enumerate(used):
        rest = row - (axes[: len(kept)] @ row) @ axes[: len(kept)]
        if (length := np.linalg.norm(rest)) > RANK_TOLERANCE * np.linalg.norm(row):
            axes[len(kept)] = rest / length
            kept.append(i)
    return kept


def spanning_rows(rows: Array) -> Array:
    """The rows that best span the others, by pivoting. The first few points of a curve would be almost dependent."""
    from scipy.linalg import qr

    used = rows[:, rows.any(axis=0)]
    used = used / np.abs(used).max(axis=0, initial=0)
    used /= np.maximum(np.linalg.norm(used, axis=1, keepdims=True), TINY)
    if not used.size:
        return np.zeros(0, int)
    triangle, order = qr(used.T, mode="r", pivoting=True)
    return np.sort(order[: np.count_nonzero(np.abs(triangle.diagonal()) > RANK_TOLERANCE)])

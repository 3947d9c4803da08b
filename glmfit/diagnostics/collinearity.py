"""Fox and Monette's (1992) generalised variance inflation factors."""

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

from glmfit.arrays import Array
from glmfit.design.cholesky import Cholesky
from glmfit.design.threads import numerical
from glmfit.inference.model import Model


def _root(model: Model) -> tuple[Array, Array]:
    """A root of the covariance under the model, and the design's column behind each of its columns."""
    if model.coefficients.index.outcomes is not None:
        # The classes share one design, and their coefficients are correlated for other reasons too.
        maximum = model.maximum_for("vif()")
        gram = maximum.basis.over(maximum.problem.working.blocks).sum(lambda block: block.design.gram(block.weights))
        return maximum.basis.expand(Cholesky(gram).root)[:, maximum.basis.kept], maximum.basis.kept
    root = model.covariance.root
    if model.covariance.kind != "fisher" or not (np.isfinite(root).all() and model.covariance.dispersion > 0):
        maximum = model.maximum_for("vif()")
        root = maximum.problem.expand(maximum.solution.information.root)
    is_estimated = np.isfinite(model.coefficients.params)
    return root[:, is_estimated], model.coefficients.index.columns[is_estimated]


def _log_det(columns: Array) -> float:
    """Of their cross-product."""
    return 2 * float(np.log(np.abs(np.asarray(np.linalg.qr(columns, mode="r")).diagonal())).sum())


@numerical
def vif(model: Model) -> pd.DataFrame:
    """A term's GVIF is det(V_jj) × det((V⁻¹)_jj), for V the covariance of the slopes. An aliased term's is infinite."""
    model.require_finite("vif()")
    model.require_inference("vif()")
    terms = [term for term in model.spec.terms if term.factors]
    if not terms:
        raise ValueError("vif() needs a predictor. Add one to the formula.")
    root, columns = _root(model)
    slopes = columns >= model.spec.has_intercept
    root, columns = root[:, slopes] / np.linalg.norm(root[:, slopes], axis=0), columns[slopes]
    triangle = np.asarray(np.linalg.qr(root, mode="r"))
    inverse = solve_triangular(triangle, np.eye(len(columns))).T if len(columns) else triangle
    own = [np.isin(columns, term.columns) for term in terms]
    df = np.array([part.sum() for part in own])
    gvif = np.exp([_log_det(triangle[:, part]) + _log_det(inverse[:, part]) if part.any() else np.inf for part in own])
    scaled = gvif ** (1 / (2 * np.maximum(df, 1)))
    return pd.DataFrame({"term": [term.name for term in terms], "gvif": gvif, "df": df, "gvif_scaled": scaled})

"""CR2's degrees of freedom in a saved model, without anything of a single cluster."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from glmfit.covariance.listed import Listed
from glmfit.covariance.satterthwaite import MOST_BY_FORM, ByCluster, DegreesOfFreedom, Satterthwaite, TotalVariance
from glmfit.schema import require


def saveable(degrees: DegreesOfFreedom | None, most: float) -> DegreesOfFreedom | None:
    """Their quadratic form; or for a wide model, a list that fills as its tables are computed."""
    if not (isinstance(degrees, Satterthwaite) and isinstance(degrees.total, ByCluster)):
        return degrees
    if degrees.total.width <= MOST_BY_FORM:
        return replace(degrees, total=degrees.total.as_form)
    by_coefficient = np.fmin(degrees.of_each(np.eye(degrees.model_root.shape[1])), most)
    return Listed(degrees.model_root, by_coefficient, {}, degrees)


def write_degrees(degrees: DegreesOfFreedom | None) -> dict[str, Any] | None:
    if degrees is None:
        return None
    fields: dict[str, Any] = {"model_root": degrees.model_root.tolist()}
    if isinstance(degrees, Listed):
        known = [[[list(map(list, row)) for row in key], df] for key, df in sorted(degrees.known.items())]
        return fields | {"by_coefficient": degrees.by_coefficient.tolist(), "known": known}
    assert isinstance(degrees, Satterthwaite) and isinstance(degrees.total, TotalVariance)
    matrix = degrees.total.matrix
    return fields | {"width": degrees.total.width, "form": matrix[np.triu_indices(len(matrix))].tolist()}


def read_degrees(fields: Mapping[str, Any] | None, size: int) -> DegreesOfFreedom | None:
    if fields is None:
        return None
    root = np.array(fields["model_root"], float).reshape(len(fields["model_root"]), size)
    if "form" not in fields:
        known = {tuple(tuple(map(tuple, row)) for row in key): df for key, df in fields["known"]}
        return Listed(root, np.array(fields["by_coefficient"], float).reshape(size), known)
    require(fields["width"] <= min(len(root), MOST_BY_FORM), "the degrees of freedom do not match the coefficients")
    side = fields["width"] * (fields["width"] + 1) // 2
    upper, matrix = np.triu_indices(side), np.zeros((side, side))
    matrix[upper] = matrix.T[upper] = np.array(fields["form"], float).reshape(len(upper[0]))
    return Satterthwaite(root, TotalVariance(matrix))

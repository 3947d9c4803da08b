"""The limits of rows' linear predictors, where some estimates are infinite."""

from functools import partial

import numpy as np

from glmfit.arrays import Array
from glmfit.design.matrix import Design
from glmfit.inference.model import Model
from glmfit.models.predictor import Signs, without_limit
from glmfit.separation.faces import ROUNDING, impersonal_faces, probes


def at_limit(model: Model, design: Design, eta: Array, is_new: bool = True) -> tuple[Array, Array]:
    """η (K, n) far along one separating direction, and the means (J, n) on which the directions disagree."""
    predictor = model.predictor
    direction = predictor.linear(model.separation.direction)
    gains, sizes = design.dot(direction), abs(design).dot(np.abs(direction))
    gains[np.abs(gains) <= ROUNDING * sizes] = 0
    eta = predictor.at_infinity(eta, gains)
    if not is_new:
        # A row of the fit is itself one of the cone's constraints, so all directions give it the same limit.
        return eta, np.zeros((len(predictor.outcomes or [0]), len(design)), dtype=bool)
    return eta, predictor.unsettled(eta, gains, _signs_of(model, design))


def predictors_without_limit(model: Model, design: Design) -> Array:
    """The linear predictors (K, n) that have no limit."""
    return without_limit(len(model.predictor.linear(model.coefficients.values)), _signs_of(model, design))


def saveable_faces(model: Model) -> Array:
    """Those of a limit's faces that hold nothing of any one row."""
    spec, faces = model.spec, model.faces
    by_column = [spec.columns_of([term]) for term in spec.terms for _ in term.columns]
    variables = [by_column[column] if column >= 0 else [] for column in model.coefficients.index.columns]
    return impersonal_faces(faces.rows, faces.undetermined, faces.direction, variables)


def _signs_of(model: Model, design: Design) -> Signs:
    first, second, bound = model.predictor.linear(probes(model.separation.undetermined))
    marks = np.array([design.dot(first), design.dot(second), abs(design).dot(np.abs(bound))])
    return partial(_signs, model, design, marks)


def _signs(model: Model, design: Design, marks: Array, weights: Array) -> Array:
    """`Faces.signs` of a weighted sum of each row's linear predictors. Rows that are alike are asked once."""
    first, second = (marks[:2] * weights).sum(axis=1)
    moved = np.flatnonzero(np.abs(first) + np.abs(second) > ROUNDING * (marks[2] * np.abs(weights)).sum(axis=0))
    signs = np.zeros(len(design))
    if len(moved):
        _, distinct, alike = np.unique(first[moved] + 1j * second[moved], return_index=True, return_inverse=True)
        rows = moved[distinct]
        chosen = np.broadcast_to(weights, marks.shape[1:]).T[rows]
        combinations = model.predictor.linear_transpose(chosen[..., None] * design.take(rows).toarray()[:, None])
        signs[moved] = model.faces.signs(combinations)[alike]
    return signs

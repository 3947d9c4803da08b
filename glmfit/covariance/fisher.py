"""Errors from the model's own information, expected or observed."""

import numpy as np

from glmfit.arrays import Array
from glmfit.covariance.covariance import Covariance, FittedPoint
from glmfit.covariance.sandwich import row_meat
from glmfit.design.cholesky import Cholesky

# Added to the scores' covariance, in units of the model's own, so that it has full rank even where scores vanish.
_RIDGE = 1e-8


def from_information(point: FittedPoint, kind: str) -> Covariance:
    likelihood, information, name = point.likelihood, point.information, point.likelihood.information_name
    if kind == "observed":
        information, name = Cholesky(likelihood.observed_information(point.coef)), kind
    root = information.root if point.dispersion == 1 else information.root * np.sqrt(point.dispersion)
    if point.separate_fits > 1:
        root = _correlated(information, row_meat(point), point.separate_fits)
    return Covariance(root, kind, f"Standard errors from the {name} information", point.df, point.dispersion)


def _correlated(information: Cholesky, meat: Array, fits: int) -> Array:
    """Separate fits keep their own covariances, and are joined by the correlation that their scores show."""
    whitened = information.root @ meat @ information.root.T
    eigenvalues, eigenvectors = np.linalg.eigh(whitened + _RIDGE * np.eye(len(whitened)))
    # The nearest matrix with orthonormal columns gives each fit a unit covariance again.
    parts = [
        np.linalg.svd(part, full_matrices=False)
        for part in np.hsplit((eigenvectors * np.sqrt(abs(eigenvalues))).T, fits)
    ]
    return np.hstack([left @ right for left, _, right in parts]) @ information.root

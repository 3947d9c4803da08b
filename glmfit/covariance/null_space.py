"""In the sandwich's null space, where the scores cannot vary, the model-based variance takes its place."""

from dataclasses import replace

import numpy as np

from glmfit.arrays import Array
from glmfit.covariance.covariance import Covariance
from glmfit.design.cholesky import Cholesky

# Among directions of unit length, a smaller singular value shows one that only repeats the others.
_DEPENDENT = 1e-4


def root_within(information: Cholesky, directions: Array) -> Array:
    """The root of the model's covariance within the span of some directions."""
    whitened = directions @ information.lower
    _, singular_values, axes = np.linalg.svd(
        whitened / np.linalg.norm(whitened, axis=1, keepdims=True), full_matrices=False
    )
    return axes[singular_values > _DEPENDENT] @ information.root


def with_model_variance(found: Covariance, information: Cholesky, free: Array, functionals: Array) -> Covariance:
    """The sandwich, plus the model-based variance along the `free` directions, where the scores do not vary.

    `functionals` has a row for each separated coefficient; each ends with at least its Fisher variance.
    """
    root = np.vstack([found.root, np.sqrt(found.dispersion) * root_within(information, free)])
    model = information.root @ functionals.T
    shortfall = np.maximum((model**2).sum(axis=0) - ((root @ functionals.T) ** 2).sum(axis=0), 0)
    # Each further row lies along that coefficient's column of the Fisher covariance.
    extra = (np.sqrt(shortfall) / (model**2).sum(axis=0))[:, None] * (model.T @ information.root)
    described = f"{found.description}, with the model's own variance where the sandwich can see none"
    return replace(found, root=np.vstack([root, extra[shortfall > 0]]), description=described)

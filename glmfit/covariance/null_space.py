"""Where a sandwich can see no variation, the model's own variance takes its place."""

from dataclasses import replace

import numpy as np

from glmfit.arrays import Array
from glmfit.covariance.covariance import Covariance
from glmfit.design.cholesky import Cholesky


def spanned(information: Cholesky, directions: Array) -> Array:
    """The root of the model's covariance within the span of some directions."""
    white = directions @ information.lower
    _, sizes, axes = np.linalg.svd(white / np.linalg.norm(white, axis=1, keepdims=True), full_matrices=False)
    return axes[sizes > 1e-4] @ information.root


def guarded(found: Covariance, information: Cholesky, free: Array, functionals: Array) -> Covariance:
    """A sandwich sees no variation along the `free` directions, so the model's own variance is added there.

    `functionals` has a row for each separated coefficient; each ends with at least its Fisher variance.
    """
    root = np.vstack([found.root, np.sqrt(found.dispersion) * spanned(information, free)])
    model = information.root @ functionals.T
    short = np.maximum((model**2).sum(axis=0) - ((root @ functionals.T) ** 2).sum(axis=0), 0)
    # Each further row lies along that coefficient's column of the Fisher covariance.
    extra = (np.sqrt(short) / (model**2).sum(axis=0))[:, None] * (model.T @ information.root)
    described = f"{found.description}, with the model's own variance where the sandwich can see none"
    return replace(found, root=np.vstack([root, extra[short > 0]]), description=described)

"""The linear predictor of matched sets."""

from dataclasses import dataclass

import numpy as np

from glmfit.arrays import Array
from glmfit.formula.spec import Spec
from glmfit.models.index import CoefficientIndex
from glmfit.models.predictor import Predictor


class WithoutIntercept(Predictor):
    """The design's first column, the intercept, has no coefficient."""

    def index(self, spec: Spec) -> CoefficientIndex:
        return CoefficientIndex(spec.names[1:], np.arange(1, spec.width))

    def linear(self, params: Array) -> Array:
        return np.concatenate([np.zeros((*params.shape[:-1], 1)), params], axis=-1)[..., None, :]

    def linear_transpose(self, gradient: Array) -> Array:
        return gradient[..., 0, 1:]


@dataclass(frozen=True, eq=False)
class MatchedPredictor(WithoutIntercept):
    """Log odds relative to the other rows of a stratum. There is no intercept, and so no risk."""

    name = "matched"

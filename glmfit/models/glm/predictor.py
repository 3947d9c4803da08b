"""A GLM's mean, through its link."""

from dataclasses import dataclass, field, replace

import numpy as np

from glmfit.arrays import Array
from glmfit.families import LINKS, Family, Link
from glmfit.models.glm.likelihood import GlmLikelihood
from glmfit.models.gradient import Gradient, level_at_infinity
from glmfit.models.predictor import Predictor
from glmfit.objectives.likelihood import Likelihood


@dataclass(frozen=True, eq=False)
class GlmPredictor(Predictor):
    family: Family = field()

    name = "glm"

    def fitted(self, likelihood: Likelihood) -> "GlmPredictor":
        return replace(self, family=likelihood.family) if isinstance(likelihood, GlmLikelihood) else self

    def linear(self, params: Array) -> Array:
        return params[..., None, :]

    def linear_transpose(self, gradient: Array) -> Array:
        return gradient[..., 0, :]

    def mean(self, eta: Array) -> Array:
        return self.family.link.inverse(eta)

    def response(self, eta: Array) -> tuple[Array, Gradient]:
        mu, slope = self.family.link.curve(eta)
        if np.isinf(eta).any():
            mu, slope = self.mean(eta), level_at_infinity(eta, slope)
        return mu, Gradient(np.eye(1), slope)

    def second_derivative(self, eta: Array, change: Array) -> Gradient:
        link = self.family.link
        return Gradient(np.eye(1), level_at_infinity(eta, link.slope(eta) * link.relative_curvature(eta)) * change)

    @property
    def interval_link(self) -> Link:
        low, high = self.family.mean_range
        if low == -np.inf:
            return self.family.link if self.family.link.name == "log" else LINKS["identity"]
        if self.family.link.limits == (low, high):
            return self.family.link
        return LINKS["logit" if high == 1 else "log"]

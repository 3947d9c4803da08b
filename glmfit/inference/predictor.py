"""Predictor: how a model's coefficients become linear predictors, and those its predicted means."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.families import LINKS, Family, Link


class Predictor(ABC):
    """There are K linear predictors and J means. For a GLM both are 1."""

    #: The classes that the means belong to, or None for a single mean.
    outcomes: tuple[Any, ...] | None = None

    @abstractmethod
    def linear(self, params: Array) -> Array:
        """Coefficients (..., P) → those of each linear predictor (..., K, p). A linear map."""

    @abstractmethod
    def pull_back(self, gradient: Array) -> Array:
        """The transpose of `linear`: (..., K, p) → (..., P)."""

    @abstractmethod
    def response(self, eta: Array) -> tuple[Array, Array]:
        """η (K, n) → the means (J, n) and their gradient (J, K, n)."""

    @abstractmethod
    def bend(self, eta: Array, change: Array) -> Array:
        """The derivative of that gradient along a change of η."""

    def mean(self, eta: Array) -> Array:
        return self.response(eta)[0]

    def with_offset(self, eta: Array, offset: Array | None) -> Array:
        return eta if offset is None else eta + offset

    def at_infinity(self, eta: Array, direction: Array) -> Array:
        """η in the limit along a direction."""
        return np.where(direction == 0, eta, np.copysign(np.inf, direction))

    @property
    def linear_names(self) -> tuple[Any, ...]:
        """What each linear predictor belongs to."""
        return self.outcomes or ()

    @property
    def interval_link(self) -> Link:
        """The scale on which an interval for a mean is symmetric. It keeps the interval in range."""
        return LINKS["logit"]


@dataclass(frozen=True, eq=False)
class GlmPredictor(Predictor):
    family: Family

    def linear(self, params: Array) -> Array:
        return params[..., None, :]

    def pull_back(self, gradient: Array) -> Array:
        return gradient[..., 0, :]

    def mean(self, eta: Array) -> Array:
        return self.family.link.inverse(eta)

    def response(self, eta: Array) -> tuple[Array, Array]:
        mu, slope = self.family.link.curve(eta)
        return mu, slope[None]

    def bend(self, eta: Array, change: Array) -> Array:
        return (self.family.link.slope(eta) * self.family.link.bend(eta) * change)[None]

    @property
    def interval_link(self) -> Link:
        low, high = self.family.mean_range
        if low == -np.inf:
            return self.family.link if self.family.link.name == "log" else LINKS["identity"]
        if self.family.link.limits == (low, high):
            return self.family.link
        return LINKS["logit" if high == 1 else "log"]

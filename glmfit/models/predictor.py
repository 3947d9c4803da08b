"""Predictor: how a model's coefficients become linear predictors, and those its predicted means."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.families import LINKS, Family, Link
from glmfit.models.gradient import Gradient, level_at_infinity

#: Weights (K, n) for each row's linear predictors → the limit of their sum: 0 if finite, ±1 if ±∞, or NaN for none.
Signs = Callable[[Array], Array]


def each_open(count: int, signs: Signs) -> Array:
    """Which of the linear predictors (K, n) have no limit."""
    return np.isnan([signs(weights[:, None]) for weights in np.eye(count)])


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
    def response(self, eta: Array) -> tuple[Array, Gradient]:
        """η (K, n) → the means (J, n) and their gradient."""

    @abstractmethod
    def second_derivative(self, eta: Array, change: Array) -> Gradient:
        """The derivative of that gradient along a change of η."""

    def mean(self, eta: Array) -> Array:
        return self.response(eta)[0]

    def with_offset(self, eta: Array, offset: Array | None) -> Array:
        return eta if offset is None else eta + offset

    def at_infinity(self, eta: Array, direction: Array) -> Array:
        """η in the limit along a direction."""
        return np.where(direction == 0, eta, np.copysign(np.inf, direction))

    def unsettled(self, eta: Array, direction: Array, signs: Signs) -> Array:
        """Which means (J, n) have other limits along other directions, given η at infinity along this one."""
        return each_open(len(eta), signs)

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

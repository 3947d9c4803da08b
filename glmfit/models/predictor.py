"""Predictor: how a model's coefficients become linear predictors, and those its predicted means."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from glmfit.arrays import Array
from glmfit.design.matrix import Design
from glmfit.families import LINKS, Family, Link
from glmfit.formula.spec import Spec
from glmfit.models.gradient import Change, Gradient
from glmfit.models.index import CoefficientIndex
from glmfit.objectives.likelihood import Likelihood

#: Weights (K, n) for each row's linear predictors → the limit of their sum: 0 if finite, ±1 if ±∞, or NaN for none.
Signs = Callable[[Array], Array]


def without_limit(count: int, signs: Signs) -> Array:
    """Which of the linear predictors (K, n) have no limit."""
    return np.isnan([signs(weights[:, None]) for weights in np.eye(count)])


class Predictor(ABC):
    """There are K linear predictors and J means. For a GLM both are 1."""

    #: The classes that the means belong to, or None for a single mean.
    outcomes: tuple[Any, ...] | None = None
    #: Whether the other classes are set against the first, and whether the classes have an order.
    has_reference = is_ordered = False
    #: The distribution of a single mean.
    family: Family | None = None
    #: In a saved file, which holds the predictor's fields beside it.
    name: ClassVar[str]

    def index(self, spec: Spec) -> CoefficientIndex:
        """What each coefficient is."""
        return CoefficientIndex(spec.names, np.arange(spec.width))

    def fitted(self, likelihood: Likelihood) -> "Predictor":
        """The predictor with any nuisance parameters that the likelihood has estimated."""
        return self

    @abstractmethod
    def linear(self, params: Array) -> Array:
        """Coefficients (..., P) → those of each linear predictor (..., K, p). A linear map."""

    @abstractmethod
    def linear_transpose(self, gradient: Array) -> Array:
        """The transpose of `linear`, for the chain rule: a gradient in (..., K, p) → that in (..., P)."""

    def response(self, eta: Array) -> tuple[Array, Gradient]:
        """η (K, n) → the means (J, n) and their gradient. For a model with `Ability.MEANS`."""
        raise NotImplementedError

    def log_response(self, eta: Array) -> tuple[Array, Change]:
        """For classes: the logarithms of their probabilities, exact however small, and how they change with η."""
        raise NotImplementedError

    def second_derivative(self, eta: Array, change: Array) -> Gradient:
        """The derivative of the means' gradient along a change of η."""
        raise NotImplementedError

    def mean(self, eta: Array) -> Array:
        return self.response(eta)[0]

    def with_offset(self, eta: Array, offset: Array | None) -> Array:
        return eta if offset is None else eta + offset

    def eta(self, params: Array, design: Design, offset: Array | None) -> Array:
        """The linear predictors (K, n) of these rows."""
        return self.with_offset(design.dot(self.linear(params)), offset)

    def at_infinity(self, eta: Array, direction: Array) -> Array:
        """η in the limit along a direction."""
        return np.where(direction == 0, eta, np.copysign(np.inf, direction))

    def unsettled(self, eta: Array, direction: Array, signs: Signs) -> Array:
        """Which means (J, n) have other limits along other directions, given η at infinity along this one."""
        return without_limit(len(eta), signs)

    @property
    def linear_names(self) -> tuple[Any, ...]:
        """What each linear predictor belongs to."""
        return self.outcomes or ()

    @property
    def interval_link(self) -> Link:
        """The scale on which an interval for a mean is symmetric. It keeps the interval in range."""
        return LINKS["logit"] if self.family is None else self.family.link


class WithoutIntercept(Predictor):
    """The design's first column, the intercept, has no coefficient."""

    def index(self, spec: Spec) -> CoefficientIndex:
        return CoefficientIndex(spec.names[1:], np.arange(1, spec.width))

    def linear(self, params: Array) -> Array:
        return np.concatenate([np.zeros((*params.shape[:-1], 1)), params], axis=-1)[..., None, :]

    def linear_transpose(self, gradient: Array) -> Array:
        return gradient[..., 0, 1:]

"""What the engine needs to know of an outcome's distribution."""

import copy
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from glmfit.arrays import Array
from glmfit.errors import choose
from glmfit.families.links import LINKS, Link, derivative

# Under the log link a separated row's mean underflows, and would give 0/0. The cube of this is still above 0.
_SMALLEST_MEAN = 1e-100


class Family(ABC):
    """An exponential family with its link. A custom family defines `variance` and `unit_deviance`."""

    name = "custom"
    #: The names of the links that make sense; the first is the default.
    links: tuple[str, ...] = ("log", "identity", "sqrt", "inverse", "inverse_squared", "logit", "probit", "cloglog")
    #: The link under which the Fisher information is the exact curvature.
    canonical: str | None = None
    #: The links for which Firth's method is offered.
    firth_links: tuple[str, ...] = ()
    #: The open interval in which the mean lies.
    mean_range = (0.0, np.inf)
    #: The outcomes that `accepts` lets through, in words.
    support = "0 or more"
    estimates_dispersion = True
    #: What the exponential of a coefficient is under the log link.
    log_ratio = "mean ratio"

    link: Link

    def __init__(self, link: str | Link | None = None) -> None:
        self.__dict__["link"] = self._resolve(self.links[0] if link is None else link)

    @abstractmethod
    def variance(self, mu: Array) -> Array:
        """V(μ): the variance at dispersion 1."""

    @abstractmethod
    def unit_deviance(self, y: Array, mu: Array) -> Array:
        """Twice the log-likelihood that a row loses by having mean μ in place of y."""

    def variance_slope(self, mu: Array) -> Array:
        """dV/dμ."""
        return derivative(self.variance, mu)

    def accepts(self, y: Array) -> Array:
        """Which outcomes are possible."""
        return (y >= self.mean_range[0]) & (y <= self.mean_range[1])

    def log_density(self, y: Array, eta: Array, weights: Array | float, dispersion: float) -> Array:
        """Each row's full log-likelihood, given its variance weight; NaN for a quasi-likelihood."""
        return np.full(len(y), np.nan)

    def kernel(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        """Each row's log-likelihood up to a constant (NaN out of range), its slope in η, and the Fisher weight."""
        mu, slope = self.link.curve(eta)
        mu = np.where((mu > self.mean_range[0]) & (mu < self.mean_range[1]), mu, np.nan)
        gain = slope / self.variance(mu)
        return -0.5 * self.unit_deviance(y, mu), (y - mu) * gain, slope * gain

    def deviance(self, eta: Array, y: Array) -> Array:
        """Each row's deviance."""
        return self.unit_deviance(y, self.link.inverse(eta))

    def weight_slope(self, eta: Array) -> Array:
        """The derivative in η of the log of the Fisher weight."""
        mu, slope = self.link.curve(eta)
        if self.link.name == "log":
            mu = slope = np.maximum(mu, _SMALLEST_MEAN)
        return 2 * self.link.relative_curvature(eta) - slope * self.variance_slope(mu) / self.variance(mu)

    def weight_curvature(self, eta: Array, weight: Array) -> Array:
        """The second derivative in η of the log of the Fisher weight, which is given."""
        return derivative(self.weight_slope, eta)

    def observed_weight(self, eta: Array, y: Array) -> Array:
        """Minus the second derivative in η of each row's log-likelihood."""
        _, score, weight = self.kernel(eta, y)
        return weight - score * (self.weight_slope(eta) - self.link.relative_curvature(eta))

    def sides(self, y: Array) -> Array:
        """+1 where a row's likelihood rises all the way to η = +∞, −1 where to η = −∞, else 0."""
        if self.link.limits is None:
            return np.zeros(len(y), np.int8)
        lowest, highest = self.link.limits
        return (y >= highest).astype(np.int8) - (y <= lowest)

    @property
    def ratio(self) -> str | None:
        """The name of an exponentiated coefficient, where it has a meaning."""
        return {"logit": "odds ratio", "log": self.log_ratio}.get(self.link.name)

    def with_link(self, link: str | Link) -> Self:
        return self._changed(link=self._resolve(link))

    def _changed(self, **values: Any) -> Self:
        twin = copy.copy(self)
        twin.__dict__.update(values)
        return twin

    def _resolve(self, link: str | Link) -> Link:
        if isinstance(link, Link):
            return link
        choose("link", link, self.links)
        return LINKS[link]

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__dict__:
            raise AttributeError(f"A family cannot be changed. Make a new one with another {name}.")
        self.__dict__[name] = value

    def __repr__(self) -> str:
        return f"<{self.name} family, {self.link.name} link>"

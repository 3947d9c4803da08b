"""What the engine needs to know of an outcome's distribution."""

import copy
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from glmfit.arrays import Array
from glmfit.errors import choose
from glmfit.families.links import LINKS, Link, derivative
from glmfit.typing import LinkName

# Under the log link a separated row's mean underflows, and would give 0/0. The cube of this is still above 0.
_SMALLEST_MEAN = 1e-100


class Family(ABC):
    """An exponential family with its link. A custom family defines `variance` and `unit_deviance`.

    The other methods have defaults that follow from those two. The examples assume `import numpy as np`, and use
    `Tweedie(1)`, which has Poisson's variance and the log link.

    Args:
        link: A name in `links`, or a `Link` of your own. By default the first name.

    Attributes:
        link: The `Link` in use.
        name: What tables call the family.
        links: The names of the links that make sense; the first is the default.
        canonical: The link under which the Fisher information is the exact curvature, if any.
        firth_links: The links for which Firth's method is offered.
        mean_range: The open interval in which the mean lies.
        support: The outcomes that `accepts` lets through, in words.
        estimates_dispersion: Whether the dispersion is estimated, or fixed at 1.
        log_ratio: What the exponential of a coefficient is called under the log link.

    Example:
        >>> class ConstantVariation(glmfit.Family):
        ...     def variance(self, mu):
        ...         return mu**2
        ...
        ...     def unit_deviance(self, y, mu):
        ...         return 2 * (y / mu - 1 - np.log(y / mu))
        >>> glmfit.glm("bwt ~ smoke", glmfit.datasets.load("birthwt"), ConstantVariation()).params.round(2).tolist()
        [8.02, -0.1]
    """

    name = "custom"
    links: tuple[str, ...] = ("log", "identity", "sqrt", "inverse", "inverse_squared", "logit", "probit", "cloglog")
    canonical: str | None = None
    firth_links: tuple[str, ...] = ()
    mean_range = (0.0, np.inf)
    support = "0 or more"
    estimates_dispersion = True
    log_ratio = "mean ratio"

    link: Link

    def __init__(self, link: LinkName | Link | None = None) -> None:
        self.__dict__["link"] = self._resolve(self.links[0] if link is None else link)

    @abstractmethod
    def variance(self, mu: Array) -> Array:
        """The variance function.

        Args:
            mu: The mean μ of each row.

        Returns:
            V(μ), the variance at dispersion 1.

        Example:
            >>> glmfit.Tweedie(1).variance(np.array([2.0]))
            array([2.])
        """

    @abstractmethod
    def unit_deviance(self, y: Array, mu: Array) -> Array:
        """The deviance as a function of the mean.

        Args:
            y: The outcome of each row.
            mu: The mean μ of each row.

        Returns:
            Twice the log-likelihood that each row loses by having mean μ in place of y.

        Example:
            >>> glmfit.Tweedie(1).unit_deviance(np.array([0.0]), np.array([2.0]))
            array([4.])
        """

    def variance_slope(self, mu: Array) -> Array:
        """The derivative of the variance function; by default a central difference.

        Args:
            mu: The mean μ of each row.

        Returns:
            dV/dμ.

        Example:
            >>> glmfit.Tweedie(1).variance_slope(np.array([2.0]))
            array([1.])
        """
        return derivative(self.variance, mu)

    def accepts(self, y: Array) -> Array:
        """Which outcomes are possible; by default those in `mean_range` or at its ends.

        Args:
            y: The outcome of each row.

        Returns:
            True for each possible outcome.

        Example:
            >>> glmfit.Tweedie(1).accepts(np.array([-1.0, 0.0]))
            array([False,  True])
        """
        return (y >= self.mean_range[0]) & (y <= self.mean_range[1])

    def log_density(self, y: Array, eta: Array, weights: Array | float, dispersion: float) -> Array:
        """The full log-likelihood, which `llf` and `aic` need.

        Args:
            y: The outcome of each row.
            eta: The linear predictor η of each row.
            weights: The variance weights.
            dispersion: The fit's dispersion.

        Returns:
            Each row's log-likelihood; by default NaN, as for a quasi-likelihood.

        Example:
            >>> glmfit.NegativeBinomial(1).log_density(np.zeros(1), np.zeros(1), 1.0, 1.0).round(3)
            array([-0.693])
        """
        return np.full(len(y), np.nan)

    def kernel(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        """All that a step of IRLS needs.

        Args:
            eta: The linear predictor η of each row.
            y: The outcome of each row.

        Returns:
            Each row's log-likelihood up to a constant (NaN out of range), its slope in η, and the Fisher weight.

        Example:
            >>> glmfit.Tweedie(1).kernel(np.zeros(1), np.array([3.0]))
            (array([-1.]), array([2.]), array([1.]))
        """
        mu, slope = self.link.curve(eta)
        mu = np.where((mu > self.mean_range[0]) & (mu < self.mean_range[1]), mu, np.nan)
        gain = slope / self.variance(mu)
        return -0.5 * self.unit_deviance(y, mu), (y - mu) * gain, slope * gain

    def deviance(self, eta: Array, y: Array) -> Array:
        """The deviance as a function of the linear predictor.

        Args:
            eta: The linear predictor η of each row.
            y: The outcome of each row.

        Returns:
            Each row's deviance.

        Example:
            >>> glmfit.Tweedie(1).deviance(np.zeros(1), np.zeros(1))
            array([2.])
        """
        return self.unit_deviance(y, self.link.inverse(eta))

    def weight_slope(self, eta: Array) -> Array:
        """How the Fisher weight changes, which Firth's method and the observed information need.

        Args:
            eta: The linear predictor η of each row.

        Returns:
            The derivative in η of the log of the Fisher weight.

        Example:
            >>> glmfit.Tweedie(1).weight_slope(np.zeros(1))
            array([1.])
        """
        mu, slope = self.link.curve(eta)
        if self.link.name == "log":
            mu = slope = np.maximum(mu, _SMALLEST_MEAN)
        return 2 * self.link.relative_curvature(eta) - slope * self.variance_slope(mu) / self.variance(mu)

    def weight_curvature(self, eta: Array, weight: Array) -> Array:
        """How `weight_slope` changes; by default a central difference.

        Args:
            eta: The linear predictor η of each row.
            weight: The Fisher weight at η, for a family that has a formula in it.

        Returns:
            The second derivative in η of the log of the Fisher weight.

        Example:
            >>> glmfit.Tweedie(1).weight_curvature(np.zeros(1), np.ones(1))
            array([0.])
        """
        return derivative(self.weight_slope, eta)

    def observed_weight(self, eta: Array, y: Array) -> Array:
        """The weight of the observed information. Under the canonical link it is the Fisher weight.

        Args:
            eta: The linear predictor η of each row.
            y: The outcome of each row.

        Returns:
            Minus the second derivative in η of each row's log-likelihood.

        Example:
            >>> glmfit.Tweedie(1).observed_weight(np.zeros(1), np.array([3.0]))
            array([1.])
        """
        _, score, weight = self.kernel(eta, y)
        return weight - score * (self.weight_slope(eta) - self.link.relative_curvature(eta))

    def sides(self, y: Array) -> Array:
        """Which rows could be separated, and in which direction.

        Args:
            y: The outcome of each row.

        Returns:
            +1 where a row's likelihood rises all the way to η = +∞, −1 where to η = −∞, else 0.

        Example:
            >>> glmfit.Tweedie(1).sides(np.array([0.0, 3.0])).tolist()
            [-1, 0]
        """
        if self.link.limits is None:
            return np.zeros(len(y), np.int8)
        lowest, highest = self.link.limits
        return (y >= highest).astype(np.int8) - (y <= lowest)

    @property
    def ratio(self) -> str | None:
        """The name of an exponentiated coefficient, where it has a meaning."""
        return {"logit": "odds ratio", "log": self.log_ratio}.get(self.link.name)

    def with_link(self, link: LinkName | Link) -> Self:
        """The same family with another link.

        Args:
            link: A name in `links`, or a `Link` of your own.

        Returns:
            A new family.

        Example:
            >>> glmfit.Tweedie(1).with_link("sqrt")
            <Tweedie(1) family, sqrt link>
        """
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

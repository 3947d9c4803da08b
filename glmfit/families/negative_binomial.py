"""The negative binomial family, with variance μ + μ²/θ."""

from numbers import Real
from typing import Self

import numpy as np
import scipy

from glmfit.arrays import Array
from glmfit.families.family import Family
from glmfit.families.links import Link
from glmfit.families.power import Poisson, is_count
from glmfit.typing import LinkName


class NegativeBinomial(Family):
    """The family of counts with variance μ + μ²/θ.

    Args:
        theta: θ, above 0. By default it is estimated.
        link: `"log"` (the default), `"identity"`, `"sqrt"`, or a `Link` of your own.

    Attributes:
        theta: θ. The family of a fit has the estimate.
        estimates_theta: Whether a fit estimates θ.

    Example:
        >>> fit = glmfit.glm("Days ~ Eth + Sex", glmfit.datasets.load("quine"), glmfit.NegativeBinomial())
        >>> print(f"{fit.theta:.2f}")
        1.17
    """

    name = "negative binomial"
    links = ("log", "identity", "sqrt")
    firth_links = ("log",)
    support = Poisson.support
    estimates_dispersion = False
    log_ratio = "rate ratio"

    theta: float
    estimates_theta: bool

    def __init__(self, theta: float | None = None, link: LinkName | Link | None = None) -> None:
        if theta is not None and not (isinstance(theta, Real) and 0 < float(theta) < np.inf):
            raise ValueError(f"theta={theta!r} must be a finite number above 0. Leave it out to estimate it.")
        super().__init__(link)
        self.estimates_theta = theta is None
        self.theta = 1.0 if theta is None else float(theta)

    def with_theta(self, theta: float) -> Self:
        """The same family at another θ. Whether a fit estimates θ does not change.

        Args:
            theta: θ, above 0.

        Returns:
            A new family.

        Example:
            >>> glmfit.NegativeBinomial(1).with_theta(2.0).theta
            2.0
        """
        return self._changed(theta=theta)

    def accepts(self, y: Array) -> Array:
        return is_count(y)

    def variance(self, mu: Array) -> Array:
        return mu + mu * mu / self.theta

    def variance_slope(self, mu: Array) -> Array:
        return 1 + 2 * mu / self.theta

    def unit_deviance(self, y: Array, mu: Array) -> Array:
        return 2 * (scipy.special.rel_entr(y, mu) - (y + self.theta) * np.log1p((y - mu) / (mu + self.theta)))

    def log_density(self, y: Array, eta: Array, weights: Array | float, dispersion: float) -> Array:
        mu = self.link.inverse(eta)
        varying = scipy.special.xlogy(y, mu) - (y + self.theta) * np.log1p(mu / self.theta)
        return weights * (self.normaliser(y) + varying)

    def normaliser(self, y: Array) -> Array:
        """The part of the log-density that is free of the mean.

        Args:
            y: The outcome of each row.

        Returns:
            log Γ(y + θ) − log Γ(θ) − log y! − y log θ.

        Example:
            >>> glmfit.NegativeBinomial(2).normaliser(np.array([2.0])).round(3)
            array([-0.288])
        """
        counts = np.maximum(y, 1)
        return np.where(y > 0, -scipy.special.betaln(counts, self.theta) - np.log(counts), 0) - y * np.log(self.theta)

    def kernel(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        if self.link.name != "log":
            return super().kernel(eta, y)
        mu = np.exp(eta)
        excess = mu / self.theta
        shrink = 1 / (1 + excess)
        return y * eta - (y + self.theta) * np.log1p(excess), (y - mu) * shrink, mu * shrink

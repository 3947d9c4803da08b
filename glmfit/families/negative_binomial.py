"""The negative binomial family, with variance μ + μ²/θ."""

from numbers import Real
from typing import Self

import numpy as np
import scipy

from glmfit.arrays import Array
from glmfit.families.family import Family
from glmfit.families.links import Link
from glmfit.families.power import Poisson, is_count


class NegativeBinomial(Family):
    """Counts with variance μ + μ²/θ. `theta` is estimated unless it is given."""

    name = "negative binomial"
    links = ("log", "identity", "sqrt")
    firth_links = ("log",)
    support = Poisson.support
    estimates_dispersion = False
    log_ratio = "rate ratio"

    def __init__(self, theta: float | None = None, link: str | Link | None = None) -> None:
        if theta is not None and not (isinstance(theta, Real) and 0 < float(theta) < np.inf):
            raise ValueError(f"theta={theta!r} must be a finite number above 0. Leave it out to estimate it.")
        super().__init__(link)
        self.estimates_theta = theta is None
        self.theta = 1.0 if theta is None else float(theta)

    def with_theta(self, theta: float) -> Self:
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
        """log Γ(y + θ) − log Γ(θ) − log y! − y log θ: the part of the log-density that is free of the mean."""
        counts = np.maximum(y, 1)
        return np.where(y > 0, -scipy.special.betaln(counts, self.theta) - np.log(counts), 0) - y * np.log(self.theta)

    def kernel(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        if self.link.name != "log":
            return super().kernel(eta, y)
        mu = np.exp(eta)
        excess = mu / self.theta
        shrink = 1 / (1 + excess)
        return y * eta - (y + self.theta) * np.log1p(excess), (y - mu) * shrink, mu * shrink

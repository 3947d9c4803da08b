"""Families whose variance is a power of the mean: Gaussian, Poisson, gamma, inverse Gaussian and Tweedie."""

from numbers import Real

import numpy as np
import scipy

from glmfit.arrays import Array
from glmfit.families.family import Family
from glmfit.families.links import LARGEST_EXPONENT, Link
from glmfit.typing import LinkName

# A count computed as rate × time, or read from text, misses a whole number by less than this.
_COUNT_ROUNDING = 1e-7


class PowerVariance(Family):
    power: float
    links: tuple[str, ...] = ("log", "identity", "sqrt", "inverse", "inverse_squared")

    def variance(self, mu: Array) -> Array:
        return mu**self.power

    def variance_slope(self, mu: Array) -> Array:
        return self.power * mu ** (self.power - 1) if self.power else np.zeros_like(mu)

    def accepts(self, y: Array) -> Array:
        return y > 0 if self.power >= 2 else super().accepts(y)

    def unit_deviance(self, y: Array, mu: Array) -> Array:
        if self.power == 0:
            return (y - mu) ** 2
        if self.power == 1:
            return 2 * scipy.special.kl_div(y, mu)
        if self.power == 2:
            return 2 * (y / mu - 1 - np.log(y / mu))
        one, two = 1 - self.power, 2 - self.power
        return 2 * (y**two / (one * two) - y * mu**one / one + mu**two / two)

    def kernel(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        if self.link.name != "log" or self.power == 0:
            return super().kernel(eta, y)
        if self.power == 2:
            relative = y * np.exp(-eta)
            return -(relative + eta), relative - 1, np.ones_like(eta)
        one, two = 1 - self.power, 2 - self.power
        weight = np.exp(two * eta)
        if self.power == 1:
            return y * eta - weight, y - weight, weight
        observed = y * np.exp(np.minimum(one * eta, LARGEST_EXPONENT))
        return observed / one - weight / two, observed - weight, weight


class Gaussian(PowerVariance):
    name, power, canonical = "Gaussian", 0, "identity"
    links = ("identity", "log", "inverse")
    mean_range = (-np.inf, np.inf)

    def log_density(self, y: Array, eta: Array, weights: Array | float, dispersion: float) -> Array:
        variance = dispersion / weights
        return -0.5 * (np.log(2 * np.pi * variance) + self.deviance(eta, y) / variance)


class QuasiPoisson(PowerVariance):
    name, power, canonical = "quasi-Poisson", 1, "log"
    links = ("log", "identity", "sqrt")
    log_ratio = "rate ratio"


class Poisson(QuasiPoisson):
    name = "Poisson"
    firth_links = ("log",)
    support = "whole numbers, 0 or more (for other values use family='quasipoisson'; for rates, counts and exposure=)"
    estimates_dispersion = False

    def accepts(self, y: Array) -> Array:
        return is_count(y)

    def log_density(self, y: Array, eta: Array, weights: Array | float, dispersion: float) -> Array:
        mu = self.link.inverse(eta)
        return weights * (scipy.special.xlogy(y, mu) - mu - scipy.special.gammaln(y + 1))


class Gamma(PowerVariance):
    name, power, canonical = "gamma", 2, "inverse"
    links = ("inverse", "log", "identity")
    support = "above 0 (glmfit.Tweedie(1.5) allows zeros)"

    def log_density(self, y: Array, eta: Array, weights: Array | float, dispersion: float) -> Array:
        shape = 1 / dispersion
        scaled = shape * y / self.link.inverse(eta)
        return weights * (shape * np.log(scaled) - scaled - np.log(y) - scipy.special.gammaln(shape))


class InverseGaussian(PowerVariance):
    name, power, canonical = "inverse Gaussian", 3, "inverse_squared"
    links = ("inverse_squared", "log", "inverse", "identity")
    support = "above 0"

    def log_density(self, y: Array, eta: Array, weights: Array | float, dispersion: float) -> Array:
        return -0.5 * weights * (np.log(2 * np.pi * dispersion * y**3) + self.deviance(eta, y) / dispersion)


class Tweedie(PowerVariance):
    """Variance proportional to `mean ** power`, for a power of 1 or more. Below 2, the outcome may hold zeros.

    Args:
        power: 1 or more. 1 gives Poisson's variance, 2 the gamma's, and 3 the inverse Gaussian's.
        link: `"log"` (the default), `"identity"`, `"sqrt"`, `"inverse"`, `"inverse_squared"`, or a `Link` of your own.

    Example:
        >>> fit = glmfit.glm("Days ~ Eth", glmfit.datasets.load("quine"), glmfit.Tweedie(1.5))
        >>> fit.params.round(2).tolist()
        [3.06, -0.56]
    """

    def __init__(self, power: float, link: LinkName | Link | None = None) -> None:
        if not (isinstance(power, Real) and 1 <= float(power) < np.inf):
            raise ValueError(f"Tweedie({power!r}) needs a power of 1 or more. For power 0, use family='gaussian'.")
        super().__init__(link)
        self.power = float(power)
        self.name = f"Tweedie({power:g})"
        self.support = "above 0 (a power below 2 allows zeros)" if power >= 2 else "0 or more"


def is_count(values: Array) -> Array:
    """Whole and not negative, up to rounding."""
    return (values >= 0) & (np.abs(values - np.rint(values)) <= _COUNT_ROUNDING)

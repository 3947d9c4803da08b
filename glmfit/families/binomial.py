"""The binomial family. The outcome is the proportion of events, and the trials are its weight."""

import numpy as np
from scipy import special

from glmfit.arrays import Array
from glmfit.families.family import Family


class Binomial(Family):
    name = "binomial"
    links = ("logit", "probit", "cloglog", "cauchit", "log", "identity")
    canonical = "logit"
    # Under the log and identity links the Jeffreys penalty is infinite at the boundary.
    firth_links: tuple[str, ...] = ("logit", "probit", "cloglog", "cauchit")
    mean_range = (0.0, 1.0)
    support = "between 0 and 1"
    estimates_dispersion = False
    log_ratio = "risk ratio"

    def variance(self, mu: Array) -> Array:
        return mu * (1 - mu)

    def variance_slope(self, mu: Array) -> Array:
        return 1 - 2 * mu

    def unit_deviance(self, y: Array, mu: Array) -> Array:
        return 2 * (special.rel_entr(y, mu) + special.rel_entr(1 - y, 1 - mu))

    def deviance(self, eta: Array, y: Array) -> Array:
        return -2 * (self.kernel(eta, y)[0] + special.entr(y) + special.entr(1 - y))

    def log_density(self, y: Array, eta: Array, weights: Array | float, dispersion: float) -> Array:
        events = y * weights
        ways = special.gammaln(weights + 1) - special.gammaln(events + 1) - special.gammaln(weights - events + 1)
        return ways + weights * self.kernel(eta, y)[0]

    def kernel(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        if self.link.name == "logit":
            return _logit_kernel(eta, y)
        lower, upper, log_slope = self.link.logs(eta)
        rise, fall = np.exp(log_slope - lower), np.exp(log_slope - upper)
        others = 1 - y
        return y * lower + others * upper, y * rise - others * fall, rise * fall

    def weight_slope(self, eta: Array) -> Array:
        if self.link.name == "logit":
            return self.link.bend(eta)
        lower, upper, log_slope = self.link.logs(eta)
        return 2 * self.link.bend(eta) - np.exp(log_slope - lower) + np.exp(log_slope - upper)


class QuasiBinomial(Binomial):
    name = "quasibinomial"
    firth_links = ()
    estimates_dispersion = True
    log_density = Family.log_density


def _logit_kernel(eta: Array, y: Array) -> tuple[Array, Array, Array]:
    """The hot loop of every logistic fit: one exp and one log, in terms of the smaller of μ and 1 − μ."""
    tail = np.copysign(eta, -1.0)
    np.exp(tail, out=tail)
    value = np.log1p(tail)
    weight = tail + 1
    tail /= weight
    np.divide(tail, weight, out=weight)
    # y minus the nearer of 0 and 1 is exact, so a tiny residual keeps its digits.
    score = np.asarray(y - ~np.signbit(eta), dtype=float)
    np.subtract(score * eta, value, out=value)
    score += np.copysign(tail, eta, out=tail)
    return value, score, weight

"""The binomial family. The outcome is the proportion of events, and the trials are its weight."""

import numpy as np
import scipy

from glmfit.arrays import Array
from glmfit.families.family import Family

# Each is at most 2, so their product is far from overflow.
_FACTORS = 64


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
        return 2 * (scipy.special.rel_entr(y, mu) + scipy.special.rel_entr(1 - y, 1 - mu))

    def deviance(self, eta: Array, y: Array) -> Array:
        return -2 * (self.kernel(eta, y)[0] + scipy.special.entr(y) + scipy.special.entr(1 - y))

    def log_density(self, y: Array, eta: Array, weights: Array | float, dispersion: float) -> Array:
        return log_orderings(y, weights) + weights * self.kernel(eta, y)[0]

    def kernel(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        if self.link.name == "logit":
            miss, odds, sizes = _logit_parts(eta, y)
            return miss * eta - np.log1p(odds), *_logit_slopes(eta, miss, odds, sizes)
        logs, others = self.link.logs(eta), 1 - y
        rise, fall = self.link.rates(eta, logs)
        return y * logs[0] + others * logs[1], y * rise - others * fall, rise * fall

    def summed_kernel(self, eta: Array, y: Array, weights: Array | None) -> tuple[float, Array, Array]:
        if self.link.name != "logit" or weights is not None or len(eta) < 2000:
            return super().summed_kernel(eta, y, weights)
        miss, odds, sizes = _logit_parts(eta, y)
        # One logarithm serves a product of many rows.
        even = len(eta) - len(eta) % _FACTORS
        logs = np.log(sizes[:even].reshape(_FACTORS, -1).prod(axis=0)).sum() + np.log(sizes[even:].prod())
        return miss @ eta - logs, *_logit_slopes(eta, miss, odds, sizes)

    def weight_curvature(self, eta: Array, weight: Array) -> Array:
        return -2 * weight if self.link.name == "logit" else super().weight_curvature(eta, weight)

    def weight_slope(self, eta: Array) -> Array:
        if self.link.name == "logit":
            return self.link.relative_curvature(eta)
        rise, fall = self.link.rates(eta, self.link.logs(eta))
        return 2 * self.link.relative_curvature(eta) - rise + fall


class QuasiBinomial(Binomial):
    name = "quasibinomial"
    firth_links = ()
    estimates_dispersion = True
    log_density = Family.log_density


def log_orderings(y: Array, trials: Array | float) -> Array:
    """The log of the binomial coefficient, for a share y of events."""
    events, gammaln = y * trials, scipy.special.gammaln
    return gammaln(trials + 1) - gammaln(events + 1) - gammaln(trials - events + 1)


def _logit_parts(eta: Array, y: Array) -> tuple[Array, Array, Array]:
    """The hot loop of every logistic fit, in terms of the smaller of μ and 1 − μ.

    Gives y less the nearer of 0 and 1, which is exact; that smaller tail's odds; and 1 plus those odds.
    """
    odds = np.copysign(eta, -1.0)
    np.exp(odds, out=odds)
    return np.asarray(y - ~np.signbit(eta), dtype=float), odds, odds + 1


def _logit_slopes(eta: Array, miss: Array, odds: Array, sizes: Array) -> tuple[Array, Array]:
    """The score and the weight, in the memory of the parts."""
    odds /= sizes
    np.divide(odds, sizes, out=sizes)
    miss += np.copysign(odds, eta, out=odds)
    return miss, sizes

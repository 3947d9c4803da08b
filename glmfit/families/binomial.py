"""The binomial family. The outcome is the proportion of events, and the trials are its weight."""

import numpy as np
import scipy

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
        return 2 * (scipy.special.rel_entr(y, mu) + scipy.special.rel_entr(1 - y, 1 - mu))

    def deviance(self, eta: Array, y: Array) -> Array:
        return -2 * (self.kernel(eta, y)[0] + scipy.special.entr(y) + scipy.special.entr(1 - y))

    def log_density(self, y: Array, eta: Array, weights: Array | float, dispersion: float) -> Array:
        return log_orderings(y, weights) + weights * self.kernel(eta, y)[0]

    def kernel(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        if self.link.name == "logit":
            return _logit_kernel(eta, y)
        logs, others = self.link.logs(eta), 1 - y
        rise, fall = self.link.rates(eta, logs)
        return y * logs[0] + others * logs[1], y * rise - others * fall, rise * fall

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


def _logit_kernel(eta: Array, y: Array) -> tuple[Array, Array, Array]:
    """`kernel` for the logit link. This is the hot loop of every logistic fit, so it reuses its arrays.

    It works with the smaller of μ and 1 − μ, which keeps its digits where the larger would round to 1.
    """
    odds = np.copysign(eta, -1.0)
    np.exp(odds, out=odds)
    # y less μ rounded to 0 or 1, which is exact.
    score = np.asarray(y - ~np.signbit(eta), dtype=float)
    value = score * eta
    value -= np.log1p(odds)
    one_plus_odds = odds + 1
    smaller = np.divide(odds, one_plus_odds, out=odds)
    weight = np.divide(smaller, one_plus_odds, out=one_plus_odds)
    # Undoing the rounding gives y − μ.
    score += np.copysign(smaller, eta, out=smaller)
    return value, score, weight

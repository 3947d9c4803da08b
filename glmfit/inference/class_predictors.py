"""Predictors for several classes, and for matched sets."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.families import LINKS, Link
from glmfit.models.gradient import Gradient, level_at_infinity
from glmfit.models.multinomial.likelihood import softmax, with_reference
from glmfit.models.predictor import Predictor, Signs


def _uncertain(p: Array) -> Array:
    """The probabilities, but 0 in rows where one class is certain, whose gradient is then 0 without rounding."""
    return p * (np.count_nonzero(p, axis=0) > 1)


def _softmax_change(p: Array, change: Array) -> Array:
    return p * (change - (p * change).sum(axis=0))


@dataclass(frozen=True, eq=False)
class ByClass(Predictor):
    """Coefficients run class by class."""

    outcomes: tuple[Any, ...] = field()

    def linear(self, params: Array) -> Array:
        count = len(self.linear_names)
        return params.reshape(*params.shape[:-1], count, params.shape[-1] // count)

    def pull_back(self, gradient: Array) -> Array:
        return gradient.reshape(*gradient.shape[:-2], -1)


@dataclass(frozen=True, eq=False)
class SoftmaxPredictor(ByClass):
    #: Whether the first class has no coefficients of its own.
    has_reference: bool = True

    @property
    def linear_names(self) -> tuple[Any, ...]:
        return self.outcomes[self.has_reference :]

    def _every_class(self, eta: Array) -> Array:
        return with_reference(eta) if self.has_reference else eta

    def mean(self, eta: Array) -> Array:
        return softmax(self._every_class(eta))[0]

    def response(self, eta: Array) -> tuple[Array, Gradient]:
        means, own = self.mean(eta), slice(int(self.has_reference), None)
        p = _uncertain(means)
        return means, Gradient(np.eye(len(p))[:, own], p[own], ((p, p[own]),))

    def second_derivative(self, eta: Array, change: Array) -> Gradient:
        p, own = _uncertain(self.mean(eta)), slice(int(self.has_reference), None)
        moved = _softmax_change(p, self._every_class(change))
        return Gradient(np.eye(len(p))[:, own], moved[own], ((moved, p[own]), (p, moved[own])))

    def at_infinity(self, eta: Array, direction: Array) -> Array:
        """Only the classes that gain most keep any probability, in their finite proportions."""
        gains = self._every_class(direction)
        behind = gains < gains.max(axis=0) - 1e-9 * np.abs(gains).max(axis=0)
        return np.where(behind[1:], -np.inf, eta + 1e4 * behind[0])

    def unsettled(self, eta: Array, direction: Array, signs: Signs) -> Array:
        """A row is settled if its leading class always leads. If not, a class that is always behind another is."""
        classes = np.eye(len(self.outcomes))[1:]
        leader = classes[:, self._every_class(direction).argmax(axis=0)]
        leads = np.array([signs(leader - rival[:, None]) for rival in classes.T])
        unsettled = np.isnan(leads).any(axis=0) & (leads != 1)
        for k in np.flatnonzero(unsettled.any(axis=1)):
            for rival in classes.T:
                unsettled[k] &= signs(np.outer(rival - classes[:, k], unsettled[k])) != 1
        return unsettled


@dataclass(frozen=True, eq=False)
class OneVsRestPredictor(ByClass):
    """Each class's logistic probability over their sum, which is the softmax of their logarithms."""

    def mean(self, eta: Array) -> Array:
        return softmax(LINKS["logit"].logs(eta)[0])[0]

    def response(self, eta: Array) -> tuple[Array, Gradient]:
        means = self.mean(eta)
        p = _uncertain(means)
        own = p * LINKS["logit"].inverse(-eta)
        return means, Gradient(np.eye(len(p)), own, ((p, own),))

    def second_derivative(self, eta: Array, change: Array) -> Gradient:
        p, rest = _uncertain(self.mean(eta)), LINKS["logit"].inverse(-eta)
        moved = _softmax_change(p, rest * change)
        own = (moved - p * LINKS["logit"].inverse(eta) * change) * rest
        return Gradient(np.eye(len(p)), own, ((moved, p * rest), (p, own)))

    def unsettled(self, eta: Array, direction: Array, signs: Signs) -> Array:
        """One open logit unsettles the sum. A class that vanishes is still 0, if another is sure not to."""
        is_open = super().unsettled(eta, direction, signs)
        vanishes, stays = ~is_open & (eta == -np.inf), ~is_open & (eta > -np.inf)
        return (is_open.any(axis=0) & ~vanishes) | ~stays.any(axis=0)


@dataclass(frozen=True, eq=False)
class CumulativePredictor(Predictor):
    """P(Y ≤ k) = F(cut_k − xβ − offset). The coefficients are β, then the cut points."""

    outcomes: tuple[Any, ...] = field()
    link: Link

    @property
    def linear_names(self) -> tuple[Any, ...]:
        return tuple(f"{low}|{high}" for low, high in zip(self.outcomes, self.outcomes[1:]))

    def linear(self, params: Array) -> Array:
        count = len(self.outcomes) - 1
        slopes = np.repeat(-params[..., None, :-count], count, axis=-2)
        return np.concatenate([params[..., -count:, None], slopes], axis=-1)

    def pull_back(self, gradient: Array) -> Array:
        return np.concatenate([-gradient[..., 1:].sum(axis=-2), gradient[..., 0]], axis=-1)

    def with_offset(self, eta: Array, offset: Array | None) -> Array:
        return eta if offset is None else eta - offset

    def mean(self, eta: Array) -> Array:
        logs = self.link.logs(np.clip(eta, -1e100, 1e100))[0]
        upper, lower = np.vstack([logs, np.zeros_like(logs[:1])]), np.vstack([np.full_like(logs[:1], -np.inf), logs])
        return np.exp(upper) * np.abs(np.expm1(lower - upper))

    def _differenced(self, eta: Array, values: Array) -> Gradient:
        """Cut k's value enters class k, and with the other sign class k + 1."""
        count = len(values)
        return Gradient(np.eye(count + 1, count) - np.eye(count + 1, count, -1), level_at_infinity(eta, values))

    def response(self, eta: Array) -> tuple[Array, Gradient]:
        return self.mean(eta), self._differenced(eta, self.link.slope(eta))

    def second_derivative(self, eta: Array, change: Array) -> Gradient:
        return self._differenced(eta, self.link.slope(eta) * self.link.relative_curvature(eta) * change)

    def unsettled(self, eta: Array, direction: Array, signs: Signs) -> Array:
        cuts = np.pad(super().unsettled(eta, direction, signs), ((1, 1), (0, 0)))
        return cuts[:-1] | cuts[1:]


class MatchedPredictor(Predictor):
    """Log odds relative to the other rows of a stratum. There is no intercept, and so no risk."""

    def linear(self, params: Array) -> Array:
        return np.concatenate([np.zeros((*params.shape[:-1], 1)), params], axis=-1)[..., None, :]

    def pull_back(self, gradient: Array) -> Array:
        return gradient[..., 0, 1:]

    def response(self, eta: Array) -> tuple[Array, Gradient]:
        raise ValueError(
            "A conditional logit does not estimate the strata's baseline risks, so risks and their differences are "
            "unknown. Use odds_ratios(), or predict() for probabilities within each stratum."
        )

    def second_derivative(self, eta: Array, change: Array) -> Gradient:
        return self.response(eta)[1]

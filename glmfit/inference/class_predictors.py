"""Predictors for several classes, and for matched sets."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.engine.multinomial import softmax, with_reference
from glmfit.families import LINKS, Link
from glmfit.inference.predictor import Predictor


def _softmax_gradient(p: Array) -> Array:
    return p[:, None] * (np.eye(len(p))[..., None] - p)


def _softmax_bend(p: Array, change: Array) -> Array:
    moved = p * (change - (p * change).sum(axis=0))
    return moved[:, None] * (np.eye(len(p))[..., None] - p) - p[:, None] * moved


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

    def response(self, eta: Array) -> tuple[Array, Array]:
        p = self.mean(eta)
        return p, _softmax_gradient(p)[:, int(self.has_reference) :]

    def bend(self, eta: Array, change: Array) -> Array:
        return _softmax_bend(self.mean(eta), self._every_class(change))[:, int(self.has_reference) :]

    def at_infinity(self, eta: Array, direction: Array) -> Array:
        """Only the classes that gain most keep any probability, in their finite proportions."""
        gains = self._every_class(direction)
        behind = gains < gains.max(axis=0) - 1e-9 * np.abs(gains).max(axis=0)
        return np.where(behind[1:], -np.inf, eta + 1e4 * behind[0])


@dataclass(frozen=True, eq=False)
class OneVsRestPredictor(ByClass):
    """Each class's logistic probability over their sum, which is the softmax of their logarithms."""

    def mean(self, eta: Array) -> Array:
        return softmax(LINKS["logit"].logs(eta)[0])[0]

    def response(self, eta: Array) -> tuple[Array, Array]:
        p = self.mean(eta)
        return p, _softmax_gradient(p) * LINKS["logit"].inverse(-eta)

    def bend(self, eta: Array, change: Array) -> Array:
        p, (rest, slope) = self.mean(eta), LINKS["logit"].curve(-eta)
        return _softmax_bend(p, rest * change) * rest - _softmax_gradient(p) * slope * change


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

    def _differenced(self, values: Array) -> Array:
        """Cut k's value enters class k, and with the other sign class k + 1."""
        count = len(values)
        return (np.eye(count + 1, count) - np.eye(count + 1, count, -1))[..., None] * values

    def response(self, eta: Array) -> tuple[Array, Array]:
        return self.mean(eta), self._differenced(self.link.slope(eta))

    def bend(self, eta: Array, change: Array) -> Array:
        return self._differenced(self.link.slope(eta) * self.link.bend(eta) * change)


class MatchedPredictor(Predictor):
    """Log odds relative to the other rows of a stratum. There is no intercept, and so no risk."""

    def linear(self, params: Array) -> Array:
        return np.concatenate([np.zeros((*params.shape[:-1], 1)), params], axis=-1)[..., None, :]

    def pull_back(self, gradient: Array) -> Array:
        return gradient[..., 0, 1:]

    def response(self, eta: Array) -> tuple[Array, Array]:
        raise ValueError(
            "A conditional logit does not estimate the strata's baseline risks, so risks and their differences are "
            "unknown. Use odds_ratios(), or predict() for probabilities within each stratum."
        )

    def bend(self, eta: Array, change: Array) -> Array:
        return self.response(eta)[1]

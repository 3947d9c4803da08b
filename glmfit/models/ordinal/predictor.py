"""Class probabilities from cumulative ones."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.families import Link
from glmfit.formula.spec import Spec
from glmfit.models.gradient import Change, Gradient, level_at_infinity
from glmfit.models.index import CoefficientIndex
from glmfit.models.ordinal.likelihood import INFINITE_CUT
from glmfit.models.predictor import Predictor, Signs


def cut_differences(count: int) -> Array:
    """Cut k's value enters class k, and with the other sign class k + 1."""
    return np.eye(count + 1, count) - np.eye(count + 1, count, -1)


@dataclass(frozen=True, eq=False)
class CumulativePredictor(Predictor):
    """P(Y ≤ k) = F(cut_k − xβ − offset). The coefficients are β, then the cut points."""

    outcomes: tuple[Any, ...] = field()
    link: Link

    name = "cumulative"
    is_ordered = True

    def index(self, spec: Spec) -> CoefficientIndex:
        cuts = self.linear_names
        return CoefficientIndex([*spec.names[1:], *cuts], np.append(np.arange(1, spec.width), np.full(len(cuts), -1)))

    @property
    def linear_names(self) -> tuple[Any, ...]:
        return tuple(f"{low}|{high}" for low, high in zip(self.outcomes, self.outcomes[1:]))

    def linear(self, params: Array) -> Array:
        count = len(self.outcomes) - 1
        slopes = np.repeat(-params[..., None, :-count], count, axis=-2)
        return np.concatenate([params[..., -count:, None], slopes], axis=-1)

    def linear_transpose(self, gradient: Array) -> Array:
        return np.concatenate([-gradient[..., 1:].sum(axis=-2), gradient[..., 0]], axis=-1)

    def with_offset(self, eta: Array, offset: Array | None) -> Array:
        return eta if offset is None else eta - offset

    def mean(self, eta: Array) -> Array:
        logs = self.link.logs(np.clip(eta, -INFINITE_CUT, INFINITE_CUT))[0]
        upper, lower = np.vstack([logs, np.zeros_like(logs[:1])]), np.vstack([np.full_like(logs[:1], -np.inf), logs])
        return np.exp(upper) * np.abs(np.expm1(lower - upper))

    def _differenced(self, eta: Array, values: Array) -> Gradient:
        return Gradient(cut_differences(len(values)), level_at_infinity(eta, values))

    def response(self, eta: Array) -> tuple[Array, Gradient]:
        return self.mean(eta), self._differenced(eta, self.link.slope(eta))

    def log_response(self, eta: Array) -> tuple[Array, Change]:
        cuts = np.pad(eta, ((1, 1), (0, 0)), constant_values=(-INFINITE_CUT, INFINITE_CUT))
        below, above, slopes = self.link.logs(cuts)
        # A class above the median is a difference of upper tails, which keep their digits.
        larger, smaller = np.where(cuts[:-1] > 0, [above[:-1], above[1:]], [below[1:], below[:-1]])
        logs = larger + np.log(-np.expm1(smaller - larger))
        under, over = np.eye(len(logs), len(eta)), -np.eye(len(logs), len(eta), -1)
        in_upper, in_lower = (np.exp(slopes[1:-1] - own) for own in (logs[:-1], logs[1:]))
        return logs, lambda change: under @ (in_upper * change) + over @ (in_lower * change)

    def second_derivative(self, eta: Array, change: Array) -> Gradient:
        return self._differenced(eta, self.link.slope(eta) * self.link.relative_curvature(eta) * change)

    def unsettled(self, eta: Array, direction: Array, signs: Signs) -> Array:
        """The cuts keep their order in every direction. So past one that is surely infinite, none need be asked."""
        is_open, units = np.zeros(eta.shape, bool), np.eye(len(eta))
        for side, order, is_on_side in ((1, slice(None), direction >= 0), (-1, slice(None, None, -1), direction < 0)):
            is_implied = np.zeros(eta.shape[1], bool)
            for k in range(len(eta))[order]:
                found = signs(np.outer(units[k], is_on_side[k] & ~is_implied))
                is_open[k] |= np.isnan(found)
                is_implied |= found == side
        cuts = np.pad(is_open, ((1, 1), (0, 0)))
        return cuts[:-1] | cuts[1:]

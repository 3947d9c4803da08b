"""Class probabilities by the softmax."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.models.by_class import ByClass
from glmfit.models.gradient import Change, Gradient
from glmfit.models.predictor import Signs
from glmfit.models.softmax import softmax, softmax_change, uncertain, with_reference

# Classes whose gains along a direction differ by less than this share are tied, but for rounding.
_TIED = 1e-9
# The reference's η is fixed at 0, so its probability is made to vanish by adding this to the others: exp underflows.
_FAR_AHEAD = 1e4


@dataclass(frozen=True, eq=False)
class SoftmaxPredictor(ByClass):
    name = "softmax"
    has_reference: bool = True

    @property
    def linear_names(self) -> tuple[Any, ...]:
        return self.outcomes[1:] if self.has_reference else self.outcomes

    def _every_class(self, eta: Array) -> Array:
        return with_reference(eta) if self.has_reference else eta

    def mean(self, eta: Array) -> Array:
        return softmax(self._every_class(eta))[0]

    def response(self, eta: Array) -> tuple[Array, Gradient]:
        means, own = self.mean(eta), slice(int(self.has_reference), None)
        p = uncertain(means)
        return means, Gradient(np.eye(len(p))[:, own], p[own], ((p, p[own]),))

    def log_response(self, eta: Array) -> tuple[Array, Change]:
        every, own = self._every_class(eta), slice(int(self.has_reference), None)
        (p, normaliser), ones = softmax(every), np.ones_like(every)
        return every - normaliser, Gradient(np.eye(len(p))[:, own], ones[own], ((ones, p[own]),)).applied

    def second_derivative(self, eta: Array, change: Array) -> Gradient:
        p, own = uncertain(self.mean(eta)), slice(int(self.has_reference), None)
        moved = softmax_change(p, self._every_class(change))
        return Gradient(np.eye(len(p))[:, own], moved[own], ((moved, p[own]), (p, moved[own])))

    def at_infinity(self, eta: Array, direction: Array) -> Array:
        """Only the classes that gain most keep any probability, in their finite proportions."""
        gains = self._every_class(direction)
        behind = gains < gains.max(axis=0) - _TIED * np.abs(gains).max(axis=0)
        return np.where(behind[1:], -np.inf, np.where(behind[0], eta + _FAR_AHEAD, eta))

    def unsettled(self, eta: Array, direction: Array, signs: Signs) -> Array:
        """A row has limits if one class leads in every direction. If not, only classes always behind another do."""
        classes = np.eye(len(self.outcomes))[1:]
        leader = classes[:, self._every_class(direction).argmax(axis=0)]
        leads = np.array([signs(leader - rival[:, None]) for rival in classes.T])
        unsettled = np.isnan(leads).any(axis=0) & (leads != 1)
        for k in np.flatnonzero(unsettled.any(axis=1)):
            for rival in classes.T:
                unsettled[k] &= signs(np.outer(rival - classes[:, k], unsettled[k])) != 1
        return unsettled

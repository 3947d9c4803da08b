"""Class probabilities by the softmax."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.models.by_class import ByClass
from glmfit.models.gradient import Gradient
from glmfit.models.predictor import Signs
from glmfit.models.softmax import softmax, softmax_change, uncertain, with_reference


@dataclass(frozen=True, eq=False)
class SoftmaxPredictor(ByClass):
    name = "softmax"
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
        p = uncertain(means)
        return means, Gradient(np.eye(len(p))[:, own], p[own], ((p, p[own]),))

    def second_derivative(self, eta: Array, change: Array) -> Gradient:
        p, own = uncertain(self.mean(eta)), slice(int(self.has_reference), None)
        moved = softmax_change(p, self._every_class(change))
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

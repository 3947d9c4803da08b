"""Class probabilities from one logit for each class."""

from dataclasses import dataclass

import numpy as np

from glmfit.arrays import Array
from glmfit.families import LINKS
from glmfit.models.by_class import ByClass
from glmfit.models.gradient import Change, Gradient
from glmfit.models.predictor import Signs
from glmfit.models.softmax import softmax, softmax_change, uncertain

_LOGIT = LINKS["logit"]


@dataclass(frozen=True, eq=False)
class OneVsRestPredictor(ByClass):
    """Each class's logistic probability over their sum, which is the softmax of their logarithms."""

    name = "one_vs_rest"

    def mean(self, eta: Array) -> Array:
        return softmax(_LOGIT.logs(eta)[0])[0]

    def response(self, eta: Array) -> tuple[Array, Gradient]:
        means = self.mean(eta)
        p = uncertain(means)
        own = p * _LOGIT.inverse(-eta)
        return means, Gradient(np.eye(len(p)), own, ((p, own),))

    def log_response(self, eta: Array) -> tuple[Array, Change]:
        logs, rest = _LOGIT.logs(eta)[0], _LOGIT.inverse(-eta)
        p, normaliser = softmax(logs)
        return logs - normaliser, Gradient(np.eye(len(p)), rest, ((np.ones_like(p), p * rest),)).applied

    def second_derivative(self, eta: Array, change: Array) -> Gradient:
        p, rest = uncertain(self.mean(eta)), _LOGIT.inverse(-eta)
        moved = softmax_change(p, rest * change)
        own = (moved - p * _LOGIT.inverse(eta) * change) * rest
        return Gradient(np.eye(len(p)), own, ((moved, p * rest), (p, own)))

    def unsettled(self, eta: Array, direction: Array, signs: Signs) -> Array:
        """If one logit has no limit, nor has the sum. A class that vanishes is still 0, if another is sure not to."""
        is_open = super().unsettled(eta, direction, signs)
        vanishes, stays = ~is_open & (eta == -np.inf), ~is_open & (eta > -np.inf)
        return (is_open.any(axis=0) & ~vanishes) | ~stays.any(axis=0)

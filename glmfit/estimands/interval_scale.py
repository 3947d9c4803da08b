"""Single rows' means on the scale of their intervals, such as log odds, and how they change with η."""

import numpy as np

from glmfit.arrays import Array
from glmfit.models.gradient import Change
from glmfit.models.predictor import Predictor
from glmfit.models.softmax import softmax


def on_interval_scale(predictor: Predictor, eta: Array, is_limit: bool) -> tuple[Array, Change]:
    """The values (J, n), and the map from a change of η to theirs."""
    link = predictor.interval_link
    if predictor.family is not None and link is predictor.family.link:
        return eta, lambda change: change * np.ones_like(eta)
    if predictor.outcomes is not None and not is_limit:
        return _log_odds(*predictor.log_response(eta))
    return through_means(predictor, eta)


def through_means(predictor: Predictor, eta: Array) -> tuple[Array, Change]:
    """As `on_interval_scale`, but a mean that is or rounds to the end of its range gives an infinite value."""
    means, gradient = predictor.response(eta)
    values = predictor.interval_link.apply(means)
    slopes = predictor.interval_link.slope(values)
    return values, lambda change: gradient.applied(change) / slopes


def _log_odds(logs: Array, change_of_logs: Change) -> tuple[Array, Change]:
    """From the logarithms of the classes' probabilities. For the likeliest class, 1 − p is the sum of the others."""
    is_likeliest = np.arange(len(logs))[:, None] == logs.argmax(axis=0)
    others = np.where(is_likeliest, -np.inf, logs)
    (shares, log_others), rest = softmax(others), -np.expm1(others)

    def change_of_log_odds(change: Array) -> Array:
        moved = change_of_logs(change)
        return moved / rest - is_likeliest * (shares * moved).sum(axis=-2, keepdims=True)

    return logs - np.where(is_likeliest, log_others, np.log(rest)), change_of_log_odds
